"""A sensor's measured motion over spans of time: the one form that every outside measure takes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from sysid_ros.data.sensor_log import Array, GyroTrack, PoseTrack
from sysid_ros.sensors.dead_reckoning import Mask, Points, Trajectory, Values, wrap

UNSEEN = 1e4  # the variance, in m² or rad², along a direction that a sensor does not measure
POSITION, HEADING = np.diag([1.0, 1.0, 0.0]), np.diag([0.0, 0.0, 1.0])
# Where a sensor is, and how it errs: measured turn = scale * true turn + bias * seconds.
IDEAL_SENSOR = {'x': 0.0, 'y': 0.0, 'yaw': 0.0, 'time_offset': 0.0, 'scale': 1.0, 'bias': 0.0}


@dataclass(frozen=True, eq=False)
class Displacements:
    """The motion of a sensor's own frame from each `start` to its `end`, on the sensor's clock.

    Attributes:
        measured: x, y and turn in the frame at `start`, shape (n, 3).
        noise: Their covariance as far as the sensor knows it, up to a factor, shape (n, 3, 3).
        unseen: UNSEEN along each direction that was not measured, shape (n, 3, 3).
    """

    start: Array
    end: Array
    measured: Array
    noise: Array
    unseen: Array

    def __len__(self) -> int:
        return len(self.start)

    def __getitem__(self, rows: Mask | NDArray[np.intp]) -> 'Displacements':
        return Displacements(*(column[rows] for column in vars(self).values()))

    @property
    def is_complete(self) -> Mask:
        """Marks those that were measured in every direction."""
        return np.asarray(~self.unseen.any(axis=(1, 2)))

    @property
    def shows_anything(self) -> Mask:
        """Marks those that were measured in some direction."""
        return np.asarray(np.trace(self.unseen, axis1=1, axis2=2) < 2.5 * UNSEEN)

    def predicted(self, path: Trajectory, sensor: Values) -> Array:
        """Return what a sensor with the values of IDEAL_SENSOR's keys would have measured."""
        motion = relative_motion(
            *(sensor_pose(path, sensor, times) for times in (self.start, self.end))
        )
        motion[:, 2] = sensor['scale'] * motion[:, 2] + sensor['bias'] * (self.end - self.start)
        return motion

    def errors(self, path: Trajectory, sensor: Values) -> Array:
        """Return the measured motion less the predicted, shape (n, 3)."""
        errors = self.measured - self.predicted(path, sensor)
        errors[:, 2] = wrap(errors[:, 2])
        return errors


def sensor_values(values: Values, name: str) -> dict[str, float]:
    """Return one sensor's values, which a fit keeps under keys such as `scan.yaw`."""
    return {key: values.get(f'{name}.{key}', ideal) for key, ideal in IDEAL_SENSOR.items()}


def sensor_pose(
    path: Trajectory, sensor: Mapping[str, float], times: Array
) -> tuple[Points, Array]:
    """Return the position and heading of a sensor at times on its own clock."""
    return path.at(times + sensor['time_offset'], complex(sensor['x'], sensor['y']), sensor['yaw'])


def relative_motion(first: tuple[Points, Array], second: tuple[Points, Array]) -> Array:
    """Return x, y and turn of each second pose in the frame of the first, shape (n, 3)."""
    step = (second[0] - first[0]) * np.exp(-1j * first[1])
    return np.column_stack([step.real, step.imag, second[1] - first[1]])


def of_poses(track: PoseTrack, start: Array, end: Array) -> Displacements:
    """Return the motion between the poses that are next after each `start` and `end`."""
    rows = np.minimum(np.searchsorted(track.times, [start, end]), len(track.times) - 1)
    first, last = np.unique(rows[:, rows[0] < rows[1]], axis=1)
    positions, headings = track.poses[:, 0] + 1j * track.poses[:, 1], track.poses[:, 2]
    motion = relative_motion(*((positions[row], headings[row]) for row in (first, last)))
    motion[:, 2] = wrap(motion[:, 2])
    none = np.zeros((len(first), 3, 3))
    found = Displacements(track.times[first], track.times[last], motion, none, none)
    return heading_only(found) if track.leans == 'filter' else found


def of_gyro(track: GyroTrack, seconds: float) -> Displacements:
    """Return the turn within consecutive spans of about this length, except across gaps."""
    times, periods = track.times, np.diff(track.times)
    turned = np.append(0.0, np.cumsum(periods * (track.rates[1:] + track.rates[:-1]) / 2))
    gaps = np.append(0, np.cumsum(periods > max(0.2, 3 * float(np.median(periods)))))
    edges = np.flatnonzero(np.diff(np.floor((times - times[0]) / seconds), prepend=-1))
    first, last = edges[:-1], edges[1:]
    motion = np.zeros((len(first), 3))
    motion[:, 2] = turned[last] - turned[first]
    none = np.zeros((len(first), 3, 3))
    found = Displacements(times[first], times[last], motion, none, none)
    return heading_only(found)[gaps[first] == gaps[last]]


def heading_only(found: Displacements) -> Displacements:
    """Return the displacements without their travel."""
    return replace(
        found, measured=found.measured * [0, 0, 1], unseen=found.unseen + UNSEEN * POSITION
    )
