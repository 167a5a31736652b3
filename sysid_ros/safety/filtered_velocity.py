"""An axis's velocity, with a moving average long enough to tell a slow move from noise."""

import math
from collections import deque

from sysid_ros.bases import UNITS
from sysid_ros.bases.planar import AXES
from sysid_ros.safety.faults import Fault
from sysid_ros.safety.noise_floor import NoiseFloor
from sysid_ros.safety.state_estimator import WINDOW, StateEstimator
from sysid_ros.settings import Settings

# Noise bands, as fractions of the largest command.
_WANTED = 1 / 8
USABLE = 1 / 4  # in a wider one, a robot that stands may pass for one that moves
_LONGEST = 2.0  # s of averaging


class MovingAverage:
    """The mean of a signal over the last `span` seconds, taking it as zero before its start."""

    def __init__(self, span: float) -> None:
        self._span = span
        self._sums: deque[tuple[float, float]] = deque()

    def take(self, time: float, value: float) -> float:
        """Take the value that has held until `time`, and return the mean."""
        if not self._span:
            return value
        before, total = self._sums[-1] if self._sums else (time, 0.0)
        total += value * (time - before)
        self._sums.append((time, total))
        while len(self._sums) > 1 and time - self._sums[1][0] >= self._span:
            self._sums.popleft()
        since, old = self._sums[0]
        return (total - old) / max(time - since, self._span)


class FilteredVelocity:
    """One axis's velocity: as estimated on quiet odometry, or else a mean of twist or pose.

    Attributes:
        span: Seconds of averaging, beyond the state estimator's own.
        band: The speed below which `velocity` may be noise alone.
    """

    def __init__(
        self, settings: Settings, state: StateEstimator, noise_floor: NoiseFloor, axis: str
    ) -> None:
        self.velocity = self.span = 0.0
        self._state = state
        self._index = index = AXES.index(axis)
        self._by_pose = False
        self.band, limit = noise_floor.velocity[index], settings.limit(axis)
        # The built-in robot cannot stall, and its noise is true motion, which averages out slowly.
        if self.band > _WANTED * limit and settings.robot != 'sim':
            self._by_pose = state.has_pose and noise_floor.pose_velocity[index] < self.band
            if self._by_pose:
                self.band = noise_floor.pose_velocity[index]
            if self.band > _WANTED * limit:
                self.span = min(WINDOW * (self.band / _WANTED / limit) ** 2, _LONGEST)
                self.band *= math.sqrt(WINDOW / self.span)
            if self.band >= USABLE * limit and axis in settings.axes:
                raise Fault(
                    f'The odometry is too noisy to show whether {axis} moves at {limit:g} '
                    f'{UNITS[axis]}. Set {"max_turn_rate" if axis == "yaw" else "max_speed"} to '
                    f'{self.band / _WANTED:.2g} or more.'
                )
        self._average = MovingAverage(self.span)

    def update(self) -> None:
        """Take the state estimator's newest velocity."""
        state = self._state
        velocity = (state.pose_velocity if self._by_pose else state.velocity)[self._index]
        self.velocity = self._average.take(state.seen_at, velocity) if self.span else velocity
