"""Section 5.2: how many rows the one-pass variance needs to agree with the variance over shuffles."""

from itertools import islice

import numpy as np

import streammmd as sm
from streammmd import datasets

from .trials import Linear, header, parser, rate, row

KERNEL = sm.Gaussian(1.0)
SHUFFLES = 1000
NULL_TRIALS = 200  # for each trial of the variance


def shuffled_variance(x, y, rng) -> float:
    pooled, rows = np.vstack([x, y]), len(x)
    shuffles = (pooled.take(rng.permutation(2 * rows), axis=0) for _ in range(SHUFFLES))
    pairs = range(0, rows, 2), range(1, rows, 2)
    return np.var([KERNEL.h(both[:rows], both[rows:], *pairs).mean() for both in shuffles], ddof=1)


def main() -> None:
    trials = parser(__doc__, 5, 1).parse_args().trials
    rng = np.random.default_rng(0)
    header(
        f"{trials} trials of {SHUFFLES} shuffles; {NULL_TRIALS * trials} null trials",
        *("Problem", "Rows a side", "One-pass over shuffled variance: median (range)", "False rejections"),
    )
    for problem in (datasets.mean, datasets.blobs):
        for rows in 2 ** np.arange(5, 14, 2):
            xs, ys = problem(seed=rows, block=rows)
            test = Linear(train=0, kernel=KERNEL)
            ratios = [
                test(x, y).stderr ** 2 / shuffled_variance(x, y, rng)
                for x, y in islice(zip(xs, ys, strict=True), trials)
            ]
            nulls = [test(next(xs), next(xs)) for _ in range(NULL_TRIALS * trials)]
            spread = f"{np.median(ratios):.2f} ({min(ratios):.2f}–{max(ratios):.2f})"
            row(problem.__name__, f"{rows:,}", spread, rate([result.reject for result in nulls], 3))


if __name__ == "__main__":
    main()
