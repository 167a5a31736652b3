"""The built-in car: a kinematic bicycle, whose driver makes a steering angle of each twist."""

import math

from sysid_ros.bases.car import steering_angle
from sysid_ros.bases.planar import Twist
from sysid_ros.settings import Settings
from sysid_ros.sim.axis import SimulatedAxis
from sysid_ros.sim.robot import SimulatedRobot


class SimulatedCar(SimulatedRobot):
    """Its third axis is the steering angle. Its odometry is true, as one with a gyro would be."""

    def __init__(self, settings: Settings, time: float = 0.0) -> None:
        super().__init__(settings, time)
        self._settings = settings
        steering = SimulatedAxis(settings, 'steer', self._random)
        self._axes = {0: self._axes[0], 2: steering}

    def command(self, twist: Twist) -> None:
        speed, _, rate = twist
        super().command((speed, 0.0, steering_angle(speed, rate, self._settings.driver_wheelbase)))

    def load(self, mass: float) -> None:
        self._axes[0].load(mass)

    def _turn(self, forward: float, third: float) -> float:
        angle = third + self._settings.sim_steering_offset
        return forward * math.tan(max(-1.4, min(angle, 1.4))) / self._settings.sim_wheelbase

    def _twist(self) -> list[float]:
        return [self.velocity[0], 0.0, self._turn(self.velocity[0], self.velocity[2])]

    def _motion(self, travel: list[float], step: float) -> list[float]:
        return [travel[0], 0.0, self._turn(travel[0], travel[2] / step)]
