"""Body-frame velocities from odometry, with its twist checked against its pose.

The two are compared over windows of half a second, in which the pose's noise cancels but for its
ends. The windows vote, so a spike or a jump of the pose sways nothing. Of a long log whose twist is
filled, stretches of motion from all over it vote.
"""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from sysid_ros.axes import AXES
from sysid_ros.logs.records import Integers, Mask, Notes, Stream
from sysid_ros.logs.twist_lag import twist_lag
from sysid_ros.motion.log import Array

WINDOW = 0.5  # s
MIN_TRAVEL = 0.005  # m or rad in a window, below which nothing is concluded
MIN_VOTES = 3
MAX_RATIO = 4 / 3  # between twist and pose, before they are said to disagree
LEAST_LAG = 0.02  # s; a twist that trails the pose by less, or by under a step, is not reported
_NOISE_FACTOR = 8  # travel counts from this many standard deviations of the pose
_STRETCH, _STRETCHES = 1024, 8  # messages, and how many such vote for each kind of motion
_LONG = 64 * _STRETCH


@dataclass(frozen=True, eq=False)
class Motion:
    """What odometry says, at each of its n messages.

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


def interpret(odometry: Stream, times: Array, commanded: Collection[str], notes: Notes) -> Motion:
    """Choose each axis's source. `times` are in seconds, and rise strictly."""
    velocities = dict(odometry.twist)
    everything, nothing = np.ones(len(times), bool), np.zeros(len(times), bool)
    if not odometry.pose:
        _check_frame(odometry, commanded, notes)
        return Motion(velocities, {}, everything, nothing)
    for axis in AXES:
        velocities.setdefault(axis, np.full(len(times), np.nan))
    x, y, yaw = (odometry.pose[axis] for axis in AXES)
    if np.isnan(yaw).all() and 'yaw' not in commanded:
        yaw = np.zeros(len(times))  # a publisher that fills no orientation, on a straight run
    posed = np.isfinite(x) & np.isfinite(y) & np.isfinite(yaw)
    if np.count_nonzero(posed) < 3:
        return Motion(velocities, {}, everything, nothing)

    twists = [velocities[axis] for axis in commanded]
    used: Mask | Integers = posed
    if len(times) > _LONG and posed.all() and not any(map(_is_empty, twists)):
        used = _voters([x, y, yaw, *twists])
    path = _Path(times[used], x[used], y[used], yaw[used])
    if path.is_world_frame(velocities['x'][used], velocities['y'][used]):
        turned = (velocities['x'] + 1j * velocities['y']) * np.exp(-1j * yaw)
        velocities.update(x=turned.real.copy(), y=turned.imag.copy())
        for axis in {'x', 'y'}.intersection(commanded):
            detail = f'The twist on {odometry.name} is in the world frame, and was rotated into '
            notes.tell('odometry', detail + 'the body frame.', axis)

    positions, jumped = {}, nothing.copy()
    for axis in filter(commanded.__contains__, AXES):
        twist = velocities[axis]
        if used is posed and _is_empty(twist) and path.moves_without(axis, twist[posed]):
            del velocities[axis]
            positions[axis] = np.full(len(times), np.nan)
            positions[axis][posed] = np.concatenate([[0], np.cumsum(path.steps[axis])])
            if axis == 'yaw':
                positions[axis] += yaw[posed][0]
            jumped[np.flatnonzero(posed)[1:][path.jumps(axis)]] = True
            lacks = f'leaves the twist of {axis} empty' if odometry.twist else 'has no twist'
            notes.tell('odometry', f'{odometry.name} {lacks}, so its pose is used.', axis)
        elif (ratio := path.disagreement(axis, twist[used])) is not None:
            notes.warn(
                'odometry',
                f'The twist of {axis} on {odometry.name} is {ratio:.3g} times the rate of its '
                f'pose{_cause(ratio, axis)}. The twist is used: correct its publisher.',
                axis,
            )
        else:
            _report_lag(odometry.name, axis, times[used], twist[used], path, notes)
    return Motion(velocities, positions, posed if positions else everything, jumped)


def _is_empty(twist: Array) -> bool:
    # Not "all": a publisher that fills no twist may still send a stray value.
    return bool(np.count_nonzero(np.isnan(twist) | (twist == 0)) > 0.99 * len(twist))


def _voters(columns: list[Array]) -> Integers:
    """The rows of stretches in which each column varies much, evenly spread over the log."""
    count, chosen = len(columns[0]) // _STRETCH, []
    for column in columns:
        probes = column[: count * _STRETCH].reshape(count, -1)[:, ::61]
        variety = np.nan_to_num(probes).std(axis=1)
        lively = np.flatnonzero(variety >= np.sort(variety)[-_STRETCHES] / 4)
        chosen.append(lively[np.linspace(0, len(lively) - 1, _STRETCHES).astype(np.intp)])
    return (np.unique(chosen)[:, None] * _STRETCH + np.arange(_STRETCH)).ravel()


def _cause(ratio: float, axis: str) -> str:
    """What a ratio of twist to pose suggests, as the end of a sentence."""
    causes = ['one of them has the wrong sign'] * (ratio < 0)
    for factor, cause in (
        (180 / np.pi, 'the twist seems to be in degrees per second, not radians'),
        (np.pi / 180, 'the twist seems to be turned into radians twice, or the pose never'),
    ):
        if axis == 'yaw' and 1 / MAX_RATIO < abs(ratio) / factor < MAX_RATIO:
            causes.append(cause)
    return ': ' + (', and '.join(causes) or 'a unit, a scale or a frame is wrong')


def _report_lag(
    name: str, axis: str, times: Array, twist: Array, path: '_Path', notes: Notes
) -> None:
    found = twist_lag(times, twist, np.append(0, np.cumsum(path.steps[axis])))
    if found and abs(found[0]) > max(LEAST_LAG, path.period, 5 * found[1]):
        lag = found[0]
        notes.origin.setdefault('twist_lag', {})[axis] = round(lag, 3)
        meaning = (
            'behind its pose, as after a rolling mean. That lag belongs to the odometry, not to '
            'the robot'
            if lag > 0
            else 'ahead of its pose, which may be filtered. The twist is used'
        )
        notes.tell(
            'twist_lag', f'The twist of {axis} on {name} is {abs(lag):.3f} s {meaning}.', axis
        )


def _check_frame(odometry: Stream, commanded: Collection[str], notes: Notes) -> None:
    """With no pose to compare with, a twist in the world frame shows as sideways motion."""
    if 'x' not in commanded or 'y' in commanded or not {'x', 'y'} <= odometry.twist.keys():
        return
    x, y = (np.nan_to_num(odometry.twist[axis]) for axis in ('x', 'y'))
    if len(y) < 20:
        return
    forward, sideways, jitter = (np.percentile(np.abs(v), 90) for v in (x, y, np.diff(y)))
    if sideways > max(forward / 2, 3 * jitter):
        notes.warn(
            'odometry',
            f'{odometry.name} shows the robot moving sideways, which was never commanded, so its '
            'twist may be in the world frame. Give a PoseStamped or Odometry as --odom-topic.',
            'x',
        )


def travel(times: Array, pose: dict[str, Array]) -> tuple[dict[str, Array], dict[str, Array]]:
    """Return velocities and positions along the body's axes, from three or more finite poses.

    A velocity is the mean over the step that ends at its time, and NaN if that step is a gap.
    """
    x, y, yaw = (pose.get(axis, np.zeros(len(times))) for axis in AXES)
    steps, intervals = _Path(times, x, y, yaw).steps, np.diff(times)
    for axis in ('x', 'y'):
        steps[axis] /= np.sinc(steps['yaw'] / (2 * np.pi))  # from the chord to the arc
    intervals[intervals > 5 * np.median(intervals)] = np.nan
    return (
        {axis: np.concatenate([[np.nan], steps[axis] / intervals]) for axis in AXES},
        {axis: np.concatenate([[0], np.cumsum(steps[axis])]) for axis in AXES},
    )


class _Path:
    """A finite pose over time, as steps from each sample to the next."""

    def __init__(self, times: Array, x: Array, y: Array, yaw: Array) -> None:
        self._intervals = np.diff(times)
        self.period = period = float(np.median(self._intervals))
        length = int(np.clip(round(WINDOW / period), 1, len(times)))
        self._starts: Integers = np.arange(0, len(self._intervals), length)
        # Nothing is known of the velocity inside a gap.
        self._unbroken = np.maximum.reduceat(self._intervals, self._starts) < 5 * period
        turns = np.diff(yaw)
        turns -= 2 * np.pi * np.rint(turns / (2 * np.pi))
        middle = yaw[:-1] + turns / 2
        self._cos, self._sin = np.cos(middle), np.sin(middle)
        forward, left = self._to_body(np.diff(x), np.diff(y))
        self.steps = {'x': forward, 'y': left, 'yaw': turns}
        # White noise of deviation s gives second differences whose median size is 1.65 s.
        self._least = {
            axis: max(MIN_TRAVEL, _NOISE_FACTOR * float(np.median(np.abs(np.diff(steps)))) / 1.65)
            for axis, steps in self.steps.items()
        }

    def _to_body(self, x: Array, y: Array) -> tuple[Array, Array]:
        return self._cos * x + self._sin * y, self._cos * y - self._sin * x

    def _sum(self, steps: Array) -> Array:
        sums: Array = np.add.reduceat(steps, self._starts)
        return sums

    def _integrate(self, velocity: Array) -> Array:
        steps: Array = (velocity[1:] + velocity[:-1]) / 2 * self._intervals
        return steps

    def _moving(self, axis: str) -> Mask:
        moving: Mask = self._unbroken & (np.abs(self._sum(self.steps[axis])) > self._least[axis])
        return moving

    def is_world_frame(self, x: Array, y: Array) -> bool:
        """Whether the pose follows the linear twist only once that is rotated by the heading."""
        steps = self._integrate(x), self._integrate(y)
        travel, as_body, as_world = (
            self._sum(forward) + 1j * self._sum(left)
            for forward, left in ((self.steps['x'], self.steps['y']), steps, self._to_body(*steps))
        )
        # Near a heading of zero the two frames agree, and the window has no opinion.
        telling = np.abs(as_body - as_world) > 0.1 * np.abs(travel)
        telling &= self._moving('x') | self._moving('y')
        # Directions only: a twist that lags or is scaled still points the right way.
        body_miss, world_miss = (np.abs(np.angle(v * travel.conj())) for v in (as_body, as_world))
        votes = (world_miss < body_miss)[telling]
        if votes.sum() < MIN_VOTES or np.median(world_miss[telling]) > 0.5:
            return False
        # The further apart the frames, the more a vote weighs; the cap keeps spikes in their place.
        weights = np.abs(as_body - as_world)[telling]
        weights = np.minimum(weights, np.percentile(weights, 75)) ** 2
        return bool(np.average(votes, weights=weights) > 0.7)

    def moves_without(self, axis: str, twist: Array) -> bool:
        """Whether the pose moves along an axis while the twist stays empty."""
        filled = self._sum(np.where(np.isnan(twist) | (twist == 0), 0.0, 1.0)[1:]) > 0
        votes = ~filled[self._moving(axis)]
        return bool(votes.sum() >= MIN_VOTES and votes.mean() > 2 / 3)

    def disagreement(self, axis: str, twist: Array) -> float | None:
        """The ratio of twist to pose, if three windows in four are off to the same side."""
        claimed = self._sum(self._integrate(twist))
        moving = self._moving(axis) & np.isfinite(claimed)
        if np.count_nonzero(moving) < 10:
            return None
        ratios = claimed[moving] / self._sum(self.steps[axis])[moving]
        low, middle, high = np.percentile(ratios, [25, 50, 75])
        return float(middle) if low > MAX_RATIO or high < 1 / MAX_RATIO else None

    def jumps(self, axis: str) -> Mask:
        """The steps that are ten times faster than the robot moves, or that span a long gap."""
        moving = self._moving(axis)
        speeds = np.abs(self._sum(self.steps[axis]) / self._sum(self._intervals))[moving]
        reach = 10 * np.percentile(speeds, 75) * self._intervals + 2 * self._least[axis]
        jumped: Mask = np.abs(self.steps[axis]) > reach
        return jumped | (self._intervals > max(2 * WINDOW, 5 * self.period))
