"""Dead reckoning from the commands, for a robot whose odometry shows less motion than it should."""

import cmath
import math

from sysid_ros.bases.planar import AXES, Twist
from sysid_ros.safety.noise_floor import NoiseFloor
from sysid_ros.safety.state_estimator import WINDOW, StateEstimator
from sysid_ros.safety.stopping_distance import StoppingDistance

_FOLLOWING = 0.6  # of the speed that a command has given before
_FIRST_GAIN = 0.2  # the least speed per command that counts as an answer, until a stop is measured


class DeadReckoning:
    """Predicts where the robot would come to rest if it obeys its commands, despite its odometry.

    While the odometry follows the commands, that is its position plus the coasting. From where it
    stops following, it is the integral of the commands, since a linear system's whole travel is its
    gain times that integral. A robot that shows a gain under 1 may in truth move as commanded, so
    its distances are scaled up to that.

    Attributes:
        rest: That point, as x + iy in metres from the start, along the odometry's axes.
        scale: True metres per metre of the odometry's position, at the most.
    """

    def __init__(
        self, state: StateEstimator, noise_floor: NoiseFloor, stopping: dict[str, StoppingDistance]
    ) -> None:
        self.rest = 0j
        self.scale = 1.0
        self._state = state
        self._noise_floor = noise_floor
        self._stopping = stopping
        self._gains = [0.0, 0.0]  # along x and y
        self._recent = 0.0  # the fading peak of the commands

    def update(self, seconds: float, command: Twist, stretch: float) -> None:
        """Take the command of the last `seconds`, and the twist's travel per metre of the pose."""
        state = self._state
        index = 1 if command[1] else 0
        if not (sent := command[index]):
            return
        stopping = self._stopping[AXES[index]]
        self.scale = stretch / min(stopping.gain, 1.0)
        forward = cmath.exp(1j * state.heading) * (1j if index else 1)
        by_pose = any(state.pose)
        velocity = (state.pose_velocity if by_pose else state.velocity)[index]
        band = (self._noise_floor.pose_velocity if by_pose else self._noise_floor.velocity)[index]
        if stopping.speed and by_pose and not state.has_twist[index]:
            # No twist bears this pose out, so it must show the best gain that it has shown.
            self._gains[index] = max(self._gains[index], stopping.speed / stopping.level)
            self._recent = max(abs(sent), self._recent * math.exp(-seconds / (1 + stopping.coast)))
            needed = _FOLLOWING * self._gains[index] * self._recent + band / 2
        elif stopping.speed:
            needed = _FOLLOWING * stopping.speed * min(abs(sent) / stopping.level, 1) - band
        else:
            needed = min(_FIRST_GAIN * abs(sent) - band, band)
        alive = state.unchanged_for('position' if by_pose else 'linear twist') < WINDOW
        if alive and math.copysign(1, sent) * velocity > max(needed, 0.0):
            coasting = forward * velocity * stopping.coast
            self.rest = self.scale * (complex(*state.position) + coasting)
        else:
            self.rest += forward * max(stopping.gain, 1.0) * sent * seconds
