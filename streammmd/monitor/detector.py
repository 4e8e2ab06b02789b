"""One reference, and the stream's evidence against it."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..arrays import Floats, Ints, Singles
from ..compiled import frozen, jit
from ..state import stored
from .evidence import SCALES, accumulate
from .layout import Layout
from .limits import set_limits
from .options import Options
from .residuals import Residuals, step
from .views import Views, embed, workspace


@stored("monitor_detector")
@dataclass(eq=False)
class Detector:
    residuals: Residuals
    views: Views
    mean: Singles  # of the reference's features
    weights: Singles  # 1 / limit², by view and scale
    sums: Singles  # S, by scale and feature

    @classmethod
    def fit(cls, rows: Floats, layout: Layout, arl: float, options: Options) -> Self:
        rng, dependent = np.random.default_rng(options.seed), options.dependence != "none"
        residuals = Residuals.fit(rows, layout, arl, dependent)
        views, features = Views.fit(*residuals.replay(frozen(rows)), layout, rng)
        mean = features[:-1].mean(axis=0, dtype=np.float64).astype(np.float32)
        limits = set_limits(
            features,
            mean,
            views.edges,
            arl,
            dependent,
            bool(residuals.wandering),
            np.where(views.columns < 0, 1, 1 / len(layout.names)),
            rng,
        )
        sums = np.zeros((len(SCALES), len(mean)), np.float32)
        return cls(residuals, views, mean, (limits**-2).astype(np.float32), sums)

    def restart(self) -> None:
        self.residuals.restart()
        self.sums[:] = 0

    def scan(self, rows: Floats) -> tuple[int, float, int]:
        """Take rows up to the first whose score reaches 1. Gives how many, the last score, and the incomplete ones."""
        v = self.views
        return _scan(
            rows,
            self.residuals.channels,
            v.spans,
            v.blocks,
            v.turns,
            v.edges,
            self.mean,
            self.weights,
            self.sums,
        )

    def scores(self) -> Floats:
        """‖S‖ over its limit, by view and scale."""
        squares = np.add.reduceat(self.sums.astype(np.float64) ** 2, self.views.edges[:-1], axis=1)
        return np.sqrt(squares.T * self.weights)


@jit
def _scan(
    rows: Floats,
    channels: np.ndarray,
    spans: Ints,
    blocks: np.ndarray,
    turns: Floats,
    edges: Ints,
    mean: Singles,
    weights: Singles,
    sums: Singles,
) -> tuple[int, float, int]:
    values, flags = np.empty((1, len(channels))), np.empty((len(spans) - 1, 3))
    features, squares = np.empty_like(mean), np.empty_like(weights)
    phases, waves = workspace()
    flat, flat_weights = squares.ravel(), weights.ravel()
    taken, highest, incomplete = 0, np.float32(0), 0
    while taken < len(rows) and highest < 1:
        incomplete += step(rows[taken], channels, values[0], flags)
        embed(values, flags, spans, blocks, turns, phases, waves, features)
        accumulate(features, mean, edges, sums, squares)
        highest = np.float32(0)
        for k in range(len(flat)):
            highest = max(highest, flat[k] * flat_weights[k])
        taken += 1
    return taken, math.sqrt(highest), incomplete
