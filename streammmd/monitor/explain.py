"""When a change began, which columns it is in, and which lines show it."""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats
from ..compiled import frozen
from ..report import printable
from .baseline import Baseline
from .batch import Recent
from .evidence import SCALES

LOOK_BACK = 6  # time scales
SETTLE = 32  # rows before those, for the residuals
CLOSE = 0.6  # a column is named if its score is this share of the highest
EXAMPLES = 3


class Explanation(NamedTuple):
    rows: int  # since the change began, the last one included
    scale: int
    columns: list[int]
    examples: list[str]


def explain(baseline: Baseline, recent: Recent, position: int, evidence: int) -> Explanation:
    """For an alarm after `position` rows, of which the last `evidence` have been added to the sums."""
    detector, views = baseline.detector, baseline.detector.views
    scores = detector.scores()
    view, scale = divmod(int(scores.argmax()), len(SCALES))
    by_column = np.zeros(len(baseline.layout.names) + 1)  # joint views land in the spare last place
    np.maximum.at(by_column, views.columns, scores[:, scale])
    ranking = np.argsort(-by_column[:-1], kind="stable")
    columns = ranking[by_column[ranking] >= CLOSE * by_column[ranking[0]]]

    window = min(evidence, LOOK_BACK * SCALES[scale])
    batch = recent.last(window + SETTLE)
    rows = frozen(baseline.prepare(batch, position - len(batch)))
    span = views.span(view)
    gaps = (views(*detector.residuals.replay(rows))[:, span] - detector.mean[span])[::-1][:window]
    # The likeliest start of a shift in the mean: the last k rows with the largest ‖Σ gaps‖² / k.
    sums = np.cumsum(gaps, axis=0, dtype=np.float64)
    since = 1 + int(np.argmax(np.vecdot(sums, sums) / np.arange(1, len(sums) + 1)))
    examples = _examples((batch.lines or [])[::-1][:since], gaps @ sums[since - 1])
    return Explanation(since, SCALES[scale], columns.tolist(), examples)


def _examples(lines: list[str], pulls: Floats) -> list[str]:
    """The lines that pull hardest in the change's direction, one of each kind."""
    strengths, firsts = np.unique(-pulls[: len(lines)].round(5), return_index=True)
    chosen = firsts[strengths <= strengths[:1] / 2][:EXAMPLES]
    return [printable(lines[at].rstrip("\r\n")) for at in sorted(chosen, reverse=True)]
