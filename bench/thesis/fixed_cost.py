"""Section 5.4.2: the linear and the quadratic test on blobs, given the same number of terms to average."""

import math

import streammmd as sm
from streammmd import datasets

from .trials import LADDER, header, linear, misses, parser, rate, row

FIXED = sm.Gaussian(1.0)
TITLES = ["linear, maxmmd", "linear, maxrat", "linear, σ = 1", "quadratic, maxmmd", "quadratic, σ = 1"]


def trial(x, y, terms: int) -> list[sm.Result]:
    """Each test has `terms` terms to choose its kernel on, if it must, and as many to test."""
    many, few = 2 * terms, math.isqrt(terms)
    gamma = {"null": "gamma", "biased": True}
    return [
        linear(x, y, "maxmmd", many),
        linear(x, y, "maxrat", many),
        linear(x, y, train=many, kernel=FIXED),
        sm.quadratic_test(x[: 2 * few], y[: 2 * few], kernel=LADDER, select="maxmmd", train=few, **gamma),
        sm.quadratic_test(x[:few], y[:few], kernel=FIXED, **gamma),
    ]


def main() -> None:
    trials = parser(__doc__, 200, 5).parse_args().trials
    header(f"Type II error, {trials} trials", "Terms", "Stretch", *TITLES)
    for terms in (10_000, 40_000):
        for stretch in (3, 6, 10, 15):
            x, y = datasets.blobs(stretch=stretch, seed=stretch, block=4 * terms)
            results = zip(*(trial(next(x), next(y), terms) for _ in range(trials)), strict=True)
            row(f"{terms:,}", stretch, *(rate(misses(each)) for each in results))


if __name__ == "__main__":
    main()
