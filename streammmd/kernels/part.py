"""Gaussian kernels on a run of columns: how a vector gets kernels of its own."""

from dataclasses import dataclass

from numpy.typing import ArrayLike

from ..state import stored
from .base import Names
from .ladder import Family
from .radial import Radial


@stored("part")
@dataclass(init=False, repr=False)
class Part(Radial):
    power = 2
    name: str | int
    start: int
    stop: int

    def __init__(self, sigma: ArrayLike, name: str | int, start: int, stop: int) -> None:
        super().__init__(sigma)
        self.name, self.start, self.stop = name, start, stop

    def labels(self, names: Names) -> list[str]:
        return [f"Gaussian({sigma:.4g}) on {self.name}" for sigma in self.sigma]

    def families(self, width: int) -> list[Family]:
        return [Family(self.start, self.stop, self.power, self.sigma)]
