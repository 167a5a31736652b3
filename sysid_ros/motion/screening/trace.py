"""A log in short cells of time, with all its segments on one line."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sysid_ros.motion.log import Array, Segment

Mask = NDArray[np.bool_]
Rows = NDArray[np.intp]

_APART = 100.0  # s between segments, so that nothing of one reaches the next
_LARGEST = 1e12
_SHARP = 0.1  # s; cells shorter than this are for timing, and keep their small peaks


@dataclass(frozen=True, eq=False)
class Trace:
    """Mean velocities in n cells, and m commands.

    Attributes:
        times: The mean time of each cell's samples, on the line, shape (n,).
        widths: Seconds that each cell stands for, shape (n,).
        bounds: Times in the log of each cell's first and last sample, shape (n, 2).
        segment: The segment of each cell, shape (n,).
        velocities: Per commanded axis, shape (n,). Free of lone spikes; NaN without a sample.
        noise: Per axis, the standard deviation that white noise gives a cell.
        command_times: On the line, shape (m,).
        commands: Per axis, shape (m,). NaN from the end of each segment, and at the very first.
    """

    times: Array
    widths: Array
    bounds: Array
    segment: Rows
    velocities: dict[str, Array]
    noise: dict[str, float]
    command_times: Array
    commands: dict[str, Array]

    @classmethod
    def of(cls, segments: Sequence[Segment], axes: Sequence[str], cell: float) -> 'Trace':
        """Average over `cell` seconds. Each segment needs a command and a sample."""
        lines, sent_at, end = [], [np.zeros(1)], 0.0
        for part in segments:
            shift = end + _APART - min(part.times[0], part.command_times[0])
            end = shift + max(part.times[-1], part.command_times[-1]) + 1e-6
            lines.append(part.times + shift)
            sent_at += [part.command_times + shift, np.array([end])]
        line, real = np.concatenate(lines), np.concatenate([part.times for part in segments])
        starts = np.flatnonzero(np.diff(np.floor(line / cell + 1e-3), prepend=-1))
        sizes = np.diff(starts, append=len(line))
        segment = np.repeat(np.arange(len(lines)), list(map(len, lines)))[starts]
        times = np.add.reduceat(line, starts) / sizes
        steps = np.diff(times, append=times[-1] + cell)
        usual = float(np.median(steps))

        velocities, noise, commands = {}, {}, {}
        for axis in axes:
            values = np.concatenate(
                [p.velocities.get(axis, np.full(len(p.times), np.nan)) for p in segments]
            )
            valid = np.abs(values) < _LARGEST
            second = np.diff(values[valid], 2)
            values[valid] = _without_spikes(values[valid], spread(second))
            counts = np.add.reduceat(valid.astype(float), starts)
            means = np.add.reduceat(np.where(valid, values, 0), starts) / counts
            velocities[axis] = means if cell < _SHARP else _median_of_three(means)
            # The errors of a differenced pose cancel within a cell; those of a twist only average.
            power = 1.0 if any(axis in part.positions for part in segments) else 0.5
            noise[axis] = spread(second) / 6**0.5 / float(np.median(sizes)) ** power
            own = (p.commands.get(axis, np.full(len(p.command_times), np.nan)) for p in segments)
            commands[axis] = np.concatenate([[np.nan], *(np.append(c, np.nan) for c in own)])
        return cls(
            times,
            np.where(steps > 3 * usual, usual, steps),
            np.column_stack([real[starts], real[starts + sizes - 1]]),
            segment,
            velocities,
            noise,
            np.concatenate(sent_at),
            commands,
        )

    def extremes(self, levels: Array, seconds: float) -> tuple[Array, Array]:
        """The least and greatest of the commands `levels` in the `seconds` up to each cell."""
        first = np.searchsorted(self.command_times, self.times - seconds, side='right') - 1
        after = np.searchsorted(self.command_times, self.times, side='right')
        edges = np.column_stack([first.clip(0), after]).ravel()
        levels = np.append(levels, np.nan)
        return np.minimum.reduceat(levels, edges)[::2], np.maximum.reduceat(levels, edges)[::2]

    def runs(self, marked: Mask, least: float = 0.0) -> Iterator[slice]:
        """Yield the runs of marked cells within a segment that last `least` seconds or more."""
        linked = marked[1:] & marked[:-1] & (np.diff(self.segment) == 0)
        starts = np.flatnonzero(marked & ~np.append(False, linked))
        stops = np.flatnonzero(marked & ~np.append(linked, False)) + 1
        elapsed = np.append(0, np.cumsum(self.widths))
        long = elapsed[stops] - elapsed[starts] > least - 1e-3
        yield from map(slice, starts[long].tolist(), stops[long].tolist())

    def bridged(self, marked: Mask, seconds: float) -> Mask:
        """Mark also the cells between two marked ones that are at most `seconds` apart."""
        before = np.maximum.accumulate(np.where(marked, self.times, -np.inf))
        after = np.minimum.accumulate(np.where(marked, self.times, np.inf)[::-1])[::-1]
        return np.asarray(after - before <= seconds)


def spread(values: Array) -> float:
    """A standard deviation about zero that outliers do not sway."""
    values = values[np.isfinite(values)]
    return 1.4826 * float(np.median(np.abs(values))) if len(values) else 0.0


def _without_spikes(values: Array, roughness: float) -> Array:
    if not len(values):
        return values
    medians = _median_of_three(values)
    reach = max(3 * roughness, float(np.percentile(np.abs(medians), 99)) / 3)
    return np.where(np.abs(values - medians) > reach, medians, values)


def _median_of_three(values: Array) -> Array:
    before, own, after = values[:-2], values[1:-1], values[2:]
    result = values.copy()
    middle = np.clip(own, np.minimum(before, after), np.maximum(before, after))
    result[1:-1] = np.where(np.isnan(middle), own, middle)
    return result
