"""Whether the gain, the lag or the delay changed during a log, as by a battery or a clock."""

from dataclasses import dataclass

import numpy as np

from sysid_ros.data.log import Array
from sysid_ros.motion.estimation.intervals import Intervals
from sysid_ros.motion.estimation.objective import CORE, DELAY, AxisFit
from sysid_ros.motion.validation.residuals import Residuals

_CHANCE = 1e-3
_DELAY_RANGE = 0.08  # s
_STEPS = (0.17, 0.33, 0.5, 0.67, 0.83)  # of the driving, after which a change is looked for


@dataclass(frozen=True, eq=False)
class ParameterDrift:
    """A change of one parameter that is beyond chance.

    Attributes:
        index: The parameter's place in a fit.
        first: With `last`, its value at the start of the log and at the end.
        intervals: Those of the fit, widened to hold the robot at both ends.
    """

    index: int
    first: float
    last: float
    chance: float
    intervals: Intervals


def drifts(residuals: Residuals, found: Intervals) -> list[ParameterDrift]:
    """Test each parameter for a steady trend and for a step, and return those seen."""
    series = residuals.fit.series
    driven = series.times[series.commands() != 0]
    if len(driven) < 2 or residuals.fit.exact:
        return []
    start, *steps, end = np.quantile(driven, (0.0, *_STEPS, 1.0))
    slopes, seen = [*residuals.white_slopes[:DELAY], _by_delay(residuals.fit)], []
    for step in (None, *steps):
        if step is None:
            share = ((series.times - start) / (end - start)).clip(0, 1)
        else:
            share = (series.times > step).astype(np.float64)
        share -= (mean := share.mean())
        for index, (slope, own) in enumerate(zip(slopes, np.eye(CORE), strict=True)):
            term = residuals.term(slope * share)
            if term.chance < _CHANCE:
                ends = (term.effect - mean * own, term.effect + (1 - mean) * own)
                before, after = (found.allowing(one, *term.interval) for one in ends)
                first, last = (found.values[index] + term.value * one[index] for one in ends)
                seen.append(ParameterDrift(index, first, last, term.chance, before.holding(after)))
    return seen


def _by_delay(fit: AxisFit) -> Array:
    """The derivative by the delay, over a range: at a step, the exact one holds for no time."""
    low = max(fit.theta[DELAY] - _DELAY_RANGE / 2, 0.0)
    earlier, later = (fit.moved(DELAY, delay).residuals for delay in (low, low + _DELAY_RANGE))
    return (earlier - later) / _DELAY_RANGE
