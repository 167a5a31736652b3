"""Scores a run's figure of eight, by the best measure of the true path that its log has."""

from collections.abc import Sequence

import numpy as np

from sysid_ros.data.log import Array, Log
from sysid_ros.data.recorded_run import RecordedFigure
from sysid_ros.data.sensor_log import SensorLog
from sysid_ros.motion.result.trial import TrialPass, TrialResult
from sysid_ros.motion.wheels import is_closed, odometry_ratios
from sysid_ros.sensors.dead_reckoning import Points
from sysid_ros.sensors.result import OdometryCalibration
from sysid_ros.text import join_words

_KEPT = 120  # points of a path in the result
_SAME_POSE = 1e-5  # the event's poses are rounded
_LONGEST_GAP = 0.5  # s of a reference
_ON_PATH = 0.15  # of the radius; a pass that strays is broken off further out
_GAIN, _LEAST_GAIN = 0.7, 0.02  # of the plain error; of the lookahead, to which errors scale


def score_trial(log: Log, odometry: OdometryCalibration | None) -> TrialResult | None:
    """Return the trial's result, if the log's run was to drive one."""
    passes = {one.compensated: one for one in log.figures}
    if len(passes) < 2:
        if log.settings.get('trial') is not True:
            return None
        reason = log.origin.get('no_figure', 'the run ended early')
        return TrialResult(detail=f'The figure of eight was not driven: {reason}.')
    figure = passes[True]
    poses = [np.array(passes[key].poses) for key in (False, True)]
    reference, paths = _true_paths(poses, log.sensors, odometry)
    plain, compensated = (
        _scored(passes[key], path, _from_start(own))
        for key, path, own in zip((False, True), paths, poses, strict=True)
    )
    worthwhile, detail = _finding(plain, compensated, figure)
    return TrialResult(
        worthwhile=worthwhile,
        detail=detail,
        reference=reference,
        radius=figure.radius,
        speed=figure.speed,
        lookahead=figure.lookahead,
        plain=plain,
        compensated=compensated,
    )


def distances_from_figure(points: Points, radius: float) -> Array:
    """Return how far each point is from a figure of eight that starts at zero, along real x."""
    centres = np.array([[1j], [-1j]]) * radius
    return np.asarray(np.abs(np.abs(points - centres) - radius).min(axis=0))


def _true_paths(
    poses: list[Array], logs: Sequence[SensorLog], odometry: OdometryCalibration | None
) -> tuple[str, list[Points]]:
    """Return the name of the best measure, and each pass's path by it."""
    for log in logs:
        paths = [path for own in poses if (path := _by_reference(own, log)) is not None]
        if log.reference and len(paths) == len(poses):
            return log.reference.name, paths
    if odometry and odometry.accepted and any(map(is_closed, ratios := odometry_ratios(odometry))):
        values = [r.value if is_closed(r) else n for r, n in zip(ratios, (1, 1, 0), strict=True)]
        name = f'the odometry, corrected by {join_words(odometry.sources)}'
        return name, [_corrected(own, *values) for own in poses]
    return 'the odometry', [_from_start(own) for own in poses]


def _from_start(poses: Array) -> Points:
    places = poses[:, 0] + 1j * poses[:, 1]
    return np.asarray((places - places[0]) * np.exp(-1j * poses[0, 2]))


def _corrected(poses: Array, speed: float, turn: float, veer: float) -> Points:
    headings = np.unwrap(poses[:, 2] - poses[0, 2])
    steps = np.diff(_from_start(poses)) * np.exp(-0.5j * (headings[1:] + headings[:-1]))
    turns = turn * np.diff(headings) + veer * steps.real
    steps = speed * steps * np.exp(1j * (np.cumsum(turns) - turns / 2))
    return np.concatenate(([0j], np.cumsum(steps)))


def _by_reference(poses: Array, log: SensorLog) -> Points | None:
    """Return the base's path by an independent pose, whose frame and mounting are fitted."""
    own, true = log.odometry, log.reference
    if not (own and true) or true.leans:
        return None
    # The event holds poses of the odometry, so they give their own times on the log's clock.
    places = own.poses[:, 0] + 1j * own.poses[:, 1]
    rows = np.array([np.abs(places - complex(x, y)).argmin() for x, y, _ in poses])
    times, path = own.times[rows], _from_start(poses)
    is_found = np.abs(own.poses[rows, :2] - poses[:, :2]).max(axis=1) < _SAME_POSE
    after = np.clip(np.searchsorted(true.times, times), 1, len(true.times) - 1)
    is_found &= np.abs(true.times[[after - 1, after],] - times).max(axis=0) < _LONGEST_GAP
    if is_found.mean() < 0.9:
        return None
    times, path = times[is_found], path[is_found]
    marker = np.interp(times, true.times, true.poses[:, 0] + 1j * true.poses[:, 1])
    facing = np.exp(1j * np.interp(times, true.times, np.unwrap(true.poses[:, 2])))
    columns = np.column_stack((marker - marker[0], facing - facing[0], np.ones(len(times))))
    weights = np.linalg.lstsq(columns, path, rcond=None)[0]
    return np.asarray(columns[:, :2] @ weights[:2] / abs(weights[0])) if weights[0] else None


def _scored(figure: RecordedFigure, path: Points, by_odometry: Points) -> TrialPass:
    def error(points: Points) -> float:
        return float(np.sqrt(np.mean(distances_from_figure(points, figure.radius) ** 2)))

    kept = path[np.linspace(0, len(path) - 1, min(len(path), _KEPT)).astype(int)].round(4)
    x, y = tuple(kept.real.tolist()), tuple(kept.imag.tolist())
    return TrialPass(figure.complete, error(path), error(by_odometry), x, y)


def _finding(plain: TrialPass, compensated: TrialPass, figure: RecordedFigure) -> tuple[bool, str]:
    """Return whether compensation is worth running, and why."""

    def is_better(before: float, after: float) -> bool:
        return after < _GAIN * before and before - after > _LEAST_GAIN * figure.lookahead

    errors = f'{1000 * plain.error:.1f} to {1000 * compensated.error:.1f} mm'
    if not compensated.complete:
        remedy = 'Do not compensate without a longer lookahead.'
        end = _from_start(np.array(figure.poses))[-1:]
        if distances_from_figure(end, figure.radius)[0] < _ON_PATH * figure.radius:
            remedy = (
                f'It kept to the path but was far slower than {figure.speed:.2f} m/s, as in a '
                'dead-band that the run did not find. Calibrate with a longer duration.'
            )
        return False, (
            'With compensation the robot did not complete the figure, so this trial shows no gain. '
            + remedy
        )
    if not plain.complete:
        return True, (
            f'Only with compensation did the robot complete the figure, with an error of '
            f'{1000 * compensated.error:.1f} mm.'
        )
    if is_better(plain.error, compensated.error):
        return True, f'Compensation cuts the path error from {errors}.'
    if is_better(compensated.error / 2, compensated.odometry_error):
        return False, (
            f'Compensation is not worth running yet: the path error goes from {errors}, and most '
            "of it is the odometry's. Correct that first."
        )
    return False, (
        f'Compensation is not worth running at {figure.speed:.2f} m/s: the path error goes from '
        f'{errors}. If you drive much faster, try it at that speed.'
    )
