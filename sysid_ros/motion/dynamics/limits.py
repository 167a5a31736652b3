"""Exact solver for rate limits, speed caps and dry friction, from one regime to the next."""

import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from sysid_ros.data.log import Array
from sysid_ros.motion.dynamics.lag import ZeroOrderHold
from sysid_ros.motion.dynamics.piecewise_response import PiecewiseResponse


class LimitedLag(NamedTuple):
    """Solves dv/dt = (target - friction * sign(v) - v) / lag, within the limits on v and dv/dt.

    A knot is (time, level, slope, rising gap, falling gap).
    """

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

    def knots(self, target: ZeroOrderHold) -> Array:
        """Return the knots of the response to a target, as columns."""
        times = target.times.tolist()
        knots = [times[0], target.before, 0.0, 0.0, 0.0]
        holds = zip(times, [*times[1:], math.inf], target.levels.tolist(), strict=True)
        self.solve(target.before, holds, knots)
        return np.array(knots).reshape(-1, 5).T.copy()

    def response(self, knots: Array) -> PiecewiseResponse:
        """Return the velocity that columns of knots describe."""
        times, levels, slopes, up, down = knots
        if self.lag == self.slowing_lag:
            return PiecewiseResponse(times, levels, slopes, ((self.lag, up + down),))
        return PiecewiseResponse(times, levels, slopes, ((self.lag, up), (self.slowing_lag, down)))

    def starts(self, v: float, targets: Array, spans: Array) -> list[float]:
        """Return the velocity at the start of each hold. It is quick if most stay in one regime."""
        lag, slowing_lag, friction, accel, brake, cap = self
        # Gaps beyond these are closed at the limit, and smaller ones by the lag.
        steep_up, steep_down = accel * lag, -brake * slowing_lag
        rises = (-np.expm1(spans / -lag)).tolist()
        falls = rises if lag == slowing_lag else (-np.expm1(spans / -slowing_lag)).tolist()
        starts = []
        for drive, span, rise, fall in zip(
            targets.tolist(), spans.tolist(), rises, falls, strict=True
        ):
            starts.append(v)
            if v > 0.0:
                speed, gap = v, drive - friction - v
            elif v < 0.0:
                speed, gap = -v, v - drive - friction
            elif -friction <= drive <= friction:
                continue
            else:
                speed, gap = 0.0, 0.0
            if gap <= 0.0:
                if gap >= steep_down:
                    new = speed + gap * fall
                else:
                    new = speed - brake * span if gap + brake * span < steep_down else 0.0
            elif speed >= cap:
                continue
            elif gap <= steep_up:
                new = speed + gap * rise
            else:
                new = speed + accel * span if gap - accel * span > steep_up else 0.0
            if new > 0.0 and new < cap:
                v = new if v > 0.0 else -new
            else:
                v = self.solve(v, ((0.0, span, drive),), [])
        return starts
