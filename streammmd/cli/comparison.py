"""`streammmd test`: from its options to a result."""

import re
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from ..driver import run
from ..errors import DataError, OptionError
from ..files import open_file
from ..streaming import StreamingMMD
from . import conflicts
from .inputs import FILE_OPTIONS, reading_hints, take, title
from .outcome import deliver
from .targets import check_targets


def run_test(
    x: str,
    y: str | None = None,
    *,
    json: bool,
    like: str | None = None,
    save: str | None = None,
    plot: str | None = None,
    **given: Any,
) -> int:
    if y is None:
        raise OptionError("give two inputs, or one with --split COLUMN")
    if x == y == "-":
        raise OptionError("only one side can be standard input. If it holds both, use - --split COLUMN")
    check_targets([x, y, like], save=save, plot=plot)
    reading = take(given, FILE_OPTIONS)
    limits = {"progress": bool(sys.stderr and sys.stderr.isatty())}
    limits |= take(given, ("max_rows", "max_seconds", "workers", "progress"))
    acc = _like(like, given) if like else StreamingMMD(**given)
    reading |= reading_hints(acc._state.intake.schema)
    with closing(open_file(x, **reading)) as xs, closing(open_file(y, **reading)) as ys, _naming(x, y):
        result = run(acc, xs, ys, **limits)
    return deliver(acc, result, [f"x is {title(x)}", f"y is {title(y)}"], json=json, save=save, plot=plot)


def _like(path: str, given: dict[str, Any]) -> StreamingMMD:
    model = StreamingMMD.load(path)
    conflicts.refuse(conflicts.differences(given, model._state.options, model._state.intake.schema), path)
    return model.spawn()


@contextmanager
def _naming(x: str, y: str) -> Iterator[None]:
    """The engine's errors know only the side, so add its file."""
    try:
        yield
    except DataError as error:
        files = {"x": title(x), "y": title(y)}
        message = re.sub(r"^[xy](?=, row | has )", lambda side: f"{side[0]} ({files[side[0]]})", str(error))
        raise DataError(message) from error
