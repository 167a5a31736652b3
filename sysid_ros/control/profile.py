"""The speed profile of the closed-loop test, sized to what the robot can follow."""

from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from sysid_ros.motion.model import AxisModel
from sysid_ros.safety.stopping_distance import STEP_INTERVAL
from sysid_ros.settings import Settings

PEAK = 0.6  # of the axis's largest command
_RAMP, _HOLD = 1.0, 0.7  # s
_LONGEST_COAST = 3.5  # s
_REACH = 0.97  # of the steady speed under the largest command
_OVERDRIVE = 1.3  # of that command; a ramp that asks for it ends a tenth short of the peak


@dataclass(frozen=True)
class Profile:
    """A piecewise-linear speed profile: speeds at seconds from its start, and zero outside."""

    times: tuple[float, ...]
    speeds: tuple[float, ...]

    @classmethod
    def trapezoid(cls, peak: float, lag: float, *, one_way: bool) -> 'Profile':
        """Return a trapezoid out and back, or only out.

        One way, the robot can only coast down, so that ramp suits its lag.
        """
        if one_way:
            steps = [_RAMP, 2 * _HOLD, min(max(_RAMP, 2.5 * lag), _LONGEST_COAST)]
            return cls((0.0, *accumulate(steps)), (0.0, peak, peak, 0.0))
        steps = [_RAMP, _HOLD, 2 * _RAMP, _HOLD, _RAMP]
        return cls((0.0, *accumulate(steps)), (0.0, peak, peak, -peak, -peak, 0.0))

    @property
    def seconds(self) -> float:
        """The profile's duration."""
        return self.times[-1]

    @property
    def peak(self) -> float:
        """The profile's highest speed."""
        return max(map(abs, self.speeds))

    @property
    def travel(self) -> float:
        """The greatest distance from its start that the profile reaches."""
        times = np.linspace(0, self.seconds, 200)
        return float(np.abs(np.cumsum(np.interp(times, self.times, self.speeds))).max() * times[1])

    def at(self, seconds: float) -> float:
        """Return the wanted speed."""
        return float(np.interp(seconds, self.times, self.speeds))

    def scaled(self, factor: float) -> 'Profile':
        """Return the same shape at other speeds."""
        return Profile(self.times, tuple(factor * speed for speed in self.speeds))


def peak_speed(settings: Settings, axis: str, model: AxisModel, top: float) -> float:
    """Return the highest peak that a robot can follow with commands up to `top`."""
    lead = model.time_constant / _RAMP
    command = top * min(_REACH, _OVERDRIVE / (1 + lead))
    if step := settings.max_command_step:
        command = min(command, 0.6 * step / STEP_INTERVAL * _RAMP / (1 + 2 * lead))
    return min(PEAK * settings.limit(axis), model.steady_gain * command)
