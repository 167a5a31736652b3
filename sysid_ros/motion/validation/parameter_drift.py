"""Score tests for a drift of gain, lag or delay during a log, as by a battery or a clock."""

from dataclasses import dataclass

import numpy as np

from sysid_ros.data.log import Array
from sysid_ros.motion.estimation.intervals import Intervals
from sysid_ros.motion.estimation.objective import CORE, DELAY, AxisFit
from sysid_ros.motion.validation.residuals import Residuals

_SIGNIFICANCE = 1e-3
_DELAY_RANGE = 0.08  # s
_STEPS = (0.17, 0.33, 0.5, 0.67, 0.83)  # of the driving, after which a change is looked for


@dataclass(frozen=True, eq=False)
class ParameterDrift:
    """A significant change of one parameter during a log.

    Attributes:
        index: The parameter's place in a fit.
        first: With `last`, its value at the start of the log and at the end.
        intervals: Those of the fit, widened to hold the robot at both ends.
    """

    index: int
    first: float
    last: float
    p_value: float
    intervals: Intervals


def drifts(residuals: Residuals, found: Intervals) -> list[ParameterDrift]:
    """Test each parameter for a steady trend and for a step, and return those seen."""
    series = residuals.fit.series
    driven = series.times[series.commands() != 0]
    if len(driven) < 2 or residuals.fit.is_exact:
        return []
    start, *steps, end = np.quantile(driven, (0.0, *_STEPS, 1.0))
    derivatives, seen = [*residuals.filtered_derivatives[:DELAY], _by_delay(residuals.fit)], []
    for step in (None, *steps):
        if step is None:
            share = ((series.times - start) / (end - start)).clip(0, 1)
        else:
            share = (series.times > step).astype(np.float64)
        share -= (mean := share.mean())
        for index, (derivative, own) in enumerate(zip(derivatives, np.eye(CORE), strict=True)):
            term = residuals.term(derivative * share)
            if term.p_value < _SIGNIFICANCE:
                ends = (term.effect - mean * own, term.effect + (1 - mean) * own)
                before, after = (found.with_nuisance(one, *term.interval) for one in ends)
                first, last = (found.values[index] + term.value * one[index] for one in ends)
                seen.append(ParameterDrift(index, first, last, term.p_value, before.union(after)))
    return seen


def _by_delay(fit: AxisFit) -> Array:
    """Return the derivative by the delay over a range: at a step, the exact one is an impulse."""
    low = max(fit.theta[DELAY] - _DELAY_RANGE / 2, 0.0)
    earlier, later = (
        fit.with_parameter(DELAY, delay).residuals for delay in (low, low + _DELAY_RANGE)
    )
    return (earlier - later) / _DELAY_RANGE
