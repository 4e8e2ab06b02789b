"""The default kernels: a ladder of Gaussians that spans the scales of the data."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ..arrays import Floats
from ..compiled import add, frozen, jit
from .base import Kernel
from .gaussian import Gaussian
from .part import Part

TOP = 2.0  # the widest σ, in median distances
MIN_RUNGS, MAX_RUNGS = 4, 14
PROBES = 128  # rows a side whose distances to all the others are measured


class Distances(NamedTuple):
    median: float
    nearest: float  # the median distance to the nearest different row


def measure(x: Floats, y: Floats) -> Distances:
    """Typical distances between different rows, both sides pooled. Swapping x_i with y_i changes nothing."""
    probes = np.vstack([side[:: -(-len(side) // PROBES)] for side in (x, y) if len(side)])
    distances = np.sort(np.hstack([_distances(probes, frozen(side)) for side in (x, y)]), axis=1)
    ties = np.count_nonzero(distances == 0, axis=1)
    rows = np.flatnonzero(ties < distances.shape[1])
    if not len(rows):
        return Distances(1.0, 1.0)
    median = np.median(distances[rows, (ties[rows] + distances.shape[1]) // 2])
    return Distances(float(median), float(np.median(distances[rows, ties[rows]])))


def fit_ladder(x: Floats, y: Floats) -> tuple[Gaussian, Floats]:
    """Bandwidths a factor of 2 apart for scaled rows, and each one's share of the false-alarm rate."""
    median, nearest = measure(x, y)
    top = TOP * median
    rungs = min(max(1 + math.ceil(math.log2(top / nearest)), MIN_RUNGS), MAX_RUNGS)
    depth = np.arange(rungs)
    shares = 1.0 / (1 + depth)
    return Gaussian(top / 2.0**depth), shares / shares.sum()


def fit_ladders(x: Floats, y: Floats, vectors: Mapping[str | int, slice]) -> tuple[list[Kernel], Floats]:
    """A ladder on whole rows, with half the false-alarm rate if there are vectors, and one on each of those."""
    whole, shares = fit_ladder(x, y)
    ladders: list[Kernel] = [whole]
    parts = {name: own for name, own in vectors.items() if own.stop - own.start < x.shape[1]}
    for name, own in parts.items():
        ladder, its_shares = fit_ladder(x[:, own], y[:, own])
        ladders.append(Part(ladder.sigma, name, own.start, own.stop))
        shares = np.concatenate([shares, its_shares / len(parts)])
    return ladders, shares / shares.sum()


@jit
def _distances(a: Floats, b: Floats) -> Floats:
    out = np.empty((len(a), len(b)))
    for j in range(len(b)):
        for i in range(len(a)):
            total = 0.0
            for c in range(a.shape[1]):
                total = add(total, (a[i, c] - b[j, c]) ** 2)
            out[i, j] = math.sqrt(total)
    return out
