"""Lead compensation of one axis: the command that takes its model to a wanted velocity sooner.

The model runs beside the robot. Its gap to the wanted velocity is amplified by the ratio of its
time constant to the target's, and passed backwards through its static maps. No measurement is fed
back, so noise and delay cannot make this unstable.
"""

import math

from sysid_ros.data.estimate import half_width
from sysid_ros.motion.calibration import AxisCalibration
from sysid_ros.motion.dynamics.inverse import command_for_target
from sysid_ros.motion.dynamics.response import braking_lag, friction_of
from sysid_ros.motion.dynamics.stepping import SteppedAxis

_SHORTEST = 0.04  # s; a shorter time constant gains little at 20 Hz, and passes on more jitter
_QUICK = 0.25  # s of time constant plus delay; a follower gains nothing from less
_OF_DOUBT = 2.0  # half-widths of the time constant; what is not known of it cannot be cancelled
_SMALL_CHANGE = 0.08  # of the top speed: a change that the headroom must allow in full
_LEAST_DAMPING = 0.7
_PAST_EDGE = 1.15  # on a dead-band, whose edge moves with load and floor


def choose_time_constant(axis: AxisCalibration, limit: float) -> float:
    """Return the time constant to shorten an axis's to, from its intervals, delay and headroom.

    The headroom is the speed that the command `limit` gives, over half of the tested speed.
    """
    model, lag = axis.model, axis.time_constant.value
    top = abs(model.steady_gain) * limit
    tested = max(axis.envelope.speed.high, -axis.envelope.speed.low) if axis.envelope else top
    headroom = max(top - min(tested, top) / 2, 0.0) / (_SMALL_CHANGE * (tested or 1.0))
    bounds = [
        _SHORTEST,
        min(_QUICK - axis.delay.high, lag / 2),
        _OF_DOUBT * half_width(axis.time_constant),
    ]
    bounds.append(lag / (1 + 2 * headroom))
    if frequency := model.effects.get('second-lag'):  # lead divides the damping by its root
        bounds.append(lag * (_LEAST_DAMPING / (lag * frequency / 2)) ** 2)
    return min(max(bounds), lag)


class AxisLead:
    """Computes the commands of one axis, within `bounds`, and steps its model.

    Attributes:
        bounds: The least and the greatest command to raise one to.
        time_constant: The one that the model is given.
    """

    def __init__(
        self, axis: AxisCalibration, limit: float | None, time_constant: float | None, time: float
    ) -> None:
        model = self._model = axis.model
        tested = axis.envelope.command if axis.envelope else None
        if limit is None and tested:
            self.bounds = (min(tested.low, 0.0), max(tested.high, 0.0))
        else:
            self.bounds = (-(limit or 0.0), limit or 0.0)
        chosen = time_constant or choose_time_constant(axis, max(map(abs, self.bounds)))
        self.time_constant = min(chosen, model.time_constant)
        self.state = SteppedAxis(model, time)
        self._friction, self._offset = friction_of(model), model.effects.get('offset', 0.0)
        self._cap = model.effects.get('speed-cap', math.inf)
        self._least = _PAST_EDGE * model.least_command
        self._tops = [self.state.target_of(bound) for bound in self.bounds]
        self._owed = 0.0  # the sum of the targets in the dead-band, less that of the pulses

    def is_beyond(self, wanted: float) -> bool:
        """Tell whether a wanted velocity is outside the bounds, and so goes out as it is."""
        return not self.bounds[0] <= wanted <= self.bounds[1]

    def reachable_share(self, wanted: float) -> float:
        """Return the share of a wanted velocity that the largest allowed command settles at."""
        top = self.state.target_of(wanted) if self.is_beyond(wanted) else self._tops[wanted > 0]
        speed = math.copysign(1, wanted) * (top + self._offset) - self._friction
        return max(min(speed, self._cap), 0.0) / abs(wanted)

    def command(self, velocity: float, period: float, *, lead: bool = True) -> float:
        """Return the command towards a velocity, to be held for `period`. It has its sign."""
        if not velocity:
            return 0.0
        sign = math.copysign(1, velocity)
        target = velocity + (self._excess(velocity, period) if lead else 0.0)
        target = sign * (target - self._offset) + self._friction
        target = min(target, abs(self._tops[sign > 0]))
        if target <= 0:
            return 0.0
        size = abs(command_for_target(self._model, sign * target))
        if self._least and size < self._least:
            size = self._pulse(sign * target)
        return sign * min(size, abs(self.bounds[sign > 0]))

    def _excess(self, velocity: float, period: float) -> float:
        """Return how far beyond a velocity to aim, so that the gap closes at the target's rate."""
        now = self.state.velocity
        is_slowing = now * (velocity - now) < 0
        lag = braking_lag(self._model) if is_slowing else self._model.time_constant
        ratio = math.expm1(-period / min(self.time_constant, lag)) / math.expm1(-period / lag)
        # A base that ramps its target must be able to take the excess back in time.
        most = min(self.state.ramps) * self.time_constant
        return max(-most, min((ratio - 1) * (velocity - now), most))

    def _pulse(self, target: float) -> float:
        """Return the least command that moves the robot, or zero, so that their mean is right."""
        least = self.state.target_of(math.copysign(self._least, target))
        self._owed += target
        if self._owed / least < 0.5:
            return 0.0
        self._owed -= least
        return self._least
