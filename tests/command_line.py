"""Running the command, in this process where that will do, and making files for it."""

import contextlib
import io
import json
import queue
import subprocess
import sys
import threading
from typing import NamedTuple

import numpy as np

from streammmd.cli import main

PATIENCE = 120  # seconds; a process may have to compile first


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def records(self):
        return [json.loads(line) for line in self.out.splitlines()]

    @property
    def record(self):
        [record] = self.records
        return record

    @property
    def error(self):
        """The one line of a run that failed."""
        [line] = [line for line in self.err.splitlines() if line.startswith("streammmd: error: ")]
        assert self.status == 2
        assert "Traceback" not in self.err
        return line


def run(*arguments, stdin=None):
    out, err, before = io.StringIO(), io.StringIO(), sys.stdin
    if stdin is not None:
        sys.stdin = io.TextIOWrapper(io.BytesIO(stdin.encode()))
    try:
        with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
            status = main([str(argument) for argument in arguments])
    finally:
        sys.stdin = before
    return Outcome(status, out.getvalue(), err.getvalue())


def lines(rows):
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


def table(path, rows, header="a,b,c"):
    path.write_text((f"{header}\n" if header else "") + lines(rows))
    return path


def normal(seed, rows, mean=0.0):
    return np.random.default_rng(seed).normal(mean, 1, (rows, 3)).round(4)


class Process:
    """The command in a process of its own, whose output can be waited for line by line."""

    def __init__(self, *arguments, stdout=subprocess.PIPE):
        command = [sys.executable, "-m", "streammmd", *map(str, arguments)]
        self.child = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=stdout, stderr=subprocess.PIPE, text=True
        )
        self.out, self.err = queue.Queue(), queue.Queue()
        for stream, inbox in ((self.child.stdout, self.out), (self.child.stderr, self.err)):
            threading.Thread(target=self._read, args=(stream or [], inbox), daemon=True).start()

    @staticmethod
    def _read(stream, inbox):
        for line in stream:
            inbox.put(line)
        inbox.put(None)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.child.kill()
        self.child.wait()
        with contextlib.suppress(OSError):
            self.child.stdin.close()

    def send(self, text):
        self.child.stdin.write(text)
        self.child.stdin.flush()

    def record(self):
        return json.loads(self.out.get(timeout=PATIENCE))

    def notice(self, words):
        seen = []
        while (line := self.err.get(timeout=PATIENCE)) is not None:
            if words in line:
                return line
            seen.append(line)
        raise AssertionError(f"no notice with {words!r} in {seen}")

    def finish(self):
        status = self.child.wait(PATIENCE)
        return Outcome(status, *("".join(iter(inbox.get, None)) for inbox in (self.out, self.err)))
