"""The odometry and the lidar before and after their correction, on held-out driving."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sysid_ros.data.sensor_log import Array
from sysid_ros.sensors.dead_reckoning import Points, Trajectory, Values, wrap
from sysid_ros.sensors.displacements import (
    IDEAL_SENSOR,
    Displacements,
    relative_motion,
    sensor_pose,
    sensor_values,
)
from sysid_ros.sensors.estimation import solve
from sysid_ros.sensors.joint_fit import JointFit
from sysid_ros.sensors.scan_matching import Pairs
from sysid_ros.sensors.scan_motion import Lidar

_TRAINING_SHARE = 0.7
_DRIFT_SECONDS = 10.0
_MOST_FILLED = 0.2  # of a window's motion that the odometry may supply where the sensor has none
_FEWEST_DISPLACEMENTS = 8


@dataclass(frozen=True, eq=False)
class ReferencePath:
    """The base's poses by the best outside measure, at times on the odometry's clock.

    Attributes:
        filled: The motion up to each time, in m, that the corrected odometry had to supply.
    """

    times: Array
    positions: Points
    headings: Array
    filled: Array


@dataclass(frozen=True, eq=False)
class SensorHoldout:
    """A fit to the first 70 % of the motion, to be scored on the rest, which begins at `split`.

    Attributes:
        is_driver_known: The uncorrected odometry is the robot's own. Otherwise it rests on sizes
            that were guessed, and there is no `before`.
    """

    fit: JointFit
    split: float
    values: Values
    is_driver_known: bool

    @classmethod
    def of(cls, fit: JointFit, is_driver_known: bool) -> 'SensorHoldout | None':
        """Fit the training part. Return None if it is too short."""
        problem, times = fit.solution.problem, fit.odometry.times
        progress = fit.odometry.progress(times)
        split = float(np.interp(_TRAINING_SHARE * progress[-1], progress, times))
        sources = {name: one[one.end < split] for name, one in problem.sources.items()}
        if min(map(len, sources.values())) < _FEWEST_DISPLACEMENTS:
            return None
        training = solve(replace(problem, sources=sources), fit.solution.values)
        return cls(fit, split, training.values, is_driver_known)

    @cached_property
    def path(self) -> Trajectory:
        """The odometry with the training part's correction."""
        return self.fit.odometry.corrected(self.values)

    @cached_property
    def reference(self) -> ReferencePath:
        """The held-out path: the best measure's displacements, laid end to end."""
        measures, odometry = self.fit.measures, self.fit.odometry
        name = next(iter(measures.guesses))
        sensor = sensor_values(self.values, name)
        found = self.fit.solution.problem.sources[name]
        found = measures.short(name, odometry) if name == 'reference' else found
        found = found[found.is_complete] if measures.sees_travel(name) else found
        found = _end_to_end(found[found.start >= self.split])
        times = np.column_stack([found.start, found.end]).ravel()
        poses = sensor_pose(self.path, sensor, times)
        steps = relative_motion(*((poses[0][rows], poses[1][rows]) for rows in np.s_[:-1, 1:]))
        steps[::2] += found.errors(self.path, sensor) * [*[measures.sees_travel(name)] * 2, 1]
        headings = np.cumsum(np.append(poses[1][:1], steps[:, 2]))
        travel = (steps[:, 0] + 1j * steps[:, 1]) * np.exp(1j * headings[:-1])
        positions, headings = np.cumsum(np.append(poses[0][:1], travel)), headings - sensor['yaw']
        positions -= complex(sensor['x'], sensor['y']) * np.exp(1j * headings)
        times = times + sensor['time_offset']
        filled = np.diff(odometry.progress(times), prepend=0.0) * (np.arange(len(times)) % 2 == 0)
        return ReferencePath(times, positions, headings, np.cumsum(filled))

    def drift(self) -> dict[str, float]:
        """Return the RMS errors of dead reckoning before and after, as the result names them."""
        true, odometry = self.reference, self.fit.odometry
        seconds = min(_DRIFT_SECONDS, float(np.ptp(true.times)) * 0.7) if len(true.times) else 0.0
        last = np.searchsorted(true.times, true.times + seconds)
        first, last = np.flatnonzero(last < len(true.times)), last[last < len(true.times)]
        moved = odometry.progress(true.times[last]) - odometry.progress(true.times[first])
        kept = true.filled[last] - true.filled[first] < _MOST_FILLED * moved
        kept &= odometry.covers(true.times[first], true.times[last])
        if seconds < 2 or not kept.any():
            return {}
        ends = first[kept], last[kept]
        motion = relative_motion(*((true.positions[rows], true.headings[rows]) for rows in ends))
        found = {'drift_seconds': round(seconds, 1)}
        paths = {'before': odometry.as_logged} if self.is_driver_known else {}
        for when, path in (paths | {'after': self.path}).items():
            errors = motion - relative_motion(*(path.at(true.times[rows]) for rows in ends))
            found[f'heading_drift_{when}'] = float(np.sqrt(np.mean(wrap(errors[:, 2]) ** 2)))
            if self.fit.measures.sees_travel(next(iter(self.fit.measures.guesses))):
                found[f'drift_{when}'] = float(np.sqrt(np.mean(errors[:, :2] ** 2) * 2))
        return found

    @cached_property
    def pairs(self) -> Pairs:
        """The held-out pairs of scans."""
        lidar, pairs = self.fit.measures.lidar, self.fit.pairs
        return pairs[:, lidar.times[pairs[0]] >= self.split] if lidar else pairs

    def placements(self) -> dict[str, tuple[Lidar, Trajectory, Values]]:
        """Return what places the scans `before` and `after` the calibration."""
        lidar = self.fit.measures.lidar
        assert lidar
        logged = lidar.track.mounting
        x, y, *_, yaw = logged.pose if logged else (0.0,) * 6
        stated = IDEAL_SENSOR | {'x': x, 'y': y, 'yaw': yaw}
        as_logged = Lidar(lidar.track, bool(logged and logged.upside_down))
        return {
            'before': (as_logged, self.fit.odometry.as_logged, stated),
            'after': (lidar, self.path, sensor_values(self.values, 'scan')),
        }

    def scan_errors(self) -> dict[str, float]:
        """Return the median distance between held-out scans: `error_before` and `error_after`."""
        pairs = self.pairs[:, :: 1 + self.pairs.shape[1] // 60]
        return {
            f'error_{when}': float(np.median(apart))
            for when, (lidar, path, sensor) in self.placements().items()
            if pairs.size and (apart := lidar.distances(pairs, path, sensor)).size
        }


def _end_to_end(found: Displacements) -> Displacements:
    """Return displacements that do not overlap, each the first that begins after the last."""
    rows, free = [], -np.inf
    for row, (start, end) in enumerate(zip(found.start.tolist(), found.end.tolist(), strict=True)):
        if start >= free:
            rows.append(row)
            free = end
    return found[np.array(rows, np.intp)]
