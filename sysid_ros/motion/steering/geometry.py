"""The bicycle model that turns a car's logged twists into steering angles, and back.

tan(angle) = (wheelbase + understeer * speed²) * turn rate / speed
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sysid_ros.bases.car import STEER
from sysid_ros.data.arrays import sampled_median
from sysid_ros.data.fields import DocumentReader
from sysid_ros.data.log import Array, Log, Segment
from sysid_ros.data.streams import Mask

_SLOWEST = 0.25  # of the usual speed; below it, the turn rate says too little of the angle
_NOISES = 10.0  # the same, in standard deviations of the speed's noise


@dataclass(frozen=True)
class SteeringGeometry:
    """How the axis `steer` was measured. Its gain holds for these values.

    Attributes:
        wheelbase: In m.
        understeer: In rad per m/s² of lateral acceleration.
        twist_wheelbase: The one by which a Twist became an angle. None if angles were commanded.
        least_speed: In m/s; slower samples show no angle.
        speed_noise: The standard deviation of one measured speed, in m/s.
        settling: Seconds after each jump of the commanded speed, in which no angle is measured. A
            driver that ramps a twist's speed and turn rate apart steers wrongly meanwhile.
    """

    wheelbase: float
    understeer: float = 0.0
    twist_wheelbase: float | None = None
    least_speed: float = 0.0
    speed_noise: float = 0.0
    settling: float = 0.0

    def length(self, speed: Any) -> Any:
        """Return the wheelbase that the car seems to have at a speed, or at each of an array."""
        return np.maximum(self.wheelbase + self.understeer * speed**2, self.wheelbase / 4)

    def turn_rates(self, speeds: Array, angles: Array) -> Array:
        """Return the turn rate at each speed and angle."""
        return np.asarray(speeds * np.tan(angles) / self.length(speeds))

    def measured(self, speeds: Array, turn_rates: Array) -> Array:
        """Return the angle at each speed and turn rate, or NaN where the car is too slow."""
        around = neighbours_mean(speeds)
        fast = np.where(np.minimum(abs(around), 2 * abs(speeds)) > self.least_speed, speeds, np.nan)
        # The inverse of a noisy speed is too large on average, by its relative variance.
        curvatures = turn_rates / (fast + self.speed_noise**2 / fast)
        return np.asarray(np.arctan(self.length(around) * curvatures))

    def commanded(self, commands: Mapping[str, Array]) -> Array:
        """Return the angle that each command asks for. A twist with no speed asks for none."""
        if not asks_by_twist(commands):
            return commands.get(STEER, np.zeros(len(commands['x'])))
        length = self.twist_wheelbase or self.wheelbase
        return np.asarray(np.arctan(length * curvatures(commands)))

    def is_settling(self, sent: Array, times: Array) -> Mask:
        """Mark the times within `settling` of a jump. `sent` has rows of times and of speeds."""
        command_times, speeds = sent
        jumps = np.abs(np.diff(speeds, prepend=speeds[:1])) > self.least_speed / 2
        since = np.append(-np.inf, command_times[jumps])
        return np.asarray(times - since[np.searchsorted(since, times) - 1] < self.settling)

    def applied(self, log: Log, joint_offset: float | None = None) -> Log:
        """Return a log with the axes x and steer. With `joint_offset`, a logged angle is used."""
        segments = (self._segment(part, joint_offset) for part in log.segments)
        return replace(log, segments=tuple(segments))

    def _segment(self, part: Segment, joint_offset: float | None) -> Segment:
        if 'x' not in part.commands:
            return part
        commands = {'x': part.commands['x'], STEER: self.commanded(part.commands)}
        velocities, positions = dict(part.velocities), dict(part.positions)
        if STEER in velocities and (joint_offset is not None or not has_turn_rate(part)):
            velocities[STEER] = velocities[STEER] + (joint_offset or 0.0)
        elif has_turn_rate(part):
            velocities[STEER] = angles = self.measured(*speed_and_turn_rate(part))
            if {'x', 'yaw'} & positions.keys():
                steps = np.nan_to_num(angles) * np.diff(part.times, prepend=part.times[:1])
                positions[STEER] = np.cumsum(steps)
        if self.settling and STEER in velocities:
            early = self.is_settling(np.array([part.command_times, commands['x']]), part.times)
            velocities[STEER] = np.where(early, np.nan, velocities[STEER])
        return replace(part, commands=commands, velocities=velocities, positions=positions)


def asks_by_twist(commands: Mapping[str, Array]) -> bool:
    """Return whether commands steer by a turn rate, and not by an angle."""
    return bool(np.any(commands.get('yaw', 0.0)) and not np.any(commands.get(STEER, 0.0)))


def curvatures(commands: Mapping[str, Array]) -> Array:
    """Return the turn per metre that each twist asks for, and 0 for one with no speed."""
    return np.asarray(commands['yaw'] / np.where(commands['x'] == 0, np.inf, commands['x']))


def has_turn_rate(part: Segment) -> bool:
    """Return whether a segment has a speed, and a turn rate that is not all zero."""
    return 'x' in part.velocities and bool(np.nan_to_num(part.velocities.get('yaw', 0.0)).any())


def speed_and_turn_rate(part: Segment) -> tuple[Array, Array]:
    """Return both for the same instants: as means over each step, if either comes from a pose."""

    def aligned(axis: str) -> Array:
        values = part.velocities[axis]
        if axis in part.positions or not {'x', 'yaw'} & part.positions.keys():
            return values
        return np.asarray((values + np.append(np.nan, values[:-1])) / 2)

    return aligned('x'), aligned('yaw')


def neighbours_mean(speeds: Array) -> Array:
    """Return a stand-in for each speed that does not share its noise with the measured angle."""
    around = speeds.copy()
    around[1:-1] = (speeds[2:] + speeds[:-2]) / 2
    return np.where(np.isnan(around), speeds, around)


def speed_limits(speeds: Array) -> tuple[float, float]:
    """Return the speed from which the turn rate shows the steering angle, and the speed's noise."""
    speeds = speeds[np.isfinite(speeds)]
    if len(speeds) < 10:
        return 0.0, 0.0
    noise = sampled_median(np.abs(np.diff(speeds, 2))) / 1.65
    moving = np.abs(speeds[np.abs(speeds) > 4 * noise])
    usual = float(np.percentile(moving, 90)) if len(moving) else 0.0
    return max(_SLOWEST * usual, min(_NOISES * noise, usual / 2)), min(noise, usual / 8)


def read_geometry(parent: DocumentReader, key: str) -> SteeringGeometry:
    """Read what `to_plain` makes of a geometry."""
    part = parent.section(key)
    return SteeringGeometry(
        part.positive('wheelbase'),
        part.number('understeer'),
        part.optional('twist_wheelbase', DocumentReader.positive),
        part.size('least_speed'),
        part.size('speed_noise'),
        part.size('settling'),
    )
