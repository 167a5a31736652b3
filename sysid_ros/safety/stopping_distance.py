"""A bound on each axis's stopping distance, and the largest command that follows from it."""

import math

from sysid_ros.settings import Settings

GAIN_BOUND = 2.0  # the overspeed guard aborts above this speed per unit of command
BLIND_TIME = 0.3  # s that we may drive on without odometry
STEP_INTERVAL = 0.1  # s between two jumps of max_command_step

# What is assumed of a robot that has not been seen to stop.
_DELAY_BOUND = 0.6  # s
_LAG_BOUND = 2.0  # s
_WEAKEST_BRAKE = 0.1  # m/s²

_MARGIN = 1.25  # on a measured stop
_GROWTH = 2.2  # of the command, over the largest from which a stop was measured
_SHARE = 0.45  # of the radius that a move from rest may need


class StoppingDistance:
    """An upper bound on one axis's stopping distance, which tightens as stops are measured.

    A stop from speed `v` takes `v * coast`. Under a lag, `coast` is the response time at any
    speed. Under a braking limit it grows in proportion to the speed. The bound allows for both.

    Attributes:
        gain: Upper bound on the steady gain.
        response: The estimated response time, or 0 while that is uncertain.
        speed, coast, level: The speed, coast time and command of the fastest measured stop.
    """

    def __init__(self, settings: Settings, axis: str) -> None:
        self.gain = GAIN_BOUND
        self.response = 0.0
        self._rise = 1.0  # share of a change of speed that commands already sent can still make
        self.speed = self.coast = self.level = 0.0
        self._settings = settings
        self._limit = settings.limit(axis)
        self._turns = axis == 'yaw'

    def first_level(self) -> float:
        """Return the command of the first, gentle move."""
        return self._limit / 2 if self._turns else min(self._limit / 2, self._settings.radius / 10)

    def top_level(self) -> float:
        """Return the largest command that the measured stops and the room allow."""
        level = min(self._limit, _GROWTH * self.level) if self.speed else self._limit
        room = _SHARE * self._settings.radius
        while not self._turns and self.distance(0, level) > room and level > self._limit / 100:
            level *= 0.95
        return level

    def note_stop(self, level: float, speed: float, coast: float) -> None:
        """Learn from a stop, after a command of `level`, that began at `speed`."""
        if speed > 1.2 * self.speed:
            self.speed, self.coast = speed, coast
        elif speed > 0.8 * self.speed:
            self.coast = max(self.coast, coast)
        self.level = max(self.level, level)

    def note_estimate(self, gain: float, lag: float, delay: float, uncertainty: float) -> None:
        """Take a bound on the gain, and a lag and delay whose sum may be off by `uncertainty`."""
        seen = self.speed / self.level if self.level else 0.0
        self.gain = max(min(gain, GAIN_BOUND), seen)
        self.response = lag + delay + min(uncertainty, self.coast / 2)
        shortest = max(lag - uncertainty, lag / 2, 1e-3) / _MARGIN
        self._rise = -math.expm1(-(delay + 0.1 + BLIND_TIME) / shortest)

    def distance(self, speed: float, command: float) -> float:
        """Bound the travel still to come at `speed`, if `command` has been sent until now."""
        step = self._settings.max_command_step
        reaction = BLIND_TIME + (STEP_INTERVAL * command / step / 2 if step else 0)
        if not self.speed:
            queued = GAIN_BOUND * command * (_DELAY_BOUND + reaction)
            return queued + speed * max(_LAG_BOUND, speed / _WEAKEST_BRAKE / 2)
        speed += max(self.gain * command - speed, 0) * self._rise
        coast = max(self.coast * max(1, speed / self.speed), self.response)
        return speed * (_MARGIN * coast + reaction)
