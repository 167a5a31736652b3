"""The model of one axis: how a command becomes a velocity."""

import math
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike

from sysid_ros.data.arguments import number, positive, same_length, vector
from sysid_ros.data.log import Array
from sysid_ros.effects import EFFECTS, describe, ordered
from sysid_ros.errors import ExtrapolationWarning, InputError
from sysid_ros.motion.dynamics import inverse
from sysid_ros.motion.dynamics.lag import ZeroOrderHold
from sysid_ros.motion.dynamics.response import simulate_response
from sysid_ros.motion.result.estimates import ACCELERATION_SPAN, Envelope

__all__ = ['AxisModel']


@dataclass(frozen=True)
class AxisModel:
    """A lag with a delay: time_constant * dv/dt = steady_gain * a(t - delay) - v.

    Attributes:
        steady_gain: Velocity reached per unit of a held command.
        time_constant: Seconds, above zero.
        delay: Seconds, zero or more.
        effects: What the robot does beyond that, such as {'friction': 0.05}; see docs/model.md.
        full_command: With the effect `curve`, the command at which `steady_gain` holds.
        envelope: What the robot was tested on, if the model comes from a calibration.
        least_command: The smallest command that was seen to pass a `deadband`, or the floor.
    """

    steady_gain: float
    time_constant: float
    delay: float = 0.0
    effects: Mapping[str, float] = field(default_factory=dict, hash=False)
    full_command: float = 1.0
    envelope: Envelope | None = field(default=None, compare=False, repr=False)
    least_command: float = field(default=0.0, compare=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, 'steady_gain', number('steady_gain', self.steady_gain))
        object.__setattr__(self, 'time_constant', positive('time_constant', self.time_constant))
        object.__setattr__(self, 'delay', number('delay', self.delay))
        if self.delay < 0:
            raise InputError(f'delay is {self.delay:g}. Give zero or more seconds.')
        object.__setattr__(self, 'full_command', positive('full_command', self.full_command))
        object.__setattr__(self, 'effects', _checked(self.effects))

    @classmethod
    def from_gain_drag(cls, gain: float, drag: float, dt: float, delay: float = 0.0) -> 'AxisModel':
        """Return the model that steps as v' = v + dt * (gain * a - drag * v)."""
        gain, drag, dt = number('gain', gain), positive('drag', drag), positive('dt', dt)
        if not 0 < drag * dt < 1:
            raise InputError(
                f'A drag of {drag:g} at dt {dt:g} s fits no lag: drag * dt must be between 0 and '
                '1. Give the dt at which the drag was stated.'
            )
        return cls(gain / drag, -dt / math.log1p(-drag * dt), delay)

    @property
    def response_time(self) -> float:
        """Seconds from a step of the command to 63 % of its effect: time constant plus delay."""
        return self.time_constant + self.delay

    @property
    def structure(self) -> str:
        """The model's form, such as `first-order+friction`."""
        return describe(self.effects)

    @property
    def linear(self) -> 'AxisModel':
        """The model without its effects."""
        return AxisModel(self.steady_gain, self.time_constant, self.delay)

    def without(self, effect: str) -> 'AxisModel':
        """Return the model without one of its effects."""
        return replace(self, effects={n: v for n, v in self.effects.items() if n != effect})

    def drag(self, dt: float) -> float:
        """Return (1 - exp(-dt / time_constant)) / dt, in 1/s. It holds at this `dt` only."""
        dt = positive('dt', dt)
        return -math.expm1(-dt / self.time_constant) / dt

    def gain(self, dt: float) -> float:
        """Return steady_gain * drag(dt), in 1/s. It holds at this `dt` only."""
        return self.steady_gain * self.drag(dt)

    def simulate(
        self,
        command_times: ArrayLike,
        commands: ArrayLike,
        times: ArrayLike,
        v0: float = 0.0,
        *,
        warn: bool = False,
    ) -> Array:
        """Return the robot's velocity at `times`, integrated exactly.

        It has every effect but the odometry's rolling mean and what other axes add.

        Args:
            command_times: When each command is sent, in seconds and in order, shape (m,).
            commands: Shape (m,). Each holds until the next.
            times: Seconds on the same clock, shape (n,).
            v0: The velocity that the robot keeps until the first command takes effect, at
                `command_times[0] + delay`.
            warn: Issue an ExtrapolationWarning if a command, a speed or an acceleration up to the
                last of `times` leaves the envelope.
        """
        sent_at, sent = vector('command_times', command_times), vector('commands', commands)
        wanted, v0 = vector('times', times), number('v0', v0)
        same_length('commands', sent, 'command_times', sent_at)
        if not len(sent):
            raise InputError('commands is empty. Give at least one command.')
        if (np.diff(sent_at) < 0).any():
            raise InputError('command_times goes backwards. Sort the commands by time.')
        # Times since 1970 have too few digits left to take the delay off exactly.
        held, ends = (
            ZeroOrderHold.compressed(sent_at - sent_at[0], sent),
            wanted - sent_at[0] - self.delay,
        )
        velocity = simulate_response(self, held, v0)
        if warn and self.envelope and len(ends):
            # The velocity is fastest just after a change, and furthest just before the next.
            used = held.times < ends.max()
            marks = np.concatenate((held.times[used], ends))
            speeds, ahead = velocity.at(marks), velocity.at(held.times[used] + ACCELERATION_SPAN)
            rates = (ahead - speeds[: len(ahead)]) / ACCELERATION_SPAN
            if excess := self.envelope.exceeded(held.levels[used], speeds, rates):
                warnings.warn(excess, ExtrapolationWarning, stacklevel=2)
        return velocity.at(ends)

    def command_for(self, velocity: float, acceleration: float = 0.0) -> float:
        """Return the command under which the robot, at that velocity, has that acceleration.

        Send it `delay` seconds early. It undoes the lag, dead-band, curve, reverse and offset. A
        speed that the robot cannot have gets the command for the nearest that it can, other than
        rest. Limits on acceleration are not checked.
        """
        wanted = number('velocity', velocity), number('acceleration', acceleration)
        return inverse.command_for(self, *wanted, self.least_command)

    def matrices(self, dt: float, *, delay: bool = False) -> tuple[Array, Array]:
        """Return A and B of `state' = A @ state + B @ [command]`, for the linear range.

        The state is (position, velocity), and the position follows the new velocity. With `delay`,
        it also holds the commands that are still on their way, the latest first. No effect is in
        them, and two lags count as one.
        """
        late = self.delay if delay else 0.0
        return inverse.matrices(self.steady_gain, self.time_constant, late, positive('dt', dt))


def _checked(effects: object) -> dict[str, float]:
    if not isinstance(effects, Mapping):
        raise InputError(
            f"effects is {effects!r:.40}. Give a mapping, such as {{'friction': 0.1}}."
        )
    try:
        names = ordered(effects) if effects else ()
    except ValueError as expected:
        raise InputError(f'effects has {list(effects)!r:.80}. Give {expected}.') from None
    return {
        name: (number if EFFECTS[name].signed else positive)(name, effects[name]) for name in names
    }
