"""Rows as they arrive → pairs of complete rows, through bounded buffers."""

from .pairing import Intake
from .side import Side

__all__ = ["Intake", "Side"]
