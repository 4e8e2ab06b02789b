"""Data and small conveniences for the engine's tests."""

import numpy as np
import pytest
from scipy.signal import lfilter

import streammmd as sm

LINEAR = {"estimator": "linear", "dependence": "none"}


def normals(rows, columns=2, shift=0.0, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(rows, columns)), rng.normal(shift, size=(rows, columns))


def ar1(rng, rows, phi):
    noise = rng.normal(size=rows) * np.sqrt(1 - phi**2)
    noise[0] = rng.normal()
    return lfilter([1], [1, -phi], noise)


def endless(seed, shift=0.0, block=500):
    rng = np.random.default_rng(seed)
    while True:
        yield rng.normal(shift, size=(block, 2))


def fed(x, y, **options):
    acc = sm.StreamingMMD(**options)
    acc.update_many(x, y)
    return acc


def assert_same(a, b):
    assert (a.verdict, a.rows, a.missing, a.columns) == (b.verdict, b.rows, b.missing, b.columns)
    assert a.memory == b.memory or a.memory == pytest.approx(b.memory)
    for name in ("pvalue", "statistic", "mmd2", "stderr", "weights", "column_scores", "effect_interval"):
        assert getattr(a, name) == pytest.approx(getattr(b, name), rel=1e-6, abs=1e-9, nan_ok=True), name


def says(result, words):
    return any(words in warning for warning in result.warnings)
