"""Put odometry on the recorder's clock: estimate offset and drift, and find steps of time.

The offset is a robust line, renewed each minute, through the least `received - stamp` of each
second.
"""

from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np

from sysid_ros.data.arrays import sampled_median
from sysid_ros.data.log import Array
from sysid_ros.data.streams import Integers, Mask, Stream
from sysid_ros.logs.records import ReadReport

SECOND = 1_000_000_000
JUMP = 0.05  # s: a clock that steps by more than this has jumped
MAX_DRIFT = 0.02  # stamps that gain or lose more than this are not on a clock like the recorder's
LINE_SPAN = 60  # s over which the drift is taken as constant
_LINES_AT_ONCE = 32


@dataclass(frozen=True, eq=False)
class SampleTimes:
    """The measurement times of odometry messages, on the recorder's clock.

    Attributes:
        kept: Which messages have a time, shape (n,).
        times: Theirs, in ns on the receive clock, rising strictly.
        steps: The times of those that are the first after a step of a clock.
    """

    kept: Mask
    times: Integers
    steps: Integers


def inlier_mask(times: Integers, slack: float = 0.0) -> Mask:
    """Return a mask that drops each time more than `slack` s outside its two neighbours."""
    kept = np.ones(len(times), bool)
    if (times[1:] >= times[:-1]).all():
        return kept
    before, own, after = times[:-2], times[1:-1], times[2:]
    margin = round(slack * SECOND)
    kept[1:-1] = (before > after) | ((own >= before - margin) & (own <= after + margin))
    return kept


def increasing_mask(times: Integers, report: ReadReport) -> Mask:
    """Return a mask of the times that are later than all before them, and count the others."""
    kept = np.ones(len(times), bool)
    if (times[1:] > times[:-1]).all():
        return kept
    before = running_max(times)[:-1]
    kept[1:] = times[1:] > before
    repeats = np.count_nonzero(times[1:] == before)
    report.drop('duplicate', repeats)
    report.drop('out of order', len(kept) - np.count_nonzero(kept) - repeats)
    return kept


def jumps(streams: list[Stream]) -> list[int]:
    """The places, in `Stream.order`, of the first message after each backward jump of time."""
    found = [
        (int(stream.order[row]), int(stream.order[row + 1]))
        for stream in streams
        for row in backward_rows(stream.received) - 1
    ]
    if not found:
        return []
    order = np.concatenate([stream.order for stream in streams])
    merged = np.argsort(order, kind='stable')
    order = order[merged]
    steps = np.diff(np.concatenate([stream.received for stream in streams])[merged])
    # Each stream shows a jump between two of its messages. All together show the very place.
    places: list[int] = []
    for before, after in sorted(found, key=lambda pair: pair[1]):
        if not places or places[-1] <= before:
            first, last = np.searchsorted(order, [before, after])
            places.append(int(order[first + 1 + np.argmin(steps[first:last])]))
    return places


def backward_rows(times: Integers) -> Integers:
    """Return the rows that come just after a backward jump of time."""
    rows = np.flatnonzero(times[1:] < times[:-1]) + 1
    return rows[times[rows] - times[rows - 1] < -JUMP * SECOND]


def running_max(times: Integers) -> Integers:
    """Return the latest time so far at each row, without a copy if the times are in order."""
    return times if (times[1:] >= times[:-1]).all() else np.maximum.accumulate(times)


def _select(values: Integers, kept: Mask) -> Integers:
    """The values that are kept; no copy, if that is all of them."""
    return values if kept.all() else values[kept]


def is_unstamped_among_stamped(stream: Stream) -> Mask:
    """Return a mask of the messages with no stamp that lie between two that have one."""
    seen = np.cumsum(stream.stamps > 0)
    return np.asarray((stream.stamps == 0) & (seen > 0) & (seen < seen.max(initial=0)))


def sim_times(stream: Stream) -> Integers:
    """Times in a simulation: the stamp, or without one the receive time, kept between stamps."""
    stamped = stream.stamps > 0
    if stamped.all() or not stamped.any():
        return np.where(stamped, stream.stamps, stream.received)
    stamps = np.concatenate([[0], stream.stamps[stamped], [np.iinfo(np.int64).max]])
    seen = np.cumsum(stamped)
    between = np.minimum(np.maximum(stream.received, stamps[seen]), stamps[seen + 1] - 1)
    return np.where(stamped, stream.stamps, between)


def as_received(odometry: Stream, report: ReadReport) -> SampleTimes:
    """Time odometry by its receive times, without those that repeat or run backward."""
    kept = increasing_mask(odometry.received, report)
    return SampleTimes(kept, _select(odometry.received, kept), np.zeros(0, np.int64))


def align(odometry: Stream, report: ReadReport) -> SampleTimes:
    """Put odometry on the receive clock by its stamps, if they are sane.

        received = stamp + offset(t) + wait,    wait >= 0

    Waits in queues and on the network only ever add, so the least `received - stamp` of each
    second follows the offset, which includes the shortest transport. A robust line through these
    minima gives time = stamp + offset(t). The receive times must have no backward jump.
    """
    stamped = odometry.stamps > 0
    stamps = _select(odometry.stamps, stamped)
    if 2 * len(stamps) <= len(odometry) or len(stamps) < 2:
        return _fall_back(odometry, report, 'are zero' if len(stamps) < len(odometry) else None)
    advancing = np.count_nonzero(stamps[1:] > stamps[:-1]) / (len(stamps) - 1)
    if advancing < 0.25 or np.count_nonzero(stamps[1:] < stamps[:-1]) > 0.2 * (len(stamps) - 1):
        return _fall_back(odometry, report, 'do not advance steadily')

    orderly = inlier_mask(stamps)
    fresh, used = orderly.copy(), stamped.copy()
    if advancing < 1:
        fresh[orderly] = np.diff(stamps[orderly], prepend=0) != 0
    used[stamped] = fresh
    stamps, received = _select(stamps, fresh), _select(running_max(odometry.received), used)
    lead = int(received[0]) - int(stamps[0])
    # One array serves for all that is passing: fresh memory costs more than the arithmetic.
    scratch = received - received[0]
    arrival = scratch / SECOND
    np.subtract(received, stamps, out=scratch)
    scratch -= lead
    lag = scratch / SECOND

    at, minima = _minimum_lags(arrival, lag)
    drift = _median_slope(at, minima)
    if abs(drift) > MAX_DRIFT:
        report.warn(
            'clock',
            f'The stamps on {odometry.name} run at {1 - drift:.3g} times the rate of the '
            "recorder's clock. Times are on the recorder's: for a simulation, record with "
            'simulation time.',
        )
        return _fall_back(odometry, report, None)

    if drift:
        level = lag - drift * arrival
        edges = [0, *_steps(arrival, stamps, level, *_minimum_lags(arrival, level)), len(stamps)]
    else:
        edges = [0, *_steps(arrival, stamps, lag, at, minima), len(stamps)]
    if len(edges) == 2:
        offsets = _offset(arrival, at, minima)
    else:
        parts = ((arrival[a:b], lag[a:b]) for a, b in pairwise(edges))
        offsets = np.concatenate([_offset(part[0], *_minimum_lags(*part)) for part in parts])
    possible = np.subtract(lag, offsets, out=lag) > -JUMP  # nothing arrives before it is sent
    if np.count_nonzero(possible) < 0.99 * len(possible):
        return _fall_back(odometry, report, "keep no steady offset from the recorder's clock")
    scratch[:] = np.rint(np.multiply(offsets, SECOND, out=lag), out=lag)
    scratch += lead
    times = aligned = np.add(scratch, stamps, out=scratch)
    if not used.all():
        times = odometry.received.copy()
        times[used] = aligned
    kept = ~stamped
    kept[used] = possible
    report.drop('out of order', np.count_nonzero(~orderly) + np.count_nonzero(~possible))
    report.drop('duplicate', np.count_nonzero(orderly & ~fresh))
    if not stamped.all():
        # An unstamped message that came late must not push the stamped ones after it out.
        following = np.where(kept & stamped, times, np.iinfo(np.int64).max)
        in_time = stamped | (times < np.minimum.accumulate(following[::-1])[::-1])
        kept &= report.keep(in_time, 'out of order')
        report.inform('clock', f'Some stamps on {odometry.name} are zero: receive times stand in.')
    kept[kept] = increasing_mask(_select(times, kept), report)

    first, last = max(pairwise(edges), key=lambda piece: piece[1] - piece[0])
    span = arrival[last - 1] - arrival[first]
    report.origin.update(
        clock='stamps',
        clock_offset=-float(lead / SECOND + sampled_median(offsets[first:last])),
        clock_drift=float((offsets[first] - offsets[last - 1]) / span) if span else 0.0,
    )
    return SampleTimes(kept, _select(times, kept), aligned[edges[1:-1]])


def _fall_back(odometry: Stream, report: ReadReport, fault: str | None) -> SampleTimes:
    if fault:
        report.origin['stamp_fault'] = fault
        report.inform('clock', f'The stamps on {odometry.name} {fault}, so receive times are used.')
    report.origin.update(clock='receive', clock_offset=None, clock_drift=None)
    return as_received(odometry, report)


def _minimum_lags(arrival: Array, lag: Array) -> tuple[Array, Array]:
    """The least lag of each second that has messages, and when it came."""
    if arrival[-1] - arrival[0] < len(arrival) / 8:
        starts = np.unique(
            np.searchsorted(arrival, np.arange(int(arrival[-1] - arrival[0]) + 1) + arrival[0])
        )
        starts = starts[starts < len(arrival)]
    else:
        starts = np.flatnonzero(np.diff(np.floor(arrival - arrival[0]), prepend=-1))
    minima = np.minimum.reduceat(lag, starts)
    lowest = np.flatnonzero(lag == np.repeat(minima, np.diff(starts, append=len(lag))))
    return arrival[lowest[np.searchsorted(lowest, starts)]], minima


def _median_slope(at: Array, minima: Array) -> float:
    """Return the clock drift, or zero if it is unclear. Neighbouring minima keep steps out."""
    slopes = np.diff(minima) / np.diff(at)
    if len(slopes) < 4:
        return 0.0
    low, middle, high = np.percentile(slopes, [25, 50, 75])
    return float(middle) if low * high > 0 else 0.0


def _steps(arrival: Array, stamps: Integers, lag: Array, at: Array, minima: Array) -> list[int]:
    """The rows that come just after a step of the robot's clock or of the recorder's."""
    found = set(backward_rows(stamps).tolist())
    if len(stamps) < 3:
        return sorted(found)
    seconds = np.flatnonzero(np.abs(np.diff(minima)) > JUMP).tolist()
    if not seconds:
        return sorted(found)
    intervals = np.diff(stamps) / SECOND
    period = sampled_median(intervals)
    since = 0  # the first second after the last step
    for second in seconds:
        step = minima[second + 1] - minima[second]
        first, last = np.searchsorted(arrival, at[second : second + 2])
        if last <= first:
            continue
        # A step of the robot's clock shows in the stamps themselves, wherever the waits fall.
        misses = np.abs(intervals[first:last] - period + step)
        in_stamps = misses.min() < abs(step) / 2
        # A slow spell of the network raises the floor too, but only for a while.
        raised = (minima[second + 1 :] if step > 0 else minima[since : second + 1][::-1])[
            :LINE_SPAN
        ]
        lasts = raised.min() > raised[0] - abs(step) / 2
        if in_stamps and (step > 0 or lasts):
            found.add(int(first + 1 + np.argmin(misses)))
        elif step > 0 and lasts and len(raised) > 2:
            changes = np.diff(lag[first : last + 1])
            found.add(int(first + 1 + np.argmin(np.abs(changes - step))))
        else:
            continue
        since = second + 1
    return sorted(found)


def _row_medians(values: Array) -> Array:
    """Sorts the rows in place, which is several times faster than np.median."""
    values.sort(axis=1)
    return (values[:, (values.shape[1] - 1) // 2] + values[:, values.shape[1] // 2]) / 2


def _offset(arrival: Array, at: Array, minima: Array) -> Array:
    """The offset at each message: Theil-Sen lines through the floors, joined end to end."""
    if len(at) < 5:
        return np.full(len(arrival), minima.min())
    blocks = np.array_split(np.arange(len(at)), -(-len(at) // LINE_SPAN))
    knots = np.array([arrival[0], *(at[block[0]] for block in blocks[1:]), arrival[-1]])
    ends = np.zeros(len(knots))
    sizes = np.array([len(block) for block in blocks])
    for size, few in product(np.unique(sizes), range(0, len(blocks), _LINES_AT_ONCE)):
        numbers = few + np.flatnonzero(sizes[few : few + _LINES_AT_ONCE] == size)
        rows = np.array([blocks[number] for number in numbers], np.intp).reshape(-1, size)
        i, j = np.triu_indices(size, 1)
        x, y = at[rows], minima[rows]
        slopes = _row_medians((y.take(j, 1) - y.take(i, 1)) / (x.take(j, 1) - x.take(i, 1)))
        levels = _row_medians(y - slopes[:, None] * x)
        for side in (numbers, numbers + 1):
            ends[side] += levels + slopes * knots[side]
    ends[1:-1] /= 2
    return np.interp(arrival, knots, ends)
