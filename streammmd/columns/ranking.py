"""Putting the columns in order of how much they changed."""

import numpy as np

from ..arrays import Floats, Ints
from .histogram import Histogram, distances


def rank(
    histograms: tuple[Histogram, Histogram] | None, owner: Ints, missing: tuple[Floats, Floats] | None = None
) -> tuple[Ints, Floats]:
    """Columns, most changed first, and their scores. `owner` maps features to columns.

    A column of several features scores as its most changed one. `missing` has each feature's missing share.
    """
    squared, noise = np.zeros(len(owner)), 0.0
    if histograms:
        squared += distances(*histograms)
        noise = sum(1 / histogram.effective_rows for histogram in histograms) / 0.48
    if missing:
        p, q = missing
        squared += (p - q) ** 2 / np.maximum((p + q) * (2 - p - q) / 4, 1e-300)
    by_column = np.zeros(owner.max() + 1)
    np.maximum.at(by_column, owner, squared)
    order = np.argsort(-by_column, kind="stable")
    return order, np.sqrt(np.maximum(by_column[order] - noise, 0))
