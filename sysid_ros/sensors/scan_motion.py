"""A lidar's displacements: which scans are paired, and their correction for motion in the sweep."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from sysid_ros.data.sensor_log import Array, ScanTrack
from sysid_ros.sensors.dead_reckoning import OdometrySteps, Points, Trajectory, Values
from sysid_ros.sensors.displacements import Displacements, relative_motion, sensor_pose
from sysid_ros.sensors.point_clouds import PointClouds, range_noise
from sysid_ros.sensors.scan_matching import Pairs, distances, match, rotation_by_correlation

_MOST_SCANS = 600
_MOST_NEIGHBOURS = 100
_BASELINE = 0.25  # m of `OdometrySteps.progress` between the scans of a pair
_LEAST_BASELINE = 0.02
_SECONDS_APART = (0.4, 2.0)
_CLEARLY_SHARPER = 0.97


@dataclass(frozen=True, eq=False)
class Lidar:
    """A log's scans, as seen from above.

    Attributes:
        upside_down: The beams' angles run clockwise on the robot.
        sweep: 1 if the beams are measured in the order of their index, -1 in the reverse order, and
            0 all at once. None takes the times that the messages state.
    """

    track: ScanTrack
    upside_down: bool = False
    sweep: int | None = None

    @cached_property
    def _middle_beams(self) -> Array:
        """The index of the middle of each scan, whose length may vary."""
        whole_turn = 2 * np.pi / np.maximum(np.abs(self.track.angle_increment), 1e-9)
        return np.asarray((np.minimum(whole_turn, self.track.ranges.shape[1]) - 1) / 2)

    @cached_property
    def times(self) -> Array:
        """The time of the middle of each sweep, by its stamp."""
        return np.asarray(self.track.times + self._middle_beams * self._stated_increments)

    @cached_property
    def _period(self) -> float:
        return float(np.median(np.diff(self.track.times)))

    @cached_property
    def _stated_increments(self) -> Array:
        """The messages' `time_increment`, unless a sweep would then outlast its period."""
        stated = self.track.time_increment
        return np.where(2 * self._middle_beams * np.abs(stated) < 1.5 * self._period, stated, 0.0)

    def points(
        self, rows: NDArray[np.intp], path: Trajectory | None = None, sensor: Values | None = None
    ) -> Points:
        """Return the returns of some scans. With a path, each is placed by the pose at its time."""
        track, beams = self.track, np.arange(self.track.ranges.shape[1])
        angles = track.angle_min[rows, None] + track.angle_increment[rows, None] * beams
        angles *= -1 if self.upside_down else 1
        if path is None or sensor is None:
            return np.asarray(track.ranges[rows] * _unit_vectors(angles))
        increments = self._stated_increments[rows]
        if self.sweep is not None:
            spinning = self._period * np.abs(track.angle_increment[rows]) / (2 * np.pi)
            increments = self.sweep * np.where(increments, np.abs(increments), spinning)
        # The motion within a sweep is a parabola through its start, its middle and its end.
        half, middle = increments * self._middle_beams[rows], self.times[rows]
        centre = sensor_pose(path, sensor, middle)
        early, late = (
            relative_motion(centre, sensor_pose(path, sensor, middle + side * half)).T[..., None]
            for side in (-1, 1)
        )
        share = beams / np.maximum(self._middle_beams[rows, None], 1) - 1
        x, y, turn = share * ((late - early) / 2 + share * (late + early) / 2)
        return np.asarray(x + 1j * y + track.ranges[rows] * _unit_vectors(angles + turn))

    def clouds(
        self, pairs: Pairs, path: Trajectory | None = None, sensor: Values | None = None
    ) -> tuple[PointClouds, Pairs]:
        """Return the scans of some pairs, and the pairs as rows of those."""
        rows, places = np.unique(pairs, return_inverse=True)
        noise = range_noise(self.track.ranges[rows].astype(float))
        return PointClouds.of(self.points(rows, path, sensor), noise), places.reshape(2, -1)

    def neighbours(self, odometry: OdometrySteps) -> Displacements:
        """Match scans that are so close in time that no guess of their motion is needed."""
        gap = max(1, round(0.2 / self._period))
        first = _evenly(odometry.progress(self.times[:-gap]), _MOST_NEIGHBOURS)
        first = first[self.times[first + gap] - self.times[first] < 3 * gap * self._period]
        pairs, guess = np.array([first, first + gap]), np.zeros((len(first), 3))
        points = self.points(pairs.ravel())
        guess[:, 2] = rotation_by_correlation(points, np.arange(len(points)).reshape(2, -1))
        found = match(*self.clouds(pairs), guess, (0.2, 0.1, 0.05, 0.02, 0.01))
        return Displacements(self.times[pairs[0]], self.times[pairs[1]], *found)

    def pairs(self, odometry: OdometrySteps, time_offset: float) -> Pairs:
        """Choose scans evenly over the motion, and give each a partner a little further on."""
        progress = odometry.progress(self.times + time_offset)
        rows = np.arange(len(progress))
        rows = rows if len(rows) <= _MOST_SCANS else _evenly(progress, _MOST_SCANS)
        times, progress = self.times[rows] + time_offset, progress[rows]
        ahead = np.interp(progress + _BASELINE, progress, times) - times
        later = np.searchsorted(times, times + np.clip(ahead, *_SECONDS_APART) - 1e-3)
        first = np.flatnonzero(later < len(rows))
        later = later[first]
        kept = odometry.covers(times[first] - self._period, times[later] + self._period)
        kept &= progress[later] - progress[first] > _LEAST_BASELINE
        return np.array([rows[first[kept]], rows[later[kept]]])

    def expected(self, pairs: Pairs, path: Trajectory, sensor: Values) -> Array:
        """Return the motion within each pair by the path."""
        first, second = (sensor_pose(path, sensor, self.times[rows]) for rows in pairs)
        return relative_motion(first, second)

    def displacements(
        self, pairs: Pairs, path: Trajectory, sensor: Values, tolerances: tuple[float, ...]
    ) -> Displacements:
        """Match the pairs, starting from the motion that the path gives."""
        guess = self.expected(pairs, path, sensor)
        found = match(*self.clouds(pairs, path, sensor), guess, tolerances)
        return Displacements(self.times[pairs[0]], self.times[pairs[1]], *found)

    def distances(self, pairs: Pairs, path: Trajectory, sensor: Values) -> Array:
        """Return how far the pairs' points lie apart when the path alone places them, in m."""
        return distances(*self.clouds(pairs, path, sensor), self.expected(pairs, path, sensor))

    def with_true_sweep(self, pairs: Pairs, path: Trajectory, sensor: Values) -> 'Lidar':
        """Return the lidar with another order of its beams, if the scans then match clearly better.

        Some drivers state no `time_increment`, and some reverse the beams but not their times.
        """
        turns = [
            np.diff(path.at(self.times[rows] + [[-0.1], [0.1]] + sensor['time_offset'])[1], axis=0)[
                0
            ]
            for rows in pairs
        ]
        pairs = pairs[:, np.argsort(-np.abs(turns[1] - turns[0]))[:30]]
        stated = int(np.sign(np.median(self._stated_increments)))
        errors = {}
        for sweep in (-1, 0, 1):
            clouds, rows = replace(self, sweep=sweep).clouds(pairs, path, sensor)
            motion = match(clouds, rows, self.expected(pairs, path, sensor), (0.05, 0.02, 0.0))[0]
            errors[sweep] = distances(clouds, rows, motion).mean()
        best = min(errors, key=errors.__getitem__)
        return (
            replace(self, sweep=best) if errors[best] < _CLEARLY_SHARPER * errors[stated] else self
        )


def _unit_vectors(angles: Array) -> NDArray[np.complex64]:
    single = angles.astype(np.float32)  # ten times as fast, and right to a micrometre
    return np.asarray(np.cos(single) + 1j * np.sin(single))


def _evenly(progress: Array, count: int) -> NDArray[np.intp]:
    """Return up to `count` rows that divide a rising series evenly."""
    return np.unique(np.searchsorted(progress, np.linspace(progress[0], progress[-1], count)))
