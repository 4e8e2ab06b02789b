"""All that is learnt from one reference."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..arrays import Floats
from ..compiled import frozen
from ..errors import DataError, OptionError
from ..report import printable
from ..sources import Schema
from ..state import stored
from .batch import Batch
from .cycle import Cycle, find_period
from .detector import Detector
from .durations import UNITS, Duration, spacing
from .layout import Layout
from .options import MIN_ARL, MIN_REFERENCE, Options


@stored("monitor_baseline")
@dataclass(eq=False)
class Baseline:
    layout: Layout
    detector: Detector
    period: int | Duration | None
    cycle: Cycle | None
    rows: int
    notices: list[str]
    doubts: list[str]  # reasons why the false-alarm rate may not hold

    @classmethod
    def fit(cls, reference: Batch, schema: Schema, options: Options) -> Self:
        n, period, rows = len(reference), options.period, reference.rows
        layout = Layout.of(schema.names, schema.owner, schema.numeric)
        step = spacing(reference.times)
        arl = max(_in_rows("arl", options.arl, step), MIN_ARL)
        notices, doubts, cycle = [], [], None
        if step:
            notices.append(
                f"Expect about {UNITS['d'] / step / arl:.2g} false alarms a day, or one in {arl:,.0f} rows"
                + (f", which is {arl / n:,.3g} times as long as the reference." if arl > n else ".")
            )
        if arl > n * n:  # what the reference never showed may come once in n rows, and twice running in n²
            doubts.append(
                f"A reference of {n:,} rows is too short for arl={arl:,.0f}, so false alarms may come sooner. "
                f"Use at least {math.isqrt(int(arl) - 1) + 1:,} rows."
            )
        if period is None:
            doubts += _cycles(rows, layout, step)
        else:
            length = _in_rows("period", period, step)
            cycle, rows = Cycle.fit(rows, _turns(reference, 0, period), length, layout.sensors)
            if n < 1.99 * length:
                doubts.append(
                    f"The reference holds {n / length:.2g} periods. With fewer than two it cannot show how one "
                    "differs from the next, so expect more false alarms."
                )
        detector = Detector.fit(frozen(rows), layout, arl, options)
        if wandering := [printable(layout.names[column]) for column in detector.residuals.wandering]:
            notices.append(f"Allowed to creep, since they do so in the reference: {', '.join(wandering)}.")
        return cls(layout, detector, period, cycle, n, notices, doubts)

    def prepare(self, batch: Batch, position: int) -> Floats:
        """The detector's rows, for a batch that starts `position` rows after the reference does."""
        if self.cycle is None or self.period is None:
            return batch.rows
        return self.cycle.adjust(batch.rows, _turns(batch, position, self.period))


def check_reference(reference: Batch) -> None:
    if (usable := np.count_nonzero(np.isfinite(reference.rows).any(axis=1))) < MIN_REFERENCE:
        raise DataError(f"the reference has {usable} usable rows, and needs at least {MIN_REFERENCE}")


def _turns(batch: Batch, position: int, period: int | Duration) -> Floats:
    if isinstance(period, int):
        return np.arange(position, position + len(batch)) / period
    assert batch.times is not None
    return batch.times / period.seconds


def _in_rows(name: str, value: float | Duration, step: float | None) -> float:
    if not isinstance(value, Duration):
        return value
    if step is None:
        raise OptionError(
            f"{name} is a duration, {value}, and the reference's times cannot be read or do not advance. "
            "Write them as ISO 8601 or seconds, or give a number of rows"
        )
    return value.seconds / step


def _cycles(rows: Floats, layout: Layout, step: float | None) -> list[str]:
    for name, feature in zip(layout.names[layout.fields :], layout.sensors, strict=True):
        if lag := find_period(rows[:, feature]):
            about = f"{lag:,} rows" + (f" ({Duration(float(f'{lag * step:.3g}'))})" if step else "")
            return [f"Column {name!r} looks periodic, with a cycle of about {about}. If it is, set `period`."]
    return []
