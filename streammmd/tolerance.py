"""Whether a difference matters: intervals of the effect, set against `min_effect`."""

from typing import Literal, NamedTuple

import numpy as np

from .changes import column_name
from .columns.effects import of_categories, of_numbers
from .errors import OptionError
from .experiment import Experiment
from .inference.effect import Sizes
from .inference.missing import common_memory
from .intake import Intake
from .options import Options
from .sources import Name, Schema

OTHERS = "*"  # the key for the columns that `min_effect` does not name
MISSING = "the missing share"


class Span(NamedTuple):
    """The interval of one effect, and the least that matters of it."""

    name: Name | None  # None for all the columns together
    low: float
    high: float
    tolerance: float

    def __str__(self) -> str:
        subject = "The effect" if self.name is None else f"The effect in {column_name(self.name)}"
        return f"{subject} is between {self.low:.2g} and {self.high:.2g}, and {self.tolerance:g} matters"


def by_column(options: Options, schema: Schema) -> dict[Name, float]:
    """Each column's `min_effect`. One that is not named takes that of "*", or else the largest given."""
    given = options.min_effect
    if not isinstance(given, dict):
        return {}
    named = {str(name): value for name, value in given.items()}
    if unknown := sorted(named.keys() - {OTHERS, *map(str, schema.names)}):
        raise OptionError(
            f"min_effect names {unknown[0]!r}, which is not among the columns tested: {schema.names}"
        )
    return {name: named.get(str(name), named.get(OTHERS, max(named.values()))) for name in schema.names}


def spans(
    options: Options, experiment: Experiment, intake: Intake, level: int, memory: float, looks: float | None
) -> list[Span]:
    sizes: list[tuple[Name | None, Sizes, float]] = []
    if isinstance(options.min_effect, float):
        sizes.append((None, experiment.sizes(experiment.tester.estimate(level), memory), options.min_effect))
    for name, tolerance in by_column(options, intake.schema).items():
        sizes.append((name, _column_sizes(name, experiment, intake, level, memory), tolerance))
    if any(side.missing for side in intake.sides):
        x, y = ({"missing": side.missing, "present": side.rows - side.missing} for side in intake.sides)
        bursts = common_memory(*(side.gaps for side in intake.sides))
        sizes.append((MISSING, of_categories(x, y, bursts), max(tolerance for *_, tolerance in sizes)))
    return [
        Span(name, *each.interval(options.alpha, looks, len(sizes)), least) for name, each, least in sizes
    ]


def _column_sizes(name: Name, experiment: Experiment, intake: Intake, level: int, memory: float) -> Sizes:
    x, y = (side.categories.counts.get(name) for side in intake.sides)
    features = np.flatnonzero(intake.schema.owner == intake.schema.names.index(name))
    if len(features) == 1:
        return of_numbers(*experiment.histograms, features[0], memory)
    if x and y:
        return of_categories(x, y, memory)
    sizes = experiment.sizes(
        experiment.tester.estimate(level), memory
    )  # a vector: under its own kernels, if it has any
    own = experiment.bank.within(features[0], features[-1] + 1)
    return Sizes(sizes.squared[own], sizes.variance[own], sizes.slope[own], sizes.rows)


def decide(intervals: list[Span]) -> Literal["different", "equivalent"] | None:
    if any(span.low > span.tolerance for span in intervals):
        return "different"
    return "equivalent" if intervals and all(span.high < span.tolerance for span in intervals) else None
