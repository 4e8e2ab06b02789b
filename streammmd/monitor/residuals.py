"""What is new in each row: the part of a sensor's value that its own past does not predict.

    deviation = scaled value - level         the level is 0, or follows a sensor that wanders
    residual  = deviation - Σ φ_k · (the deviation k rows ago)

Residuals are nearly independent where the rows are not. Flags say what they cannot: that a value is missing,
that it repeats the last one, or that it lies far beyond anything in the reference.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import stdtrit

from ..arrays import Floats
from ..compiled import jit
from ..kernels.scaling import Scaling
from ..state import stored
from .layout import Layout

MISSING, FROZEN, BEYOND = FLAGS = range(3)

MAX_ORDER = 8
FOLLOW = 32  # the rows over which the level follows a wandering sensor
FEWEST_STRETCHES = 16  # independent ones in the reference; with fewer its mean is no anchor
KPSS = 1.17  # a steady sensor exceeds it once in 1,000
OUTLIER = 8.0  # in spreads; a larger value does not enter predictions whole
LIMIT = 1e6  # of scaled values

#: One record a feature: what was fitted, then what the stream has left behind. A field only uses the first three.
CHANNEL = np.dtype(
    [
        *((name, np.int64) for name in ("feature", "column")),
        *((name, np.float64) for name in ("centre", "scale", "offset", "spread", "gain", "slow_gain")),
        *(
            (name, np.float64)
            for name in ("reach", "slow_reach", "cap", "level", "slow_level", "last", "home", "tether")
        ),
        *(
            (name, np.int64)
            for name in ("sensor", "constant", "patience", "order", "age", "repeats", "tethered")
        ),
        *((name, np.float64, MAX_ORDER) for name in ("phi", "lags")),
    ],
    align=True,
)


@stored("monitor_residuals")
@dataclass(eq=False)
class Residuals:
    channels: np.ndarray
    columns: int

    @classmethod
    def fit(cls, rows: Floats, layout: Layout, arl: float, dependent: bool) -> Self:
        channels = np.zeros(len(layout.features), CHANNEL)
        channels["feature"] = layout.features
        channels["column"] = np.repeat(np.arange(len(layout.names)), np.diff(layout.edges))
        channels["scale"] = channels["spread"] = 1.0
        for column in range(layout.vectors):
            _fit_vector(channels[layout.span(column)], rows[:, layout.own(column)])
        for channel in channels[layout.edges[layout.fields] :]:
            values = rows[:, channel["feature"]]
            _fit_sensor(channel, values[np.isfinite(values)], arl, dependent)
        residuals = cls(channels, len(layout.names))
        residuals.restart()
        return residuals

    @property
    def wandering(self) -> list[int]:
        return list(map(int, self.channels["column"][self.channels["gain"] > 0]))

    def restart(self) -> None:
        """Forget the stream so far."""
        for name in ("age", "repeats", "tethered", "level", "slow_level", "lags"):
            self.channels[name] = 0
        self.channels["last"] = np.nan

    def tether(self, columns: list[int]) -> None:
        """Stop following these wandering sensors away from where they were, lest a fault become their normal."""
        for at in np.flatnonzero((self.channels["gain"] > 0) & np.isin(self.channels["column"], columns)):
            c = self.channels[at]
            value = (c["last"] - c["centre"]) / c["scale"]
            c["home"] = c["slow_level"] if abs(value - c["slow_level"]) > c["slow_reach"] else c["level"]
            c["tether"], c["tethered"] = np.fmax(abs(value - c["home"]), c["reach"]) / 2, 1

    def release(self) -> None:
        self.channels["tethered"] = 0

    def replay(self, rows: Floats) -> tuple[Floats, Floats]:
        """The residuals and flags of a stream that consists of `rows`. This object is left as it is."""
        fresh = Residuals(self.channels.copy(), self.columns)
        fresh.restart()
        values, flags = (
            np.empty((len(rows), len(self.channels))),
            np.empty((len(rows), self.columns, len(FLAGS))),
        )
        _replay(rows, fresh.channels, values, flags)
        return values, flags


def _fit_vector(channels: np.ndarray, rows: Floats) -> None:
    """One scale for all of a vector's numbers, at which a typical row lies 1 from the centre."""
    rows = rows[np.isfinite(rows).all(axis=1)]
    if len(rows):
        channels["centre"] = np.sort(rows, axis=0)[len(rows) // 2]
        lengths = np.hypot.reduce(rows / 2 - channels["centre"] / 2, axis=1)
        channels["scale"] = 2 * np.median(lengths[lengths > 0]) if lengths.any() else 1.0


def _fit_sensor(channel: np.void, values: Floats, arl: float, dependent: bool) -> None:
    channel["sensor"], channel["reach"], channel["slow_reach"] = True, np.inf, np.inf
    channel["patience"] = np.iinfo(np.int64).max
    scaling = Scaling.fit(values[:, None] if len(values) else np.zeros((1, 1)), np.ones(1, bool))
    channel["centre"], channel["scale"] = scaling.centre[0], scaling.scale[0]
    channel["constant"] = len(scaling.constant)
    if channel["constant"] or len(values) < 2 * MAX_ORDER:
        return
    channel["patience"] = _patience(values, arl)
    scaled = np.clip(scaling(values[:, None])[:, 0], -LIMIT, LIMIT)
    deviations, n = scaled, len(scaled)
    channel["cap"] = OUTLIER
    phi, residuals, memory = _autoregress(deviations, OUTLIER, MAX_ORDER if dependent else 0)
    if dependent and (memory > n / FEWEST_STRETCHES or _kpss(residuals) > KPSS):
        channel["gain"], channel["slow_gain"] = 1 / FOLLOW, 1 / n
        channel["slow_reach"] = _reach(scaled, 4, arl)
        deviations = _follow(scaled, 1 / FOLLOW)
        channel["cap"] = OUTLIER * _spread(deviations)
        phi, residuals, memory = _autoregress(deviations, channel["cap"], MAX_ORDER)
    channel["reach"] = _reach(deviations, n / memory, arl)
    channel["order"], channel["phi"][: len(phi)] = len(phi), phi
    channel["offset"], channel["spread"] = np.median(residuals), _spread(residuals)


def _patience(values: Floats, arl: float) -> int:
    """Repeats of one value that are not to be expected in `arl` rows: the longest run grows as log(rows)."""
    longest = np.diff(np.flatnonzero(np.r_[True, values[1:] != values[:-1], True])).max() - 1
    return math.ceil(2 * longest * max(math.log(10 * arl, len(values)), 1))


def _spread(values: Floats) -> float:
    return float(Scaling.fit(values[:, None], np.ones(1, bool)).scale[0])


def _autoregress(deviations: Floats, cap: float, max_order: int) -> tuple[Floats, Floats, float]:
    """Least-squares φ of the order with the least BIC, the residuals, and the rows worth one independent row."""
    n = len(deviations) - MAX_ORDER
    lagged = np.lib.stride_tricks.sliding_window_view(np.clip(deviations, -cap, cap), MAX_ORDER + 1)[:, ::-1]
    cov = np.cov(lagged.T) + 1e-9 * cap**2 * np.eye(MAX_ORDER + 1)
    fits = [np.linalg.solve(cov[1 : p + 1, 1 : p + 1], cov[0, 1 : p + 1]) for p in range(max_order + 1)]
    noise = np.array([cov[0, 0] - phi @ cov[0, 1 : len(phi) + 1] for phi in fits])
    order = np.argmin(n * np.log(noise) + 2 * math.log(n) * np.arange(len(fits)))
    phi = fits[order]
    memory = noise[order] / cov[0, 0] / max(1 - phi.sum(), 1 / n) ** 2
    return phi, deviations[MAX_ORDER:] - lagged[:, 1 : order + 1] @ phi, min(max(memory, 1.0), n)


def _kpss(residuals: Floats) -> float:
    """Kwiatkowski, Phillips, Schmidt and Shin's statistic: large if the mean does not stay put."""
    bounded = np.arctan((residuals - np.median(residuals)) / (2 * _spread(residuals)))
    walk = np.cumsum(bounded - bounded.mean())
    return float(np.mean(walk**2) / max(len(walk) * bounded.var(), 1e-300))


def _reach(deviations: Floats, stretches: float, arl: float) -> float:
    """A deviation that is not to be expected in `arl` rows, judged from so many independent stretches."""
    chance = min(len(deviations) / stretches / arl, 1e-3) / 10
    student = -stdtrit(max(stretches, 4), chance)
    return float(max(student * np.sqrt(np.mean(deviations**2)), 2 * np.quantile(np.abs(deviations), 0.995)))


@jit
def _follow(scaled: Floats, gain: float) -> Floats:
    deviations, level = np.empty_like(scaled), scaled[0]
    for i in range(len(scaled)):
        deviations[i] = scaled[i] - level
        level += max(gain, 1 / (i + 1)) * deviations[i]
    return deviations


@jit
def step(row: Floats, channels: np.ndarray, values: Floats, flags: Floats) -> bool:
    """Write one row's residuals and flags. A missing value counts as the expected one. True if any is missing."""
    flags[:] = 0.0
    missing = False
    for at in range(len(channels)):
        c = channels[at]
        value = row[c["feature"]]
        if not math.isfinite(value):
            values[at], flags[c["column"], MISSING], missing = 0.0, 1.0, True
            continue
        scaled = min(max((value - c["centre"]) / c["scale"], -LIMIT), LIMIT)
        if not c["sensor"]:
            values[at] = scaled
        elif c["constant"]:  # with no unit to measure by, any move is a large one
            values[at] = OUTLIER * np.sign(scaled)
        else:
            c["repeats"], c["last"] = c["repeats"] + 1 if value == c["last"] else 0, value
            flags[c["column"], FROZEN] = c["repeats"] > c["patience"]
            values[at], flags[c["column"], BEYOND] = _predict(c, scaled)
    return missing


@jit
def _predict(c: np.void, scaled: float) -> tuple[float, bool]:
    """The residual of one sensor's value, and whether that is beyond its reach."""
    age = c["age"] = c["age"] + 1
    if age == 1 and c["gain"]:
        c["level"] = scaled
    deviation, drift = scaled - c["level"], scaled - c["slow_level"]
    capped = min(max(deviation, -c["cap"]), c["cap"])
    strayed = False
    if c["tethered"]:  # the tether lengthens as a random walk spreads
        c["tethered"] += 1
        strayed = abs(scaled - c["home"]) > max(c["tether"], 3 * math.sqrt(c["tethered"] * c["slow_gain"]))
    if c["gain"] and not strayed:
        c["level"] += max(c["gain"], 1 / age) * min(max(deviation, -2 * c["reach"]), 2 * c["reach"])
        c["slow_level"] += c["slow_gain"] * min(max(drift, -c["slow_reach"]), c["slow_reach"])
    phi, lags, residual = c["phi"], c["lags"], deviation
    for k in range(c["order"] - 1, -1, -1):
        residual -= phi[k] * lags[k]
        lags[k] = lags[k - 1] if k else capped
    beyond = strayed or abs(deviation) > c["reach"] or abs(drift) > c["slow_reach"]
    return (residual - c["offset"]) / c["spread"] if age > c["order"] else 0.0, beyond


@jit
def _replay(rows: Floats, channels: np.ndarray, values: Floats, flags: Floats) -> None:
    for i in range(len(rows)):
        step(rows[i], channels, values[i], flags[i])
