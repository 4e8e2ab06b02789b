"""From a pilot run to the rows that a test needs, or the power that it will have."""

from .planning import Plan, plan

__all__ = ["Plan", "plan"]
