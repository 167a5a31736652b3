"""Charts of the odometry and the lidar before and after their correction, on held-out driving."""

import numpy as np

from sysid_ros.report.page import chart as styles
from sysid_ros.report.page.chart import Chart, Panel, PlotSeries
from sysid_ros.report.page.decimation import random_sample, stride
from sysid_ros.sensors.dead_reckoning import Points, Trajectory
from sysid_ros.sensors.displacements import sensor_pose
from sysid_ros.sensors.holdout import SensorHoldout

_SCANS = 24
_SECONDS = 20.0  # of driving that are drawn
_MOST_POINTS = 4000
_MOST_POSES = 1500
_ACROSS, _UP = 'ahead of the start, m', 'left of the start, m'


def charts(holdout: SensorHoldout | None) -> list[Chart]:
    """Return the scans laid over each other before and after, and the three paths."""
    if not holdout:
        return []
    return [*overlays(holdout), *paths(holdout)]


def overlays(holdout: SensorHoldout) -> list[Chart]:
    """Return the held-out scans before and after the correction, if there are any."""
    fit = holdout.fit
    if 'scan' not in fit.measures.guesses or not (fit.measures.lidar and holdout.pairs.size):
        return []
    rows = np.unique(holdout.pairs)
    times = fit.measures.lidar.times[rows]
    rows = rows[_first_stretch(holdout, times + holdout.values['scan.time_offset'])]
    rows = rows[:: stride(len(rows), _SCANS)]
    clouds = {}
    for when, (lidar, path, sensor) in holdout.placements().items():
        places, headings = sensor_pose(path, sensor, lidar.times[rows])
        points = places[:, None] + lidar.points(rows, path, sensor) * np.exp(1j * headings)[:, None]
        clouds[when] = _from_start(points[np.isfinite(points)], path, float(times[0]))
    # Both get one frame, which a few far returns must not widen.
    low, high = np.percentile([clouds['after'].real, clouds['after'].imag], [1, 99], axis=1)
    low, high = low - 0.08 * (high - low), high + 0.08 * (high - low)
    corners = PlotSeries(styles.UNSEEN, '', *np.transpose([low, high]))
    captions = {
        'before': f'{len(rows)} held-out scans, placed by the odometry, the transform and the '
        'stamps as they stand. Walls that are smeared here smear a map too.',
        'after': 'The same scans, placed by the corrected odometry alone. They were not matched, '
        'and the correction was fitted without them.',
    }
    found = []
    for when, cloud in clouds.items():
        both = np.column_stack([cloud.real, cloud.imag])
        inside = both[((both > low) & (both < high)).all(axis=1)]
        dots = PlotSeries(
            styles.RETURNS, '', *random_sample(inside[:, 0], inside[:, 1], _MOST_POINTS)
        )
        panel = Panel(_UP, [corners, dots])
        found.append(Chart(f'Scans {when}', captions[when], _ACROSS, [panel], to_scale=True))
    return found


def paths(holdout: SensorHoldout) -> list[Chart]:
    """Return the chart of the held-out path by each odometry and the reference, if there is one."""
    true, measures = holdout.reference, holdout.fit.measures
    if len(true.times) < 4:
        return []
    rows = _first_stretch(holdout, true.times)
    rows = rows[:: stride(len(rows), _MOST_POSES)]
    times = true.times[rows]
    fine = np.linspace(times[0], times[-1], _MOST_POSES // 3)
    reference = (true.positions[rows] - true.positions[0]) * np.exp(-1j * true.headings[0])
    before, after = (
        _from_start(path.at(fine)[0], path, float(times[0]))
        for path in (holdout.fit.odometry.as_logged, holdout.path)
    )
    curves = [
        PlotSeries(styles.OLD_PATH, 'odometry now', before.real, before.imag),
        PlotSeries(styles.CURVE, 'corrected', after.real, after.imag),
        PlotSeries(styles.FIXES, 'reference', reference.real, reference.imag),
    ]
    caption = f'{times[-1] - times[0]:.0f} s of held-out driving, from one start. '
    if measures.sees_travel(next(iter(measures.guesses))):
        caption += 'The corrected odometry should stay on the reference.'
    else:
        caption += "The reference has the measured heading, but the odometry's distance."
    is_judged = holdout.is_driver_known
    panel = Panel(_UP, curves if is_judged else curves[1:])
    return [Chart('Path by odometry', caption, _ACROSS, [panel], to_scale=True)]


def _first_stretch(holdout: SensorHoldout, times: np.ndarray) -> np.ndarray:
    """Return the rows of the first times that unbroken odometry joins, for a while at most."""
    joined = holdout.fit.odometry.covers(np.full(len(times), times[0]), times)
    seconds = _SECONDS if 'scan' in holdout.fit.measures.guesses else np.inf
    return np.flatnonzero(joined & (times <= times[0] + seconds) | (times == times[0]))


def _from_start(points: Points, path: Trajectory, start: float) -> Points:
    """Return points in the frame that the base has at this time."""
    place, heading = path.at(np.array([start]))
    return np.asarray((points - place) * np.exp(-1j * heading))
