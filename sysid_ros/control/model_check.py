"""Compares a robot's odometry with its model: the drift of its gain, and any mismatch."""

import math
from collections.abc import Mapping

from sysid_ros.bases.planar import Pose, Twist, rotate, wrap
from sysid_ros.control.steering_lead import SteeringLead
from sysid_ros.motion.calibration import AxisCalibration

_SMOOTHING = 0.5  # s of low-pass, against noise and small errors of timing
_MEMORY = 2.5  # s of motion
_LEAST_MOTION = 0.75  # s before a verdict
_GAP = 1.0  # s without odometry, over which nothing is compared
_FLOOR = 0.08  # of the tested speed: an error that is always allowed
_FAILS, _RECOVERS = 0.4, 0.25  # the error, as a share of the predicted speed
_MOST_DRIFT = 0.3
_PRIOR = 0.3  # of the floor: the speed at which the data count as much as the calibration


class _AxisCheck:
    """The recent error of one axis, by twist and by pose. Either may bear the model out.

    Attributes:
        drift: The least-squares ratio of the measured velocity to the predicted one, within bounds.
    """

    def __init__(self, axis: AxisCalibration) -> None:
        speeds = axis.envelope.speed if axis.envelope else None
        noise = axis.noise.process if axis.noise else 0.0
        self._floor = max(_FLOOR * max(speeds.high, -speeds.low) if speeds else 0.01, 2 * noise)
        self._smoothed = [0.0] * 3  # the prediction, and its errors by twist and by pose
        self._means = [0.0] * 5
        self._seconds = 0.0
        self.has_failed, self.drift = False, 1.0

    def update(self, seconds: float, predicted: float, twist: float, pose: float) -> None:
        new = (predicted, twist - predicted, pose - predicted)
        share = -math.expm1(-seconds / _SMOOTHING)
        self._smoothed = [a + share * (b - a) for a, b in zip(self._smoothed, new, strict=True)]
        speed, one, two = self._smoothed
        if max(abs(speed), min(abs(speed + one), abs(speed + two))) < self._floor / 4:
            return
        self._seconds += seconds
        share = seconds / min(self._seconds, _MEMORY)
        products = (speed * speed, one * one, one * speed, two * two, two * speed)
        self._means = m = [a + share * (b - a) for a, b in zip(self._means, products, strict=True)]
        error, along = min(m[1:3], m[3:])
        drift = along / (m[0] + (_PRIOR * self._floor) ** 2) * min(self._seconds / _LEAST_MOTION, 1)
        self.drift = 1 + max(-_MOST_DRIFT, min(drift, _MOST_DRIFT))
        if self._seconds > _LEAST_MOTION:
            limit = _RECOVERS if self.has_failed else _FAILS
            self.has_failed = error > limit**2 * m[0] + self._floor**2


class ModelCheck:
    """Compares each axis's measured velocity with the predicted one."""

    def __init__(self, axes: Mapping[int, AxisCalibration], steering: SteeringLead | None) -> None:
        """`axes` are by their place in a twist. With `steering`, the third is a steering angle."""
        self._checks = {index: _AxisCheck(axis) for index, axis in axes.items()}
        self._steering = steering
        self._last: tuple[float, Pose] = (-math.inf, (0.0, 0.0, 0.0))

    @property
    def failed(self) -> list[int]:
        """The axes on which the robot does not match its model."""
        return [index for index, check in self._checks.items() if check.has_failed]

    def drift(self, index: int) -> float:
        """Return the factor by which an axis's gain has changed since its calibration."""
        return self._checks[index].drift

    def update(self, time: float, pose: Pose, twist: Twist, predicted: Twist) -> None:
        """Take odometry, and the twist that the model predicts for its time."""
        (then, before), self._last = self._last, (time, pose)
        if not 0 < (seconds := time - then) < _GAP:
            return
        turn = wrap(pose[2] - before[2])
        travel = (*rotate(pose[0] - before[0], pose[1] - before[1], -before[2] - turn / 2), turn)
        for index, check in self._checks.items():
            by_twist: float | None = twist[index]
            by_pose: float | None = travel[index] / seconds
            if index == 2 and self._steering:
                by_twist = self._steering.measured(twist[0], twist[2])
                by_pose = self._steering.measured(travel[0] / seconds, turn / seconds)
            if known := [one for one in (by_twist, by_pose) if one is not None]:
                check.update(seconds, predicted[index], known[0], known[-1])
