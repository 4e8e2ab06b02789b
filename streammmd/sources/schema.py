"""Chunks of any kind → blocks of floats, with the same columns in the same places every time."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..errors import DataError, OptionError
from ..state import stored
from .blocks import as_block, is_block
from .cells import ABSENT, label, plain_numbers
from .extras import OtherKeys, departures
from .guess import Layout, guess
from .matching import match
from .names import listed
from .roles import Hashed, Number, Text
from .rows import Records, from_rows
from .source import Chunk
from .table import Cells, Columns, Fault, Name, Table, unmasked
from .times import seconds, stamp

Embed = Callable[[Sequence[Any]], Floats]

OBJECT = "object"  # the one column of embedded rows
MAX_NOTICES = 30


class BadRow(DataError):
    """A row that cannot be used. `good` holds the features of the chunk's rows before it."""

    good: Floats


@stored("schema")
@dataclass
class Schema:
    """The user's options about columns and, once the first row has bound it, each column's role.

    >>> schema = Schema(exclude=["b"])
    >>> schema.encode([{"a": 1, "b": 2, "c": 3}, {"c": 6, "b": 5, "a": 4}], "x", 0)
    array([[1., 3.],
           [4., 6.]])
    """

    columns: Any = None
    exclude: Any = None
    categorical: Any = None
    text: Any = None
    time: Any = None
    groups: Any = None
    layout: Layout | None = None
    embedded: int = 0  # the number of features, where the rows are objects
    notices: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        for option in ("columns", "exclude", "categorical", "text"):
            if (value := getattr(self, option)) is not None:
                setattr(self, option, _names(option, value))
        if self.columns == []:
            raise OptionError("columns is empty, which leaves nothing to test")
        if self.time is not None:
            if len(clocks := _names("time", self.time)) != 1:
                raise OptionError(f"time must name one column, not {self.time!r}")
            self.time = clocks[0]
        if self.groups is not None:
            if not isinstance(self.groups, Mapping):
                raise OptionError(
                    f'groups must be a dict such as {{"name": ["a", "b"]}}, not {self.groups!r}'
                )
            self.groups = {str(name): _names("groups", members) for name, members in self.groups.items()}
        self._describe()

    def _describe(self) -> None:
        roles = self.layout.roles if self.layout else []
        masks = [[False] * self.embedded] if self.embedded else [role.numeric for role in roles]
        self.bound = bool(masks)
        self.names: list[Name] = [OBJECT] if self.embedded else [role.name for role in roles]
        self.owner: Ints = np.repeat(np.arange(len(masks)), [len(mask) for mask in masks])
        self.numeric: Bools = np.array([flag for mask in masks for flag in mask], bool)
        self.clock = self.layout.clock if self.layout else None
        self.features: list[Name] = []
        for at, (name, mask) in enumerate(zip(self.names, masks, strict=True)):
            inputs = roles[at].inputs if roles else []
            self.features += (
                inputs if len(inputs) == len(mask) else [f"{name}[{i}]" for i in range(len(mask))]
            )
        # Where each feature is just one of the columns, blocks of numbers need no table.
        self._width, self._picks = -1, None
        if self.layout and all(isinstance(role, Number) for role in roles):
            position = {name: at for at, name in enumerate(self.layout.header)}
            picks = [position[name] for name in self.features]
            self._width = len(position)
            self._picks = None if picks == list(range(self._width)) else np.array(picks)

    def encode(self, chunk: Chunk, side: str, first_row: int, embed: Embed | None = None) -> Floats:
        """Shape (rows, features), in C order, with NaN for missing. It may be a view of `chunk`."""
        if not len(chunk):
            return np.empty((0, len(self.features)))
        if embed is None and (block := self._plain(chunk)) is not None:
            return block
        try:
            return (
                self._embed(chunk, side, embed) if embed else self._encode(_table(chunk, side), side, chunk)
            )
        except Fault as fault:
            error = BadRow(
                f"{side}, row {first_row + fault.row:,}{fault}"
                if str(fault)[0] == ","
                else f"{side}, row {first_row + fault.row:,}: {fault}"
            )
            rows = chunk if isinstance(chunk, list | tuple | np.ndarray) else _table(chunk, side)
            error.good = self.encode(
                rows[: fault.row], side, first_row, embed
            )  # which may find an earlier one
            raise error from None

    def blocks(self, chunk: Chunk, side: str, first_row: int, embed: Embed | None = None) -> Iterator[Floats]:
        """As `encode`, but the rows before a bad one are yielded before it is refused."""
        try:
            block = self.encode(chunk, side, first_row, embed)
        except BadRow as error:
            if len(error.good):
                yield error.good
            raise
        yield block

    def encode_row(self, row: Any, side: str, index: int, embed: Embed | None = None) -> Floats:
        """Shape (1, features). Never a view, so the caller may reuse `row`."""
        kind, values = type(row), None
        if kind is np.ndarray:
            if row.shape == (self._width,) and row.dtype.kind in "biuf":
                values = row.astype(np.float64)
        elif kind is list or kind is tuple:
            if len(row) == self._width:
                values = plain_numbers(row)
        elif self._width == 1:
            values = plain_numbers((row,))
        if values is not None:
            return (values if self._picks is None else values[self._picks])[None]
        if embed is None and kind is not dict and kind is not str and is_block(row):
            if len(row) != 1:
                raise DataError(
                    f"{side}, row {index:,}: one row was expected, not {len(row):,}. Use update_many"
                )
            return self.encode(row, side, index).copy()
        return self.encode([row], side, index, embed)

    def _plain(self, chunk: Chunk) -> Floats | None:
        """The features of a chunk that is nothing but numbers in the usual places, else None."""
        block = None
        if isinstance(chunk, np.ndarray):
            if chunk.dtype.kind in "biuf":
                block = unmasked(chunk) if isinstance(chunk, np.ma.MaskedArray) else chunk
        elif isinstance(chunk, list | tuple) and self._width > 0:
            block = from_plain_rows(chunk, self._width)
        if block is None or (block.shape[1:] or (1,)) != (self._width,):
            return None
        block = block.reshape(len(block), self._width)
        return np.ascontiguousarray(block if self._picks is None else block[:, self._picks], np.float64)

    def _embed(self, chunk: Chunk, side: str, embed: Embed) -> Floats:
        objects = chunk if isinstance(chunk, list | tuple | np.ndarray) else self._only_column(chunk, side)
        try:
            block = np.ascontiguousarray(embed(list(objects)), np.float64)
        except (TypeError, ValueError):
            for at, item in enumerate(objects):
                try:
                    embed([item])
                except (TypeError, ValueError) as error:
                    raise Fault(at, str(error)) from None
            raise
        if not self.bound:
            self.embedded = block.shape[1]
            self._describe()
        return block

    def _only_column(self, chunk: Chunk, side: str) -> Cells:
        table = _table(chunk, side)
        names = [name for name in self.columns or table.names if name not in (self.exclude or ())]
        if len(names) != 1 or names[0] not in table.names:
            raise DataError(
                f"a kernel on objects needs one column, and {side} has {listed(table.names)}. Choose with `columns`"
            )
        return table.column(names[0])

    def _bind(self, table: Table, side: str) -> Layout:
        options = (self.exclude or [], self.categorical or [], self.text or [])
        layout = guess(table, self.columns, *options, self.time, self.groups or {})
        if not layout.roles:
            found = f"Its columns are {listed(layout.header)}" if layout.header else "Its rows are empty"
            raise DataError(" ".join([f"{side} has no column to test. {found}.", *layout.notices]))
        self.layout, self.notices, layout.notices = layout, layout.notices, []
        self._describe()
        return layout

    def _encode(self, table: Table, side: str, chunk: Chunk) -> Floats:
        if self.layout is None:
            self._bind(table, side)
            if (block := self._plain(chunk)) is not None:
                return block
        assert self.layout
        keys = self._match(table, side)
        lenient = isinstance(table, Records) and isinstance(self.layout.roles[-1], OtherKeys)
        out, at = np.empty((len(table), len(self.features))), 0
        for role in self.layout.roles:
            for name in role.inputs or [role.name]:
                cells = table.column(keys[name]) if role.inputs else self._departures(table, keys)
                try:
                    features = role.encode(cells)
                except Fault as fault:
                    advice = "" if isinstance(role, Hashed) else _ADVICE
                    raise Fault(fault.row, f", column {name!r}: {fault}{advice}") from None
                if lenient and not isinstance(role, Hashed):  # the other keys' column records the absence
                    features[[cell is ABSENT for cell in cells]] = 0
                out[:, at : at + features.shape[1]] = features
                at += features.shape[1]
        return out

    def _match(self, table: Table, side: str) -> dict[Name, Name]:
        assert self.layout
        keys, notices = match(self.layout, table, side, self.columns is not None, self.exclude or [])
        for notice in notices:
            if notice not in self.notices and len(self.notices) < MAX_NOTICES:
                self.notices.append(notice)
        return keys

    def _departures(self, table: Table, keys: dict[Name, Name]) -> Cells:
        assert self.layout
        if not isinstance(table, Records):
            return [()] * len(table)
        needed = [keys[n] for role in self.layout.roles if not isinstance(role, Hashed) for n in role.inputs]
        return departures(table, keys.values(), needed, tuple(f"{name}." for name in self.exclude or ()))

    def mismatch(self, other: "Schema") -> str | None:
        """Why the features of two schemas cannot be mixed, or None if they can."""
        if not self.bound or not other.bound:
            return None
        if self.names != other.names:
            return f"the columns differ: {listed(self.names, 20)} against {listed(other.names, 20)}"
        if self.layout and other.layout:
            for mine, theirs in zip(self.layout.roles, other.layout.roles, strict=True):
                if mine != theirs:
                    return f"column {mine.name!r} is read differently: {mine!r} against {theirs!r}"
        return None if self.features == other.features else "the objects are embedded differently"

    def _cells(self, chunk: Chunk, name: Name | None) -> Cells | None:
        if name is None or not len(chunk):
            return None
        table = _table(chunk, "the chunk")
        key = self._match(table, "the chunk").get(name)
        return None if key is None else table.column(key)

    def times(self, chunk: Chunk) -> Floats | None:
        """Each row's time in seconds, NaN where it cannot be read. None without a time column."""
        cells = self._cells(chunk, self.clock)
        return None if cells is None else seconds(cells)

    def time_label(self, chunk: Chunk, row: int) -> str | float | None:
        """One row's time as the user wrote it."""
        cells = self._cells(chunk, self.clock)
        return None if cells is None else stamp(cells[row])

    def lines(self, chunk: Chunk) -> list[str] | None:
        """Each row's text, unmasked and not yet made printable. None without a text column."""
        roles = self.layout.roles if self.layout else []
        texts = [self._cells(chunk, role.name) for role in roles if isinstance(role, Text)]
        found = [cells for cells in texts if cells is not None]
        return [" ".join(map(label, row)) for row in zip(*found, strict=True)] if found else None

    def categories(self, chunk: Chunk) -> dict[Name, list[str]]:
        """Each row's category, or template, in each hashed column."""
        roles = [role for role in self.layout.roles if isinstance(role, Hashed)] if self.layout else []
        if not roles or not len(chunk):
            return {role.name: [] for role in roles}
        table = _table(chunk, "the chunk")
        keys = self._match(table, "the chunk")
        return {
            role.name: role.labels(
                table.column(keys[role.name]) if role.inputs else self._departures(table, keys)
            )
            for role in roles
        }


_ADVICE = ". If the column holds labels, name it in `categorical` or `text`"


def from_plain_rows(rows: Sequence[Any], width: int) -> Floats | None:
    if type(rows[0]) not in (list, tuple, np.ndarray):
        return plain_numbers(rows)
    kinds = set(map(type, rows))
    try:
        if kinds == {np.ndarray}:
            block = np.array(rows)
            return block if block.dtype.kind in "biuf" else None
        if not kinds <= {list, tuple} or set(map(len, rows)) != {width}:
            return None
        flat: list[Any] = []
        any(map(flat.extend, rows))
        values = plain_numbers(flat)
        return None if values is None else values.reshape(-1, width)
    except ValueError:
        return None


def _table(chunk: Chunk, side: str) -> Table:
    block = as_block(chunk, side)
    if isinstance(block, Table):
        return block
    if block is None or (block.ndim == 1 and block.dtype == object and type(block) is np.ndarray):
        return from_rows(list(chunk))
    return Columns(dict(enumerate(block.T if block.ndim == 2 else [block])), len(block), named=False)


def _names(option: str, value: Any) -> list[Name]:
    items = list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    if not all(isinstance(item, str | int | np.integer) and not isinstance(item, bool) for item in items):
        raise OptionError(f"{option} must hold names or positions of columns, not {value!r}")
    names: list[Name] = [str(item) if isinstance(item, str) else int(item) for item in items]
    return sorted(names, key=str) if isinstance(value, set | frozenset) else names
