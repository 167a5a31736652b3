"""Keeping the robot within its radius, by looking ahead to where it could stop."""

import cmath
import math

from sysid_ros.bases.planar import AXES, rotate
from sysid_ros.safety.dead_reckoning import DeadReckoning
from sysid_ros.safety.faults import Fault
from sysid_ros.safety.noise_floor import NoiseFloor
from sysid_ros.safety.state_estimator import StateEstimator
from sysid_ros.safety.stopping_distance import StoppingDistance
from sysid_ros.settings import Settings

# Fractions of the radius. The gaps leave room for a robot that drifts as it turns.
_MOVE = 0.78
_TURN = 0.88
_RECKONED = 0.9
_ABORT = 0.97
_VEER = 0.15  # sideways travel allowed for, per metre of a stop


class Geofence:
    """Says which commands still let the robot stop inside the circle round its start."""

    def __init__(self, settings: Settings, observer: StateEstimator, bands: NoiseFloor) -> None:
        self.braking = {axis: StoppingDistance(settings, axis) for axis in AXES}
        self.reckoning = DeadReckoning(observer, bands, self.braking)
        self._radius = settings.radius
        self._observer = observer
        self._bands = bands
        self._swing = 0j  # body-frame travel of the robot's origin per radian of turning

    @property
    def distance(self) -> float:
        """Metres from the start, by the pose, the twist or the commands, whichever says most."""
        coasting = math.hypot(*self._observer.velocity[:2]) * self.braking['x'].coast
        reckoning = self.reckoning
        by_odometry = reckoning.scale * (self._observer.distance + coasting)
        return max(self._observer.distance, max(abs(reckoning.rest), by_odometry) - coasting)

    def direction(self, axis: str, sign: float) -> tuple[float, float]:
        """Return the unit vector along which a command of x or y moves the robot."""
        along = math.copysign(1, sign)
        return rotate(along * (axis == 'x'), along * (axis == 'y'), self._observer.heading)

    def outward(self, axis: str) -> float:
        """Return the metres by which the robot is past its start, along x or y."""
        (x, y), (dx, dy) = self._observer.position, self.direction(axis, 1)
        return x * dx + y * dy

    def allows(self, axis: str, command: float) -> bool:
        """Tell whether the command may be sent for one more step."""
        if not command:
            return True
        if axis == 'yaw':
            return self._allows_turning() and self._allows_swinging(command)
        speed = self._speed(AXES.index(axis), command)
        travel = self.braking[axis].distance(speed, abs(command))
        direction, rest = self.direction(axis, command), self.reckoning.rest
        outward = rest.real * direction[0] + rest.imag * direction[1] > 0
        if outward and self.braking[axis].speed and abs(rest) > _RECKONED * self._radius:
            return False
        reach = self._reach(direction, travel) + _VEER * travel
        return reach <= max(self._planned, self._observer.distance)

    def top_level(self, axis: str) -> float:
        """Return the largest command of an axis from here.

        A base that swings its origin as it turns does so before that shows, so near the edge it
        turns more slowly.
        """
        braking = self.braking[axis]
        level, room = braking.top_level(), _ABORT * self._radius - self._observer.distance
        while axis == 'yaw' and abs(self._swing) * min(braking.distance(0, level), 2) > room:
            if level * 0.9 < braking.first_level():
                break
            level *= 0.9
        return level

    def room(self, axis: str, sign: float) -> float:
        """Return the metres in one direction within which `allows` wants the robot to stop."""
        if axis == 'yaw':
            return math.inf
        along = math.copysign(1, sign) * self.outward(axis)
        across = self._observer.distance**2 - along**2
        return (math.sqrt(max(self._planned**2 - across, 0.0)) - along) / (1 + _VEER)

    def stopping_distance(self, axis: str, command: float) -> float:
        """Bound the metres that the robot would still travel, in any direction."""
        return math.hypot(
            *(
                self.braking[name].distance(
                    max(self._speed(index, 1), self._speed(index, -1)),
                    abs(command) if name == axis else 0,
                )
                for index, name in enumerate(AXES[:2])
            )
        )

    def check(self) -> None:
        """Raise a Fault if the robot nears the edge in spite of the plan."""
        if self._observer.distance > _ABORT * self._radius:
            raise Fault(
                f'The robot is {self._observer.distance:.2f} m from its start, at the edge of its '
                f'radius of {self._radius:g} m. Check the signs and scale of its odometry, use a '
                'level floor, or give a larger radius.'
            )
        measured = self.braking['x'].speed or self.braking['y'].speed
        if not measured and abs(self.reckoning.rest) > _ABORT * self._radius:
            raise Fault(
                f'The commands so far could take the robot out of its radius of {self._radius:g} '
                'm, but it has hardly moved, or its odometry is frozen. Enable the motors, or for '
                'a large dead-band give a larger radius. If it did move, restart the publisher of '
                'its odometry.'
            )

    @property
    def _planned(self) -> float:
        """The odometry's distance from the start within which moves must end."""
        return min(_MOVE, _RECKONED / self.reckoning.scale) * self._radius

    def _allows_turning(self) -> bool:
        x, y, turning = self._observer.pose_velocity
        drift = math.hypot(x, y) - max(self._bands.pose_velocity[:2]) / 2
        if abs(turning) > 3 * self._bands.pose_velocity[2]:
            self._swing += (complex(x, y) * (drift > 0) / turning - self._swing) / 20
        if drift <= 0:
            return self._observer.distance < (_TURN + _ABORT) / 2 * self._radius
        rate = max(abs(self._observer.velocity[2]), 0.1)
        # The drift follows an arc, so it carries the robot no farther than the arc's diameter.
        travel = drift / rate * min(self.braking['yaw'].distance(rate, 0), 2)
        direction = rotate(1, 0, self._observer.heading + math.atan2(y, x))
        return self._reach(direction, travel) <= max(_TURN * self._radius, self._observer.distance)

    def _allows_swinging(self, command: float) -> bool:
        """Follow the arc that earlier turns have shown, as far as this one may still go."""
        observer = self._observer
        angle = self.braking['yaw'].distance(abs(observer.velocity[2]), abs(command))
        angle = math.copysign(min(angle, math.pi), command)
        arm = self._swing * cmath.exp(1j * observer.heading) / 1j
        arc = (
            complex(*observer.position) + arm * (cmath.exp(1j * angle * k / 3) - 1)
            for k in (1, 2, 3)
        )
        return max(map(abs, arc)) <= max(_ABORT * self._radius, observer.distance)

    def _reach(self, direction: tuple[float, float], travel: float) -> float:
        x, y = self._observer.position
        return math.hypot(x + travel * direction[0], y + travel * direction[1])

    def _speed(self, index: int, sign: float) -> float:
        """The speed in one direction: by the twist, unless the pose shows more."""
        along = math.copysign(1, sign)
        by_pose = along * self._observer.pose_velocity[index] - self._bands.pose_velocity[index]
        return max(along * self._observer.velocity[index], by_pose, 0.0)
