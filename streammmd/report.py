"""A result in words, for someone who has never heard of MMD."""

from typing import Any


def printable(text: object) -> str:
    """Text from users' data, with control characters spelt out so that a terminal does not obey them."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in str(text))


def describe(result: Any) -> str:
    return repr(result)
