"""Columns' names: finding the one a user means, and what a name gives away."""

import re
from collections.abc import Sequence
from functools import lru_cache

from .table import Name

INDEX = "(index)"  # the name under which a pandas index of times joins the columns

_ID = re.compile(
    r"(.*_)?(id|uuid|guid)|(row_?)?(index|idx)|row(_?(name|no|num|number|nr|id))?|line_?(id|no|number)"
    r"|seq(_?(no|num|number))?|sequence_number|(trace|span|request)id|unnamed(_\d+)?|index_level_\d+|level_0|"
)
_TIME = re.compile(r"(.*_)?(timestamp|datetime|date|ts|at)(_(s|ms|us|ns|utc))?|time_stamp|unix_?time")
_MAYBE_TIME = re.compile(r"(.*_)?(time|epoch)(_(s|ms|us|ns|utc))?|t|created|updated")
_TEXT = re.compile(r"(.*_)?(message|msg|log|line|text|error|err|exception|reason|description|comment)")


@lru_cache(maxsize=4096)
def _words(name: Name) -> str:
    """ "requestID" and "Request Id" both become "request_id"."""
    return "_".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", str(name)[:200]))).lower()


def is_id_name(name: Name) -> bool:
    return bool(_ID.fullmatch(_words(name))) and (bool(_words(name)) or str(name).strip() in ("", "#"))


def is_time_name(name: Name) -> bool:
    return bool(_TIME.fullmatch(_words(name))) and _words(name) != "at"


def may_be_time_name(name: Name) -> bool:
    """ "time" is as often a duration as a clock."""
    return bool(_MAYBE_TIME.fullmatch(_words(name)))


def is_text_name(name: Name) -> bool:
    return bool(_TEXT.fullmatch(_words(name)))


def folded(name: Name) -> str:
    return str(name).strip().casefold()


def find(wanted: Name, names: Sequence[Name]) -> list[Name]:
    """The columns meant by a name, in any letter case; by the name of a nested record; or by a position."""
    if wanted in names:
        return [wanted]
    key = folded(wanted)
    found = [name for name in names if folded(name) == key]
    found = found or [name for name in names if folded(name).startswith(f"{key}.")]
    if not found and isinstance(wanted, int) and -len(names) <= wanted < len(names):
        return [names[wanted]]
    return found


def listed(names: Sequence[Name], most: int = 8) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(f"{name!r:.60}" for name in names[:most]) + more
