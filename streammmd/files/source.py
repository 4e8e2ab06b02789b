"""A file as one side of a test: every line must be readable."""

import os
from collections.abc import Collection
from contextlib import closing
from functools import cached_property

from ..errors import DataError
from ..sources import Chunk, Source
from .options import FileOptions, as_path
from .part import Part
from .reading import Reading


def open_file(
    path: str | os.PathLike[str],
    *,
    format: str | None = None,
    separator: str | None = None,
    header: bool | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    text: Collection[str | int] | None = None,
    columns: Collection[str | int] | None = None,
) -> "FileSource":
    """The rows of a file, a folder or glob of parts, a named pipe, or "-" for standard input, streamed.

    What is not given is worked out from the first lines. A line that cannot be read raises a
    `DataError` with the file, the line and the cause.

    Args:
        format: "csv" (any separator), "jsonl", "log", "parquet", "arrow", "npy" or "wav".
        separator: One character, "tab", or "space" for any run of blanks.
        header: Whether a line names the columns.
        decimal: "." or ",".
        encoding: Of text without a byte-order mark, if it is not UTF-8.
        text: Columns to leave as they are written, even if they look like numbers.
        columns: If given, a word among the numbers of any other column is no error.
    """
    return FileSource(as_path(path), FileOptions(format, separator, header, decimal, encoding, text, columns))


class FileSource(Source):
    """Once closed, as it is by a test, a file is read from its start again. A pipe is then used up."""

    def __init__(self, path: str, options: FileOptions) -> None:
        self.path, self._options = path, options
        self._reading = Reading(path, options)
        self.notices = self._reading.notices  # what was skipped or left out; it grows as the file is read
        self._rest: Chunk = []
        self._error: str | None = None  # due once the rows before it have been taken
        self._begun = self._seen = self._closed = False

    def __repr__(self) -> str:
        return f"read({self.path!r})"

    @cached_property
    def length(self) -> int | None:  # type: ignore[override]
        """Counted on first use. None for a pipe."""
        if not self._reading.regular:
            return None
        rows, parser = 0, None
        for path in self._reading.parts:
            with closing(Part(path, self._options, parser)) as part:
                rows += part.count()
                parser = part.parser
        return rows

    def take(self, limit: int) -> Chunk | None:
        """At most `limit` rows, or None at the end. It is empty if a pipe has been silent for a moment."""
        if self._closed:
            self._restart()
        self._begun = True
        while not len(self._rest):
            if self._error:
                raise DataError(self._error)
            if (read := self._reading.read()) is None:
                if not self._seen:
                    self._reading.note(f"{self.path} has no rows.")
                return None
            self._rest, malformed = read
            self._seen = self._seen or len(self._rest) > 0
            if malformed:
                self._rest, self._error = self._rest[: malformed[0].row], malformed[0].message
            elif not self._reading.regular:
                break
        chunk, self._rest = self._rest[:limit], self._rest[limit:]
        return chunk

    def _restart(self) -> None:
        if not self._reading.regular:
            raise DataError(f"{self!r} is used up: a pipe can be read only once")
        self._reading, self._closed = Reading(self.path, self._options), False
        self._reading.notices = self.notices

    def close(self) -> None:
        if self._begun:
            self._reading.close()
            self._rest, self._error, self._closed = [], None, True
        self.__dict__.pop("length", None)
