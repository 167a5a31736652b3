"""The clock of the odometry's stamps, and other topics' samples put on it."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from sysid_ros.data.arrays import sample
from sysid_ros.data.log import Array
from sysid_ros.data.streams import Integers, Mask
from sysid_ros.logs import clock
from sysid_ros.logs.clock import SECOND
from sysid_ros.logs.records import ReadReport, SensorSamples

OTHER_CLOCK = 1.0  # s by which a topic's latency differs from the odometry's on another clock
_STRAY = 2.0  # s by which a stamp may differ from what its receive time suggests
_SHORTEST = 1.0  # s of odometry between two jumps of time, below which it is left out
_LATEST = 1 << 62  # ns; differences of times below this cannot overflow


@dataclass(frozen=True, eq=False)
class TimedValues:
    """Rows of values at `times`, which rise strictly. `shift` and `frame` are as in a `Track`."""

    times: Array
    values: Array
    shift: float = 0.0
    frame: str = ''


@dataclass(frozen=True, eq=False)
class Timeline:
    """The odometry between two jumps of time. Its first stamp is time zero.

    Attributes:
        samples: Their stamps rise strictly.
        places: The range of `order` that belongs to it, if receive times alone do not tell.
        margin: The ns before and after its receive times that belong to it too.
    """

    samples: SensorSamples
    places: tuple[int, int]
    margin: int

    @cached_property
    def times(self) -> Array:
        """The odometry's stamps in seconds."""
        return np.asarray((self.samples.stamps - self.samples.stamps[0]) / SECOND)

    @cached_property
    def _arrivals(self) -> Array:
        received = clock.running_max(self.samples.received)
        return np.asarray((received - received[0]) / SECOND)

    def received_at(self, time: float) -> int:
        """Return when the odometry of this time was received, in ns."""
        arrival = np.interp(time, self.times, self._arrivals)
        return int(self.samples.received[0]) + round(arrival * SECOND)

    def by_receive_time(self, samples: SensorSamples) -> TimedValues:
        """Time samples by when they were received, less the odometry's latency."""
        own = self._own(samples)
        return _ordered(own, self._expected(own.received))

    def by_stamps(self, samples: SensorSamples, name: str, report: ReadReport) -> TimedValues:
        """Time samples by their stamps, which are shifted if they are on another clock."""
        own = self._own(samples)
        if len(own) < 2:
            return self.by_receive_time(own)
        fault = _fault(own.stamps)
        if not fault:
            own = own[own.stamps > 0]
            ahead = (own.stamps - self.samples.stamps[0]) / SECOND - self._expected(own.received)
            usual = float(np.median(ahead))
            steady = np.abs(ahead - usual) < _STRAY
            if steady.mean() > 0.5:
                shift = -usual if abs(usual) > OTHER_CLOCK else 0.0
                zero = int(self.samples.stamps[0]) - round(shift * SECOND)
                return _ordered(own[steady], (own.stamps[steady] - zero) / SECOND, shift)
        _note_fallback(name, fault or "keep no steady offset from the odometry's", report)
        return self.by_receive_time(own)

    def _own(self, samples: SensorSamples) -> SensorSamples:
        first, last = self.samples.received[[0, -1]].tolist()
        inside = (samples.received >= first - self.margin) & (
            samples.received <= last + self.margin
        )
        return samples[
            inside & (samples.order >= self.places[0]) & (samples.order < self.places[1])
        ]

    def _expected(self, received: Integers) -> Array:
        """The time of odometry that would be received at these moments."""
        arrivals, lags = (received - self.samples.received[0]) / SECOND, self._arrivals - self.times
        low, usual, high = np.percentile(sample(lags), [10, 50, 90])
        # In a simulation recorded on wall time, the latency never stops growing.
        lag = usual if high - low < OTHER_CLOCK else np.interp(arrivals, self._arrivals, lags)
        return np.asarray(arrivals - lag)


def timelines(odometry: SensorSamples, name: str, report: ReadReport) -> list[Timeline]:
    """Split the odometry where time jumps. Without usable stamps, receive times stand in."""
    odometry = odometry[(odometry.received > -_LATEST) & (odometry.received < _LATEST)]
    if len(odometry) < 2:
        return []
    if not np.array_equal(odometry.stamps, odometry.received):  # as in a table, which starts at 0
        if fault := _fault(odometry.stamps):
            _note_fallback(name, fault, report)
            odometry = replace(odometry, stamps=odometry.received)
        else:
            odometry = odometry[odometry.stamps > 0]
    odometry = odometry[clock.inlier_mask(odometry.received, clock.JUMP)]
    odometry = odometry[clock.inlier_mask(odometry.stamps)]
    restarts = clock.backward_rows(odometry.received)
    stepped = np.diff(odometry.stamps) / SECOND - np.diff(odometry.received) / SECOND > _STRAY
    jumps = {*restarts, *clock.backward_rows(odometry.stamps), *(np.flatnonzero(stepped) + 1)}
    places, found = [-_LATEST, *odometry.order[restarts].tolist(), _LATEST], []
    for first, after in pairwise([0, *sorted(jumps), len(odometry)]):
        part, number = odometry[first:after], int(np.searchsorted(restarts, first, side='right'))
        part = part[clock.increasing_mask(part.stamps, ReadReport())]
        if not jumps or part.stamps[-1] - part.stamps[0] >= _SHORTEST * SECOND:
            own = places[number], places[number + 1]
            found.append(Timeline(part, own, 0 if jumps else SECOND))
    return found


def _fault(stamps: Integers) -> str:
    """What is wrong with the stamps as a whole, if anything."""
    if 2 * np.count_nonzero(stamps > 0) <= len(stamps):
        return 'are zero'
    steps = np.diff(stamps[stamps > 0])
    return (
        'do not advance steadily' if np.mean(steps > 0) < 0.25 or np.mean(steps < 0) > 0.2 else ''
    )


def _note_fallback(name: str, fault: str, report: ReadReport) -> None:
    report.inform('clock', f'The stamps on {name} {fault}, so receive times are used.')


def _ordered(samples: SensorSamples, times: Array, shift: float = 0.0) -> TimedValues:
    """Leave out samples that repeat a time or are out of order."""
    ticks = np.rint(times * SECOND).astype(np.int64)
    kept: Mask = clock.inlier_mask(ticks)
    kept[kept] = clock.increasing_mask(ticks[kept], ReadReport())
    return TimedValues(times[kept], samples.values[kept], shift, samples.frame)
