"""How long a stream remembers, from how the variance of a batch's sum grows with its length.

For independent rows, the variance of a sum of b feature differences is b times one row's. For dependent
rows the ratio of the two climbs with b, and levels off at τ: the rows that are worth one independent row.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import stdtr

from ..arrays import Bools, Floats, Ints
from ..compiled import jit
from ..state import stored
from . import MIN_TERMS

SURE = 3.6  # standard errors: over all levels and kernels, independent rows pass it about once in 100
LEAST_BATCH, AMPLE_BATCH = 4, 16  # in units of τ. Neighbouring batches correlate by about τ / 4b
AMPLE_TERMS = 64  # longer batches than the least are taken only while this many remain
FAR = 4.0  # times its own wandering, where a stream is too short for batches


@stored("scatter")
@dataclass(eq=False)
class Scatter:
    """Sums, by level and kernel, over u = ‖D - E D‖² / b, where D sums b rows' feature differences."""

    batches: tuple[int, ...]
    counts: Ints  # by level, and last the number of steps
    sums: Floats  # of u, u², h, h² and ‖E d‖², of shape (5, levels, kernels)
    steps: Floats  # Σ‖d_t - d_(t-1)‖²

    @classmethod
    def empty(cls, batches: tuple[int, ...], kernels: int) -> Self:
        counts = np.zeros(len(batches) + 1, np.int64)
        return cls(batches, counts, np.zeros((5, len(batches), kernels)), np.zeros(kernels))

    def add(self, level: int, wd: Floats, ww: Floats, dd: Floats, h: Floats, behind: Ints) -> None:
        """Add batches from their products with W, a sum over `behind` earlier rows that estimates E D."""
        self.counts[level] += len(behind)
        self.sums[:, level] += _sums(wd, ww, dd, h, behind, self.batches[level])

    def add_steps(self, steps: Floats, count: int) -> None:
        self.steps += steps.sum(axis=0)
        self.counts[-1] += count

    def merge(self, other: "Scatter") -> None:
        kernels = min(len(self.steps), len(other.steps))
        self.counts += other.counts
        self.sums = self.sums[..., :kernels] + other.sums[..., :kernels]
        self.steps = self.steps[:kernels] + other.steps[:kernels]

    @property
    def means(self) -> Floats:
        """The mean of u by level and kernel: the trace of a batch's covariance, per row."""
        means: Floats = self.sums[0] / np.maximum(self.counts[:-1, None], 1)
        return means

    @property
    def moving(self) -> Bools:
        """The kernels under which the difference varies by more than its rounding error."""
        return self.sums[0, 0] > 1e-5 * self.sums[4, 0]

    def memory(self, level: int) -> float:
        """τ, if the stream forgets itself within this level's batches."""
        single, batched = self.means[[0, level]]
        return float(np.max(batched[self.moving] / single[self.moving], initial=1.0))


@jit
def _sums(wd: Floats, ww: Floats, dd: Floats, h: Floats, behind: Ints, batch: int) -> Floats:
    sums = np.zeros((5, wd.shape[1]))
    for i in range(len(behind)):
        share = batch / behind[i]  # W's own noise adds this share to ‖D - share · W‖²
        per_row, per_square = 1 / (batch * (1 + share)), (share / batch) ** 2
        for k in range(wd.shape[1]):
            u = max(dd[i, k] - 2 * share * wd[i, k] + share * share * ww[i, k], 0.0) * per_row
            for at, term in enumerate((u, u * u, h[i, k], h[i, k] ** 2, ww[i, k] * per_square)):
                sums[at, k] += term
    return sums


class Memory(NamedTuple):
    level: int | None  # whose batches are as good as independent; None if the stream is too short
    rows: float  # τ. If the stream is too short, a lower bound


def measure(scatter: Scatter) -> Memory:
    """The first level past which the variance grows no more, and then longer batches for safety."""
    moving = scatter.moving
    levels = np.count_nonzero(scatter.counts[:-1] >= 2)
    if not levels or not moving.any():
        return Memory(0, 1.0)
    counts, batches = scatter.counts[:levels], np.array(scatter.batches[:levels])
    u, uu, h, hh, _ = scatter.sums[:, :levels, moving] / counts[:, None]
    u = np.maximum(u, 1e-9 * u[0])
    # var(u) / (E u)², as measured or as normal features would have it, whichever is larger.
    noise = np.maximum(uu / u**2 - 1, 2 * (hh - h * h) / batches[:, None] / u).clip(1e-3)

    coarser = np.arange(levels) > np.arange(levels)[:, None]
    growth = _standardise(u / u[:, None], noise[:, None] / counts[:, None]).max(axis=2)
    grows = (coarser & (growth > SURE)).any(axis=1)
    lag_one = 1 - scatter.steps[moving] / (2 * max(scatter.counts[-1], 1)) / u[0]
    grows[0] |= (_standardise(1 + lag_one, noise[0] / (2 * counts[0])) > SURE).any()
    if not grows[0]:
        return Memory(0, 1.0)

    memory = np.maximum.accumulate((u / u[0]).max(axis=1))
    enough = ~grows & (batches >= LEAST_BATCH * memory) & (counts >= MIN_TERMS)
    if not enough.any():
        return Memory(None, float(max(memory[-1], 1 + 2 * lag_one.max())))
    level = int(np.argmax(enough))
    while (
        batches[level] < AMPLE_BATCH * memory[level]
        and level + 1 < levels
        and counts[level + 1] >= AMPLE_TERMS
    ):
        level += 1
    return Memory(level, float(memory[level]))


def _standardise(ratio: Floats, variance: Floats) -> Floats:
    """The normal score of a χ²-like ratio of mean 1 and this variance (Wilson and Hilferty)."""
    scores: Floats = (np.cbrt(ratio) - 1 + variance / 9) / np.sqrt(variance / 9)
    return scores


def far_apart(scatter: Scatter) -> float | None:
    """For a stream too short for batches: a rough p-value if the sides' gap dwarfs their own wandering.

    The whole stream is taken as one stretch, to be set against the longest stretches within it.
    """
    measured = np.flatnonzero(scatter.counts[:-1] >= 3)
    level = measured[-1]
    wander = scatter.sums[0, level] / scatter.batches[level]
    ratios = np.divide(scatter.sums[4, level], wander, out=np.zeros_like(wander), where=wander > 0)
    t = math.sqrt(ratios.max())
    return float(2 * stdtr(scatter.counts[level], -t)) if t >= FAR else None


def memory(features: Floats) -> float:
    """τ for rows held in memory, with one feature a column."""
    batches = (1, *(8 << n for n in range(max(len(features) // 32, 1).bit_length())))
    scatter = Scatter.empty(batches, 1)
    for level, batch in enumerate(batches):
        whole = len(features) // batch * batch
        d = features[:whole].reshape(-1, batch, features.shape[1]).sum(axis=1, dtype=np.float64)
        d -= batch * features.mean(axis=0)
        w, d = np.cumsum(d, axis=0)[:-1], d[1:]
        wd, ww, dd = (np.vecdot(a, b)[:, None] for a, b in ((w, d), (w, w), (d, d)))
        scatter.add(level, wd, ww, dd, wd / np.sqrt(ww).clip(1e-300), batch * np.arange(1, len(d) + 1))
    scatter.add_steps((np.diff(features, axis=0) ** 2).sum(axis=1, keepdims=True), len(features) - 1)
    return measure(scatter).rows
