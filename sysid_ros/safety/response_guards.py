"""Guards against overspeed, frozen odometry, a wrong direction and a stall."""

import math
from collections import deque
from dataclasses import dataclass

from sysid_ros.bases import UNITS
from sysid_ros.bases.planar import AXES, Twist
from sysid_ros.safety.faults import Fault, Stall
from sysid_ros.safety.noise_floor import NoiseFloor
from sysid_ros.safety.state_estimator import LEVER, PARTS, WINDOW, StateEstimator
from sysid_ros.safety.stopping_distance import GAIN_BOUND, StoppingDistance
from sysid_ros.settings import Settings

_AT_ONCE, _SLOW_ONSET = 0.03, 1.0  # s
_STANDING = 0.35  # of the expected speed
_CONTRARY = 0.6  # s
_FROZEN = 1.0  # s of commands under which not one digit of the odometry changes


def wrong_direction(axis: str, command: float, velocity: float) -> Fault:
    """Return the fault of a robot that moves against its command."""
    return Fault(
        f'The robot moves in the wrong direction: {axis} is commanded {command:+.2f} and measures '
        f'{velocity:+.2f} {UNITS[axis]}. Check the signs of its motors and of its odometry.'
    )


def not_moving(axis: str, command: float, since: float) -> Stall:
    """Return the fault of a robot that stands under a command."""
    remedy = {
        'x': 'Free the wheels, release the emergency stop and enable the motors.',
        'y': 'Only a holonomic base moves sideways: leave y out of axes.',
        'yaw': 'Check the motors. A car cannot turn on the spot: set base:=ackermann.',
    }[axis]
    return Stall(
        f'The robot is commanded {command:+.2f} {UNITS[axis]} on {axis} but is not moving, or its '
        f'odometry is frozen. {remedy} If it did move, restart the publisher of its odometry.',
        since,
    )


class SpeedGuard:
    """Aborts when the twist or the pose shows far more speed than was ever commanded.

    No axis is held to less than its first move. One that was never commanded may still pick up
    motion from another, so x and y then share their limit.
    """

    def __init__(self, settings: Settings, state: StateEstimator, noise_floor: NoiseFloor) -> None:
        self._state = state
        self._noise_floor = noise_floor
        self._first = [StoppingDistance(settings, axis).first_level() for axis in AXES]
        self._largest = [0.0, 0.0, 0.0]
        self._limits = self._allowed_speeds()
        self._within_limit_at = state.seen_at

    def _allowed_speeds(self) -> list[float]:
        """Return each axis's limit, before what turning adds to x and y."""
        x, y, yaw = self._largest
        pairs = zip((x or y, y or x, yaw), self._first, strict=True)
        return [GAIN_BOUND * max(largest, first) for largest, first in pairs]

    def check(self, axis: str, command: float) -> None:
        """Raise a Fault on overspeed that outlasts a glitch."""
        active = AXES.index(axis)
        if abs(command) > self._largest[active]:
            self._largest[active] = abs(command)
            self._limits = self._allowed_speeds()
        state, noise_floor = self._state, self._noise_floor
        for index, name in enumerate(AXES):
            by_twist = abs(state.velocity[index]) - noise_floor.velocity[index]
            by_pose = abs(state.pose_velocity[index]) - noise_floor.pose_velocity[index]
            speed, limit = by_pose if by_pose > by_twist else by_twist, self._limits[index]
            if name != 'yaw':
                limit += LEVER * abs(state.velocity[2])
            if speed > limit:
                # One bad sample, or a jump of the pose, stays in the average for a WINDOW.
                # An EKF may correct its pose twice in a row, which its twist does not show.
                windows = 1 if by_twist > limit else 2
                patience = 0.1 if by_twist >= 2 * limit else windows * WINDOW + 0.05
                if state.seen_at - self._within_limit_at > patience:
                    raise Fault(
                        f'Overspeed: the robot moves at {speed:.2f} {UNITS[name]} on {name}, over '
                        'twice what it was told. Check its wheel radius and the units of odometry.'
                    )
                return
        self._within_limit_at = state.seen_at


class FreezeGuard:
    """Aborts when the pose and the twist of an axis stay exactly the same under its commands.

    Odometry that is noisy at rest must change under any command. Other odometry is also constant
    in a dead-band, in a delay and on a base that will not reverse. So it must change only under a
    command that has moved the robot before, or else the largest, and not in reverse.
    """

    def __init__(
        self, settings: Settings, state: StateEstimator, noise_floor: NoiseFloor, axis: str
    ) -> None:
        self._state = state
        self._axis, self._index = axis, AXES.index(axis)
        self._noisy = noise_floor.noisy[self._index]
        self._level = settings.limit(axis) if axis in settings.axes else math.inf
        self._band = noise_floor.velocity[self._index]
        self._wait = _FROZEN
        self._has_responded = False
        self._sent = self._sent_at = self._sign = self._since = 0.0

    def check(self, command: Twist) -> None:
        """Raise a Stall once such commands have gone unanswered for long enough."""
        state, sent, time = self._state, command[self._index], self._state.seen_at
        if sent != self._sent:
            self._sent, self._sent_at = sent, time
        direction, waiting = (
            math.copysign(1, sent),
            sent and not (self._has_responded or self._noisy),
        )
        if waiting and direction * state.velocity[self._index] > self._band:
            self._has_responded, self._level = True, abs(sent)
            self._wait = max(_FROZEN, time - self._sent_at + WINDOW)
        firm = abs(sent) >= self._level and (sent > 0 or self._axis != 'x')
        sign = 1.0 if self._noisy else firm * direction
        if sign != self._sign:
            self._sign, self._since = sign, time
        if not (sent and sign):
            return
        unchanged = min(time - self._since, *map(state.unchanged_for, PARTS[self._axis]))
        if unchanged > self._wait:
            raise not_moving(self._axis, sent, time - unchanged)


class DirectionGuard:
    """Aborts when an axis keeps its speed against both its command and its estimated model.

    A robot that is only slow to brake loses speed meanwhile. Unlike ProgressGuard, this needs no
    command to be held for long.
    """

    def __init__(self, state: StateEstimator, noise_floor: NoiseFloor) -> None:
        self._state = state
        self._noise_floor = noise_floor
        self._recent: deque[tuple[float, Twist]] = deque()
        self._contrary = dict.fromkeys(AXES, 0.0)  # s

    def check(self, seconds: float, axis: str, command: float, expected: float) -> None:
        """Take the command of the last `seconds`, and the velocity that the model predicts."""
        index, time, recent = AXES.index(axis), self._state.seen_at, self._recent
        recent.append((time, self._state.velocity))
        while len(recent) > 1 and time - recent[1][0] >= 2 * WINDOW:
            recent.popleft()
        before, velocity = recent[0][1][index], recent[-1][1][index]
        if min(abs(velocity), abs(expected)) < 1.5 * self._noise_floor.velocity[index]:
            return
        if velocity * expected > 0:
            self._contrary[axis] = 0.0
        elif velocity * command < 0 and (velocity - before) * velocity >= 0:
            self._contrary[axis] += seconds
            if self._contrary[axis] > _CONTRARY:
                raise wrong_direction(axis, command, velocity)


@dataclass(frozen=True)
class FirstResponse:
    """What a first move showed: a command of `level` gave `speed`, noticed after `onset` s."""

    level: float
    speed: float
    onset: float


class ProgressGuard:
    """Aborts when an axis stands, or runs the other way, under a command known to move it.

    It needs no model: a robot that is slow to brake still gains on its command, and is let be.

    Attributes:
        suspicion: The fault that it saw for one wait, if the axis has not followed since.
    """

    def __init__(self, axis: str, response: FirstResponse, band: float) -> None:
        self.response = response
        self.suspicion: Fault | None = None
        # Motion seen at once was noise or left from before, and says nothing of the delay.
        self.wait = 1.5 * (response.onset if response.onset > _AT_ONCE else _SLOW_ONSET) + 0.5
        self._axis = axis
        self._band = band
        self._sign = 0.0
        self._since = self._speed_then = self._largest = 0.0
        self._violations = 0

    @property
    def is_suspicious(self) -> bool:
        """Whether the axis has run against its command for one wait. A second one is a Fault."""
        return bool(self._sign and self._violations)

    def check(self, time: float, command: float, velocity: float) -> None:
        """Raise a Fault after a whole wait without progress."""
        sign = math.copysign(1, command)
        speed, standing = sign * velocity, _STANDING * self.response.speed
        if abs(command) < 0.9 * self.response.level or speed > max(standing, 0.6 * self._band):
            self._sign = 0.0
            if command and speed > 0:
                self.suspicion = None
            return
        if sign != self._sign:
            self._sign, self._since, self._speed_then, self._violations = sign, time, speed, 0
            self._largest = 0.0
        self._largest = max(self._largest, abs(speed))
        if time - self._since < self.wait:
            return
        still = max(standing, self._band)
        if speed - self._speed_then > 0.6 * self._band:
            self._violations = 0
        elif self._largest <= still:
            raise not_moving(self._axis, command, self._since)
        elif speed < -still:
            self._violations += 1
            self.suspicion = wrong_direction(self._axis, command, velocity)
            if self._violations == 2:
                raise self.suspicion
        self._since, self._speed_then, self._largest = time, speed, 0.0
