"""Compensation of a car's steering: its offset, gain, understeer and lag, in steering angles."""

import math

from sysid_ros.bases.car import steering_angle, turn_rate
from sysid_ros.bases.planar import Twist
from sysid_ros.control.lead import AxisLead
from sysid_ros.motion.calibration import AxisCalibration
from sysid_ros.motion.dynamics.inverse import command_for_target


class SteeringLead(AxisLead):
    """Computes steering commands. Unlike a speed, one may lie across zero from what is wanted.

    Attributes:
        wheelbase: The one by which commands are converted between twists and angles.
    """

    def __init__(self, axis: AxisCalibration, time_constant: float | None, time: float) -> None:
        super().__init__(axis, None, time_constant, time)
        assert axis.geometry
        self._geometry = axis.geometry
        self.wheelbase = axis.geometry.twist_wheelbase or axis.geometry.wheelbase

    def command(self, velocity: float, period: float, *, lead: bool = True) -> float:
        """Return the command towards the true angle `velocity`, within the tested commands."""
        target = velocity + (self._excess(velocity, period) if lead else 0.0) - self._offset
        return max(self.bounds[0], min(command_for_target(self._model, target), self.bounds[1]))

    def needed(self, speed: float, asked: float) -> float:
        """Return the true angle at which the car turns as a commanded angle asks."""
        return math.atan(math.tan(asked) * self._geometry.length(speed) / self.wheelbase)

    def as_angles(self, command: Twist) -> Twist:
        """Return a commanded twist with its steering angle in the place of yaw."""
        return command[0], command[1], steering_angle(command[0], command[2], self.wheelbase)

    def as_twist(self, command: Twist) -> Twist:
        """Undo `as_angles`."""
        return command[0], command[1], turn_rate(command[0], command[2], self.wheelbase)

    def measured(self, speed: float, rate: float) -> float | None:
        """Return the true angle that a motion shows, unless it is too slow."""
        if abs(speed) <= self._geometry.least_speed:
            return None
        return steering_angle(speed, rate, self._geometry.length(speed))

    def rate(self, speed: float, angle: float) -> float:
        """Return the turn rate at a true angle."""
        return float(turn_rate(speed, angle, self._geometry.length(speed)))
