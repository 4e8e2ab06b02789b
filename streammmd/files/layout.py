"""How a table is laid out, worked out from its first lines."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice

from ..errors import DataError
from . import cells
from .options import MAX_COLUMNS, FileOptions
from .records import Record, records

SAMPLE = 200  # records looked at; fewer in a wide table


@dataclass
class Layout:
    separator: str
    names: list[str]
    kinds: list[
        str | None
    ]  # "number", "flag", "text", None until a value shows; "labels", "empty" are left out
    header: list[str]  # as written, to know it again; empty if there is none
    decimal: str | None  # None until a value shows which


@dataclass
class Guess:
    layout: Layout
    skip: int  # lines above the first row
    rows: list[list[str]]
    agreement: float  # the share of records that have the usual number of fields
    notices: list[str]


def guess_layout(lines: list[str], last: bool, options: FileOptions, file: str) -> Guess:
    hint = re.match(r'"?sep=([,;|\t])', lines[0]) if lines else None  # a line for Excel
    given = options.separator or (hint and hint[1])
    samples = {mark: _sample(lines, mark, last) for mark in given or "\t;|, "}
    separator = max(samples, key=lambda mark: _fit(samples[mark], mark, options))
    sample = samples[separator]
    width, agreement = _width(sample)
    if width > MAX_COLUMNS:
        raise DataError(f"{file} has {width:,} columns, and the limit is {MAX_COLUMNS:,}")

    header, start = _find_header(sample, width, options.header)
    skip = sample[start - 1].end if start else 0
    if header and header.fault:
        raise DataError(f"{file}, line {header.line + 1}: {header.fault}")
    rows = [record.cells for record in sample[start:] if len(record.cells) == width and not record.fault]
    columns = [[row[i] for row in rows] for i in range(width)]
    notices = []
    if titles := [record.line + 1 for record in sample[bool(hint) : start] if record is not header]:
        lines_named = f"line {titles[0]}" if len(titles) == 1 else f"{len(titles)} lines"
        notices.append(f"{lines_named} above the data skipped, as neither header nor row")

    layout = Layout(separator, [str(i) for i in range(width)], [None] * width, [], options.decimal)
    if header:
        notices += _name_columns(layout, header.cells, columns, file, header.line + 1)
    return Guess(layout, skip, rows, agreement, notices)


def _name_columns(
    layout: Layout, written: list[str], columns: list[list[str]], file: str, line: int
) -> list[str]:
    width = len(columns)
    names = [" ".join(name.split()) for name in written]
    names[0] = re.sub(r"^# |^Unnamed: 0$", "", names[0])
    if len(names) > width and not names[-1]:
        names.pop()
    elif len(names) < width and not any(columns[-1]):
        names.append("")
    elif len(names) < width and _are_labels(columns[0]):  # as R writes row names
        names.insert(0, "")
    if len(names) != width:
        raise DataError(
            f"{file}, line {line}: the header has {len(names)} names, but rows have {width} fields"
        )

    notices = []
    for i in (i for i, name in enumerate(names) if not name):
        names[i], kind = f"column {i}", cells.column_kind(columns[i])
        if kind is None:
            layout.kinds[i] = "empty"
        elif i == 0 and kind != "date" and _are_labels(columns[0]):
            layout.kinds[i] = "labels"
            notices.append("the unnamed first column is left out, as row labels")
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise DataError(
            f"{file}, line {line}: two columns are named {repeated[0]!r}; "
            "rename one, or set header to false if this line is data"
        )
    layout.names, layout.header = names, written
    return notices


def _sample(lines: list[str], separator: str, last: bool) -> list[Record]:
    found, budget = [], 20_000
    for record in islice((r for r in records(lines, separator, last) if any(r.cells) or r.fault), SAMPLE):
        if separator == " " and record.cells[:1] == ["#"]:  # as NumPy writes a header
            del record.cells[0]
        found.append(record)
        budget -= len(record.cells)
        if budget < 0 and len(found) > 4:
            break
    return found


def _width(sample: list[Record]) -> tuple[int, float]:
    """The usual number of fields. Titles come first and hold few, so ties go to the wider."""
    widths = Counter(len(record.cells) for record in sample if record.cells)
    if not widths:
        return 1, 1.0
    typed = Counter(len(record.cells) for record in sample if _has_data(record))
    counts = typed if 2 * typed.total() >= len(sample) else widths
    width = max(counts, key=lambda width: (counts[width], width))
    return width, counts[width] / counts.total()


def _has_data(record: Record) -> bool:
    return any(cells.kind(cell) in ("number", "date", "flag") for cell in record.cells)


def _fit(sample: list[Record], separator: str, options: FileOptions) -> tuple[bool, float]:
    """How well a separator does. Of equals, `max` takes the first: a comma may be part of a number."""
    width, agreement = _width(sample)
    rows = [record.cells for record in sample if len(record.cells) == width][-20:]
    kinds = [cells.column_kind(column) for column in islice(zip(*rows, strict=True), 50)]
    numbers = kinds.count("number") / max(1, len(kinds))
    if separator == " ":  # spaces are everywhere in text, so they must bring out numbers
        return False, float(width > 1 and numbers >= 0.5 and agreement > 0.8)
    if separator == "," and width == 2 and _one_column_of_commas(sample, options):
        return False, 0.0
    splits = width > 1 and agreement > 0.5
    return splits, (agreement > 0.8) + (numbers > 0) if splits else 0.5 * (width == 1)


def _one_column_of_commas(sample: list[Record], options: FileOptions) -> bool:
    """Whether lines such as 12,5 are one number each: so if told, or if a single name stands over them."""
    pairs = [record.cells for record in sample if len(record.cells) == 2]
    if any(cells.number(",".join(pair), ",") is None for pair in pairs):
        return False
    counted = [pair[0] for pair in pairs] == [str(i + 1) for i in range(len(pairs))]
    named = len(sample[0].cells) == 1 and not _has_data(sample[0])
    return options.decimal == "," or (named and not counted and options.decimal is None)


def _find_header(sample: list[Record], width: int, header: bool | None) -> tuple[Record | None, int]:
    """The header, if there is one, and the index of the first record of data."""
    full = [i for i, record in enumerate(sample) if len(record.cells) == width]
    if not full:
        return None, 0
    body = [sample[i].cells for i in full[len(full) // 2 :]]
    kinds = [cells.column_kind(column) for column in zip(*body, strict=True)]
    typed = [i for i, kind in enumerate(kinds) if kind in ("number", "date", "flag")]

    def is_data(row: list[str]) -> bool:
        found = [cells.kind(row[i]) for i in typed]
        return sum(kind == kinds[i] for kind, i in zip(found, typed, strict=True)) > found.count("text")

    if typed:
        start = next((i for i in full if is_data(sample[i].cells)), full[-1])
        while start and len(row := sample[start - 1].cells) == width and _all_missing(row, typed):
            start -= 1
        if header is None and start == full[0] and _counts_columns(sample[start].cells, body):
            return sample[start], start + 1
    else:  # only text: names do not come up again in their columns
        first = sample[full[0]].cells
        recurs = any(a == b for i in full[1:] for a, b in zip(first, sample[i].cells, strict=True) if a)
        start = full[0] + (header is not False and not recurs)
    if header is False:
        return None, full[0]
    # Group names above the header and units below it repeat or leave gaps.
    candidates = [r for r in sample[:start] if abs(len(r.cells) - width) <= 1 and 2 * len(_said(r)) >= width]
    if candidates:
        return max(candidates, key=lambda r: (len(_said(r)), r.line if width < 3 else -r.line)), start
    return (sample[start], start + 1) if header else (None, start)


def _said(record: Record) -> set[str]:
    return set(record.cells) - {""}


def _all_missing(row: list[str], typed: list[int]) -> bool:
    return all(cells.is_missing(row[i]) for i in typed)


def _counts_columns(row: list[str], body: list[list[str]]) -> bool:
    """Whether `row` is the header 0, 1, 2, … that pandas writes for an array."""
    numbers = row[row[0] == "" :]
    decimals = any(not cell.isdigit() for other in body for cell in other)
    return numbers == [str(i) for i in range(len(numbers))] and (len(row) > 3 or decimals)


def _are_labels(column: list[str]) -> bool:
    decimals = any(("." in cell or "," in cell) and cells.kind(cell) == "number" for cell in column)
    return not decimals and 2 * len(set(column)) > len(column)
