"""From an accumulator that has used all its rows to a `Result`."""

import dataclasses
import math
from typing import Any

import numpy as np

from . import tolerance
from .accumulator import Accumulator
from .changes import column_name
from .estimators import Sketch
from .experiment import Experiment
from .findings import cautions, what_changed
from .inference import MIN_TERMS, missing
from .inference.dependence import Memory, far_apart, inflation
from .result import Details, KernelResult, Result
from .sequential import FIRST_LOOK

SET_ASIDE = {
    "jump": "The gap between the sides jumped partway through. That is taken as a change, though one switch "
    "of a process that switches very seldom would look the same.",
    "load": "Both sides follow one slow pattern, and the gap between them varies slowly too. That is taken "
    "as a difference that depends on the load, though a slow drift of one side would look the same.",
}
DILUTED = (
    "By itself {} has moved by more than min_effect, and the other columns dilute that. "
    "To judge each column alone, give min_effect by column."
)
EFFECT_A_DEVIATION = 0.3  # of a small shift in one column alone


def conclude(state: Accumulator) -> Result:
    options, experiment, sides = state.options, state.experiment, state.intake.sides
    result = Result(
        verdict="undecided",
        alpha=options.alpha,
        rows=experiment.train_rows + experiment.tester.rows if experiment else 0,
        train_rows=experiment.train_rows if experiment else 0,
        missing=(sides[0].missing, sides[1].missing),
        min_effect=dict(options.min_effect)
        if not isinstance(options.min_effect, float)
        else options.min_effect,
        estimator=options.estimator,
        select=options.select if isinstance(options.select, str) else "fixed",
        null=options.null,
        reason="there are no pairs of complete rows"
        + (" at times that overlap" if state.intake.latest else ""),
        warnings=cautions(state),
        **what_changed(state),
    )
    if experiment:
        result = _test(result, state, experiment)
    if any(result.missing):
        result = _with_missing(result, state)
    return _with_tolerance(result, state) if options.min_effect else _with_verdict(result)


def decided(state: Accumulator) -> bool:
    """Whether a sequential test may stop."""
    if state.looks is None:
        return False
    if state.options.min_effect:
        return tolerance.decide(state.looks.spans, _missing_spans(state)) is not None
    pvalue = state.looks.pvalue
    if any(side.missing for side in state.intake.sides):
        pvalue = _joint_pvalue(pvalue, state)
    return pvalue <= state.options.alpha


def _test(result: Result, state: Accumulator, experiment: Experiment) -> Result:
    """Fill in the p-value and the estimates, or else the reason why there are none."""
    options, looks, rows = state.options, state.looks, experiment.tester.rows
    if experiment.train_rows and not rows:
        reason = f"all {experiment.train_rows:,} rows went to choosing the kernel. Lower `train`, or add rows"
        return _update(result, reason=reason)
    memory = experiment.memory(options)
    level = memory.level
    if options.dependence != "none":
        result = _update(result, memory=memory.rows, effective_rows=rows / memory.rows)
    if memory.set_aside:
        result = _update(result, warnings=(*result.warnings, SET_ASIDE[memory.set_aside]))
    if level is None:
        result = _too_short(result, state, experiment, memory)
    elif experiment.ready(level):
        result = _update(result, **_estimates(state, experiment, level, memory))
    else:
        terms = "batches" if level else "pairs" if options.estimator == "linear" else "rows"
        count = experiment.tester.tallies[level].count
        result = _update(
            result, reason=f"too few rows: the test needs {MIN_TERMS} {terms} a side, and has {count}"
        )
    if looks is None:
        return result
    if looks.evidence is None or (level is None and looks.pvalue > options.alpha):
        early = f"a sequential test takes its first look at {FIRST_LOOK} rows"
        return _update(result, pvalue=math.nan, reason=early if rows < FIRST_LOOK else result.reason)
    return _update(result, pvalue=looks.pvalue, evalue=math.exp(min(looks.evidence.log_best, 700)))


def _estimates(state: Accumulator, experiment: Experiment, level: int, memory: Memory) -> dict[str, Any]:
    options, bank, tester = state.options, experiment.bank, experiment.tester
    scores, weights = experiment.scores(memory, options.seed), experiment.weights
    if weights is None:
        weights = (np.arange(len(bank)) == scores.best).astype(float)
    moments, estimate = tester.tallies[level].moments, tester.estimate(level)
    norms = np.sqrt(moments.squares.diagonal() * inflation(memory.rows, tester.batches[level]))
    z = np.divide(moments.total, norms, out=np.zeros(len(bank)), where=norms > 0)
    sizes = experiment.sizes(estimate, memory.rows)
    low, high = sizes.interval(options.alpha, tester.rows / FIRST_LOOK if state.looks else None)
    pvalue = state.looks.pvalue if state.looks else scores.pvalue()
    details = Details(
        bandwidths=bank.bandwidths,
        moments=moments,
        rows_per_term=tester.rows / moments.count,
        covariance=estimate.covariance,
        null_draws=scores.null_draws,
        shares=bank.shares,
        feature_variance=tester.spread.means[level] if isinstance(tester, Sketch) else None,
        feature_overlap=tester.overlap(level, estimate) if isinstance(tester, Sketch) else None,
        training=experiment.training(options),
    )
    return {
        "pvalue": pvalue,
        "statistic": float(scores.z[scores.best]),
        "mmd2": float(weights @ estimate.mmd2),
        "stderr": math.sqrt(max(weights @ estimate.covariance @ weights, 0)),
        "weights": tuple(weights.tolist()),
        "per_kernel": tuple(map(KernelResult, bank.labels, estimate.mmd2.tolist(), z.tolist())),
        "effect": sizes.effect,
        # Near 0 the estimate is skewed, and the test is the better judge of whether 0 is possible.
        "effect_interval": (low if pvalue <= options.alpha else 0.0, high),
        "_details": details,
    }


def _too_short(result: Result, state: Accumulator, experiment: Experiment, memory: Memory) -> Result:
    reason = (
        f"rows resemble each other over {memory.slowest:,.0f} rows or more, so {experiment.tester.rows:,} "
        "are too few to tell a difference from drift"
    )
    scatter = experiment.tester.scatter()
    pvalue = far_apart(scatter) if scatter and not state.looks else None
    if pvalue is None or pvalue > result.alpha:
        return _update(result, reason=reason)
    caution = (
        "The streams are short for how slowly they move. The gap between them is far larger than either's "
        "own wandering, but a drift slower than the whole stream would look the same, and p is only rough."
    )
    return _update(result, pvalue=pvalue, reason=reason, warnings=(*result.warnings, caution))


def _missing_pvalue(state: Accumulator) -> float:
    x, y = (side.gaps for side in state.intake.sides)
    bursts = state.options.dependence != "none"
    return (
        max(missing.pvalue(x, y, sequential=state.options.sequential, bursts=bursts), 1e-300) / missing.SHARE
    )


def _joint_pvalue(of_values: float, state: Accumulator) -> float:
    """Bonferroni. If the values have decided nothing, only a difference in missing rows decides."""
    of_missing = _missing_pvalue(state)
    if math.isnan(of_values):
        return of_missing if of_missing <= state.options.alpha else math.nan
    return min(of_values / (1 - missing.SHARE), of_missing, 1.0)


def _with_missing(result: Result, state: Accumulator) -> Result:
    result = _update(result, pvalue=_joint_pvalue(result.pvalue, state))
    if _missing_pvalue(state) > result.alpha:
        return result
    return _update(result, warnings=(*result.warnings, "The sides differ in their share of missing rows."))


def _with_verdict(result: Result) -> Result:
    if math.isnan(result.pvalue):
        return result
    return _update(
        result, verdict="different" if result.pvalue <= result.alpha else "no_evidence", reason=None
    )


def _missing_spans(state: Accumulator) -> list[tolerance.Span]:
    rows = min(side.rows for side in state.intake.sides)
    return tolerance.of_missing(state.options, state.intake, rows / FIRST_LOOK if state.looks else None)


def _with_tolerance(result: Result, state: Accumulator) -> Result:
    """The p-value stays that of "no difference at all". The verdict comes from the intervals."""
    options, experiment, gaps = state.options, state.experiment, _missing_spans(state)
    spans = state.looks.spans if state.looks else []
    if not state.looks and experiment and not math.isnan(result.effect):
        spans = tolerance.of_values(
            options, experiment, state.intake.schema, experiment.memory(options), None
        )
    notes = [f"{span}." for span in spans + gaps if span.name is not None and span.low > span.tolerance]
    verdict = tolerance.decide(spans, gaps)
    if spans and spans[0].name is None:
        whole = spans[0]
        effect = float(np.clip(result.effect, whole.low, whole.high))
        result = _update(result, effect=effect, effect_interval=(whole.low, whole.high))
        if verdict == "equivalent" and result.column_scores[0] * EFFECT_A_DEVIATION > 2 * whole.tolerance:
            notes.append(DILUTED.format(column_name(result.columns[0])))
    if verdict:
        return _update(result, verdict=verdict, reason=None, warnings=(*result.warnings, *notes))
    if not spans:
        return result
    open_span = next(span for span in spans + gaps if span.high >= span.tolerance)
    return _update(result, reason=f"it takes more rows to tell whether the difference matters. {open_span}")


_update = dataclasses.replace
