"""Our type II errors beside those of an independent NumPy version (200 trials, so ±0.07)."""

from functools import partial

from streammmd import datasets

from .trials import DIRECT, LADDER, PER_COLUMN, ROWS, compare, header, misses, parser, rate, row

PROBLEMS = [
    ("blobs, stretch 10", partial(datasets.blobs, stretch=10), LADDER, [0.94, 0.69, 0.75, 0.57, 0.56]),
    ("blobs, stretch 15", partial(datasets.blobs, stretch=15), LADDER, [0.93, 0.54, 0.65, 0.40, 0.39]),
    ("sine, frequency 12", partial(datasets.sine, frequency=12), LADDER, [0.96, 0.13, 0.26, 0.07, 0.10]),
    ("selection, 5 columns", datasets.selection, PER_COLUMN, [None, 0.33, 0.18, 0.33, 0.20]),
]


def main() -> None:
    trials = parser(__doc__, 1500, 20).parse_args().trials
    header(f"Type II error, {trials} trials", "Problem", *DIRECT)
    for seed, (name, problem, kernel, values) in enumerate(PROBLEMS):
        selectors = [select for select, value in zip(DIRECT, values, strict=True) if value]
        results = compare(problem(seed=seed, block=2 * ROWS), selectors, trials, kernel=kernel)
        row(name, *(rate(misses(results[select])) if select in results else "" for select in DIRECT))
        row("… expected", *(f"{value:.2f}" if value else "" for value in values))


if __name__ == "__main__":
    main()
