"""Moments → p-values, e-values and intervals."""

MIN_TERMS = 10  # h-vectors; fewer decide nothing
