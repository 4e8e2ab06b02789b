"""Slow, obvious versions of the numerics."""

import numpy as np


def kernel_minus_one(a, b, sigmas, power=2):
    """k(a_i, b_i) - 1 for each σ, in extended precision."""
    a, b = (np.asarray(rows, np.longdouble).reshape(len(rows), -1) for rows in (a, b))
    distances = np.sqrt(((a - b) ** 2).sum(axis=1))[:, None]
    return np.expm1(-((distances / np.asarray(sigmas, np.longdouble)) ** power) / power)


def h(x, y, i, j, sigmas, power=2):
    def k(a, b):
        return kernel_minus_one(a, b, sigmas, power)

    return k(x[i], x[j]) + k(y[i], y[j]) - k(x[i], y[j]) - k(y[i], x[j])


def linear_h(x, y, sigmas, power=2):
    first = np.arange(0, len(x) - 1, 2)
    return h(x, y, first, first + 1, sigmas, power)


def assert_moments(moments, h, relative=1e-9):
    """To `relative` of each kernel's standard deviation, plus 1e-14."""
    centred = h - h.mean(axis=0)
    cov = centred.T @ centred / (len(h) - 1)
    deviations = np.sqrt(cov.diagonal())
    assert moments.count == len(h)
    assert (abs(moments.mean - h.mean(axis=0)) <= relative * deviations + 1e-14).all()
    assert (abs(moments.cov - cov) <= relative * np.outer(deviations, deviations) + 1e-14).all()


def normal_mmd2(shift, sigma):
    """Between N(0, 1) and N(shift, 1)."""
    width = sigma**2 + 2
    return 2 * sigma / np.sqrt(width) * -np.expm1(-(shift**2) / (2 * width))
