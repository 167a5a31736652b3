"""Guards on what the robot does with its commands."""

import math
from dataclasses import dataclass

from sysid_ros.axes import AXES, UNITS
from sysid_ros.safety.braking import GAIN_BOUND, Braking
from sysid_ros.safety.faults import Fault, Stall
from sysid_ros.safety.observer import WINDOW, Observer
from sysid_ros.safety.rest import Bands
from sysid_ros.settings import Settings

_LEVER = 0.5  # m from the centre of turning at which a base's origin may sit
_AT_ONCE, _SLOW_ONSET = 0.03, 1.0  # s
_STANDING = 0.35  # of the expected speed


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
        'yaw': 'Check the motors. A car-like base cannot turn on the spot: set axes:=x.',
    }[axis]
    return Stall(
        f'The robot is commanded {command:+.2f} {UNITS[axis]} on {axis} but is not moving, or its '
        f'odometry is frozen. {remedy}',
        since,
    )


class SpeedGuard:
    """Aborts when the twist or the pose shows far more speed than was ever commanded.

    No axis is held to less than its first move. One that was never commanded may still pick up
    motion from another, so x and y then share their limit.
    """

    def __init__(self, settings: Settings, observer: Observer, bands: Bands) -> None:
        self._observer = observer
        self._bands = bands
        self._first = [Braking(settings, axis).first_level() for axis in AXES]
        self._largest = [0.0, 0.0, 0.0]
        self._calm_at = observer.seen_at

    def check(self, axis: str, command: float) -> None:
        """Raise a Fault on overspeed that outlasts a glitch."""
        active = AXES.index(axis)
        self._largest[active] = max(self._largest[active], abs(command))
        observer, bands = self._observer, self._bands
        for index, name in enumerate(AXES):
            speed = max(
                abs(observer.velocity[index]) - bands.velocity[index],
                abs(observer.pose_velocity[index]) - bands.pose_velocity[index],
            )
            largest = self._largest[index] or (0.0 if name == 'yaw' else max(self._largest[:2]))
            limit = GAIN_BOUND * max(largest, self._first[index])
            if name != 'yaw':
                limit += _LEVER * abs(observer.velocity[2])
            if speed > limit:
                # One bad sample stays in the average for a WINDOW.
                if observer.seen_at - self._calm_at > (WINDOW + 0.05 if speed < 2 * limit else 0.1):
                    raise Fault(
                        f'Overspeed: the robot moves at {speed:.2f} {UNITS[name]} on {name}, over '
                        'twice what it was told. Check its wheel radius and the units of odometry.'
                    )
                return
        self._calm_at = observer.seen_at


@dataclass(frozen=True)
class Response:
    """What a first move showed: a command of `level` gave `speed`, noticed after `onset` s."""

    level: float
    speed: float
    onset: float


class ProgressGuard:
    """Aborts when an axis stands, or runs the other way, under a command known to move it.

    It needs no model: a robot that is slow to brake still gains on its command, and is let be.
    """

    def __init__(self, axis: str, response: Response, band: float) -> None:
        self.response = response
        # Motion seen at once was noise or left from before, and says nothing of the delay.
        self.wait = 1.5 * (response.onset if response.onset > _AT_ONCE else _SLOW_ONSET) + 0.5
        self._axis = axis
        self._band = band
        self._sign = 0.0
        self._since = self._speed_then = self._largest = 0.0
        self._strikes = 0

    @property
    def suspicious(self) -> bool:
        """Whether the axis has run against its command for one wait. A second one is a Fault."""
        return bool(self._sign and self._strikes)

    def check(self, time: float, command: float, velocity: float) -> None:
        """Raise a Fault after a whole wait without progress."""
        sign = math.copysign(1, command)
        speed, standing = sign * velocity, _STANDING * self.response.speed
        if abs(command) < 0.9 * self.response.level or speed > max(standing, 0.6 * self._band):
            self._sign = 0.0
            return
        if sign != self._sign:
            self._sign, self._since, self._speed_then, self._strikes = sign, time, speed, 0
            self._largest = 0.0
        self._largest = max(self._largest, abs(speed))
        if time - self._since < self.wait:
            return
        still = max(standing, self._band)
        if speed - self._speed_then > 0.6 * self._band:
            self._strikes = 0
        elif self._largest <= still:
            raise not_moving(self._axis, command, self._since)
        elif speed < -still:
            self._strikes += 1
            if self._strikes == 2:
                raise wrong_direction(self._axis, command, velocity)
        self._since, self._speed_then, self._largest = time, speed, 0.0
