"""How much wider the limits must be where the rows still depend on each other, or a sensor wanders."""

from itertools import pairwise

import numpy as np
from scipy.special import ndtri, stdtrit

from ..arrays import Bools, Floats, Ints, Singles
from ..inference.dependence import memory
from .evidence import SCALES, replay

SHUFFLES = 8
LEAST_MEMORY = 1.5  # rows


def margins(
    features: Singles,
    mean: Singles,
    edges: Ints,
    wanders: Bools,
    given: int | None,
    arl: float,
    rng: np.random.Generator,
) -> Floats:
    """Factors by view and scale. All are 1 if the features look independent and no view's sensor wanders."""
    n, scales = len(features), np.array(SCALES)
    memories = np.array([given or memory(features[:, start:stop]) for start, stop in pairwise(edges)])
    restless = wanders | (memories > LEAST_MEMORY)
    if not restless.any():
        return np.ones((len(wanders), len(scales)))

    # What the reference shows: its evidence in its own order, over that in a random order.
    own = _sizes(features, np.arange(n), mean, edges)
    shuffled = np.mean([_sizes(features, rng.permutation(n), mean, edges) for _ in range(SHUFFLES)], axis=0)
    shown = np.maximum.accumulate((own / shuffled).max(axis=0).clip(1), axis=1)

    # What it is too short to show. That ratio rests on a few windows, so a normal bound becomes Student's.
    windows = np.maximum(n / (scales + memories[:, None]), 2)
    chance = np.minimum(scales / arl, 0.1) / shown.size
    student = stdtrit(windows, chance) / ndtri(chance)
    # A mixture of calm and lively spells has exponential tails, whose peak grows as log(rows), not its root.
    heavy = np.sqrt(np.log(1 / chance) / np.log(windows))
    factors: Floats = shown * np.where(restless[:, None], np.maximum(student, heavy), student)
    return factors


def _sizes(features: Singles, order: Ints, mean: Singles, edges: Ints) -> Floats:
    """The peak and the root mean square of ‖S‖, kept clear of 0 for a view that never moves."""
    peaks, typical = replay(features, order[None], mean, edges)
    return np.stack([peaks[0], typical]) + 1e-3
