"""Simulation of one axis a step at a time, for commands that depend on the response so far."""

import math
from bisect import bisect_right

import numpy as np

from sysid_ros.effects import in_stage
from sysid_ros.effects.definition import Stage
from sysid_ros.motion.dynamics.limits import LimitedLag
from sysid_ros.motion.dynamics.response import friction_of, targets_of
from sysid_ros.motion.model import AxisModel

_FINE = 0.01  # s; the longest step under a ramp or a second lag
_LONGEST = 20.0  # s of one step, after which any model has settled
_KEPT = 400  # past velocities, at the least


class SteppedAxis:
    """A model's velocity under commands that come one by one.

    Attributes:
        velocity: What the robot will have one delay after `time`.
        ramps: The fastest rise and fall of its target.
    """

    def __init__(self, model: AxisModel, time: float = 0.0) -> None:
        effects = model.effects
        self.model, self.time = model, time
        self.velocity = self._acceleration = self._command = self._goal = self._target = 0.0
        self.ramps = (effects.get('accel-ramp', math.inf), effects.get('brake-ramp', math.inf))
        self._frequency = effects.get('second-lag')
        self._offset = effects.get('offset', 0.0)
        self._lag = LimitedLag.of(model.time_constant, friction_of(model), effects)
        self._is_mapped = any(in_stage(s, tuple(effects)) for s in (Stage.COMMAND, Stage.TARGET))
        self._times, self._velocities = [time], [0.0]

    def target_of(self, command: float) -> float:
        """Return the velocity that a command aims for, before any offset and friction."""
        if command and self._is_mapped:
            return float(targets_of(self.model, np.array(command)))
        return command * self.model.steady_gain

    def hold(self, command: float) -> None:
        """Take the command that is sent at `time`."""
        if command != self._command:
            self._command, self._goal = command, self.target_of(command)

    def advance(self, time: float) -> None:
        """Simulate up to a later time."""
        seconds = min(time - self.time, _LONGEST)
        if seconds <= 0:
            return
        while seconds > 1e-9:
            ramping = self._target != self._goal and min(self.ramps) < math.inf
            step = min(seconds, _FINE) if ramping or self._frequency else seconds
            self._step(step)
            seconds -= step
        self.time = time
        self._times.append(time)
        self._velocities.append(self.velocity)
        if len(self._times) > 2 * _KEPT and self._times[_KEPT] < time - self.model.delay - 1:
            del self._times[:_KEPT], self._velocities[:_KEPT]

    def restart(self, time: float, velocity: float) -> None:
        """Forget the past, and go on from a velocity."""
        self.time, self.velocity, self._acceleration = time, velocity, 0.0
        self._times, self._velocities = [time], [velocity]

    def velocity_at(self, time: float) -> float:
        """Return the robot's velocity, with its delay. It is known up to one delay ahead."""
        time -= self.model.delay
        after = bisect_right(self._times, time)
        if after in (0, len(self._times)):
            return self._velocities[0 if after == 0 else -1]
        start, first = self._times[after - 1], self._velocities[after - 1]
        share = (time - start) / (self._times[after] - start)
        return first + share * (self._velocities[after] - first)

    def _step(self, seconds: float) -> None:
        before, goal = self._target, self._goal
        most = self.ramps[1 if before * (goal - before) < 0 else 0] * seconds
        stop = 0.0 if before * goal < 0 and min(self.ramps) < math.inf else goal
        self._target = max(before - most, min(stop, before + most))
        drive = self._offset + (self._target if math.isinf(most) else (before + self._target) / 2)
        if not self._frequency:
            self.velocity = self._lag.solve(self.velocity, ((0.0, seconds, drive),), [])
            return
        # The trapezoidal rule, which is stable however short the second lag is.
        half, inertia, old = seconds / 2, self._frequency**-2, self._acceleration
        damping = half * (self.model.time_constant + half)
        pull = seconds * (drive - self.velocity)
        self._acceleration = ((inertia - damping) * old + pull) / (inertia + damping)
        self.velocity += half * (old + self._acceleration)
