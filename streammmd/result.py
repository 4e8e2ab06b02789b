"""What a test answers."""

import dataclasses
import math
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from .report import describe

Verdict = Literal["different", "no_evidence", "undecided"]


class KernelResult(NamedTuple):
    label: str
    mmd2: float
    z: float


@dataclass(frozen=True, kw_only=True)
class Result:
    """The outcome of a two-sample test. `print` gives a report in plain words."""

    verdict: Verdict
    pvalue: float = math.nan
    alpha: float
    #: What was set against the null distribution: a z score, or MMD² in the quadratic test.
    statistic: float = math.nan
    #: The squared distance between the distributions. It is unbiased, so it can be negative.
    mmd2: float = math.nan
    stderr: float = math.nan
    #: Of the kernels in `mmd2`, summing to 1.
    weights: tuple[float, ...] = ()
    per_kernel: tuple[KernelResult, ...] = ()
    #: Rows tested, a side, and rows spent on choosing the kernel before them.
    rows: int
    train_rows: int = 0
    #: Rows of x and of y left out for missing values.
    missing: tuple[int, int] = (0, 0)
    #: Most changed first, with scores: 0 for no change, about 2/3 of a shift in standard deviations.
    columns: tuple[str | int, ...] = ()
    column_scores: tuple[float, ...] = ()
    #: The rows that are worth one independent row, and `rows` over that. None if it was not measured.
    memory: float | None = None
    effective_rows: float | None = None
    #: With `sequential=True`, the largest e-value so far.
    evalue: float | None = None
    estimator: str
    select: str
    null: str
    #: Why the verdict is "undecided".
    reason: str | None = None
    warnings: tuple[str, ...] = ()
    #: What plots and the planner need. It is not a stable interface.
    _details: "Details | None" = field(default=None, repr=False, compare=False)

    @property
    def reject(self) -> bool:
        return self.verdict == "different"

    def to_dict(self) -> dict[str, Any]:
        """Plain values that make strict JSON: NaN becomes None."""
        names = [f.name for f in dataclasses.fields(self) if not f.name.startswith("_")]
        return {"reject": self.reject} | {name: _plain(getattr(self, name)) for name in names}

    def __str__(self) -> str:
        return describe(self)


@dataclass(frozen=True, kw_only=True)
class Details:
    bandwidths: Any  # (kernels,), NaN for a kernel without one
    #: `Moments` of the h-vectors tested, and the rows a side behind each of them.
    moments: Any = None
    rows_per_term: float = 1.0
    #: The covariance of the per-kernel estimates, (kernels, kernels).
    covariance: Any = None
    #: Draws of `statistic` under the null hypothesis, made on demand by calling this.
    null_draws: Any = None


def _plain(value: Any) -> Any:
    if isinstance(value, KernelResult):
        return {name: _plain(item) for name, item in value._asdict().items()}
    if isinstance(value, tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
