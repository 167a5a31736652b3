"""The compensator: turns a wanted velocity into the command under which the robot has it."""

import math
from collections.abc import Sequence

from sysid_ros.bases.car import STEER
from sysid_ros.bases.planar import AXES, ZERO, Pose, Twist, moved, wrap
from sysid_ros.control.eligibility import refusal
from sysid_ros.control.lead import AxisLead
from sysid_ros.control.model_check import ModelCheck
from sysid_ros.control.steering_lead import SteeringLead
from sysid_ros.data.arguments import number, positive
from sysid_ros.effects import EFFECTS
from sysid_ros.errors import InputError
from sysid_ros.motion.calibration import Calibration
from sysid_ros.text import join_words

_FIRST_PERIOD = 0.1  # s for which a command is taken to be held, until the calls show it
_LONGEST_PERIOD = 0.5  # s
_FADE = 1.0  # s over which a new model, or none, takes over
_IDLE = 0.5  # s of zeros after the delay, from which any motion is somebody else's doing
_PREDICTION_STEP = 0.05  # s


class Compensator:
    """Undoes a robot's gain, dead-band, curve, offset and coupling, and shortens its lag.

    It reads no clock and no topic. A twist is (x, y, yaw) in m/s and rad/s, a pose is
    (x, y, heading), and times are seconds on any one clock. A car's steering is compensated too.
    """

    def __init__(
        self,
        calibration: Calibration | None,
        *,
        max_speed: float | None = None,
        max_turn_rate: float | None = None,
        target_time_constant: float | None = None,
        simulated: bool = False,
    ) -> None:
        """Start with the robot at rest.

        Args:
            calibration: From `load`, `fit` or a `Client`. With None, commands pass through.
            max_speed: No command of x or y is raised beyond it; the largest that was tested.
            max_turn_rate: The same for yaw.
            target_time_constant: Seconds to shorten each lag to; chosen from the model.
            simulated: The robot is simulated, so a simulated robot's calibration may be used.
        """
        speed, turn, self._target = (
            None if value is None else positive(name, value)
            for name, value in (
                ('max_speed', max_speed),
                ('max_turn_rate', max_turn_rate),
                ('target_time_constant', target_time_constant),
            )
        )
        self._limits, self._simulated = (speed, speed, turn), simulated
        self._axes: dict[int, AxisLead] = {}
        # For a car, the third number of each twist that is kept here is the steering angle.
        self._steering: SteeringLead | None = None
        self._names = AXES
        self._time: float | None = None
        self._period, self._wanted = _FIRST_PERIOD, ZERO
        self._sent_at = self._moved_at = self._changed_at = -math.inf
        self._fading: dict[int, tuple[float, float]] = {}  # by axis, a command and its wanted one
        self._bounds = [(-math.inf, math.inf)] * 3  # of the last calibration that had the axis
        self._has_twist, self._twist = False, ZERO
        self.update(calibration)

    @property
    def reason(self) -> str:
        """Why commands pass through unchanged, with the remedy. It is empty while they do not."""
        if self._refusal or not (failed := self._failed):
            return self._refusal
        names = join_words(self._names[index] for index in failed)
        return (
            f'The robot does not match its model on {names}. Unless it is blocked, or '
            'driven by somebody else, calibrate again.'
        )

    @property
    def time_constants(self) -> dict[str, float]:
        """The time constant that each axis is given, in seconds."""
        return {self._names[index]: axis.time_constant for index, axis in self._axes.items()}

    @property
    def limits(self) -> dict[str, tuple[float, float]]:
        """The least and the greatest command that each axis is raised to."""
        return {self._names[index]: axis.bounds for index, axis in self._axes.items()}

    @property
    def exceeded_limits(self) -> dict[str, tuple[float, float]]:
        """Those of `limits` that the last wanted twist was beyond."""
        beyond = (i for i, axis in self._axes.items() if axis.is_beyond(self._wanted[i]))
        return {self._names[index]: self._axes[index].bounds for index in beyond}

    @property
    def wheelbase(self) -> float | None:
        """For a car, the L by which a twist stands for the steering angle atan(L * yaw / x)."""
        return self._steering.wheelbase if self._steering else None

    def update(self, calibration: Calibration | None) -> None:
        """Take another calibration. The command fades over to it within a second."""
        if not (calibration is None or isinstance(calibration, Calibration)):
            raise InputError('calibration is no Calibration. Give what load or fit returns.')
        self._begin_fade()
        self._refusal = refusal(calibration, simulated=self._simulated)
        found = calibration.axes if calibration and not self._refusal else {}
        before, time, steer = self._axes, self._time or 0.0, found.get(STEER)
        steering = SteeringLead(steer, self._target, time) if steer and steer.geometry else None
        if bool(steering) != bool(self._steering):  # yaw and steer have nothing in common
            before.pop(2, None)
            self._fading.pop(2, None)
            self._wanted = (*self._wanted[:2], 0.0)
        self._steering, self._names = steering, ('x', 'y', STEER) if steering else AXES
        axes = {index: found[name] for index, name in enumerate(self._names) if name in found}
        self._axes, self._couplings = {}, []
        for index, axis in axes.items():
            own = steering if index == 2 else None
            lead = self._axes[index] = own or AxisLead(
                axis, self._limits[index], self._target, time
            )
            state, self._bounds[index] = lead.state, lead.bounds
            state.restart(
                time, before[index].state.velocity if index in before else self._wanted[index]
            )
            state.hold(lead.command(self._wanted[index], self._period, lead=False))
            self._couplings += [
                (index, AXES.index(other), share)
                for effect, share in state.model.effects.items()
                if (other := EFFECTS[effect].other_axis) in AXES
            ]
        self._check, self._failed = ModelCheck(axes, steering), list[int]()

    def command(self, time: float, wanted: Sequence[float]) -> Twist:
        """Return the twist to send now. Call it at 10 Hz or more, and with zero for a stop."""
        twist, steering = _triple('wanted', wanted), self._steering
        if not (steering and all(map(math.isfinite, twist))):
            return self._command(time, twist)
        angles = steering.as_angles(twist)
        command = self._command(time, angles)
        return twist if command == angles else steering.as_twist(command)

    def _command(self, time: float, wanted: Twist) -> Twist:
        self._advance(time)
        if 0 < (period := time - self._sent_at) < _LONGEST_PERIOD:
            self._period = max(period, 0.7 * self._period)
        if not any(wanted) or not all(map(math.isfinite, wanted)):
            command, wanted, self._fading = ZERO, ZERO, {}
        else:
            command = wanted if self.reason else self._compensated(wanted, lead=True)
        # The model does not see a fade, which lead would work against.
        for index, axis in self._axes.items():
            axis.state.hold(command[index])
        if any(wanted) or any(self._wanted):
            self._moved_at = time
        self._wanted, self._sent_at = wanted, time
        return self._faded(time, wanted, command)

    def observe(self, time: float, pose: Sequence[float], twist: Sequence[float]) -> None:
        """Take the newest odometry, to check that the robot still matches its model."""
        pose, twist = _triple('pose', pose), _triple('twist', twist)
        self._advance(time)
        if not all(map(math.isfinite, (*pose, *twist))):
            return
        self._has_twist |= any(twist)
        before, self._twist = self._twist, twist
        delay = max((axis.state.model.delay for axis in self._axes.values()), default=0.0)
        if not any(self._wanted) and time - self._moved_at > delay + _IDLE:
            for index, axis in self._axes.items() if self._has_twist else ():
                if axis is self._steering:
                    continue
                # The median with zero, so that a lone spike counts for nothing.
                velocity = sorted((0.0, twist[index], before[index]))[1]
                axis.state.restart(time, velocity / self._check.drift(index))
            return
        if self._fading and time < self._changed_at + _FADE + delay:
            return
        self._check.update(time, pose, twist, self._modelled(time))
        if bool(failed := self._check.failed) != bool(self._failed):
            self._begin_fade()
        self._failed = failed

    def predict(
        self, time: float, pose: Sequence[float], twist: Sequence[float]
    ) -> tuple[Pose, Twist]:
        """Return the pose and the twist one delay after this odometry, by the commands so far."""
        pose, twist = _triple('pose', pose), _triple('twist', twist)
        self._advance(time)
        if self.reason or not all(map(math.isfinite, (*pose, *twist))):
            return pose, twist
        delay = max(axis.state.model.delay for axis in self._axes.values())
        now = self._modelled_twist(time)
        measured = twist if self._has_twist or any(twist) else now

        def ahead(seconds: float) -> Twist:
            then = self._modelled_twist(time + seconds)
            x, y, yaw = (measured[i] + then[i] - now[i] for i in range(3))
            return x, y, yaw

        steps = math.ceil(delay / _PREDICTION_STEP)
        for step in range(steps):
            pose = moved(pose, ahead((step + 0.5) * delay / steps), delay / steps)
        return (pose[0], pose[1], wrap(pose[2])), ahead(delay)

    def _advance(self, time: float) -> None:
        if time == self._time:
            return
        time = number('time', time)
        if self._time is None or time < self._time - _LONGEST_PERIOD:  # a simulation was reset
            self._sent_at = self._moved_at = self._changed_at = -math.inf
            for axis in self._axes.values():
                axis.state.restart(time, axis.state.velocity)
        elif time < self._time:
            return
        for axis in self._axes.values():
            axis.state.advance(time)
        self._time = time

    def _modelled(self, time: float) -> Twist:
        own = [self._axes[i].state.velocity_at(time) if i in self._axes else 0.0 for i in range(3)]
        twist = [*own]
        for index, other, share in self._couplings:
            twist[index] += share * own[other]
        return twist[0], twist[1], twist[2]

    def _modelled_twist(self, time: float) -> Twist:
        x, y, third = self._modelled(time)
        return x, y, self._steering.rate(x, third) if self._steering else third

    def _begin_fade(self) -> None:
        """Keep the present ratios of command to wanted velocity, for the next law to start from."""
        if self._time is not None and any(self._wanted):
            steady = self._wanted if self.reason else self._compensated(self._wanted, lead=False)
            steady = self._faded(self._time, self._wanted, steady)
            self._fading = {i: (steady[i], w) for i, w in enumerate(self._wanted) if w}
            self._changed_at = self._time

    def _faded(self, time: float, wanted: Twist, new: Twist) -> Twist:
        """Return the command of the present law, blended for a while with that of the last."""
        command, share = [*new], max(time - self._changed_at, 0.0) / _FADE
        for index, (old, old_wanted) in self._fading.items() if share < 1 else ():
            (low, high), value = self._bounds[index], wanted[index]
            if value * old_wanted > 0 and low <= value <= high:
                held = max(low, min(old * value / old_wanted, high))
                command[index] = held + (command[index] - held) * share**2 * (3 - 2 * share)
        return command[0], command[1], command[2]

    def _share(self, wanted: Twist, beyond: list[int]) -> float:
        """Return the share of what is wanted that every axis gets, which keeps the curvature."""
        # In a direction that was never tested, an axis's bound is zero.
        axes = {i: axis for i, axis in self._axes.items() if axis is not self._steering}
        moving = {
            i: self._check.drift(i) for i in axes if wanted[i] and axes[i].bounds[wanted[i] > 0]
        }
        shares = [drift * axes[i].reachable_share(wanted[i]) for i, drift in moving.items()]
        # A robot that was held back looks like one that has grown weak, so drift never adds speed.
        leading = [i for i in moving if AXES[i] != 'yaw'] or list(moving)
        shares += [min(moving[i], 1.0) for i in leading if i not in beyond]
        return min(shares, default=1.0)

    def _compensated(self, wanted: Twist, *, lead: bool) -> Twist:
        axes, drift = self._axes, self._check.drift
        beyond = [i for i in axes if axes[i].is_beyond(wanted[i])]
        share = self._share(wanted, beyond)
        velocities = [share * value for value in wanted]
        command = [value * min(share, 1.0) for value in wanted]  # of an axis with no model
        for index, other, coupling in self._couplings:
            velocities[index] -= coupling * share * wanted[other]
        for index, axis in axes.items():
            if index in beyond:
                command[index] = wanted[index]
            elif isinstance(axis, SteeringLead):
                angle = axis.needed(velocities[0], wanted[index]) / drift(index)
                command[index] = axis.command(angle, self._period, lead=lead)
            elif velocities[index] * wanted[index] < 0:
                command[index] = 0.0
            else:  # an axis that is wanted at zero only cancels a coupling, and gets no thrust
                velocity, is_led = velocities[index] / drift(index), lead and bool(wanted[index])
                command[index] = axis.command(velocity, self._period, lead=is_led)
        return command[0], command[1], command[2]


def _triple(name: str, values: Sequence[float]) -> Twist:
    try:
        x, y, z = map(float, values)
    except (TypeError, ValueError):
        raise InputError(f'{name} is {values!r:.60}. Give three numbers: x, y and yaw.') from None
    return x, y, z
