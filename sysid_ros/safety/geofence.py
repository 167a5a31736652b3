"""A circular geofence, which keeps the robot's predicted stopping point within `radius`."""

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
_DEAD_RECKONING = 0.9
_ABORT = 0.97
_VEER = 0.15  # sideways travel allowed for, per metre of a stop
_SHARPER = 1.5  # times its command, that a car may turn


class Geofence:
    """Says which commands still let the robot stop inside the circle round its start."""

    def __init__(self, settings: Settings, state: StateEstimator, noise_floor: NoiseFloor) -> None:
        self.stopping = {axis: StoppingDistance(settings, axis) for axis in AXES}
        self.reckoning = DeadReckoning(state, noise_floor, self.stopping)
        self._radius = settings.radius
        self._state = state
        self._noise_floor = noise_floor
        self._swing = 0j  # body-frame travel of the robot's origin per radian of turning
        sharpest = math.tan(settings.max_steering_angle) / settings.driver_wheelbase
        self._curvature = _SHARPER * sharpest if settings.is_car else 0.0

    @property
    def distance(self) -> float:
        """Metres from the start, by the pose, the twist or the commands, whichever says most."""
        coasting = math.hypot(*self._state.velocity[:2]) * self.stopping['x'].coast
        reckoning = self.reckoning
        by_odometry = reckoning.scale * (self._state.distance + coasting)
        return max(self._state.distance, max(abs(reckoning.rest), by_odometry) - coasting)

    def direction(self, axis: str, sign: float) -> tuple[float, float]:
        """Return the unit vector along which a command of x or y moves the robot."""
        along = math.copysign(1, sign)
        return rotate(along * (axis == 'x'), along * (axis == 'y'), self._state.heading)

    def outward(self, axis: str) -> float:
        """Return the metres by which the robot is past its start, along x or y."""
        (x, y), (dx, dy) = self._state.position, self.direction(axis, 1)
        return x * dx + y * dy

    def is_allowed(self, axis: str, command: float) -> bool:
        """Tell whether the command may be sent for one more step."""
        if not command:
            return True
        if axis == 'yaw':
            return self._is_turn_allowed() and self._is_swing_allowed(command)
        return self._has_room(axis, command, self._speed(AXES.index(axis), command))

    def _has_room(self, axis: str, command: float, speed: float) -> bool:
        travel = self.stopping[axis].distance(speed, abs(command))
        direction, rest = self.direction(axis, command), self.reckoning.rest
        outward = rest.real * direction[0] + rest.imag * direction[1] > 0
        if outward and self.stopping[axis].speed and abs(rest) > _DEAD_RECKONING * self._radius:
            return False
        reach = self._reach(direction, travel) + _VEER * travel
        if self._curvature:  # a car's stop may curve, but it is no longer for that
            curved = reach + self._curvature * travel**2 / 2
            reach = min(curved, self._state.distance + (1 + _VEER) * travel)
        return reach <= max(self._planned, self._state.distance)

    def top_level(self, axis: str) -> float:
        """Return the largest command of an axis from here.

        A base that swings its origin as it turns does so before that shows, so near the edge it
        turns more slowly. A car slows down until it has room to go one way.
        """
        stopping = self.stopping[axis]
        level, room = stopping.top_level(), _ABORT * self._radius - self._state.distance
        while axis == 'yaw' and abs(self._swing) * min(stopping.distance(0, level), 2) > room:
            if level * 0.9 < stopping.first_level():
                break
            level *= 0.9
        while axis == 'x' and self.is_cornered(level) and level > stopping.first_level() / 4:
            level *= 0.9
        return level

    def is_cornered(self, level: float) -> bool:
        """Tell whether a car at rest has no room for this command of x, ahead or behind."""
        return bool(self._curvature) and not any(
            self._has_room('x', s * level, 0.0) for s in (1, -1)
        )

    def room(self, axis: str, sign: float) -> float:
        """Return the metres in one direction within which `is_allowed` wants the robot to stop."""
        if axis == 'yaw':
            return math.inf
        along = math.copysign(1, sign) * self.outward(axis)
        across = self._state.distance**2 - along**2
        return (math.sqrt(max(self._planned**2 - across, 0.0)) - along) / (1 + _VEER)

    def stopping_distance(self, axis: str, command: float) -> float:
        """Bound the metres that the robot would still travel, in any direction."""
        return math.hypot(
            *(
                self.stopping[name].distance(
                    max(self._speed(index, 1), self._speed(index, -1)),
                    abs(command) if name == axis else 0,
                )
                for index, name in enumerate(AXES[:2])
            )
        )

    def check(self) -> None:
        """Raise a Fault if the robot nears the edge in spite of the plan."""
        if self._state.distance > _ABORT * self._radius:
            raise Fault(
                f'The robot is {self._state.distance:.2f} m from its start, at the edge of its '
                f'radius of {self._radius:g} m. Check the signs and scale of its odometry, use a '
                'level floor, or give a larger radius.'
            )
        measured = self.stopping['x'].speed or self.stopping['y'].speed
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
        return min(_MOVE, _DEAD_RECKONING / self.reckoning.scale) * self._radius

    def _is_turn_allowed(self) -> bool:
        """Tell whether the origin's present drift would end within the radius, if turning stops."""
        x, y, turning = self._state.pose_velocity
        drift = math.hypot(x, y) - max(self._noise_floor.pose_velocity[:2]) / 2
        if abs(turning) > 3 * self._noise_floor.pose_velocity[2]:
            self._swing += (complex(x, y) * (drift > 0) / turning - self._swing) / 20
        if drift <= 0:
            return self._state.distance < (_TURN + _ABORT) / 2 * self._radius
        rate = max(abs(self._state.velocity[2]), 0.1)
        # The drift follows an arc, so it carries the robot no farther than the arc's diameter.
        travel = drift / rate * min(self.stopping['yaw'].distance(rate, 0), 2)
        direction = rotate(1, 0, self._state.heading + math.atan2(y, x))
        return self._reach(direction, travel) <= max(_TURN * self._radius, self._state.distance)

    def _is_swing_allowed(self, command: float) -> bool:
        """Tell whether the origin stays within the radius on the arc that earlier turns showed."""
        state = self._state
        angle = self.stopping['yaw'].distance(abs(state.velocity[2]), abs(command))
        angle = math.copysign(min(angle, math.pi), command)
        arm = self._swing * cmath.exp(1j * state.heading) / 1j
        arc = (
            complex(*state.position) + arm * (cmath.exp(1j * angle * k / 3) - 1) for k in (1, 2, 3)
        )
        return max(map(abs, arc)) <= max(_ABORT * self._radius, state.distance)

    def _reach(self, direction: tuple[float, float], travel: float) -> float:
        """Return the distance from the start after travelling that far in that direction."""
        x, y = self._state.position
        return math.hypot(x + travel * direction[0], y + travel * direction[1])

    def _speed(self, index: int, sign: float) -> float:
        """Return the speed in one direction: by the twist, unless the pose shows more."""
        along = math.copysign(1, sign)
        by_pose = along * self._state.pose_velocity[index] - self._noise_floor.pose_velocity[index]
        return max(along * self._state.velocity[index], by_pose, 0.0)
