"""The built-in robot's true motion in a room, as its wheel encoders, gyro and lidar measure it."""

import cmath
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sysid_ros.settings import Settings
from sysid_ros.sim.robot import SimulatedRobot
from sysid_ros.sim.room import Room

BEAMS = 360
SCAN_PERIOD = 0.1  # s
ANGLE_MIN, ANGLE_INCREMENT = -math.pi, math.tau / BEAMS
GYRO_NOISE = 0.002  # rad/s
_RANGE_NOISE = 0.01  # m
_MARGIN = 1.0  # m beyond the run's radius, which holds only for the odometry


class Sweep(NamedTuple):
    """One turn of the lidar: the stamp of its first beam in seconds, and its ranges."""

    stamp: float
    ranges: NDArray[np.float32]


class Readings(NamedTuple):
    """What the sensors have measured by the end of a step. Wheels are left, then right."""

    wheel_angles: tuple[float, float]
    wheel_rates: tuple[float, float]
    turn_rate: float
    sweeps: list[Sweep]


class SimulatedSensors:
    """Follows a robot whose odometry assumes `wheel_radius` and `wheel_separation`.

    Those sizes give the wheels' angles, and the true sizes turn the angles into the true pose.
    A mecanum base counts as having two sides too, and its sideways travel has a ratio of its own.
    Its noise has a source of its own, so the robot drives the same with and without it.

    Attributes:
        position: The true x + iy. With `heading`, it is zero at the start.
    """

    def __init__(self, settings: Settings, robot: SimulatedRobot) -> None:
        self.room = Room(settings.radius + _MARGIN)
        self.position, self.heading = 0j, 0.0
        self._settings, self._robot = settings, robot
        self._random = np.random.default_rng(settings.seed)
        self._travel = 0j  # ahead and to the left
        self._start, self._sweeps = robot.time, 0
        self._path = [(robot.time, self.position, self.heading)]  # since the sweep began

    def read(self) -> Readings:
        """Catch up with the robot, and return the readings. Call it after each of its steps."""
        robot, settings = self._robot, self._settings
        angles = self._wheels(robot.distance, robot.pose[2])
        rates = self._wheels(robot.velocity[0], robot.velocity[2])
        distance, heading = self._true_motion(*angles)
        travel = complex(distance, robot.sideways * settings.sim_side_ratio)
        self.position += (travel - self._travel) * cmath.rect(1, (self.heading + heading) / 2)
        self._travel, self.heading = travel, heading
        self._path.append((robot.time, self.position, heading))
        sweeps = []
        while (began := self._start + self._sweeps * SCAN_PERIOD) + SCAN_PERIOD <= robot.time:
            sweeps.append(self._sweep(began))
            self._sweeps += 1
        if sweeps:
            del self._path[:-2]
        gyro = settings.sim_gyro_scale * self._true_motion(*rates)[1] + settings.sim_gyro_bias
        return Readings(angles, rates, gyro + self._random.normal(0, GYRO_NOISE), sweeps)

    def _wheels(self, forward: float, turn: float) -> tuple[float, float]:
        """Return the wheels' angles or rates that the odometry reports as this motion."""
        radius, separation = self._settings.wheel_radius, self._settings.wheel_separation
        assert radius is not None
        assert separation is not None
        side = turn * separation / 2
        return (forward - side) / radius, (forward + side) / radius

    def _true_motion(self, left: float, right: float) -> tuple[float, float]:
        """Return the forward motion and the turn that the wheels' angles or rates really give."""
        settings = self._settings
        left, right = left * settings.sim_left_radius, right * settings.sim_right_radius
        return (left + right) / 2, (right - left) / settings.sim_separation

    def _sweep(self, began: float) -> Sweep:
        """Measure each beam from the pose at its own time."""
        settings, beams = self._settings, np.arange(BEAMS)
        times, positions, headings = zip(*self._path, strict=True)
        moments = began + beams * (SCAN_PERIOD / BEAMS)
        heading = np.interp(moments, times, headings)
        mount = complex(settings.sim_lidar_x, settings.sim_lidar_y)
        ranges = self.room.ranges(
            np.interp(moments, times, positions) + mount * np.exp(1j * heading),
            heading + settings.sim_lidar_yaw + ANGLE_MIN + beams * ANGLE_INCREMENT,
        )
        ranges += self._random.normal(0, _RANGE_NOISE, BEAMS)
        return Sweep(began - settings.sim_lidar_time_offset, ranges.astype(np.float32))
