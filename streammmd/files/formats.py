"""Which parser a text file needs, from its name and its first lines."""

import copy
import re
from pathlib import PurePath
from typing import Any, NamedTuple

from ..errors import DataError
from . import cells, jsonl
from .delimited import Delimited
from .layout import Guess, Layout, guess_layout
from .lines import Block
from .log import Log
from .options import FileOptions
from .records import split_lines

Parser = Delimited | jsonl.JsonLines | Log

HEAD = 1 << 18  # bytes looked at
SUFFIXES = {
    **dict.fromkeys((".csv", ".tsv", ".tab"), "csv"),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "jsonl"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".arrow", ".arrows", ".feather", ".ipc"), "arrow"),
    **{".log": "log", ".npy": "npy", ".wav": "wav"},
}
_LOG_LIKE = re.compile(r"\d\d:\d\d|^\[")


class Choice(NamedTuple):
    parser: Parser
    skip: int = 0  # lines above the first row


def named_format(path: str) -> str | None:
    """
    >>> named_format("app.LOG.2.gz"), named_format("notes.txt")
    ('log', None)
    """
    name = re.sub(r"([-.][\d_-]+)?(\.gz|\.zstd?)?$", "", PurePath(path).name.lower(), count=1)
    return SUFFIXES.get(name[name.rfind(".") :])


def restore(state: dict[str, Any], options: FileOptions) -> Parser:
    """The parser whose `state()` this was."""
    if state["format"] == "csv":
        fields = {key: value for key, value in copy.deepcopy(state).items() if key != "format"}
        return Delimited(Layout(**fields), options)
    return jsonl.JsonLines(options, state["kinds"]) if state["format"] == "jsonl" else Log()


def choose(block: Block, file: str, options: FileOptions, previous: Parser | None) -> Choice | None:
    """None if the lines so far leave it open. `previous` read the part before this one."""
    if isinstance(previous, Log | jsonl.JsonLines):
        return Choice(previous)
    if options.format == "log":
        return Choice(Log())
    end = 0
    for _ in range(5):  # a few lines, however long
        end = block.data.find(b"\n", end) + 1 or end
    head = block.data[: max(end, block.data.rfind(b"\n", 0, HEAD) + 1)]
    whole = block.last and len(head) == len(block.data)
    enough = block.last or len(block.data) >= HEAD
    lines = split_lines(head)
    if not (written := [line.strip() for line in lines[:1000] if line.strip()]):
        return Choice(Log()) if enough else None
    if head.count(b"\0") > len(head) / 8:
        raise DataError(
            f"{file} is not text, or is UTF-16 with no byte-order mark: set `encoding` to utf-16-le"
        )

    named = named_format(file)
    told = options.format == "csv" or options.separator or options.header is not None or previous
    if options.format == "jsonl" or (not told and (named == "jsonl" or _is_json(written))):
        if re.fullmatch(r"\[\s*\{?|\{", written[0]) or re.match(r"\[\s*\{", written[0]):
            raise DataError(
                f"{file} is one JSON document, not JSON Lines; write one record a line, as jq -c '.[]' does"
            )
        return Choice(jsonl.JsonLines(options))

    enough = enough or len(written) > 2  # of lines with no number in them, two may be a title and a header
    try:
        guess = guess_layout(lines, whole, options, file)
    except DataError:
        if told or named == "csv" or (named != "log" and _mostly_values(written[-1])):
            raise
        return _log(named) if enough else None
    kinds = [cells.column_kind(column) for column in zip(*guess.rows[:20], strict=True)]
    values = sum(kind in ("number", "flag") for kind in kinds)
    if not (values or enough or (previous and guess.rows)):
        return None
    if not (told or named == "csv" or _is_table(guess, kinds, values, named)):
        return _log(named) if enough or named == "log" else None
    if isinstance(previous, Delimited):
        _inherit(guess.layout, previous.layout)
    parser = Delimited(guess.layout, options)
    parser.settle([[row[i] for row in guess.rows] for i in range(len(guess.layout.names))])
    parser.notices += guess.notices
    return Choice(parser, guess.skip)


def _log(named: str | None) -> Choice:
    log = Log()
    if named != "log":
        log.notices.append("read as a log, a row a line; if it is a table, set `separator`")
    return Choice(log)


def _is_json(lines: list[str]) -> bool:
    def is_record(line: str) -> bool:
        try:
            return line[0] in "{[" and jsonl.load(line) is not None
        except ValueError:
            return line.startswith(('{"', '[{"'))

    return lines[0] in ("{", "[", "[{") or 2 * sum(map(is_record, lines[:20])) >= len(lines[:20])


def _mostly_values(line: str) -> bool:
    words = re.split(r"[\s,;|]+", line)[:100]
    return 2 * sum(cells.kind(word) != "text" for word in words) > len(words)


def _is_table(guess: Guess, kinds: list[str | None], values: int, named: str | None) -> bool:
    """Log lines too may hold a comma each, but they have no header and are mostly words."""
    header = guess.layout.header
    named_well = len(header) > 1 and not any(len(name) > 60 or _LOG_LIKE.search(name) for name in header)
    if not values:
        short = all(name.count(" ") < 3 for name in header)
        return named_well and short and named != "log" and guess.agreement > 0.95
    if named_well or 2 * values > len(kinds):
        return guess.agreement > 0.5
    prose = any(cell.count(" ") > 2 for row in guess.rows[:20] for cell in row)
    return guess.agreement > 0.8 and not (prose or (named == "log" and "text" in kinds))


def _inherit(layout: Layout, previous: Layout) -> None:
    """Carry over what an earlier part settled, and its names if this part has no header."""
    if not layout.header and len(layout.names) == len(previous.names):
        layout.names, layout.header = previous.names, previous.header
    if layout.names == previous.names:
        layout.kinds = list(previous.kinds)
