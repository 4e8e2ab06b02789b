"""Giving each column its role, from the user's options and the first row.

Later rows are consulted only where the first leaves no other way, so that chunking changes no guess.
"""

import re
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

import numpy as np

from ..errors import OptionError
from ..state import stored
from .cells import is_missing, number
from .extras import OTHER_KEYS, OtherKeys
from .names import INDEX, find, is_id_name, is_text_name, is_time_name, listed, may_be_time_name
from .roles import Category, Either, Group, Hashed, Number, Role, Text, Vector
from .rows import Records
from .table import Cells, Name, Table
from .templates import is_line
from .times import is_timestamp

EPOCH = 3e8  # 1979 in seconds: no duration is this long
COUNTER_ROWS = 20
_UUID = re.compile(r"[0-9a-f]{8}(-?[0-9a-f]{4}){4}[0-9a-f]{8,}", re.IGNORECASE)


@stored("layout")
@dataclass
class Layout:
    header: list[Name]  # every column of the first chunk
    named: bool
    roles: list[Role]
    clock: Name | None = None
    notices: list[str] = field(default_factory=list)


def guess(
    table: Table,
    columns: list[Name] | None,
    exclude: list[Name],
    categorical: list[Name],
    text: list[Name],
    time: Name | None,
    groups: dict[str, list[Name]],
) -> Layout:
    header = table.names
    layout = Layout(header, table.named, [])
    if isinstance(table, Records):  # an option may name a key that the first record lacks
        later = [key for key in [*categorical, *text, time] if key is not None and not find(key, header)]
        seen = list(dict.fromkeys(key for row in table.rows for key in row)) if columns else []
        later += [key for wanted in columns or [] if not find(wanted, header) for key in find(wanted, seen)]
        if later := list(dict.fromkeys(later)):
            layout.notices.append(f"The first record has no {listed(later)}; later ones may.")
        header += later
        exclude = [key for key in exclude if find(key, header)]

    members = {group: _resolve("groups", names, header) for group, names in groups.items()}
    chosen = _resolve("columns", [n for c in columns or [] for n in members.get(c, [c])], header)  # type: ignore[arg-type]
    dropped = _resolve("exclude", [n for c in exclude for n in members.get(c, [c])], header)  # type: ignore[arg-type]
    given: dict[Name, Role | None] = {}
    for name in _resolve("categorical", categorical, header):
        _assign(given, name, Category(name, guessed=False))
    for name in _resolve("text", text, header):
        _assign(given, name, Text(name, guessed=False))
    for group, names in members.items():
        if group in header and group not in names:
            raise OptionError(f"groups: {group!r} is the name of a column already")
        role = Group(group, [n for n in names if n not in dropped and (columns is None or n in chosen)])
        for name in names:
            _assign(given, name, role)
    for name in _resolve("time", [] if time is None else [time], header)[:1]:
        _assign(given, name, None)
        layout.clock = name

    tested = dict.fromkeys(name for name in (header if columns is None else chosen) if name not in dropped)
    first = {name: _first(table, name) for name in header if name not in given and name not in dropped}
    times = [name for name, cell in first.items() if _is_time(name, cell, asked=name in chosen)]
    if time is None and times:
        layout.clock = times[0]
    ids = [n for n in first if columns is None and n not in times and _is_id(n, first[n], len(header))]
    roles = {
        name: given[name] if name in given else _role(name, first[name], table)
        for name in tested
        if name not in times and name not in ids
    }
    mixed = any(isinstance(role, Hashed) for role in roles.values())
    for name in roles:
        if name in first and isinstance(roles[name], Number) and is_missing(first[name]):
            roles[name] = (
                Either(name) if mixed and not table.typed else _role(name, _first_known(table, name), table)
            )
    layout.roles = list({role.name: role for role in roles.values() if role}.values())
    if isinstance(table, Records) and columns is None and any(isinstance(r, Hashed) for r in layout.roles):
        layout.roles.append(OtherKeys(OTHER_KEYS))
    guessed = [role for role in layout.roles if role.name in first]
    layout.notices += _untested(layout.clock, [n for n in times if n in tested or n == layout.clock], ids)
    layout.notices += _guesses(guessed, table, asked=columns is not None)
    return layout


def _resolve(option: str, wanted: list[Name], header: list[Name]) -> list[Name]:
    known = set(header)
    found: list[Name] = []
    for name in wanted:
        if not (meant := [name] if name in known else find(name, header)):
            raise OptionError(f"{option}: there is no column {name!r}. The columns are {listed(header, 20)}")
        found += meant
    return list(dict.fromkeys(found))


def _assign(given: dict[Name, Role | None], name: Name, role: Role | None) -> None:
    if name in given:
        raise OptionError(f"column {name!r} is named more than once in categorical, text, time and groups")
    given[name] = role


def _first(table: Table, name: Name) -> Any:
    cell = table.column(name)[0]
    return _first_known(table, name) if table.typed and is_missing(cell) else cell


def _first_known(table: Table, name: Name) -> Any:
    cells = table.column(name)
    if isinstance(cells, np.ndarray) and cells.dtype.kind in "fM":
        return cells[np.argmin(np.isnan(cells))]
    return next((cell for cell in cells if not is_missing(cell)), cells[0])


def _is_time(name: Name, cell: Any, asked: bool) -> bool:
    if is_timestamp(cell) or name == INDEX:
        return True
    if asked or isinstance(name, int):
        return False
    value = number(cell)
    return is_time_name(name) or (may_be_time_name(name) and value is not None and value > EPOCH)


def _is_id(name: Name, cell: Any, width: int) -> bool:
    if width == 1:
        return False
    return (
        is_id_name(name) or isinstance(cell, UUID) or (isinstance(cell, str) and bool(_UUID.fullmatch(cell)))
    )


def _role(name: Name, cell: Any, table: Table) -> Role:
    alone = len(table.names) == 1
    if name in table.categorical and not isinstance(cell, str):
        return Category(name, guessed=False)
    if isinstance(cell, list | tuple | np.ndarray) and np.shape(
        cell if isinstance(cell, np.ndarray) else [0]
    ):
        items = cell.ravel() if isinstance(cell, np.ndarray) else cell
        if len(items) and all(number(item) is not None and not isinstance(item, str) for item in items):
            return Vector(name, len(items))
        return Text(name, guessed=True)
    if is_missing(cell):
        wordy = (alone and isinstance(cell, str)) or (is_text_name(name) and not isinstance(cell, float))
        return Text(name, guessed=True) if wordy and not table.typed else Number(name)
    if number(cell) is not None and name not in table.categorical:
        return Number(name)
    if isinstance(cell, complex | np.complexfloating):
        return Number(name)  # which refuses it
    if (alone and not table.typed) or is_text_name(name) or (isinstance(cell, str) and is_line(cell)):
        return Text(name, guessed=True)
    return Category(name, guessed=True)


def _untested(clock: Name | None, times: list[Name], ids: list[Name]) -> list[str]:
    notices = []
    if clock in times and clock != INDEX:
        notices.append(f"Column {clock!r} is taken as the time, and is not tested.")
    if others := [name for name in times if name not in (clock, INDEX)]:
        notices.append(f"Not tested, as timestamps: {listed(others)}.")
    if ids:
        notices.append(f"Not tested, as ids or row numbers: {listed(ids)}. Name one in `columns` to test it.")
    return notices


def _guesses(roles: list[Role], table: Table, asked: bool) -> list[str]:
    notices = []
    wordings = {
        Category: "as categories",
        Text: "as text, with the numbers, times and ids in a line masked",
        Either: "as numbers or categories, with empty as a category, since the first row leaves them empty",
    }
    for kind, wording in wordings.items():
        if names := [role.name for role in roles if isinstance(role, kind)]:
            notices.append(
                f"Tested {wording}: {listed(names)}." if len(table.names) > 1 or table.named else ""
            )
    head = table[:COUNTER_ROWS]
    suspects = [
        role.name
        for role in roles
        if isinstance(role, Number)
        and not asked
        and len(roles) > 1
        and (str(role.name).lower() in ("time", "t", "epoch", "step") or _counts(head.column(role.name)))
    ]
    if suspects:
        notices.append(
            f"Tested as numbers, but perhaps a clock or a row number: {listed(suspects)}. "
            "If so, name it in `time` or `exclude`."
        )
    return [notice for notice in notices if notice]


def _counts(cells: Cells) -> bool:
    """Whether the first values rise in equal steps."""
    if len(cells) < COUNTER_ROWS:
        return False
    values = np.array([number(cell) for cell in cells], np.float64)
    with np.errstate(all="ignore"):
        steps = np.diff(values)
        return bool(steps[0] > 0 and np.ptp(steps) < 1e-3 * steps[0])
