"""Section 5.4.2: the linear and the quadratic test on blobs, given the same number of terms to average."""

import math
from functools import partial
from itertools import islice

import streammmd as sm
from streammmd import datasets

from .trials import LADDER, Linear, header, misses, parser, rate, row

FIXED = sm.Gaussian(1.0)
TITLES = ["linear, maxmmd", "linear, maxrat", "linear, σ = 1", "quadratic, maxmmd", "quadratic, σ = 1"]


def tests(terms: int) -> list:
    """Each has `terms` terms to choose its kernel on, if it must, and as many to test."""
    many, few = 2 * terms, math.isqrt(terms)
    quadratic = partial(sm.quadratic_test, null="gamma", biased=True)
    return [
        Linear("maxmmd", many),
        Linear("maxrat", many),
        Linear(train=many, kernel=FIXED),
        lambda x, y: quadratic(x[: 2 * few], y[: 2 * few], kernel=LADDER, select="maxmmd", train=few),
        lambda x, y: quadratic(x[:few], y[:few], kernel=FIXED),
    ]


def main() -> None:
    trials = parser(__doc__, 200, 5).parse_args().trials
    header(f"Type II error, {trials} trials", "Terms", "Stretch", *TITLES)
    for terms in (10_000, 40_000):
        for stretch in (5, 10, 15):
            blocks = zip(*datasets.blobs(stretch=stretch, seed=stretch, block=4 * terms), strict=True)
            rivals = tests(terms)
            results = [[test(x, y) for test in rivals] for x, y in islice(blocks, trials)]
            row(f"{terms:,}", stretch, *(rate(misses(each)) for each in zip(*results, strict=True)))


if __name__ == "__main__":
    main()
