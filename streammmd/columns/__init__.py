"""Summaries of each column alone. They say what changed; whether anything did is the test's to say."""

from .categories import Categories
from .histogram import Histogram
from .labels import Census, Glossary
from .neighbours import Neighbours
from .ranking import most_changed

__all__ = ["Categories", "Census", "Glossary", "Histogram", "Neighbours", "most_changed"]
