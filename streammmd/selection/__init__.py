"""Training moments → kernel weights. A new selector is one function and one line here."""

from collections.abc import Callable
from typing import NamedTuple

from ..arrays import Floats
from .ratio import maxrat, opt
from .training import Training


class Selector(NamedTuple):
    choose: Callable[[Training], Floats]  # weights ≥ 0 that sum to 1
    folds: int = 1  # that it needs the training rows in; 0 if it needs no training rows


SELECTORS = {
    "maxrat": Selector(maxrat),
    "opt": Selector(opt),
}

__all__ = ["SELECTORS", "Selector", "Training"]
