"""The first run on a machine compiles the loops, which takes some seconds."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from numba.core import event

from . import console


class _Herald(event.Listener):  # type: ignore[misc]
    said = False

    def on_start(self, _event: Any) -> None:
        if not self.said and sys.stderr and sys.stderr.isatty():
            console.notice("Compiling for this machine. The code is kept, so later runs start faster.")
        self.said = True

    def on_end(self, _event: Any) -> None:
        pass


@contextmanager
def announced() -> Iterator[None]:
    """Tell a person at a terminal why nothing seems to happen."""
    with event.install_listener("numba:compile", _Herald()):
        yield
