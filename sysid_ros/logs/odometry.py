"""Body-frame velocities from odometry: its twist or its pose, whichever the evidence supports.

Of over 65,536 messages with a filled twist, stretches of motion from all over the log are compared.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from sysid_ros.bases.car import STEER, USUAL_WHEELBASE
from sysid_ros.bases.planar import AXES
from sysid_ros.data.log import Array
from sysid_ros.data.streams import Integers, Mask, Stream
from sysid_ros.errors import InputError
from sysid_ros.identify.rolling_mean import moving_average_length
from sysid_ros.logs.pose_path import PosePath
from sysid_ros.logs.records import ReadReport
from sysid_ros.logs.twist_lag import twist_lag

Commands = Mapping[str, Callable[[Array], Array]]  # by commanded axis, the command at given times

LEAST_LAG = 0.01  # s by which a twist may trail the pose; from twice that and a step, it is told
_NEAR = 4 / 3  # a ratio within this factor of another is taken for it
_STRETCH, _STRETCHES = 1024, 8  # messages, and how many such vote for each kind of motion
_LONG = 64 * _STRETCH


@dataclass(frozen=True, eq=False)
class BodyVelocities:
    """Body-frame velocities or travel by axis, at each of n odometry messages.

    Attributes:
        velocities: The axes that come from the twist, in the body frame.
        positions: The axes that come from the pose: travel along the body axis, or heading.
        kept: False where the pose is needed and missing.
        jumped: True for the first message after a jump of a pose that is needed.
    """

    velocities: dict[str, Array]
    positions: dict[str, Array]
    kept: Mask
    jumped: Mask


def body_velocities(
    odometry: Stream, times: Array, commanded: Commands, report: ReadReport, source: str = 'auto'
) -> BodyVelocities:
    """Return each axis's motion from the twist or the pose, by the evidence or as `source` says.

    `source` is 'auto', 'twist' or 'pose'. `times` rise, in seconds.
    """
    velocities = dict(odometry.twist)
    if STEER in commanded:  # the steering shows in the turn rate, which it gives the sign of
        steer, speed = commanded[STEER], commanded.get('x', np.ones_like)
        commanded = {'yaw': lambda at: steer(at) * speed(at) / USUAL_WHEELBASE, **commanded}
        del commanded[STEER]
    everything, nothing = np.ones(len(times), bool), np.zeros(len(times), bool)
    if not odometry.pose and source != 'pose':
        _check_frame(odometry, commanded, report)
        return BodyVelocities(velocities, {}, everything, nothing)
    for axis in AXES:
        velocities.setdefault(axis, np.full(len(times), np.nan))
    x, y, yaw = (odometry.pose.get(axis, np.full(len(times), np.nan)) for axis in AXES)
    if np.isnan(yaw).all() and 'yaw' not in commanded:
        yaw = np.zeros(len(times))  # a publisher that fills no orientation, on a straight run
    posed = np.isfinite(x) & np.isfinite(y) & np.isfinite(yaw)
    if np.count_nonzero(posed) < 3:
        if source == 'pose':
            raise _missing_part_error(odometry.name, 'pose')
        return BodyVelocities(velocities, {}, everything, nothing)

    twists = [velocities[axis] for axis in commanded]
    used: Mask | Integers = posed
    if len(times) > _LONG and posed.all() and not any(map(_is_empty, twists)):
        used = _active_rows([x, y, yaw, *twists])
    path = PosePath(times[used], x[used], y[used], yaw[used])
    if path.is_world_frame(velocities['x'][used], velocities['y'][used]):
        turned = (velocities['x'] + 1j * velocities['y']) * np.exp(-1j * yaw)
        velocities.update(x=turned.real.copy(), y=turned.imag.copy())
        for axis in {'x', 'y'}.intersection(commanded):
            detail = f'The twist on {odometry.name} is in the world frame, and was rotated into '
            report.inform('odometry', detail + 'the body frame.', axis)
            report.origin.setdefault('twist_faults', {})[axis] = 'frame'

    by_pose = []
    for axis in filter(commanded.__contains__, AXES):
        twist = velocities[axis]
        if used is posed and _is_empty(twist) and path.moves_without(axis, twist[posed]):
            if source == 'twist':
                raise _missing_part_error(odometry.name, f'twist of {axis}')
            lacks = f'leaves the twist of {axis} empty' if odometry.twist else 'has no twist'
            report.inform('odometry', f'{odometry.name} {lacks}, so its pose is used.', axis)
            if odometry.twist and not np.isnan(twist).all():
                report.origin.setdefault('twist_faults', {})[axis] = 'empty'
            by_pose.append(axis)
        else:
            report.origin['has_twist_and_pose'] = True
            both = _TwistPoseComparison(odometry.name, axis, times[used], twist[used], path, report)
            if both.choose(source, commanded[axis]) == 'pose':
                report.origin.setdefault('velocity_source', {})[axis] = 'pose'
                by_pose.append(axis)

    positions, jumped = {}, nothing.copy()
    if by_pose and used is not posed:
        path = PosePath(times, x, y, yaw)
    for axis in by_pose:
        del velocities[axis]
        positions[axis] = np.full(len(times), np.nan)
        positions[axis][posed] = np.concatenate([[0], np.cumsum(path.steps[axis])])
        if axis == 'yaw':
            positions[axis] += yaw[posed][0]
        jumped[np.flatnonzero(posed)[1:][path.jumps(axis)]] = True
    return BodyVelocities(velocities, positions, posed if positions else everything, jumped)


@dataclass(frozen=True, eq=False)
class _TwistPoseComparison:
    """Compares the twist with the pose on one axis of a topic that has both."""

    topic: str
    axis: str
    times: Array
    twist: Array
    path: PosePath
    report: ReadReport

    def choose(self, source: str, commands: Callable[[Array], Array]) -> str:
        """Return 'twist' or 'pose', and report where the two differ."""
        travel = np.append(0, np.cumsum(self.path.steps[self.axis]))
        lag, error = twist_lag(self.times, self.twist, travel) or (0.0, 0.0)
        if abs(lag) > max(LEAST_LAG, 5 * error):
            self.report.origin.setdefault('twist_lag', {})[self.axis] = round(lag, 3)
        late = abs(lag) > max(2 * LEAST_LAG, self.path.period, 5 * error)
        compare = self.path.filtered_disagreement if late and lag > 0 else self.path.disagreement
        if (ratio := compare(self.axis, self.twist)) is not None:
            source = self._by_scale(source, ratio, commands(self.times))
        if late:
            source = self._by_lag(source, lag)
        return 'twist' if source == 'auto' else source

    def _by_scale(self, source: str, ratio: float, commands: Array) -> str:
        """Choose between a twist and a pose of unequal scale: a gain near 1 is likelier."""
        by_twist, by_pose = (
            abs(math.log(gain)) if gain > 0 else math.inf
            for gain in self.path.gains(self.axis, self.twist, commands)
        )
        why = 'as velocity_source asks'
        if source == 'auto':
            alike = 1 / _NEAR < ratio < _NEAR
            source = 'pose' if by_pose < by_twist and not alike else 'twist'
            clear = abs(by_pose - by_twist) > math.log(_NEAR)
            why = 'as it is nearer the commands' if clear else 'though either may be right'
        other = 'twist' if source == 'pose' else 'pose'
        wrong = 'twist' if by_pose < by_twist - 0.1 else 'pose' if by_twist < by_pose - 0.1 else ''
        self.report.origin.setdefault('twist_faults', {})[self.axis] = f'{wrong} scale'.strip()
        self.report.origin.setdefault('twist_ratio', {})[self.axis] = float(f'{ratio:.4g}')
        self.report.warn(
            'odometry',
            f'The twist of {self.axis} on {self.topic} is {ratio:.3g} times the rate of its '
            f'pose{_explain_ratio(ratio, self.axis)}. The {source} is used, {why}. Correct the '
            f'publisher, or set velocity_source to {other} to fit that.',
            self.axis,
        )
        return source

    def _by_lag(self, source: str, lag: float) -> str:
        """Choose the pose if the twist lags it, except by a rolling mean, which the fit models."""
        period, twist = self.path.period, self.twist[np.isfinite(self.twist)]
        count = moving_average_length(np.diff(twist, 2))
        averaged = count and abs(lag - (count - 1) / 2 * period) <= max(2 * LEAST_LAG, period)
        if source == 'auto':
            source = 'twist' if averaged or lag < 0 else 'pose'
        cause = 'a rolling mean' if averaged else 'a low-pass filter'
        meaning = f'behind its pose, as after {cause}' if lag > 0 else 'ahead of its pose'
        self.report.inform(
            'twist_lag',
            f'The twist of {self.axis} on {self.topic} is {abs(lag):.3f} s {meaning}. The {source} '
            'is used.',
            self.axis,
        )
        return source


def _missing_part_error(topic: str, part: str) -> InputError:
    return InputError(f'{topic} has no {part}, which velocity_source asks for. Set that to auto.')


def _is_empty(twist: Array) -> bool:
    # Not "all": a publisher that fills no twist may still send a stray value.
    return bool(np.count_nonzero(np.isnan(twist) | (twist == 0)) > 0.99 * len(twist))


def _active_rows(columns: list[Array]) -> Integers:
    """The rows of stretches in which each column varies much, evenly spread over the log."""
    count, chosen = len(columns[0]) // _STRETCH, []
    for column in columns:
        probes = column[: count * _STRETCH].reshape(count, -1)[:, ::61]
        variety = np.nan_to_num(probes).std(axis=1)
        active = np.flatnonzero(variety >= np.sort(variety)[-_STRETCHES] / 4)
        chosen.append(active[np.linspace(0, len(active) - 1, _STRETCHES).astype(np.intp)])
    return (np.unique(chosen)[:, None] * _STRETCH + np.arange(_STRETCH)).ravel()


def _explain_ratio(ratio: float, axis: str) -> str:
    """What a ratio of twist to pose suggests, as the end of a sentence."""
    causes = ['one of them has the wrong sign'] if ratio < 0 else []
    for factor, cause in (
        (180 / np.pi, 'the twist seems to be in degrees per second, not radians'),
        (np.pi / 180, 'the twist seems to be turned into radians twice, or the pose never'),
    ):
        if axis == 'yaw' and 1 / _NEAR < abs(ratio) / factor < _NEAR:
            causes.append(cause)
    return ': ' + (', and '.join(causes) or 'a unit, a scale or a frame is wrong')


def _check_frame(odometry: Stream, commanded: Commands, report: ReadReport) -> None:
    """Warn of uncommanded sideways motion, the only sign of a world frame if there is no pose."""
    if 'x' not in commanded or 'y' in commanded or not {'x', 'y'} <= odometry.twist.keys():
        return
    x, y = (np.nan_to_num(odometry.twist[axis]) for axis in ('x', 'y'))
    if len(y) < 20:
        return
    forward, sideways, jitter = (np.percentile(np.abs(v), 90) for v in (x, y, np.diff(y)))
    if sideways > max(forward / 2, 3 * jitter):
        report.warn(
            'odometry',
            f'{odometry.name} shows the robot moving sideways, which was never commanded, so its '
            'twist may be in the world frame. Give a PoseStamped or Odometry as --odom-topic.',
            'x',
        )
