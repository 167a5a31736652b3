"""A sequence of poses as travel along the body's axes, and its comparison with a twist.

The two are compared over windows of half a second, in which the pose's noise cancels but for its
ends. The windows vote, so a spike or a jump of the pose sways nothing.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sysid_ros.bases.planar import AXES
from sysid_ros.data.log import Array
from sysid_ros.data.streams import Integers, Mask

WINDOW = 0.5  # s
MIN_TRAVEL = 0.005  # m or rad in a window, below which nothing is concluded
MIN_VOTES = 3
MAX_RATIO = 1.1  # between twist and pose, before they are said to disagree
_MEMORY = 5  # windows in which a robot settles
_NOISE_FACTOR = 8  # travel counts from this many standard deviations of the pose


def travel(times: Array, pose: dict[str, Array]) -> tuple[dict[str, Array], dict[str, Array]]:
    """Return velocities and positions along the body's axes, from three or more finite poses.

    A velocity is the mean over the step that ends at its time, and NaN if that step is a gap.
    """
    x, y, yaw = (pose.get(axis, np.zeros(len(times))) for axis in AXES)
    steps, intervals = PosePath(times, x, y, yaw).steps, np.diff(times)
    for axis in ('x', 'y'):
        steps[axis] /= np.sinc(steps['yaw'] / (2 * np.pi))  # from the chord to the arc
    intervals[intervals > 5 * np.median(intervals)] = np.nan
    return (
        {axis: np.concatenate([[np.nan], steps[axis] / intervals]) for axis in AXES},
        {axis: np.concatenate([[0], np.cumsum(steps[axis])]) for axis in AXES},
    )


class PosePath:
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
        decisive = np.abs(as_body - as_world) > 0.1 * np.abs(travel)
        decisive &= self._moving('x') | self._moving('y')
        # Directions only: a twist that lags or is scaled still points the right way.
        body_miss, world_miss = (np.abs(np.angle(v * travel.conj())) for v in (as_body, as_world))
        votes = (world_miss < body_miss)[decisive]
        if votes.sum() < MIN_VOTES or np.median(world_miss[decisive]) > 0.5:
            return False
        # The further apart the frames, the more a vote weighs; the cap keeps spikes in their place.
        weights = np.abs(as_body - as_world)[decisive]
        weights = np.minimum(weights, np.percentile(weights, 75)) ** 2
        return bool(np.average(votes, weights=weights) > 0.7)

    def moves_without(self, axis: str, twist: Array) -> bool:
        """Whether the pose moves along an axis while the twist stays empty."""
        filled = self._sum(np.where(np.isnan(twist) | (twist == 0), 0.0, 1.0)[1:]) > 0
        votes = ~filled[self._moving(axis)]
        return bool(votes.sum() >= MIN_VOTES and votes.mean() > 2 / 3)

    def disagreement(self, axis: str, twist: Array) -> float | None:
        """The ratio of twist to pose, if three windows in four are off to the same side."""
        integrated = self._sum(self._integrate(twist))
        moving = self._moving(axis) & np.isfinite(integrated)
        if np.count_nonzero(moving) < 10:
            return None
        ratios = integrated[moving] / self._sum(self.steps[axis])[moving]
        low, middle, high = np.percentile(ratios, [25, 50, 75])
        return float(middle) if low > MAX_RATIO or high < 1 / MAX_RATIO else None

    def filtered_disagreement(self, axis: str, twist: Array) -> float | None:
        """The steady-state ratio of a lagging twist to the pose, if it is far from 1."""
        ratio = self._steady_gain(
            axis, self._sum(self.steps[axis]), self._sum(self._integrate(twist))
        )
        return None if 1 / MAX_RATIO < ratio < MAX_RATIO else ratio

    def gains(self, axis: str, twist: Array, commands: Array) -> tuple[float, float]:
        """Return the rough steady gain from the commands to the twist, and to the pose."""
        commanded_travel, integrated = (
            self._sum(self._integrate(values)) for values in (commands, twist)
        )
        moved = self._sum(self.steps[axis])
        return self._steady_gain(axis, commanded_travel, integrated), self._steady_gain(
            axis, commanded_travel, moved
        )

    def _steady_gain(self, axis: str, cause: Array, effect: Array) -> float:
        """The sum of the weights by which the last few windows of `cause` give `effect`."""
        rows = self._moving(axis) & np.isfinite(effect)
        if np.count_nonzero(rows) < 10:
            return 1.0
        padded = np.pad(cause, (_MEMORY - 1, 1), mode='edge')
        recent, effect = sliding_window_view(padded, _MEMORY + 1)[rows], effect[rows]
        # A jump or a spike sways nothing: gross ones go first, then what the fit leaves far off.
        sizes = np.abs(np.column_stack([np.abs(recent).max(axis=1), effect]))
        usual = kept = (sizes <= 3 * np.percentile(sizes, 75, axis=0)).all(axis=1)
        for _ in range(3):
            weights = np.linalg.lstsq(recent[kept], effect[kept], rcond=0.02)[0]
            misses = np.abs(effect - recent @ weights)
            kept = usual & (misses <= 2.5 * np.percentile(misses, 75))
        return float(weights.sum())

    def jumps(self, axis: str) -> Mask:
        """The steps that are ten times faster than the robot moves, or that span a long gap."""
        moving = self._moving(axis)
        speeds = np.abs(self._sum(self.steps[axis]) / self._sum(self._intervals))[moving]
        usual = np.percentile(speeds, 75) if len(speeds) else 0.0
        reach = 10 * usual * self._intervals + 2 * self._least[axis]
        jumped: Mask = np.abs(self.steps[axis]) > reach
        return jumped | (self._intervals > max(2 * WINDOW, 5 * self.period))
