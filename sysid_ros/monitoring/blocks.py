"""Split streams of commands and measurements into short blocks, however they were delivered."""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from sysid_ros.bases import ALL_AXES
from sysid_ros.data.log import Array, Log, Segment
from sysid_ros.motion.dynamics.lag import ZeroOrderHold
from sysid_ros.motion.estimation.series import LARGEST, SMALLEST

COLUMNS = 1 + len(ALL_AXES)  # of a row of commands or of measurements: the time, then each axis
SHORTEST = 2.0  # s of a block
FEWEST = 8  # samples of a block
_LATE = 0.3  # s by which a command may arrive after the measurements that follow it
_BREAK = 2.0  # s without a measurement
_SILENT = 60.0  # s of commands without a measurement, of which no more is kept
_LAPSE = 0.3  # s; no base is known to drop a command sooner
_UNKNOWN = 1.5  # s after a start, in which the robot may still obey commands that we missed
_SETTLED, _LEAD = 1000.0, 10.0  # s for which the first command of a block, or of a log, has held


@dataclass(frozen=True, eq=False)
class DataBlock:
    """Measurements of shape (n, axes), with the commands of shape (m, axes) that led to them.

    Attributes:
        certain: The commands are known. They are not if their stream stopped at speed, since the
            base may then have timed out.
        follows: It goes on from the block before, with no break in time.
        number: Rises from block to block, even where time does not.
    """

    command_times: Array
    commands: Array
    times: Array
    velocities: Array
    certain: bool
    follows: bool
    number: int = field(default_factory=itertools.count().__next__)

    @property
    def start(self) -> float:
        return float(self.times[0])

    @property
    def end(self) -> float:
        return float(self.times[-1])

    def held(self, axis: str) -> ZeroOrderHold:
        """Return an axis's commands, as if the first had held for ever."""
        held = ZeroOrderHold.compressed(self.command_times, self.commands[:, ALL_AXES.index(axis)])
        held.times[0] -= _SETTLED
        return held


class BlockSplitter:
    """Buffers commands and measurements, and yields them as blocks of a few seconds.

    Attributes:
        length: Seconds of each block.
        history: Seconds of commands that go with a block, from before its start.
    """

    def __init__(self) -> None:
        self.length, self.history = SHORTEST, 4.0
        self._sent, self._seen = np.empty((0, COLUMNS)), np.empty((0, COLUMNS))
        self._began = math.inf
        self._follows = False

    def add(self, commands: Array, measurements: Array) -> None:
        """Take rows of time, x, y and yaw. A measurement no later than the last is skipped."""
        newest = self._seen[-1, 0] if len(self._seen) else -math.inf
        if len(self._sent) and self._sent[-1, 0] - _SILENT > newest:
            self._seen, self._follows = self._seen[:0], False
            self._drop_commands(self._sent[-1, 0] - _SILENT)
        commands = commands[(np.abs(commands) < LARGEST).all(axis=1)]
        self._sent = np.concatenate((self._sent, commands))
        np.maximum.accumulate(self._sent[:, 0], out=self._sent[:, 0])
        seen = np.concatenate((self._seen, measurements[np.isfinite(measurements[:, 0])]))
        rising = np.ones(len(seen), dtype=bool)
        rising[1:] = seen[1:, 0] > np.maximum.accumulate(seen[:-1, 0]) + SMALLEST
        self._seen = seen[rising]
        if len(self._seen):
            self._began = min(self._began, self._seen[0, 0])

    def blocks(self) -> Iterator[DataBlock]:
        """Yield each block that is complete."""
        while len(self._seen) > FEWEST:
            times = self._seen[:, 0]
            stop = max(int(times.searchsorted(times[0] + self.length - 1e-6)), FEWEST)
            if stop >= len(times) or times[-1] < times[stop - 1] + _LATE:
                return
            gaps = np.flatnonzero(times[1 : stop + 1] - times[:stop] > _BREAK)
            stop = gaps[0] + 1 if len(gaps) else stop
            rows, self._seen = self._seen[:stop], self._seen[stop:]
            block = self._block(rows)
            self._follows = not len(gaps)
            if stop >= FEWEST:
                yield block

    def _drop_commands(self, before: float) -> None:
        self._sent = self._sent[max(self._sent[:, 0].searchsorted(before, 'right') - 1, 0) :]

    def _block(self, rows: Array) -> DataBlock:
        start, end = rows[0, 0], rows[-1, 0]
        self._drop_commands(start - self.history)
        sent = self._sent[: self._sent[:, 0].searchsorted(end, 'right')]
        certain = start >= self._began + _UNKNOWN and not _has_lapsed(sent, start, end)
        if not len(sent) or sent[0, 0] > start - self.history:  # nothing was commanded so far
            sent = np.vstack((rows_of(np.array([start - self.history]), {}), sent))
        keep = np.ones(len(sent), dtype=bool)
        keep[1:] = (sent[1:, 1:] != sent[:-1, 1:]).any(axis=1)
        sent, rows = sent[keep], rows.copy()
        rows[:, 1:][~(np.abs(rows[:, 1:]) < LARGEST)] = np.nan
        return DataBlock(sent[:, 0], sent[:, 1:], rows[:, 0], rows[:, 1:], certain, self._follows)


def _has_lapsed(sent: Array, start: float, end: float) -> bool:
    """Whether a steady stream of commands stopped on one that was not zero."""
    if not len(sent):
        return False
    ends = np.concatenate((sent[1:, 0], (end,)))
    waits = ends - sent[:, 0]
    if waits.max() <= _LAPSE:
        return False
    overdue = sent[:, 1:].any(axis=1) & (waits > _LAPSE) & (ends > start - _UNKNOWN)
    if not overdue.any():
        return False
    return len(sent) == 1 or bool(waits[overdue].max() > 3 * np.median(waits[:-1]))


def blocks_to_log(blocks: Iterable[DataBlock]) -> Log:
    """Return blocks, in order of time, as a log. Those that touch become one segment."""
    runs: list[list[DataBlock]] = []
    for block in blocks:
        step = (block.end - block.start) / (len(block.times) - 1)
        if runs and block.follows and 0 < block.start - runs[-1][-1].end < 3 * step:
            runs[-1].append(block)
        else:
            runs.append([block])
    segments, free = [], 0.0
    for run in runs:
        # Time may have gone back between two runs, so each is laid after the one before.
        segments.append(_segment(run, free - run[0].start + 60.0))
        free = float(segments[-1].times[-1])
    return Log(tuple(segments))


def _segment(run: list[DataBlock], shift: float) -> Segment:
    sent_at, sent = [run[0].command_times.copy()], [run[0].commands]
    sent_at[0][0] = min(sent_at[0][0], run[0].start - _LEAD)
    for block in run[1:]:
        new = block.command_times > sent_at[-1][-1]
        new[0] = False
        if new.any():
            sent_at.append(block.command_times[new])
            sent.append(block.commands[new])
    # The commands are known to have held, so they are repeated: a gap would say otherwise.
    changes = np.concatenate(sent_at)
    times = np.union1d(changes, np.arange(changes[0], run[-1].end, _LAPSE / 3))
    times = times[np.append(np.diff(times) > 1e-6, True)]
    commands = np.concatenate(sent)[np.searchsorted(changes, times, 'right') - 1].T
    velocities = np.concatenate([block.velocities for block in run]).T
    return Segment(
        times + shift,
        dict(zip(ALL_AXES, commands, strict=True)),
        np.concatenate([block.times for block in run]) + shift,
        dict(zip(ALL_AXES, velocities, strict=True)),
    )


def rows_of(times: Array, columns: Mapping[str, Array]) -> Array:
    """Return the monitor's rows, of shape (n, COLUMNS). An axis that is not given is zero."""
    return np.column_stack([times, *(columns.get(axis, np.zeros(len(times))) for axis in ALL_AXES)])
