"""What the thesis's cross-validation gains by shuffling stored rows, which pairs them anew each time."""

from functools import partial

import numpy as np

from streammmd import datasets

from .trials import ROWS, Linear, header, misses, parser, rate, row

PROBLEMS = {
    "sine, frequency 16": partial(datasets.sine, frequency=16),
    "blobs, stretch 12": partial(datasets.blobs, stretch=12),
}
PARTITIONS = 5


def replayed(rows, rng):
    """The training rows in several random orders, and then the test rows."""
    orders = [rng.permutation(ROWS) for _ in range(PARTITIONS)]
    return rows.take(np.concatenate([*orders, np.arange(ROWS, len(rows))]), axis=0)


def main() -> None:
    trials = parser(__doc__, 500, 5).parse_args().trials
    rng = np.random.default_rng(0)
    titles = ["maxrat", "xval_type2", f"xval_type2, {PARTITIONS} partitions"]
    header(f"Type II error, {trials} trials", "Problem", *titles)
    for name, problem in PROBLEMS.items():
        xs, ys = problem(block=2 * ROWS)
        maxrat, once, often = Linear("maxrat"), Linear("xval_type2"), Linear("xval_type2", PARTITIONS * ROWS)
        results = []
        for _ in range(trials):
            x, y = next(xs), next(ys)
            results.append([maxrat(x, y), once(x, y), often(replayed(x, rng), replayed(y, rng))])
        row(name, *(rate(misses(each)) for each in zip(*results, strict=True)))


if __name__ == "__main__":
    main()
