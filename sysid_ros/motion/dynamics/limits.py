"""Effects that depend on the velocity reached, solved from one change of regime to the next."""

import math
from collections.abc import Iterator, Mapping

import numpy as np

from sysid_ros.motion.dynamics.curve import Curve
from sysid_ros.motion.lag import Held

_GRAIN = 0.02  # s
_MOST_STEPS = 5000  # of one ramp


def ramped(target: Held, accel: float, brake: float) -> Curve:
    """Return the target as it leaves a rate limiter."""
    v = target.before
    knots = [target.times[0], v, 0.0]
    for now, end, goal in _holds(target):
        t = now
        while v != goal:
            slowing = v * (goal - v) < 0
            stop = 0.0 if v * goal < 0 else goal
            rate = brake if slowing else accel
            if rate < math.inf:
                slope = rate if stop > v else -rate
                knots += (t, v, slope)
                reached = t + (stop - v) / slope
                if reached >= end:
                    v += slope * (end - t)
                    break
                t = reached
            v = stop
        else:
            knots += (t, v, 0.0)
    times, levels, slopes = np.array(knots).reshape(-1, 3).T.copy()
    return Curve(times, levels, slopes)


def stepped(ramp: Curve, offset: float) -> Held:
    """Return the output of `ramped` in steps too fine to show behind a lag, plus an offset."""
    sloping = np.flatnonzero(ramp.slopes[:-1])
    first, last = (np.ceil(ramp.knots[index] / _GRAIN) for index in (sloping, sloping + 1))
    counts = np.minimum(last - first, _MOST_STEPS).astype(np.intp)
    ticks = np.arange(counts.sum()) + np.repeat(first - np.cumsum(counts) + counts, counts)
    times = np.unique(np.concatenate((ramp.knots, ticks * _GRAIN)))
    middles = np.append((times[:-1] + times[1:]) / 2, times[-1])
    return Held(times, ramp.at(middles) + offset, float(ramp.levels[0]) + offset)


def limited(target: Held, lag: float, friction: float, effects: Mapping[str, float]) -> Curve:
    """Solve dv/dt = (target - friction * sign(v) - v) / lag, within the limits on v and dv/dt."""
    accel, brake, cap = (
        effects.get(name, math.inf) for name in ('accel-limit', 'brake-limit', 'speed-cap')
    )
    v = target.before
    slowing_lag = effects.get('brake-lag', lag)
    knots = [target.times[0], v, 0.0, 0.0, 0.0]
    for now, end, drive in _holds(target):
        t, settling = now, False
        while True:
            # Mirrored, so that the speed is never negative.
            sign = 1.0 if (v or drive) > 0 else -1.0
            speed, goal = sign * v, sign * drive - friction
            rising = goal > speed
            if goal == speed or (speed >= cap if rising else speed == 0):
                knots += (t, v, 0.0, 0.0, 0.0)
                break
            if rising:
                rate, stop, own = accel, cap, lag
                meets = goal > cap
            else:
                rate, stop, own = -brake, 0.0, slowing_lag
                meets = goal < 0
            bend = goal - rate * own  # from this speed on, the lag is slower than the limit
            if not settling and (speed < bend if rising else speed > bend):
                settling = bend < stop if rising else bend > stop
                stop = bend if settling else stop
                knots += (t, v, sign * rate, 0.0, 0.0)
                reached = t + (stop - speed) / rate
                if reached >= end:
                    v += sign * rate * (end - t)
                    break
            else:
                gap = v - sign * goal
                knots += (t, sign * goal, 0.0, gap * rising, gap * (not rising))
                reached = t + own * math.log((goal - speed) / (goal - stop)) if meets else end
                if reached >= end:
                    v = sign * (goal + (speed - goal) * math.exp((t - end) / own))
                    break
                settling = False
            t, v = reached, sign * stop
    times, levels, slopes, up, down = np.array(knots).reshape(-1, 5).T.copy()
    modes = ((lag, up + down),) if lag == slowing_lag else ((lag, up), (slowing_lag, down))
    return Curve(times, levels, slopes, modes)


def _holds(target: Held) -> Iterator[tuple[float, float, float]]:
    times = target.times.tolist()
    return zip(times, [*times[1:], math.inf], target.levels.tolist(), strict=True)
