"""Average a log over short cells of time, with all its segments on one time line."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from sysid_ros.data.arrays import count_edges, sample_rows, sampled_median
from sysid_ros.data.log import Array, Segment

Mask = NDArray[np.bool_]
Rows = NDArray[np.intp]

_APART = 100.0  # s between segments, so that nothing of one reaches the next
_LARGEST = 1e12
_BLOCK = 1 << 15  # samples that stay in the processor's cache
_SHARP = 0.1  # s; cells shorter than this are for timing, and keep their small peaks


@dataclass(frozen=True, eq=False)
class BinnedLog:
    """A log's mean velocities in n cells of time, and its m commands, on one time line.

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
    def of(cls, segments: Sequence[Segment], axes: Sequence[str], cell: float) -> 'BinnedLog':
        """Average over `cell` seconds. Each segment needs a command and a sample."""
        lines, sent_at, end = [], [np.zeros(1)], 0.0
        for part in segments:
            shift = end + _APART - min(part.times[0], part.command_times[0])
            end = shift + max(part.times[-1], part.command_times[-1]) + 1e-6
            lines.append(part.times + shift)
            sent_at += [part.command_times + shift, np.array([end])]
        line, real = _joined(lines), _joined([part.times for part in segments])
        cells = line / cell
        cells += 1e-3
        np.floor(cells, out=cells)
        starts = np.append(0, np.flatnonzero(cells[1:] != cells[:-1]) + 1)
        sizes = np.diff(starts, append=len(line))
        segment = np.searchsorted(np.cumsum(list(map(len, lines))), starts, side='right')
        times = np.add.reduceat(line, starts) / sizes
        steps = np.diff(times, append=times[-1] + cell)
        usual = sampled_median(steps)

        velocities, noise, commands = {}, {}, {}
        for axis in axes:
            values = _joined(
                [
                    p.velocities[axis] if axis in p.velocities else np.full(len(p.times), np.nan)
                    for p in segments
                ]
            )
            valid = (values < _LARGEST) & (values > -_LARGEST)
            known = values if valid.all() else values[valid]
            rows = sample_rows(max(len(known) - 2, 0))
            roughness = robust_std(
                known[rows + 2] - known[rows + 1] - (known[rows + 1] - known[rows])
            )
            if known is values:
                means = np.add.reduceat(_without_spikes(values, roughness), starts) / sizes
            else:
                values = np.zeros(len(values))
                values[valid] = _without_spikes(known, roughness)
                means = np.add.reduceat(values, starts) / np.add.reduceat(
                    valid.astype(float), starts
                )
            velocities[axis] = means if cell < _SHARP else _median_of_three(means)
            # The errors of a differenced pose cancel within a cell; those of a twist only average.
            power = 1.0 if any(axis in part.positions for part in segments) else 0.5
            noise[axis] = roughness / 6**0.5 / sampled_median(sizes.astype(float)) ** power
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

    @cached_property
    def changes(self) -> Rows:
        """The commands that differ from the one before, on any axis."""
        changed = np.any([c[1:] != c[:-1] for c in self.commands.values()], axis=0)
        return np.append(0, np.flatnonzero(changed) + 1)

    def window_max(self, levels: Array, seconds: float) -> Array:
        """Return the maximum of `levels`, one per command, over the `seconds` before each cell."""
        first = (count_edges(self.command_times[self.changes], self.times - seconds) - 1).clip(0)
        # Neighbouring cells often span the same commands.
        fresh = np.append(True, (first[1:] != first[:-1]) | (self._sent[1:] != self._sent[:-1]))
        edges = np.column_stack([first[fresh], self._sent[fresh]]).ravel()
        found = np.maximum.reduceat(np.append(levels[self.changes], np.nan), edges)[::2]
        return np.asarray(found[np.cumsum(fresh) - 1])

    @cached_property
    def _sent(self) -> Rows:
        return count_edges(self.command_times[self.changes], self.times)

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


def robust_std(values: Array) -> float:
    """Return a standard deviation about zero, from the median absolute value."""
    values = values[np.isfinite(values)]
    return 1.4826 * sampled_median(np.abs(values)) if len(values) else 0.0


def _joined(parts: list[Array]) -> Array:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def _without_spikes(values: Array, roughness: float) -> Array:
    if len(values) < 3:
        return values
    rows = sample_rows(len(values))
    reach = max(3 * roughness, float(np.percentile(np.abs(_medians_at(values, rows)), 99)) / 3)
    # A spike is at least that far from the next value.
    found = []
    for first in range(1, len(values) - 1, _BLOCK):
        steps = np.diff(values[first : first + _BLOCK + 1])
        found.append(np.flatnonzero(np.abs(steps, out=steps) > reach) + first)
    rows = np.concatenate(found)
    medians = _medians_at(values, rows)
    spikes = np.abs(values[rows] - medians) > reach
    if spikes.any():
        values = values.copy()
        values[rows[spikes]] = medians[spikes]
    return values


def _medians_at(values: Array, rows: Rows) -> Array:
    before, after = values.take(rows - 1, mode='clip'), values.take(rows + 1, mode='clip')
    return np.clip(values[rows], np.minimum(before, after), np.maximum(before, after))


def _median_of_three(values: Array) -> Array:
    before, own, after = values[:-2], values[1:-1], values[2:]
    result = values.copy()
    middle = np.clip(own, np.minimum(before, after), np.maximum(before, after))
    result[1:-1] = np.where(np.isnan(middle), own, middle)
    return result
