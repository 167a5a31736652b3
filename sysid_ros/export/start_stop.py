"""Starts and stops of a calibrated robot behind a controller's speed and rate limiter.

A limiter may feed the measured speed back, so the robot is stepped in time. All runs are stepped
together: one for each wanted speed and each corner of the calibration's intervals.
"""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from sysid_ros.data.log import Array
from sysid_ros.effects import EFFECTS, in_stage
from sysid_ros.effects.definition import Stage
from sysid_ros.motion.calibration import AxisCalibration, Estimate

STEP = 0.025  # s
_LONGEST = 30.0  # s, of a start or a stop
_STARTED = 0.9  # of the final speed
_OPEN = 10.0  # an open end of an interval is taken as this factor from the value
# The effects with dynamics that are stepped here. A static one needs only its definition.
_STEPPED = {
    'speed-cap', 'friction', 'accel-ramp', 'brake-ramp', 'accel-limit', 'brake-limit', 'brake-lag',
    'offset', 'second-lag', 'rolling-mean',
}  # fmt: skip


class NotModelledError(Exception):
    """The effect of a parameter cannot be simulated. The message is a clause that says why."""


@dataclass(frozen=True)
class ControllerLimiter:
    """How a controller clamps the commands of one axis. Sizes are in the command's unit.

    Attributes:
        speeds: The greatest forwards, and in reverse.
        rates: Of speeding up and braking forwards, then of the same in reverse.
        period: Seconds between commands.
        window: A command may differ from its starting point by this many seconds of a rate.
        odometry_age: If the starting point is the measured speed, its age in seconds. None if it
            is the last command.
        deadband: Smaller commands are sent as zero.
        scales_axes: While a rate binds here, the changes of the other axes are slowed alike.
        rest_is_reverse: A first step forwards is bound by the rate of braking in reverse.
    """

    speeds: tuple[float, float]
    rates: tuple[float, float, float, float] = (math.inf,) * 4
    period: float = STEP
    window: float = STEP
    odometry_age: float | None = None
    deadband: float = 0.0
    scales_axes: bool = False
    rest_is_reverse: bool = False

    def clamp(self, wanted: Array, start: Array) -> Array:
        """Return the next command, before the dead-band."""
        accel, brake, reverse_accel, reverse_brake = (rate * self.window for rate in self.rates)
        lowest = start - np.where(start > 0, brake, reverse_accel)
        reversing = start <= 0 if self.rest_is_reverse else start < 0
        highest = start + np.where(reversing, reverse_brake, accel)
        command = np.minimum(np.maximum(wanted, lowest), highest)
        return np.asarray(np.minimum(np.maximum(command, -self.speeds[1]), self.speeds[0]))


class StartStopRuns(NamedTuple):
    """For each run: the speed reached, the seconds to 90 % of it, and the stopping distance."""

    speed: Array
    start: Array
    stop: Array


class SteppedRobots:
    """Many robots of one structure, with the dynamics of `AxisModel` less its delay.

    `values` holds `steady_gain`, `time_constant` and the effects, with one entry for each robot.
    """

    def __init__(self, values: Mapping[str, Array], full_command: float, step: float) -> None:
        self._values, self._full, self._step = values, full_command, step
        self.velocity = np.zeros_like(values['steady_gain'])
        self._goal = self._target = self._acceleration = self.velocity
        self._friction = values['steady_gain'] * values.get('friction', 0.0)
        self._effects = tuple(name for name in values if name in EFFECTS)
        lag = values['time_constant']
        self._shares = [-np.expm1(-step / one) for one in (lag, values.get('brake-lag', lag))]

    def command(self, commands: Array) -> None:
        """Set the commands that hold from now on."""
        targets = self._values['steady_gain'] * self._apply(Stage.COMMAND, commands)
        self._goal = self._apply(Stage.TARGET, targets)

    def _apply(self, stage: Stage, signal: Array) -> Array:
        """Return a signal after the static effects of one stage."""
        for effect in in_stage(stage, self._effects):
            assert effect.forward
            signal = effect.forward(signal, self._values[effect.name], self._full)
        return signal

    def advance(self) -> Array:
        """Return the velocities one step later."""
        values, step = self._values, self._step
        drive = self._ramped() + values.get('offset', 0.0)
        if 'second-lag' in values:  # by the trapezoidal rule
            stiffness, old = step * values['second-lag'] ** 2, self._acceleration
            damping = stiffness * (values['time_constant'] / 2 + step / 4)
            pull = stiffness * (drive - self.velocity)
            self._acceleration = (old * (1 - damping) + pull) / (1 + damping)
            self.velocity = self.velocity + step * (old + self._acceleration) / 2
            return np.asarray(self.velocity)
        sign, speed = np.sign(np.where(self.velocity, self.velocity, drive)), np.abs(self.velocity)
        gap = sign * drive - self._friction - speed
        change = np.where(
            gap > 0,
            np.minimum(gap * self._shares[0], step * values.get('accel-limit', math.inf)),
            np.maximum(gap * self._shares[1], -step * values.get('brake-limit', math.inf)),
        )
        speed = np.minimum(np.maximum(speed + change, 0.0), values.get('speed-cap', math.inf))
        self.velocity = sign * speed
        return np.asarray(self.velocity)

    def _ramped(self) -> Array:
        """Move the target towards its goal, and return its mean over the step."""
        values, old = self._values, self._target
        if 'accel-ramp' not in values and 'brake-ramp' not in values:
            return self._goal
        gap = np.where(old * self._goal < 0, 0.0, self._goal) - old
        accel, brake = (values.get(name, math.inf) for name in ('accel-ramp', 'brake-ramp'))
        most = self._step * np.where(old * gap < 0, brake, accel)
        change = np.minimum(np.maximum(gap, -most), most)
        self._target = old + change
        return np.asarray(self._target - change * np.abs(change) / most / 2)


def start_and_stop(
    axis: AxisCalibration, limiter: ControllerLimiter, goals: tuple[float, ...]
) -> StartStopRuns:
    """Simulate a start from rest to each goal and the stop after it, or raise NotModelledError."""
    estimates = {name: getattr(axis, name) for name in ('steady_gain', 'time_constant', 'delay')}
    for name, estimate in axis.effects.items():
        if EFFECTS[name].is_static or name in _STEPPED:
            estimates[name] = estimate
        elif EFFECTS[name].acts_on is not Stage.COUPLING:  # the other axes are at rest
            raise NotModelledError(f'its effect cannot be simulated on a robot with {name}')
    ends = tuple((name, _ends(name, estimate)) for name, estimate in estimates.items())
    return _simulate(ends, axis.model.full_command, limiter, goals)


def _ends(name: str, estimate: Estimate) -> tuple[float, ...]:
    """Return the ends of a parameter's interval, with an open end made finite."""
    value, ends = estimate.value, {estimate.low, estimate.high}
    if name == 'delay' or (name in EFFECTS and EFFECTS[name].signed):
        return tuple(sorted(end if math.isfinite(end) else value for end in ends))
    return tuple(sorted(min(max(end, value / _OPEN), value * _OPEN) for end in ends))


@lru_cache(maxsize=256)
def _simulate(
    ends: tuple[tuple[str, tuple[float, ...]], ...],
    full_command: float,
    limiter: ControllerLimiter,
    goals: tuple[float, ...],
) -> StartStopRuns:
    wanted, *columns = np.array(
        list(itertools.product(goals, *(pair for _, pair in ends)))
    ).T.copy()
    values = {name: column for (name, _), column in zip(ends, columns, strict=True)}
    substeps = math.ceil(round(limiter.period / STEP, 6))
    step = limiter.period / substeps
    count = substeps * math.ceil(_duration(values, wanted) / limiter.period)
    robots = SteppedRobots(values, full_command, step)
    # Delaying the measurement in place of the command gives the same loop.
    age = values['delay'] + values.get('rolling-mean', 0.0) / 2 + (limiter.odometry_age or 0.0)
    back, runs = np.rint(age / step).astype(np.intp), np.arange(len(wanted))
    velocities, command = np.zeros((2 * count + 1, len(wanted))), np.zeros(len(wanted))
    for now in range(2 * count):
        if now % substeps == 0:
            if limiter.odometry_age is not None:
                command = velocities[np.maximum(now - back, 0), runs]
            command = limiter.clamp(wanted * (now < count), command)
            robots.command(command * (np.abs(command) >= limiter.deadband))
        velocities[now + 1] = robots.advance()
    velocities *= np.sign(wanted)
    speed, delay = velocities[count].copy(), values['delay']
    # A step counts by the share of it that lies below the threshold, so the time is continuous.
    reached = np.maximum.accumulate(velocities[: count + 1])
    below = (_STARTED * speed - reached[:-1]) / np.maximum(np.diff(reached, axis=0), 1e-12)
    travel = np.cumsum(velocities[count:-1] + velocities[count + 1 :], axis=0) * step / 2
    return StartStopRuns(
        speed, delay + step * np.clip(below, 0, 1).sum(axis=0), delay * speed + travel.max(axis=0)
    )


def _duration(values: Mapping[str, Array], wanted: Array) -> float:
    """Return the seconds in which the robots settle, with time for a limiter that slows them."""
    rates = [
        values[name].min() for name in values if name in EFFECTS and EFFECTS[name].is_rate_limit
    ]
    lag = np.maximum(values['time_constant'], values.get('brake-lag', 0.0)) + values['delay']
    speed = np.minimum(np.abs(wanted) * values['steady_gain'], values.get('speed-limit', math.inf))
    return min(float(2 + 6 * lag.max() + speed.max() / min(rates, default=math.inf)), _LONGEST)
