"""Odometry from logged wheel angles, and which of a robot's joints are its drive wheels."""

import math
from dataclasses import dataclass, replace

import numpy as np

from sysid_ros.bases.drives import DIFFERENTIAL, SKID, TRICYCLE, TWO_SIDED
from sysid_ros.data.sensor_log import Array, JointTrack, PoseTrack
from sysid_ros.errors import InputError
from sysid_ros.sensors.dead_reckoning import OdometrySteps
from sysid_ros.sensors.wheel_geometry import Geometry

_RADII = (0.01, 0.6)  # m; a joint that implies another is no wheel, or is not logged in rad
_WHEEL_MISFIT = 0.15  # of a joint's motion, beyond which it does not move the robot
_OTHER_HEADING = 0.003  # rad; wheels explain their own odometry's turn in a second to less


@dataclass(frozen=True, eq=False)
class WheelAngles:
    """The motion of a base with wheels of radius 1 and a `Geometry.length` of 1, between `times`.

    Attributes:
        gyro_heading: The logged odometry's heading does not come from these wheels.
    """

    base: str
    times: Array
    travel: Array
    turns: Array
    gyro_heading: bool = False

    @classmethod
    def differential(cls, times: Array, left: Array, right: Array) -> 'WheelAngles':
        """Build it from the steps of the two wheels' angles."""
        return cls('differential', times, (left + right) / 2, right - left)

    @classmethod
    def tricycle(cls, times: Array, wheel: Array, steer: Array) -> 'WheelAngles':
        """Build it from the steps of the wheel's angle, and the steering angle at each time."""
        steer = np.unwrap(steer)
        middle = (steer[1:] + steer[:-1]) / 2
        return cls('tricycle', times, wheel * np.cos(middle), wheel * np.sin(middle))

    @classmethod
    def named(cls, joints: JointTrack) -> 'WheelAngles':
        """Take a table's `wheel_left` and `wheel_right`, or its `wheel` and `steer`."""
        angles = joints.angles
        if 'steer' in angles:
            return cls.tricycle(joints.times, _steps(angles['wheel']), angles['steer'])
        left, right = (_steps(angles[f'wheel_{side}']) for side in ('left', 'right'))
        return cls.differential(joints.times, left, right)

    def odometry(self, geometry: Geometry) -> OdometrySteps:
        """Return the odometry that a driver with these sizes would give."""
        travel, turns = (
            geometry.radius * self.travel,
            geometry.radius / geometry.length * self.turns,
        )
        return OdometrySteps.of_increments(self.times, travel.astype(complex), turns)


def find_wheels(
    joints: JointTrack, odometry: OdometrySteps, base: str | None
) -> tuple[Geometry, WheelAngles] | None:
    """Find the drive wheels by how they move with the odometry, whatever their names and signs.

    Return the sizes that the odometry implies, and the wheels' angles.
    """
    times = joints.times
    edges = np.flatnonzero(np.diff(np.floor(times - times[0]), prepend=-1))
    whole = odometry.covers(times[edges[:-1]], times[edges[1:]])
    spans = times[edges[:-1][whole]], times[edges[1:][whole]]
    motion = np.column_stack(
        [odometry.between(s, *spans) for s in (odometry.travel.real, odometry.turns)]
    )
    if len(motion) < 5 or np.linalg.svd(motion, compute_uv=False)[1] < 0.1:
        return None

    def regress(steps: Array) -> tuple[float, float, Array]:
        """Return the angle per metre and per radian of the odometry, and the relative errors."""
        seen = np.add.reduceat(np.append(steps, 0.0), edges)[:-1][whole]
        terms = np.linalg.lstsq(motion, seen, rcond=None)[0]
        return *terms, (seen - motion @ terms) / (np.sqrt(np.mean(seen**2)) + 1e-12)

    def rolling(steps: Array) -> float:
        """Return 1 or -1 for a wheel that counts up or down as the robot drives on, or else 0."""
        per_metre, _, errors = regress(steps)
        is_wheel = 1 / _RADII[1] < abs(per_metre) < 1 / _RADII[0] and errors.std() < _WHEEL_MISFIT
        return math.copysign(is_wheel, per_metre)

    steps = {name: _steps(angles) for name, angles in joints.angles.items()}
    wheels = [sign * one for one in steps.values() if (sign := rolling(one))]
    sides = [[w for w in wheels if side * regress(w)[1] > 0.02 * regress(w)[0]] for side in (-1, 1)]
    steering = [angles for name, angles in joints.angles.items() if 'steer' in name.lower()]
    candidates = []
    if all(sides) and base != TRICYCLE:
        both = WheelAngles.differential(times, *(np.mean(one, axis=0) for one in sides))
        evident = SKID if min(map(len, sides)) > 1 else DIFFERENTIAL
        candidates.append(replace(both, base=base or evident))
    if len(steering) == 1 and base not in TWO_SIDED:
        for one in steps.values():
            if sign := rolling(WheelAngles.tricycle(times, one, steering[0]).travel):
                candidates.append(WheelAngles.tricycle(times, sign * one, steering[0]))
    for angles in candidates:
        (per_metre, *_), (_, per_radian, errors) = regress(angles.travel), regress(angles.turns)
        if errors.std() < 2 * _WHEEL_MISFIT and per_radian > 0:
            apart = np.median(np.abs(errors)) * np.sqrt(np.mean(motion[:, 1] ** 2))
            geometry = Geometry(angles.base, 1 / per_metre, per_radian / per_metre)
            return geometry, replace(angles, gyro_heading=bool(apart > _OTHER_HEADING))
    return None


def check_counting(wheels: WheelAngles, reference: PoseTrack, name: str) -> None:
    """Raise InputError if a table's angles are not in rad, or its wheels count opposite ways."""
    grid = np.arange(reference.times[0], reference.times[-1], 0.5)
    x, y, yaw = (
        np.diff(np.interp(grid, reference.times, one))
        for one in (*reference.poses.T[:2], np.unwrap(reference.poses[:, 2]))
    )
    travel, turns = (
        np.diff(np.interp(grid, wheels.times, np.append(0.0, np.cumsum(one))))
        for one in (wheels.travel, wheels.turns)
    )
    moving = (np.hypot(x, y) > 0.02) & (travel != 0)
    if np.count_nonzero(moving) < 10:
        return
    radius = np.median(np.hypot(x, y)[moving] / np.hypot(travel, turns / 2)[moving])
    if not _RADII[0] / 4 < radius < 2 * _RADII[1]:
        raise InputError(
            f'{name} would mean a wheel radius of about {radius:.1g} m. Give the angles of the '
            'wheels in rad, not in ticks or degrees, and the reference in m.'
        )
    along, across = (np.median(np.abs(one[moving])) for one in (travel, turns / 2))
    bends = np.median(np.abs(yaw[moving]) / np.hypot(x, y)[moving])  # rad/m
    if wheels.base in TWO_SIDED and across > 2 * along and bends < 5:
        raise InputError(
            f'By {name} the robot mostly spins, where by the reference it drives. Negate the '
            'wheel that counts down when the robot drives forwards.'
        )


def _steps(angles: Array) -> Array:
    """Return the steps of an angle. One that stays within two turns is taken to wrap."""
    return np.diff(np.unwrap(angles) if np.ptp(angles) < 4.01 * np.pi else angles)
