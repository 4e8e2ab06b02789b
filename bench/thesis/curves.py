"""Section 5.3: each selector's type II error as a problem gets harder, and the kernels that it chooses."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from streammmd import datasets

from .trials import LADDER, PER_COLUMN, ROWS, SELECTORS, compare, header, interval, misses, parser, rate, row


class Curve(NamedTuple):
    problem: Callable
    parameter: str
    values: list[int]
    shown: int  # the value whose weights are reported
    rows: int = ROWS


CURVES = {
    "mean": Curve(partial(datasets.mean, shift=0.4), "dimension", [2, 4, 8, 16, 32], 4),
    "var": Curve(partial(datasets.var, variance=1.5), "dimension", [2, 4, 8], 2, 4 * ROWS),
    "sine": Curve(datasets.sine, "frequency", [7, 10, 12, 14, 16], 14),
    "blobs": Curve(datasets.blobs, "stretch", [2, 5, 8, 12, 15], 12),
    "selection": Curve(datasets.selection, "dimension", [2, 5, 10, 20, 29], 5),
}


def measure(name: str, trials: int) -> tuple[dict, dict]:
    """By selector: the misses at each value, and the mean weights at the value shown."""
    curve = CURVES[name]
    kernel, selectors = (PER_COLUMN, SELECTORS[1:5]) if name == "selection" else (LADDER, SELECTORS)
    errors, weights = {select: [] for select in selectors}, {}
    header(f"{name}: type II error, {trials} trials", curve.parameter, *selectors)
    for value in curve.values:
        streams = curve.problem(**{curve.parameter: value}, seed=value, block=2 * curve.rows)
        for select, results in compare(streams, selectors, trials, kernel=kernel, train=curve.rows).items():
            errors[select].append(misses(results))
            if value == curve.shown:
                weights[select] = np.mean([result.weights for result in results], axis=0)
                labels = [each.label for each in results[0].per_kernel]
        row(value, *(rate(errors[select][-1]) for select in selectors))
    header(f"{name}: mean weights at {curve.parameter} {curve.shown}", "Kernel", *selectors)
    for label, shares in zip(labels, np.transpose(list(weights.values())), strict=True):
        if shares.max() >= 0.02:
            row(label, *(f"{share:.2f}" for share in shares))
    return errors, weights


def draw(measured: dict, path: str) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 2.5 * len(measured)), layout="constrained")
    panels = figure.subplots(len(measured), 2, squeeze=False)
    for (name, (errors, weights)), (left, right) in zip(measured.items(), panels, strict=True):
        curve = CURVES[name]
        for select, events in errors.items():
            colour = f"C{SELECTORS.index(select)}"
            left.plot(curve.values, np.mean(events, axis=1), ".-", color=colour, label=select)
            left.fill_between(curve.values, *np.transpose([*map(interval, events)]), color=colour, alpha=0.1)
        left.set(title=name, xlabel=curve.parameter, ylabel="type II error", ylim=(0, 1), xticks=curve.values)
        shares = np.array(list(weights.values()))
        axis, places = (
            ("column", range(shares.shape[1])) if name == "selection" else ("log₂ σ", np.log2(LADDER.sigma))
        )
        right.pcolormesh(places, range(len(shares)), shares, cmap="Blues", vmin=0, vmax=1)
        right.set(title=f"mean weights at {curve.parameter} {curve.shown}", xlabel=axis, xticks=places[::2])
        right.set_yticks(range(len(shares)), list(weights))
        right.invert_yaxis()
    figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=len(SELECTORS))
    figure.savefig(path, dpi=80)


def main() -> None:
    options = parser(__doc__, 200, 5)
    options.add_argument("--problem", choices=CURVES, action="append", help="default: all")
    options.add_argument("--plot", metavar="FILE")
    arguments = options.parse_args()
    measured = {name: measure(name, arguments.trials) for name in arguments.problem or CURVES}
    if arguments.plot:
        draw(measured, arguments.plot)


if __name__ == "__main__":
    main()
