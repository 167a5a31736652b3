"""The exact output of a rate limiter, with one rate for speeding up and one for slowing down."""

import math

import numpy as np

from sysid_ros.data.log import Array
from sysid_ros.motion.dynamics.lag import ZeroOrderHold
from sysid_ros.motion.dynamics.piecewise_response import PiecewiseResponse

_RAMP_STEP = 0.02  # s
_MOST_STEPS = 5000  # of one ramp


def rate_limit(target: ZeroOrderHold, accel: float, brake: float) -> PiecewiseResponse:
    """Return the target after a rate limiter. Either rate may be infinite."""
    goals, spans = target.levels, np.diff(target.times)
    starts = _starts(target, spans, accel, brake)
    # A hold slows down to its lowest speed, speeds up, and then stays at the goal.
    lowest = np.clip(0.0, np.minimum(starts, goals), np.maximum(starts, goals))
    slowed = target.times + np.abs(starts - lowest) / brake
    reached = slowed + np.abs(goals - lowest) / accel
    ends, way = np.append(target.times[1:], math.inf), np.sign(goals - starts)
    table = np.zeros((3, len(goals) + 1, 3))
    used = np.zeros(table.shape[1:], bool)
    table[:2, 0, 0], used[0, 0] = (target.times[0], target.before), True
    phases = (
        (target.times, starts, brake, slowed),
        (slowed, lowest, accel, reached),
        (reached, goals, 0.0, ends),
    )
    for phase, (begin, level, rate, end) in enumerate(phases):
        if rate < math.inf:
            table[0, 1:, phase], table[1, 1:, phase] = begin, level
            table[2, 1:, phase], used[1:, phase] = way * rate, begin < np.minimum(end, ends)
    times, levels, slopes = table.reshape(3, -1).take(np.flatnonzero(used), axis=1)
    return PiecewiseResponse(times, levels, slopes)


def _starts(target: ZeroOrderHold, spans: Array, accel: float, brake: float) -> Array:
    """Return the limiter's output at the start of each hold."""
    rises, falls = (
        (rate * spans).tolist() if rate < math.inf else [rate] * len(spans)
        for rate in (accel, brake)
    )
    starts = [v := target.before]
    for goal, rise, fall in zip(target.levels.tolist(), rises, falls, strict=False):
        if v * goal < 0.0 and abs(v) < fall:
            v = math.copysign(min(abs(goal), rise * (1.0 - abs(v) / fall)), goal)
        elif goal > v:
            v += fall if v < 0.0 else rise
            v = goal if v > goal else v
        else:
            v -= fall if v > 0.0 else rise
            v = goal if v < goal else v
        starts.append(v)
    return np.fromiter(starts, float, len(starts))


def to_steps(ramp: PiecewiseResponse, offset: float) -> ZeroOrderHold:
    """Return the output of `rate_limit`, plus an offset, in steps too fine to show behind a lag."""
    sloping = np.flatnonzero(ramp.slopes[:-1])
    first, last = (np.ceil(ramp.knots[index] / _RAMP_STEP) for index in (sloping, sloping + 1))
    counts = np.minimum(last - first, _MOST_STEPS).astype(np.intp)
    ticks = np.arange(counts.sum()) + np.repeat(first - np.cumsum(counts) + counts, counts)
    times = np.unique(np.concatenate((ramp.knots, ticks * _RAMP_STEP)))
    middles = np.append((times[:-1] + times[1:]) / 2, times[-1])
    return ZeroOrderHold(times, ramp.at(middles) + offset, float(ramp.levels[0]) + offset)
