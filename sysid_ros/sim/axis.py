"""One axis of the built-in robot. It shares no code with the models that are fitted to it."""

import math
import random
from collections import deque

from sysid_ros.settings import Settings
from sysid_ros.settings.per_axis import on_axis
from sysid_ros.settings.table import REFERENCE_DT

_FINE = 0.0005  # s; the longest step under an effect that has no exact solution here


class SimulatedAxis:
    """Simulates `time_constant * dv/dt = steady_gain * a(t - delay) - v`, with effects and noise.

    Process noise is white and continuous, so its size per step does not depend on the step.

    Attributes:
        pending: Commands, each with the time at which it will act.
    """

    def __init__(self, settings: Settings, axis: str, source: random.Random) -> None:
        def setting(name: str) -> float:
            return on_axis(getattr(settings, f'sim_{name}'), axis, getattr(Settings, f'sim_{name}'))

        def limit(name: str) -> float:
            return setting(name) or math.inf

        self.delay, self.sensor_noise = setting('delay'), setting('sensor_noise')
        self.pending: deque[tuple[float, float]] = deque()
        self.applied = 0.0
        self._random = source
        self._gain, self._lag = setting('steady_gain'), setting('time_constant')
        kept = math.exp(-REFERENCE_DT / self._lag)
        self._process_std = setting('process_noise') / math.sqrt(1 - kept**2)
        self._deadband, self._deadzone = setting('deadband'), setting('deadzone')
        self._friction = self._gain * setting('friction')
        self._top_target, self._top_speed = limit('speed_limit'), limit('speed_cap')
        self._ramps = (limit('accel_ramp'), limit('brake_ramp'))
        self._rates = (limit('accel_limit'), limit('brake_limit'))
        self._exact = not self._friction and math.isinf(
            min(self._top_speed, *self._ramps, *self._rates)
        )
        self._target = 0.0
        self._unloaded = (self._lag, self._rates)

    def load(self, mass: float) -> None:
        """Make the robot `mass` times as heavy as its settings say: its forces stay the same."""
        lag, (accel, brake) = self._unloaded
        self._lag, self._rates = lag * mass, (accel / mass, brake / mass)

    def respond(self, velocity: float, step: float) -> tuple[float, float]:
        """Return the velocity after `step` seconds of the applied command, and the travel."""
        size = 0.0 if abs(self.applied) < self._deadband else abs(self.applied)
        size = min(self._gain * max(size - self._deadzone, 0.0), self._top_target)
        goal, kept = math.copysign(size, self.applied), math.exp(-step / self._lag)
        noise = self._random.gauss(0, self._process_std * math.sqrt(1 - kept**2))
        if self._exact:
            error = velocity - goal
            travel = (goal + noise / 2) * step + error * self._lag * (1 - kept)
            return goal + error * kept + noise, travel
        count, travel = math.ceil(step / _FINE), noise / 2 * step
        fine = step / count
        decay = math.expm1(-fine / self._lag)
        for _ in range(count):
            before, velocity = velocity, self._fine_step(velocity, goal, fine, decay)
            travel += (before + velocity) / 2 * step / count
        return velocity + noise, travel

    def _fine_step(self, velocity: float, goal: float, step: float, decay: float) -> float:
        """Return the velocity after a short step, for which `decay` is expm1(-step / lag)."""
        self._target = _towards(self._target, goal, self._ramps, step)
        direction = math.copysign(1.0, velocity or self._target)
        pull = self._target - direction * self._friction
        free = velocity - (pull - velocity) * decay
        if self._friction and free * direction < 0:  # friction stops a robot, and never turns it
            free = 0.0
        if abs(free) > self._top_speed:
            top = max(self._top_speed, abs(velocity))
            free = max(-top, min(top, free))
        return _towards(velocity, free, self._rates, step)


def _towards(value: float, goal: float, rates: tuple[float, float], step: float) -> float:
    """Move for `step` seconds, at most at the first rate away from zero and the second to it."""
    growing, shrinking = rates
    if value * goal < 0 and abs(value) < shrinking * step:
        value, step = 0.0, step - abs(value) / shrinking
    most = step * (shrinking if value * (goal - value) < 0 else growing)
    low, high = value - most, value + most
    return low if goal <= low else goal if goal < high else high
