"""The keys of mixed records that come and go."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arrays import Floats
from ..state import stored
from .cells import is_null, label
from .hashing import CATEGORY_WIDTH, category_point
from .names import is_id_name, is_time_name
from .roles import Hashed
from .rows import Records
from .table import Name
from .templates import template
from .times import is_timestamp

OTHER_KEYS = "(other keys)"
_USUAL = "(none)"


@stored("other keys")
@dataclass
class OtherKeys(Hashed):
    """One column for how a record departs from the first: the numbers it lacks and the keys it adds."""

    @property
    def inputs(self) -> list[Name]:
        return []

    @property
    def numeric(self) -> list[bool]:
        return [False] * CATEGORY_WIDTH

    def label(self, cell: Any) -> str:
        """`cell` is from `departures`."""
        return ", ".join(sorted(template(str(key)) + _summary(key, value) for key, value in cell)) or _USUAL

    def point(self, label: str) -> Floats:
        parts = label.split(", ")
        return np.sum([category_point(part) for part in parts], axis=0) / math.sqrt(len(parts))  # type: ignore[no-any-return]


_LACKING = object()


def departures(
    records: Records, known: Collection[Name], needed: Collection[Name], excluded: tuple[str, ...]
) -> list[tuple[tuple[Name, Any], ...]]:
    """For each record, the keys outside `known` with their values, and the keys in `needed` that it lacks."""
    usual, numbers = frozenset(known), frozenset(needed)
    return [
        ()
        if numbers <= row.keys() <= usual
        else (
            *((key, _LACKING) for key in numbers - row.keys()),
            *(
                (key, row[key])
                for key in row.keys() - usual
                if not is_null(row[key]) and not f"{key}.".startswith(excluded)
            ),
        )
        for row in records.rows
    ]


def _summary(key: Name, value: Any) -> str:
    if value is _LACKING:
        return " absent"
    if is_id_name(key) or is_time_name(key) or is_timestamp(value):
        return ""
    if isinstance(value, int | float | np.integer | np.floating) and value not in (0, 1):
        # With no scale to go by, a number counts by its sign and its power of two.
        size = 2.0 ** math.floor(math.log2(min(abs(value), 1e300)))
        return f"≈{size if value > 0 else -size:g}"
    return f"={Hashed.label(_PLAIN, value)}"


_PLAIN = OtherKeys(OTHER_KEYS)
