"""Views of a row: feature maps φ with ‖φ‖ ≤ 1, each of one kernel, laid end to end in one vector.

Each column has a view of its value and one of its flags. Each block of features (a field, or all the plain
columns together) has a ladder of Gaussian kernels, and a view of how remote the row is from the reference.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..arrays import Floats, Ints, Singles
from ..compiled import add, inline, jit
from ..kernels.default import measure
from ..kernels.fourier import Frequencies, descend, project
from ..kernels.ladder import Family
from ..kernels.scaling import Scaling
from ..state import stored
from .layout import Layout
from .residuals import FLAGS, LIMIT, MISSING

FREQUENCIES = 64
RUNGS = 3  # from σ = the median distance, halving
LANDMARKS = 64
FOLDS = 50  # stretches of the reference; a row's remoteness is measured from landmarks outside its own
JOINT = -1  # the column of views that see several

ARC = 6  # features of one number
ARC_SCALE = 2.5  # in spreads
_W1, _W2, _W4 = map(float, np.array([1.0, 0.6, 0.25]) / math.hypot(1.0, 0.6, 0.25))
LONGEST = 1.5  # a field's vector is shortened to this length

BLOCK = np.dtype(
    [
        *((name, np.int64) for name in ("start", "stop", "at")),  # its features, and its first row of `turns`
        *((name, np.float64) for name in ("centre", "scale")),  # of remoteness
        ("squares", np.float64, LANDMARKS),  # ‖landmark‖²
    ]
)


@stored("monitor_views")
@dataclass(eq=False)
class Views:
    spans: Ints  # column j has the values spans[j]:spans[j + 1]
    blocks: np.ndarray
    turns: Floats  # a row for each feature of each block: its frequencies, then its landmarks
    edges: Ints  # view v has the features edges[v]:edges[v + 1]
    columns: Ints  # that each view sees

    @classmethod
    def fit(
        cls, values: Floats, flags: Floats, layout: Layout, rng: np.random.Generator
    ) -> tuple[Self, Singles]:
        """The views, and the features of these rows followed by those of a row unlike any of them."""
        count, spans = len(layout.names), layout.edges
        owners = [*range(layout.fields), *([JOINT] if count - layout.vectors > 1 else [])]
        blocks = np.zeros(len(owners), BLOCK)
        turns, remote = [np.empty((0, FREQUENCIES + LANDMARKS))], []
        for block, owner in zip(blocks, owners, strict=True):
            span = slice(spans[layout.vectors], spans[-1]) if owner == JOINT else layout.span(owner)
            block["start"], block["stop"], block["at"] = span.start, span.stop, sum(map(len, turns))
            table, remoteness = _fit_block(block, np.ascontiguousarray(values[:, span]), rng)
            turns.append(table)
            remote.append(remoteness)

        sizes = [size for width in np.diff(spans) for size in (width if width > 1 else ARC, len(FLAGS))]
        sizes += [ARC, *[2 * FREQUENCIES] * RUNGS] * len(owners)
        columns = np.concatenate([np.repeat(range(count), 2), np.repeat(owners, 1 + RUNGS)]).astype(np.int64)
        views = cls(spans, blocks, np.vstack(turns), np.cumsum([0, *sizes]), columns)

        stranger = LIMIT * rng.uniform(0.5, 1.0, values.shape[1]) * rng.choice([-1, 1], values.shape[1])
        absent = np.zeros_like(flags[:1])
        absent[..., MISSING] = 1.0
        features = views(np.vstack([values, stranger]), np.vstack([flags, absent]))
        for number, remoteness in enumerate(remote):
            _arcs(remoteness, features, views.edges[2 * count + number * (1 + RUNGS)])
        return views, features

    def __call__(self, values: Floats, flags: Floats) -> Singles:
        features = np.empty((len(values), self.edges[-1]), np.float32)
        _embed_rows(values, flags, self.spans, self.blocks, self.turns, features)
        return features

    def span(self, view: int) -> slice:
        return slice(self.edges[view], self.edges[view + 1])


def _fit_block(block: np.void, rows: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """The block's rows of `turns`, and each row's remoteness as if its stretch had not been in the reference."""
    n, width = rows.shape
    sample = rows[rng.permutation(n)[:256]]
    median = measure(sample[::2], sample[1::2]).median
    frequencies = Frequencies.draw(Family(0, width, 2, (median,)), FREQUENCIES, rng)

    # Landmarks are different rows, so that a common one does not take up every place.
    _, kinds = np.unique(np.vecdot(rows, rng.standard_normal(width)), return_inverse=True)
    drawn = rng.permutation(n)
    chosen = np.resize(drawn[np.sort(np.unique(kinds[drawn], return_index=True)[1])], LANDMARKS)
    landmarks = rows[chosen]
    block["squares"] = np.vecdot(landmarks, landmarks)

    squares = np.vecdot(rows, rows)[:, None] - 2 * rows @ landmarks.T + block["squares"]
    folds, copies = np.arange(n) * FOLDS // n, kinds[:, None] == kinds[chosen]
    only_here = copies.any(axis=0) & (
        folds[copies.argmax(axis=0)] == folds[::-1][copies[::-1].argmax(axis=0)]
    )
    squares[only_here & (folds[:, None] == folds[chosen])] = np.inf
    distances = np.sqrt(np.clip(squares.min(axis=1), 0, LIMIT**2))
    scaling = Scaling.fit(np.round(distances / median, 5)[:, None], np.ones(1, bool))
    block["centre"] = scaling.centre[0] * median
    block["scale"] = (0.1 if len(scaling.constant) else max(scaling.scale[0], 0.01)) * median
    return np.hstack([frequencies.turns, landmarks.T]), (distances - block["centre"]) / block["scale"]


@inline
def _arc(x: float, out: Singles, at: int) -> None:
    """Harmonics 1, 2 and 4 of θ = arctan(x / scale). Unlike plain Fourier features they never wrap around."""
    cos = 1 / math.sqrt(1 + (x / ARC_SCALE) ** 2)
    sin = x / ARC_SCALE * cos
    out[at], out[at + 1] = _W1 * cos, _W1 * sin
    cos, sin = cos * cos - sin * sin, 2 * sin * cos
    out[at + 2], out[at + 3] = _W2 * cos, _W2 * sin
    out[at + 4], out[at + 5] = _W4 * (cos * cos - sin * sin), _W4 * 2 * sin * cos


@jit
def _arcs(values: Floats, features: Singles, at: int) -> None:
    for i in range(len(values)):
        _arc(values[i], features[i], at)


@jit
def workspace() -> tuple[Floats, Singles]:
    return np.empty((1, FREQUENCIES + LANDMARKS)), np.empty((2, FREQUENCIES), np.float32)


@jit
def embed(
    values: Floats,
    flags: Floats,
    spans: Ints,
    blocks: np.ndarray,
    turns: Floats,
    phases: Floats,
    waves: Singles,
    out: Singles,
) -> None:
    """Write the features of one row, whose `values` have the shape (1, width)."""
    at = 0
    for column in range(len(spans) - 1):
        start, stop = spans[column], spans[column + 1]
        if stop - start == 1:
            _arc(values[0, start], out, at)
            at += ARC
        else:
            shrink = 1 / max(math.sqrt(_square(values, start, stop)), LONGEST)
            for c in range(start, stop):
                out[at + c - start] = shrink * values[0, c]
            at += stop - start
        for flag in range(flags.shape[1]):
            out[at] = math.sqrt(2) * flags[column, flag]  # as far from 0 as two unit vectors from each other
            at += 1
    for block in blocks:
        start, stop, squares = block["start"], block["stop"], block["squares"]
        project(values, start, turns[block["at"] : block["at"] + stop - start], phases)
        nearest = np.inf
        for k in range(LANDMARKS):
            nearest = min(nearest, squares[k] - 2 * phases[0, FREQUENCIES + k])
        distance = math.sqrt(max(nearest + _square(values, start, stop), 0.0))
        _arc((distance - block["centre"]) / block["scale"], out, at)
        at += ARC
        for rung in range(RUNGS):
            descend(waves, phases.ravel()[:FREQUENCIES].reshape(1, FREQUENCIES), 1.0, min(rung, 1))
            flat, rest = waves.ravel(), out[at:]
            for f in range(2 * FREQUENCIES):
                rest[f] = flat[f] * np.float32(FREQUENCIES**-0.5)
            at += 2 * FREQUENCIES


@inline
def _square(values: Floats, start: int, stop: int) -> float:
    total = 0.0
    for c in range(np.uintp(start), np.uintp(stop)):
        total = add(total, values[0, c] ** 2)
    return total


@jit
def _embed_rows(
    values: Floats, flags: Floats, spans: Ints, blocks: np.ndarray, turns: Floats, out: Singles
) -> None:
    phases, waves = workspace()
    for i in range(len(values)):
        embed(values[i : i + 1], flags[i], spans, blocks, turns, phases, waves, out[i])
