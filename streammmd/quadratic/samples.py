"""Both sides, read whole."""

from contextlib import closing
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..arrays import Floats
from ..errors import DataError
from ..inference.missing import Gaps
from ..kernels import Bank, Kernel, embedder
from ..sources import Schema, as_source

MAX_ROWS = 1_000_000  # a side; all their pairs take hours
MAX_STREAMED_VALUES = 2**27  # a side (1 GiB), from an input that may have no end
CHUNK = 4096
FITTING_ROWS = 2_000


@dataclass
class Samples:
    """The features of the rows that have no missing value."""

    x: Floats
    y: Floats
    gaps: tuple[Gaps, Gaps]
    schema: Schema
    kernels: list[Kernel]
    notices: list[str]

    @classmethod
    def read(cls, x: Any, y: Any, kernels: list[Kernel], schema: Schema, missing: str = "skip") -> Self:
        notices: list[str] = []
        read = {side: _read(data, side, kernels, schema, notices) for side, data in (("x", x), ("y", y))}
        (x, x_gaps), (y, y_gaps) = (_complete(rows, side, schema, missing) for side, rows in read.items())
        return cls(x, y, (x_gaps, y_gaps), schema, kernels, [*notices, *schema.notices])

    def mixed(self, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Some rows in two halves that ignore the sides. What is fitted to them cannot bias the test."""
        m, total = len(self.x), len(self.x) + len(self.y)
        picks = rng.choice(total, min(total, FITTING_ROWS), replace=False)
        rows = np.array([self.x[at] if at < m else self.y[at - m] for at in picks.tolist()])
        return rows[::2], rows[1::2]

    def fit_bank(self, rng: np.random.Generator) -> Bank:
        return Bank.fit(self.kernels, *self.mixed(rng), self.schema.features, self.schema.numeric)


def _read(data: Any, side: str, kernels: list[Kernel], schema: Schema, notices: list[str]) -> list[Floats]:
    blocks: list[Floats] = []
    embed, rows = embedder(kernels), 0
    with closing(as_source(data, objects=embed is not None, side=side)) as source:
        length, limit = source.length, MAX_ROWS
        while max(rows, length or 0) <= limit:
            if (chunk := source.take(CHUNK)) is None:
                notices += getattr(source, "notices", [])
                return blocks
            if len(chunk):
                blocks.append(
                    np.array(schema.encode(chunk, side, rows, embed))
                )  # a generator may reuse its own
                rows += len(chunk)
                if length is None:
                    limit = min(MAX_ROWS, MAX_STREAMED_VALUES // blocks[0].shape[1])
    raise DataError(
        f"{side} has more than {limit:,} rows, too many to hold and compare in all pairs. "
        "Pass fewer, or use two_sample_test, which takes any number"
    )


def _complete(blocks: list[Floats], side: str, schema: Schema, missing: str) -> tuple[Floats, Gaps]:
    rows = np.vstack([np.empty((0, len(schema.features))), *blocks])
    absent = ~np.isfinite(rows).all(axis=1)
    if not absent.any():
        return rows, Gaps(len(rows), 0, 0)
    if missing == "raise":
        row, feature = np.argwhere(~np.isfinite(rows))[0]
        name = schema.names[schema.owner[feature]]
        raise DataError(f"{side}, row {row:,}, column {name!r}: the value is missing or infinite")
    runs = np.count_nonzero(np.diff(absent.astype(int), prepend=0) == 1)
    return rows[~absent], Gaps(len(rows), int(absent.sum()), int(runs))
