"""Exact solver for rate limits, speed caps and dry friction, from one regime to the next."""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from sysid_ros.data.log import Array
from sysid_ros.motion.dynamics.lag import ZeroOrderHold
from sysid_ros.motion.dynamics.piecewise_response import PiecewiseResponse

_RAMP_STEP = 0.02  # s
_MOST_STEPS = 5000  # of one ramp
_MANY_HOLDS = 100


def rate_limit(target: ZeroOrderHold, accel: float, brake: float) -> PiecewiseResponse:
    """Return the target after a rate limiter, with rates for speeding up and for slowing down."""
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
    return PiecewiseResponse(times, levels, slopes)


def to_steps(ramp: PiecewiseResponse, offset: float) -> ZeroOrderHold:
    """Return the output of `rate_limit`, plus an offset, in steps too fine to show behind a lag."""
    sloping = np.flatnonzero(ramp.slopes[:-1])
    first, last = (np.ceil(ramp.knots[index] / _RAMP_STEP) for index in (sloping, sloping + 1))
    counts = np.minimum(last - first, _MOST_STEPS).astype(np.intp)
    ticks = np.arange(counts.sum()) + np.repeat(first - np.cumsum(counts) + counts, counts)
    times = np.unique(np.concatenate((ramp.knots, ticks * _RAMP_STEP)))
    middles = np.append((times[:-1] + times[1:]) / 2, times[-1])
    return ZeroOrderHold(times, ramp.at(middles) + offset, float(ramp.levels[0]) + offset)


def solve_limited(
    target: ZeroOrderHold, lag: float, friction: float, effects: Mapping[str, float]
) -> PiecewiseResponse:
    """Solve dv/dt = (target - friction * sign(v) - v) / lag, within the limits on v and dv/dt."""
    solver = LimitedLag.of(lag, friction, effects)
    slowing_lag = solver.slowing_lag
    knots = [target.times[0], target.before, 0.0, 0.0, 0.0]
    if len(target.times) < _MANY_HOLDS:
        solver.solve(target.before, _holds(target), knots)
        table = np.array(knots).reshape(-1, 5).T.copy()
    else:
        table = solver.solve_many(target, knots)
    times, levels, slopes, up, down = table
    modes = ((lag, up + down),) if lag == slowing_lag else ((lag, up), (slowing_lag, down))
    return PiecewiseResponse(times, levels, slopes, modes)


class LimitedLag(NamedTuple):
    """The solver of a lag with limits. A knot is (time, level, slope, rising gap, falling gap)."""

    lag: float
    slowing_lag: float
    friction: float
    accel: float
    brake: float
    cap: float

    @classmethod
    def of(cls, lag: float, friction: float, effects: Mapping[str, float]) -> 'LimitedLag':
        """Return the solver for a model's effects."""
        limits = (effects.get(n, math.inf) for n in ('accel-limit', 'brake-limit', 'speed-cap'))
        return cls(lag, effects.get('brake-lag', lag), friction, *limits)

    def solve(
        self, v: float, holds: Iterable[tuple[float, float, float]], knots: list[float]
    ) -> float:
        """Append the knots of (start, end, target) holds, and return the last velocity."""
        lag, slowing_lag, friction, accel, brake, cap = self
        for now, end, drive in holds:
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
        return v

    def solve_many(self, target: ZeroOrderHold, knots: list[float]) -> Array:
        """Return the knots of many short holds as columns. Most such holds stay in one regime.

        Those take a few operations each, and get their knots together afterwards.
        """
        lag, slowing_lag, friction, accel, brake, cap = self
        ends = np.append(target.times[1:], math.inf)
        spans = ends - target.times
        # Gaps beyond these are closed at the limit, and smaller ones by the lag.
        steep_up, steep_down = accel * lag, -brake * slowing_lag
        v, starts, others, sizes = target.before, [], [], [5]
        for drive, span in zip(target.levels.tolist(), spans.tolist(), strict=True):
            starts.append(v)
            if v > 0:
                speed, gap = v, drive - friction - v
            elif v < 0:
                speed, gap = -v, v - drive - friction
            elif -friction <= drive <= friction:
                continue
            else:
                speed, gap = 0.0, 0.0
            if gap > 0 and speed >= cap:
                continue
            if gap > steep_up:
                new = speed + accel * span if gap - accel * span > steep_up else 0.0
            elif gap > 0:
                new = speed - gap * math.expm1(-span / lag)
            elif gap >= steep_down:
                new = speed - gap * math.expm1(-span / slowing_lag)
            else:
                new = speed - brake * span if gap + brake * span < steep_down else 0.0
            if 0 < new < cap:
                v = new if v > 0 else -new
            else:
                others.append(row := len(starts) - 1)
                now = target.times.item(row)
                v = self.solve(v, ((now, ends.item(row), drive),), knots)
                sizes.append(len(knots))

        first = self._first_knots(target, np.array(starts))
        counts = np.ones(len(starts), np.intp)
        counts[others] = np.diff(sizes) // 5
        followed = np.zeros(len(starts), bool)
        followed[others] = True
        table = np.repeat(np.hstack((first[:, :1], first)), np.append(1, counts), axis=1)
        rows = np.flatnonzero(np.append(True, np.repeat(followed, counts)))
        table[:, rows] = np.array(knots).reshape(-1, 5).T
        return table

    def _first_knots(self, target: ZeroOrderHold, starts: Array) -> Array:
        """Return the knot of each hold, assuming that it stays in one regime."""
        signs = np.sign(starts)
        goals = target.levels - signs * self.friction
        gaps = signs * (goals - starts)
        rising = gaps > 0
        moving = (gaps != 0) & ~(rising & (np.abs(starts) >= self.cap))
        up, down = moving & (gaps > self.accel * self.lag), gaps < -self.brake * self.slowing_lag
        slopes = signs * np.where(up, self.accel, np.where(down, -self.brake, 0.0))
        levels = np.where(moving & ~(up | down), goals, starts)
        fading = starts - levels
        return np.array((target.times, levels, slopes, fading * rising, fading * ~rising))


def _holds(target: ZeroOrderHold) -> Iterator[tuple[float, float, float]]:
    times = target.times.tolist()
    return zip(times, [*times[1:], math.inf], target.levels.tolist(), strict=True)
