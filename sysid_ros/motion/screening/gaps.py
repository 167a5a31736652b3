"""The intervals between commands in which a base may have timed out."""

import numpy as np

from sysid_ros.data.log import Array, Segment
from sysid_ros.motion.screening.binned_log import BinnedLog, Mask, Rows

SHORTEST_GAP = 0.25  # s


def has_gaps(segment: Segment) -> bool:
    """Whether a command other than zero is left standing for long enough to time out."""
    long = np.diff(segment.command_times, append=segment.times[-1]) > SHORTEST_GAP
    return bool(long.any()) and any(values[long].any() for values in segment.commands.values())


def with_timeout(segment: Segment, timeout: float) -> Segment:
    """Return the segment with a zero command wherever the base gave itself one."""
    sent_at = segment.command_times
    if not len(sent_at) or not len(segment.times):
        return segment
    moving = np.any([values != 0 for values in segment.commands.values()], axis=0)
    late = np.diff(sent_at, append=segment.times[-1]) > timeout + 1e-6
    rows = np.flatnonzero(late & moving)
    commands = {axis: np.insert(values, rows + 1, 0) for axis, values in segment.commands.items()}
    times = np.insert(sent_at, rows + 1, sent_at[rows] + timeout)
    return Segment(times, commands, segment.times, segment.velocities, segment.positions)


class Gaps:
    """The intervals after a command other than zero in which the base may have timed out.

    Attributes:
        silent: Which of them interrupt a steady stream, rather than follow a change.
    """

    def __init__(self, binned: BinnedLog, shortest: float = SHORTEST_GAP) -> None:
        self.binned = binned
        levels = np.array(list(binned.commands.values()))
        intervals = np.diff(binned.command_times, append=binned.command_times[-1])
        known, moving = ~np.isnan(levels).all(axis=0), np.nan_to_num(levels).any(axis=0)
        self.intervals = np.where(moving, intervals, 0)
        self.rows = np.flatnonzero(self.intervals > shortest)
        self.begins, self.lengths = binned.command_times[self.rows], intervals[self.rows]
        self.silent = self.lengths > 5 * np.median(intervals[known])
        repeats = np.mean((np.diff(levels) == 0).all(axis=0)[known[1:]])
        if repeats < 0.05 and self.lengths[self.silent].sum() > 0.2 * self.intervals.sum():
            self.silent[:] = False

    def index(self, delay: float) -> Rows:
        """The gap that acts on each cell after `delay`; for none, one more than the last."""
        times = self.binned.times - delay
        found = np.searchsorted(self.begins, times, side='right') - 1
        inside = (found >= 0) & (times < (self.begins + self.lengths)[found])
        return np.where(inside, found, len(self.rows))

    def effective_commands(self, axis: str, timeout: float) -> tuple[Array, Array]:
        """Times and levels of the commands, with the zeros that a timeout adds."""
        sent_at, late = self.binned.command_times, np.flatnonzero(self.intervals > timeout)
        levels = np.insert(self.binned.commands[axis], late + 1, 0)
        return np.insert(sent_at, late + 1, sent_at[late] + timeout), levels

    def cells(self, chosen: Mask) -> Mask:
        """The cells in the chosen gaps, but for the start of each, when the command is fresh."""
        chosen = np.append(chosen, False)
        return np.asarray(chosen[self.index(0.1)] | chosen[self.index(0.1 + SHORTEST_GAP)])
