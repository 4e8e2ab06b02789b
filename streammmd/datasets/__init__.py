"""The two-sample problems of Strathmann's thesis (section 5.1), as seeded, endless streams.

Each function returns the pair `(x, y)` of generators. They yield float64 blocks of `block` rows, and the
seed alone decides the rows: neither the block size nor the order in which the sides are read changes them.

>>> x, y = blobs(block=1000)
>>> next(x).shape
(1000, 2)
"""

from .audio import am, music
from .synthetic import blobs, mean, selection, sine, var

__all__ = ["am", "blobs", "mean", "music", "selection", "sine", "var"]
