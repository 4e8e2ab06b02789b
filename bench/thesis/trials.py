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


def linear(x, y, select="aggregate", train=ROWS, kernel=LADDER, **options) -> sm.Result:
    """The thesis's test on the rows after the first `train`, whether or not the selector needs those."""
    if select in ("median", "aggregate"):
        x, y = x[train:], y[train:]
    else:
        options["train"] = train
    return sm.two_sample_test(
        x, y, kernel=kernel, select=select, estimator="linear", dependence="none", **options
    )


def compare(streams, selectors: Sequence[str], trials: int, **options) -> dict[str, list[sm.Result]]:
    """A trial is one block of each stream. Every selector sees the same trials."""
    results = {select: [] for select in selectors}
    for x, y in islice(zip(*streams, strict=True), trials):
        for select in selectors:
            results[select].append(linear(x, y, select, **options))
    return results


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
