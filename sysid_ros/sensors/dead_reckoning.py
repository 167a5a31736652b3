"""The odometry's increments on an even grid of time, and the path that they give once corrected.

One correction serves every base. With the odometry's distance `s` and turn `φ`:

    true turn = turn * φ + veer * s        true distance = speed * s + coupling * veer * φ

The last term is the travel that unequal wheels, or a steering offset, add to a turn. `coupling` is
separation² / 4 for a differential drive and -wheelbase² for a tricycle, times speed / turn.
A mecanum base's sideways travel has its own ratio `side` and veer `side_veer`, and `xy` couples it
with the forward travel. A skid base's `turn` grows by `widening` from a spin to a usual arc.
Positions are complex numbers, x + iy.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import correlate1d

from sysid_ros.data.sensor_log import Array, PoseTrack

Points = NDArray[np.complex128]
Mask = NDArray[np.bool_]
Values = Mapping[str, float]

UNCORRECTED = {'speed': 1.0, 'turn': 1.0, 'veer': 0.0, 'coupling': 0.0}
CORRECTIONS = (*UNCORRECTED, 'side', 'side_veer', 'xy', 'widening')
TURN_RADIUS = 0.3  # m of driving that count as much as a turn of one radian
_STEP = 0.02  # s
_MOST_STEPS = 400_000
_SIDEWAYS = 0.1  # share of the travel from which a base counts as holonomic


def wrap(angles: Array) -> Array:
    """Return the angles between -π and π."""
    return (angles + np.pi) % (2 * np.pi) - np.pi


@dataclass(frozen=True, eq=False)
class Trajectory:
    """Positions and unwrapped headings at the times `start + step * i`."""

    start: float
    step: float
    positions: Points
    headings: Array

    def sample(self, series: NDArray[np.inexact], times: Array) -> NDArray[np.inexact]:
        """Interpolate any series on this grid."""
        place = np.clip((times - self.start) / self.step, 0, len(series) - 1.000001)
        row = place.astype(np.intp)
        before = series[row]
        return np.asarray(before + (place - row) * (series[row + 1] - before))

    def at(self, times: Array, lever: complex = 0j, yaw: float = 0.0) -> tuple[Points, Array]:
        """Return the position and heading of a frame that is mounted at `lever` and `yaw`."""
        headings = np.asarray(self.sample(self.headings, times), float)
        positions = np.asarray(self.sample(self.positions, times), complex)
        return (positions + lever * np.exp(1j * headings) if lever else positions), headings + yaw


@dataclass(frozen=True, eq=False)
class OdometrySteps:
    """What the odometry says of each step of an even grid.

    Attributes:
        travel: In the body's frame. It has a sideways part only if the base is holonomic.
        lever: How far the odometry's frame lies ahead of the axle, in m.
        breaks: How many gaps and jumps of the odometry lie before each time of the grid.
    """

    start: float
    step: float
    travel: Points
    turns: Array
    lever: float
    breaks: NDArray[np.int64]

    @classmethod
    def of_poses(cls, track: PoseTrack) -> 'OdometrySteps':
        """Take the increments from the odometry's poses."""
        x, y, yaw = track.poses.T
        turns = wrap(np.diff(yaw))
        chords = np.diff(x + 1j * y) * np.exp(-1j * (yaw[:-1] + turns / 2))
        return cls.of_increments(track.times, chords / np.sinc(turns / (2 * np.pi)), turns)

    @classmethod
    def of_increments(cls, times: Array, travel: Points, turns: Array) -> 'OdometrySteps':
        """Resample the travel and the turn between each two of `times`."""
        from scipy.interpolate import PchipInterpolator  # it loads slowly

        periods = np.diff(times)
        broken = periods > max(0.5, 5 * float(np.median(periods)))
        for sizes in (np.abs(travel), np.abs(turns)):
            broken |= sizes > max(0.25, 8 * float(np.percentile(sizes, 95)))
        travel, turns = travel * ~broken, turns * ~broken
        # Integration by Euler's method leaves a sideways part of travel * turn / 2, which is false.
        causes = np.column_stack([turns, travel.real * turns])
        shares = np.linalg.lstsq(causes, travel.imag, rcond=None)[0]
        step = max(_STEP, (times[-1] - times[0]) / _MOST_STEPS)
        grid = np.arange(times[0], times[-1] + step, step)
        totals = np.cumsum([travel.real, travel.imag, causes @ shares, turns], axis=1)
        curve = PchipInterpolator(times, np.pad(totals, ((0, 0), (1, 0))), axis=1)
        # Linear interpolation on the grid will smooth the path. This undoes that on average.
        steps = correlate1d(np.diff(curve(np.minimum(grid, times[-1]))), [-1 / 12, 7 / 6, -1 / 12])
        forward, sideways, by_turns, turns = steps
        seconds = np.arange(0, len(turns), round(1 / _STEP))
        drift, drive = (np.abs(np.add.reduceat(v, seconds)) for v in (sideways - by_turns, forward))
        holonomic = drift[drift > 0.05].sum() > _SIDEWAYS * max(drive.sum(), 1.0)
        shares *= not holonomic  # its commands may have gone sideways and round together
        lever = float(shares[0]) if abs(shares[0]) > 0.01 and np.abs(turns).sum() > 1 else 0.0
        inside = np.searchsorted(times[:-1][broken], grid) - np.searchsorted(
            times[1:][broken], grid - step
        )
        travel = forward + 1j * sideways * holonomic
        return cls(float(times[0]), step, travel, turns, lever, np.cumsum(inside > 0))

    @property
    def times(self) -> Array:
        """The times of the grid."""
        return self.start + self.step * np.arange(len(self.breaks), dtype=float)

    @property
    def is_holonomic(self) -> bool:
        """Whether the odometry moves sideways."""
        return bool(self.travel.imag.any())

    def corrected(self, values: Values) -> Trajectory:
        """Return the path with those of CORRECTIONS that are given."""
        speed, turn, veer = values['speed'], values['turn'], values['veer']
        ahead, left, side_veer = self.travel.real, self.travel.imag, values.get('side_veer', 0.0)
        turns = turn * self.turns + veer * ahead + side_veer * left
        if widening := values.get('widening'):
            turns += widening * self.arc_turns[0]
        travel = speed * ahead + values.get('side', speed) * 1j * left
        travel += values.get('xy', 0.0) * (left + 1j * ahead)
        travel += values['coupling'] * complex(veer, side_veer) * speed / turn * self.turns
        headings = np.append(0.0, np.cumsum(turns))
        chords = (travel + 1j * self.lever * turns) * (1 - turns * turns / 24)
        positions = np.cumsum(chords * np.exp(1j * (headings[:-1] + turns / 2)))
        return Trajectory(self.start, self.step, np.append(0j, positions), headings)

    @cached_property
    def arc_turns(self) -> tuple[Array, float]:
        """Each step's turn, weighted 0 on the spot and 1 on the usual arc, and that arc's radius.

        The weight goes with radius / (radius + TURN_RADIUS). With no arcs the radius is 0.
        """
        window = np.ones(max(1, round(0.3 / self.step)))
        driven, turned = (
            np.abs(correlate1d(one, window)) for one in (self.travel.real, self.turns)
        )
        share = driven / (driven + TURN_RADIUS * turned + 1e-12)
        on_arcs = np.abs(self.turns) * (share > 0.25) * (turned > 0.02)
        if on_arcs.sum() < 1:
            return self.turns * share, 0.0
        usual = float(on_arcs @ share / on_arcs.sum())
        return self.turns * share / usual, TURN_RADIUS * usual / (1 - usual)

    @cached_property
    def as_logged(self) -> Trajectory:
        """The path with no correction."""
        return self.corrected(UNCORRECTED)

    def between(self, steps: Array, start: Array, end: Array) -> Array:
        """Return the sum of a quantity's steps from each `start` to its `end`."""
        total, sample = np.append(0.0, np.cumsum(steps)), self.as_logged.sample
        return np.asarray(sample(total, end) - sample(total, start), float)

    def progress(self, times: Array) -> Array:
        """Return a measure of the motion up to these times, in m. It rises slowly at rest."""
        steps = np.abs(self.travel) + TURN_RADIUS * np.abs(self.turns) + 0.005 * self.step
        return self.between(steps, np.array(self.start), times)

    def covers(self, start: Array, end: Array) -> Mask:
        """Mark the spans of time within which the odometry is unbroken."""
        first = np.floor((start - self.start) / self.step).astype(np.intp)
        last = np.ceil((end - self.start) / self.step).astype(np.intp)
        same = self.breaks.take(first, mode='clip') == self.breaks.take(last, mode='clip')
        return np.asarray(same & (first >= 0) & (last < len(self.breaks)))

    def each_second(self, *steps: Array) -> list[Array]:
        """Return the sums of these steps within each second; by default of distance and turn."""
        edges = np.arange(0, len(self.turns), max(1, round(1 / self.step)))
        return [np.add.reduceat(one, edges) for one in steps or (self.travel.real, self.turns)]
