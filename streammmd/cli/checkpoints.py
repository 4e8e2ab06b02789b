"""When the monitor's state is written."""

import glob
import time
from pathlib import Path

from ..monitor import Monitor
from . import console

INTERVAL = 10.0  # seconds
REST = 10  # times as long as the last save took: a storm of alarms must not spend its time on saving


class Checkpoints:
    """With no `path` it does nothing."""

    def __init__(self, monitor: Monitor, path: str | None, interval: float) -> None:
        self._monitor, self._path, self._interval = monitor, path, interval
        self._due: float | None = 0.0  # None while the file is up to date
        self._last = self._cost = 0.0
        self._failing = False
        if path:
            state = Path(path).resolve()
            for draft in state.parent.glob(f".{glob.escape(state.name)}.{'[0-9a-f]' * 8}.tmp"):
                draft.unlink(missing_ok=True)  # left by a kill in the middle of a save

    def note_change(self, *, alarm: bool = False) -> None:
        """Alarms are saved at once, since those after the last checkpoint come again after a crash."""
        due = self._last + (min(REST * self._cost, self._interval) if alarm else self._interval)
        self._due = due if self._due is None else min(self._due, due)

    def save_if_due(self) -> None:
        """A full disk does not end the watch."""
        if self._due is None or time.monotonic() < self._due:
            return
        try:
            self.save()
        except OSError as error:
            if not self._failing:
                console.notice(f"{console.explain(error)}. The watch goes on, and will try again.")
            self._failing, self._due = True, time.monotonic() + self._interval

    def save(self) -> None:
        start = time.monotonic()
        if self._path and self._due is not None:
            self._monitor.save(self._path)
        self._last, self._due, self._failing = time.monotonic(), None, False
        self._cost = self._last - start
