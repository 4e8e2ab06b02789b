"""The Laplace kernel."""

from ..state import stored
from .radial import Radial


@stored("laplace")
class Laplace(Radial):
    """exp(-‖x - y‖ / σ) with the Euclidean norm, for one σ or many.

    Its sharp peak and long tail make it less fussy about σ than the Gaussian.

    >>> Laplace(0.5)
    Laplace(0.5)
    """

    power = 1
