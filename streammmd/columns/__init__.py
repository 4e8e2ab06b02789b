"""Summaries of each column alone. They say what changed; whether anything did is the test's to say."""

from .categories import Categories
from .histogram import Histogram, distances
from .ranking import rank

__all__ = ["Categories", "Histogram", "distances", "rank"]
