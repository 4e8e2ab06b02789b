"""How large the evidence may grow by chance."""

import math

import numpy as np
from scipy.special import ndtri, stdtrit

from ..arrays import Floats, Ints, Singles
from .evidence import SCALES, replay

STRETCH = 128  # rows of the replay that give one peak
STRETCHES = 768
REDRAW = 4  # stretches drawn with the same weights
TAIL = 40  # peaks from which the tail is extrapolated
SHUFFLES = 12


def set_limits(
    features: Singles,
    mean: Singles,
    edges: Ints,
    arl: float,
    dependent: bool,
    wander,
    shares,
    rng: np.random.Generator,
) -> Floats:
    n = len(features) - 1
    usable = np.array(SCALES) <= max(n / 3, SCALES[0])
    limits = _independent(features, mean, edges, usable, shares, arl, rng)
    if dependent:
        limits *= _margins(features[:-1], mean, edges, arl, wander, rng)
    return limits


def _independent(features, mean, edges, usable, shares, arl, rng):
    stretch = int(min(STRETCH, arl / 6))
    count = STRETCHES if arl > 5000 else STRETCHES // 2
    order = []
    for _ in range(count // REDRAW):
        weights = np.cumsum(rng.standard_exponential(len(features)))
        order.append(np.searchsorted(weights, weights[-1] * rng.random(REDRAW * STRETCH)))
    peaks = replay(features, np.reshape(order, (count, -1)), mean, edges)[0][..., usable].astype(float)
    centre, spread = peaks.mean(axis=0), peaks.std(axis=0) + 1e-6
    centre = centre - 0.5 * spread * np.log(shares)[:, None]
    highest = np.sort(((peaks - centre) / spread).max(axis=(1, 2)))
    chance = -math.expm1(-STRETCH / arl)
    if chance * count >= TAIL:
        z = np.quantile(highest, 1 - chance)
    else:
        z = highest[-TAIL - 1] + (highest[-TAIL:].mean() - highest[-TAIL - 1]) * math.log(
            TAIL / count / chance
        )
    limits = np.full((len(edges) - 1, len(SCALES)), np.inf)
    limits[:, usable] = centre + z * spread
    return limits


def _margins(features, mean, edges, arl, wander, rng):
    n = len(features)
    peak, rms = replay(features, np.arange(n)[None], mean, edges)
    sh = [replay(features, rng.permutation(n)[None], mean, edges) for _ in range(SHUFFLES)]
    peaks = np.array([p[0] for p, _ in sh]) + 1e-6
    rmss = np.array([r for _, r in sh]) + 1e-6
    lr = np.log(rmss)
    z = (np.log(rms + 1e-6) - lr.mean(0)) / (lr.std(0, ddof=1) + 1e-2)
    dep = (z[:, :3] > 6).any(axis=1)
    if wander or dep.any():
        dep[:] = True
    ratio = np.maximum(np.maximum(rms / rmss.mean(0), peak[0] / peaks.mean(0)), 1)
    ratio = np.maximum.accumulate(ratio, axis=1)
    scales = np.array(SCALES)
    chance = np.minimum(scales / arl, 0.1) / len(rms) / 4
    student = stdtrit(np.maximum(n / scales, 1), chance) / ndtri(chance)
    global LAST
    LAST = dep, ratio, student, z
    return np.where(dep[:, None], ratio * student, 1.0)
