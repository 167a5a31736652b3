"""The noise floor of odometry, measured while the robot stands still."""

import math
from collections import deque
from dataclasses import dataclass
from itertools import pairwise

from sysid_ros.bases import UNITS
from sysid_ros.bases.planar import AXES, Twist
from sysid_ros.safety.state_estimator import StateEstimator
from sysid_ros.settings import Settings

REST_SECONDS = 2.0  # s of odometry from which its noise is measured
_SIGMAS = 4.0
_ROUNDING = 1e-6  # speeds below this are no noise
_LEAST_BAND = 0.04  # of the largest command


@dataclass(frozen=True)
class NoiseFloor:
    """Per axis, the speed below which an estimated velocity may be noise alone.

    `noisy` tells, per axis, whether the odometry's values kept changing while the robot stood.
    """

    velocity: Twist
    pose_velocity: Twist
    noisy: tuple[bool, ...] = (False, False, False)

    def is_at_rest(self, velocity: Twist) -> bool:
        """Tell whether a velocity counts as rest."""
        return all(abs(v) <= band for v, band in zip(velocity, self.velocity, strict=True))


class RestNoiseMeter:
    """Measures the odometry's noise over the last REST_SECONDS, and detects motion in them."""

    def __init__(self, settings: Settings) -> None:
        self._limits = [settings.limit(axis) for axis in AXES]
        self._samples: deque[tuple[float, Twist, Twist]] = deque()

    def take(self, state: StateEstimator) -> None:
        """Note the state estimator's newest velocities."""
        self._samples.append((state.seen_at, state.velocity, state.pose_velocity))
        while len(self._samples) > 2 and state.seen_at - self._samples[1][0] >= REST_SECONDS:
            self._samples.popleft()

    @property
    def has_enough(self) -> bool:
        """Whether the samples span REST_SECONDS seconds."""
        return len(self._samples) > 1 and self._samples[-1][0] - self._samples[0][0] >= REST_SECONDS

    def noise_floor(self) -> NoiseFloor:
        """Return the noise floor of the samples."""
        _, velocities, pose_velocities = zip(*self._samples, strict=True)
        noisy = tuple(
            all(abs(a) + abs(b) > _ROUNDING for a, b in pairwise(column))
            and max(column) - min(column) > _ROUNDING
            for column in zip(*velocities, strict=True)
        )
        return NoiseFloor(self._band(velocities), self._band(pose_velocities), noisy)

    def describe_motion(self) -> str | None:
        """Describe the motion, if there is more than noise."""
        columns = zip(*(velocity for _, velocity, _ in self._samples), strict=True)
        for axis, limit, column in zip(AXES, self._limits, columns, strict=True):
            mean, size = sum(column) / len(column), _rms(column)
            std = math.sqrt(max(size**2 - mean**2, 0))
            if abs(mean) > max(3 * std, limit / 20) or size > max(limit / 2, 0.1):
                return f'{size:.2f} {UNITS[axis]} on {axis}'
        return None

    def _band(self, velocities: tuple[Twist, ...]) -> Twist:
        x, y, yaw = (
            max(_SIGMAS * _rms(column), _LEAST_BAND * limit)
            for column, limit in zip(zip(*velocities, strict=True), self._limits, strict=True)
        )
        return x, y, yaw


def _rms(values: tuple[float, ...]) -> float:
    return math.hypot(*values) / math.sqrt(len(values))
