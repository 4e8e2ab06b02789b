"""The test on all pairs of rows, for samples that fit in memory, and its witness function."""

from .two_sample import quadratic_test
from .witness_function import witness

__all__ = ["quadratic_test", "witness"]
