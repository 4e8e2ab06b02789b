"""The looks of a sequential test. They fall at fixed row counts, so a user's own looks change nothing."""

import math
from dataclasses import dataclass, field

import numpy as np

from . import tolerance
from .estimators import GROUP
from .experiment import Experiment
from .inference.evalue import Evidence
from .intake import Intake
from .options import Options
from .state import stored

FIRST_LOOK = 200  # rows, and the warm-up too
GROWTH = 32  # the rows grow by one part in this many from look to look, or by two groups if that is more


@stored("looks")
@dataclass(eq=False)
class Looks:
    due: int = FIRST_LOOK
    evidence: Evidence | None = None
    #: With `min_effect`: what all the looks' intervals have in common, as (name, low, high, tolerance).
    common: list[tuple[str | int | None, float, float, float]] = field(default_factory=list)

    @property
    def pvalue(self) -> float:
        """NaN until a look has had enough to go on."""
        return math.exp(-min(max(self.evidence.log_best, 0), 700)) if self.evidence else math.nan

    @property
    def spans(self) -> list[tolerance.Span]:
        return [tolerance.Span(*span) for span in self.common]

    def look(self, options: Options, experiment: Experiment, intake: Intake) -> None:
        rows = experiment.tester.rows
        self.due = max((rows // GROUP + max(rows // GROUP // GROWTH, 2)) * GROUP, FIRST_LOOK)
        level, memory, _ = experiment.memory(options)
        if level is None or not experiment.ready(level):
            return
        scores = experiment.scores(level, memory, options.seed)
        self.evidence = self.evidence or Evidence(np.zeros(len(scores.total)))
        self.evidence.observe(scores.total, scores.squares.diagonal(), scores.shares)
        if options.min_effect:
            earlier = {span.name: span for span in self.spans}
            spans = tolerance.spans(options, experiment, intake, level, memory, rows / FIRST_LOOK)
            self.common = [_narrowed(span, earlier.get(span.name, span)) for span in spans]

    def restart(self) -> None:
        """After a merge. The best of several shards' maxima would reject too often."""
        self.common = []
        if self.evidence:
            self.evidence.log_best = -math.inf


def _narrowed(span: tolerance.Span, earlier: tolerance.Span) -> tuple[str | int | None, float, float, float]:
    """If the two have nothing in common the streams have changed, and the newer stands alone."""
    low, high = max(span.low, earlier.low), min(span.high, earlier.high)
    return span.name, *((low, high) if low <= high else (span.low, span.high)), span.tolerance
