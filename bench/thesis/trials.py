"""What the experiments share: the thesis's test, repeated trials, and tables with intervals."""

import argparse
from collections.abc import Iterable, Sequence
from itertools import islice

import numpy as np
from scipy.stats import binomtest

import streammmd as sm

LADDER = sm.Gaussian(2.0 ** np.arange(-5, 16))
PER_COLUMN = sm.PerFeature(8)
ROWS = 10_000  # a side to choose the kernel on, and as many again to test
DIRECT = ["median", "maxmmd", "l2", "maxrat", "opt"]
SELECTORS = [*DIRECT, "xval_loss", "xval_type2"]


def parser(description: str, trials: int, quick: int) -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(description=description)
    options.add_argument("--trials", type=int, default=trials, help="default: %(default)s")
    options.add_argument(
        "--quick", dest="trials", action="store_const", const=quick, help=f"--trials {quick}"
    )
    return options


class Linear:
    """The thesis's test on the rows after the first `train`, whether or not the selector needs those.

    Trials are spawned from one accumulator, which saves fitting the columns each time. It sees too few rows
    to end its training, so every trial chooses its own kernel.
    """

    def __init__(self, select="aggregate", train=ROWS, kernel=LADDER, **options) -> None:
        trains = select not in ("median", "aggregate")
        self.skip, self.warm_up = (0, min(train // 2, 1000)) if trains else (train, 1000)
        options |= {"train": train if trains else None, "estimator": "linear", "dependence": "none"}
        self.parent = sm.StreamingMMD(kernel=kernel, select=select, **options)

    def __call__(self, x, y) -> sm.Result:
        if self.warm_up:
            self.parent.update_many(x[: self.warm_up], y[: self.warm_up])
            self.warm_up = 0
        trial = self.parent.spawn()
        trial.update_many(x[self.skip :], y[self.skip :])
        return trial.result()


def compare(streams, selectors: Sequence[str], trials: int, **options) -> dict[str, list[sm.Result]]:
    """A trial is one block of each stream. Every selector sees the same trials."""
    tests = [Linear(select, **options) for select in selectors]
    results = [[test(x, y) for test in tests] for x, y in islice(zip(*streams, strict=True), trials)]
    return dict(zip(selectors, zip(*results, strict=True), strict=True))


def interval(events: Sequence[bool]) -> tuple[float, float]:
    """Wilson's 95% interval, which unlike Wald's holds near 0 and 1."""
    return binomtest(int(sum(events)), len(events)).proportion_ci(method="wilson")


def rate(events: Sequence[bool], digits: int = 2) -> str:
    return "{0:.{3}f} ({1:.{3}f}–{2:.{3}f})".format(np.mean(events), *interval(events), digits)


def misses(results: Iterable[sm.Result]) -> list[bool]:
    return [not result.reject for result in results]


def header(title: str, *cells: object) -> None:
    print(f"\n{title}\n")
    row(*cells)
    print("|---" * len(cells) + "|")


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)
