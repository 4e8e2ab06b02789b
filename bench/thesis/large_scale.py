"""Table 5.4: a difference so faint that the quadratic test on what fits in memory misses it."""

import argparse
from functools import partial
from itertools import islice, pairwise

from scipy.stats import norm

import streammmd as sm
from streammmd import datasets

from .trials import header, misses, rate, row

PROBLEM = partial(datasets.blobs, grid=12, spacing=15, stretch=1.4)
KERNEL = sm.Gaussian(1.0)
BLOCK = 10_000
#: Rows a side, and the type II error that the thesis reports.
QUADRATIC = {5_000: "0.80–0.85", 10_000: "0.52–0.62"}
SIZES = {119_580_000: "0.23–0.30", 185_130_000: "0.19–0.28", 502_430_000: "0.00–0.06"}


def quadratic(trials: int) -> None:
    test = partial(sm.quadratic_test, kernel=KERNEL, null="gamma", biased=True)
    header("Quadratic test, gamma null", "Rows a side", "Trials", "Type II", "Thesis", "False rejections")
    for rows, thesis in QUADRATIC.items():
        x, y = PROBLEM(seed=rows, block=rows)
        different = [test(next(x), next(y)) for _ in range(trials)]
        alike = [test(next(x), next(x)).reject for _ in range(trials)]
        row(f"{rows:,}", trials, rate(misses(different)), thesis, rate(alike))


def linear(total: int) -> None:
    """One stream, cut wherever a trial of any size ends. The pieces merge into trials of every size."""
    x, y = PROBLEM(block=BLOCK)
    whole = sm.StreamingMMD(kernel=KERNEL, estimator="linear", dependence="none")
    running, results = {size: whole.spawn() for size in SIZES}, {size: [] for size in SIZES}
    cuts = sorted({total, *(cut for size in SIZES for cut in range(0, total, size))})
    for start, stop in pairwise(cuts):
        piece = whole.spawn()
        for xs, ys in islice(zip(x, y, strict=True), (stop - start) // BLOCK):
            piece.update_many(xs, ys)
        whole.merge(piece)
        for size in SIZES:
            running[size].merge(piece)
            if stop % size == 0:
                results[size].append(running[size].result())
                running[size] = whole.spawn()

    pooled = whole.result()
    deviation = pooled.stderr * (pooled.rows / 2) ** 0.5
    print(f"\n{pooled.rows:,} rows: MMD² = {pooled.mmd2:.3g} ± {pooled.stderr:.2g}, sd(h) = {deviation:.4f}")
    header("Linear test", "Rows a side", "Trials", "Type II", "Predicted from the pooled rows", "Thesis")
    for size, thesis in SIZES.items():
        estimates = [pooled.mmd2 + margin * pooled.stderr for margin in (0, 1.96, -1.96)]
        errors = [norm.cdf(norm.isf(0.05) - mmd2 / deviation * (size / 2) ** 0.5) for mmd2 in estimates]
        measured = rate(misses(results[size])) if results[size] else ""
        row(f"{size:,}", len(results[size]), measured, "{:.3f} ({:.3f}–{:.3f})".format(*errors), thesis)


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--trials", type=int, default=80, help="of each quadratic test")
    options.add_argument("--passes", type=int, default=3, help="trials of the largest linear test")
    options.add_argument(
        "--quick", action="store_true", help="2 quadratic trials, and the smallest linear one"
    )
    arguments = options.parse_args()
    if trials := 2 if arguments.quick else arguments.trials:
        quadratic(trials)
    if total := min(SIZES) if arguments.quick else arguments.passes * max(SIZES):
        linear(total)


if __name__ == "__main__":
    main()
