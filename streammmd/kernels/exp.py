"""An exponential that vectorises, which the C library's does not."""

import math

import numpy as np

from ..compiled import inline

_ROUNDER = 1.5 * 2.0**52  # adding it rounds to an integer, and leaves that in the low bits
_LOG2_E = 1 / math.log(2)
_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10
_TAYLOR = tuple(1 / math.factorial(k) for k in range(12, 1, -1))


@inline
def expm1_negative(t: float) -> float:
    """exp(-t) - 1 for any t ≥ 0, infinity included, to a few units in the last place."""
    x = -t if t < 40.0 else -40.0  # beyond which the answer rounds to -1
    shifted = x * _LOG2_E + _ROUNDER
    n = shifted - _ROUNDER
    r = x - n * _LN2_HIGH - n * _LN2_LOW  # x = n ln 2 + r
    series = 0.0
    for coefficient in _TAYLOR:
        series = series * r + coefficient
    two_to_n = np.int64((np.float64(shifted).view(np.int64) + 1023) << 52).view(np.float64)
    return two_to_n * (r + r * r * series) + (two_to_n - 1.0)
