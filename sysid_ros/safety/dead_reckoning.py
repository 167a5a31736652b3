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
    """Where the robot would come to rest if it obeys its commands, whatever its odometry says.

    While the odometry follows the commands, that is its position plus the coasting. From where it
    stops following, it is the integral of the commands, since a linear system's whole travel is its
    gain times that integral. A robot that shows a gain under 1 may in truth move as it is told, so
    its distances are scaled up to that.

    Attributes:
        rest: That point, as x + iy in metres from the start, along the odometry's axes.
        scale: True metres per metre of the odometry's position, at the most.
    """

    def __init__(
        self, observer: StateEstimator, bands: NoiseFloor, braking: dict[str, StoppingDistance]
    ) -> None:
        self.rest = 0j
        self.scale = 1.0
        self._observer = observer
        self._bands = bands
        self._braking = braking
        self._gains = [0.0, 0.0]  # along x and y
        self._recent = 0.0  # the fading peak of the commands

    def update(self, seconds: float, command: Twist, stretch: float) -> None:
        """Take the command of the last `seconds`, and the twist's travel per metre of the pose."""
        observer = self._observer
        index = 1 if command[1] else 0
        if not (sent := command[index]):
            return
        braking = self._braking[AXES[index]]
        self.scale = stretch / min(braking.gain, 1.0)
        forward = cmath.exp(1j * observer.heading) * (1j if index else 1)
        by_pose = any(observer.pose)
        velocity = (observer.pose_velocity if by_pose else observer.velocity)[index]
        band = (self._bands.pose_velocity if by_pose else self._bands.velocity)[index]
        if braking.speed and by_pose and not observer.twist_lives[index]:
            # No twist bears this pose out, so it must show the best gain that it has shown.
            self._gains[index] = max(self._gains[index], braking.speed / braking.level)
            self._recent = max(abs(sent), self._recent * math.exp(-seconds / (1 + braking.coast)))
            needed = _FOLLOWING * self._gains[index] * self._recent + band / 2
        elif braking.speed:
            needed = _FOLLOWING * braking.speed * min(abs(sent) / braking.level, 1) - band
        else:
            needed = min(_FIRST_GAIN * abs(sent) - band, band)
        alive = observer.unchanged('position' if by_pose else 'linear twist') < WINDOW
        if alive and math.copysign(1, sent) * velocity > max(needed, 0.0):
            coasting = forward * velocity * braking.coast
            self.rest = self.scale * (complex(*observer.position) + coasting)
        else:
            self.rest += forward * max(braking.gain, 1.0) * sent * seconds
