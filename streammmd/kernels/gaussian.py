"""Gaussian kernels, on whole rows and on single columns."""

from ..state import stored
from .base import Names
from .ladder import Family
from .radial import Radial


@stored("gaussian")
class Gaussian(Radial):
    """exp(-‖x - y‖² / (2σ²)) on the data as given, for one σ or many.

    Bandwidths a factor of 2 apart are the fastest.

    >>> Gaussian([1, 2, 4])
    Gaussian([1.0, 2.0, 4.0])
    """

    power = 2


@stored("per_feature")
class PerFeature(Radial):
    """A Gaussian kernel on each column alone, for each σ given. It is blind to how columns relate.

    >>> PerFeature(8).labels(["age", "height"])
    ['PerFeature(8) on age', 'PerFeature(8) on height']
    """

    power = 2

    def labels(self, names: Names) -> list[str]:
        return [f"PerFeature({sigma:.4g}) on {name}" for name in names for sigma in self.sigma]

    def families(self, width: int) -> list[Family]:
        return [Family(column, column + 1, self.power, self.sigma) for column in range(width)]
