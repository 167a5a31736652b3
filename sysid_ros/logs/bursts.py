"""Restore the times of odometry that arrived in bursts, stamped on arrival or not at all."""

from dataclasses import replace

import numpy as np

from sysid_ros.data.streams import Integers, Mask, Stream
from sysid_ros.logs.clock import SECOND
from sysid_ros.logs.records import ReadReport

_CLOSE = 0.25  # of the period: messages closer than this came together
_LONGEST = 2 * SECOND  # between bursts; a longer interval is a gap in the log
_OFTEN = 0.3  # of the messages; with fewer in bursts, a pair is only jitter


def retime_bursts(odometry: Stream, report: ReadReport) -> Stream:
    """Return the stream with each burst spread back over the wait before it.

    The newest message of a burst waited for less than one period, and the others were measured a
    period apart before it. `report.origin['time_error']` gets what stays unknown, in seconds.
    """
    if len(odometry) < 20:
        return odometry
    intervals = np.diff(odometry.received)
    close = _CLOSE * intervals.clip(0, _LONGEST).mean()
    together = intervals < close
    if not together.any():
        return odometry
    # Stamps that are apart tell the times by themselves.
    together &= np.abs(np.diff(odometry.stamps)) < close
    if not together.any():
        return odometry
    lasts = np.flatnonzero(np.append(~together, True))
    # A message that was logged twice stays a duplicate.
    counted = np.cumsum(np.append(True, ~(together & _repeats(odometry, together))))
    sizes, waits = np.diff(counted[lasts]), np.diff(odometry.received[lasts])
    usual = waits < _LONGEST
    if np.count_nonzero(usual) < 10:
        return odometry
    period = float(np.median(np.repeat(waits[usual] / sizes[usual], sizes[usual])))
    least = 2 if sizes[sizes > 1].sum() > _OFTEN * sizes.sum() else 3
    spacing = np.minimum(waits / sizes, 1.5 * period)
    burst = np.append(counted[lasts[0]] >= least, (sizes >= least) & (spacing > period / 2))
    if not burst.any():
        return odometry
    which = np.repeat(np.arange(len(lasts)), np.diff(lasts, prepend=-1))
    back = np.rint((counted[lasts][which] - counted) * np.append(period, spacing)[which])

    def moved(times: Integers) -> Integers:
        return np.where(burst[which] & (times != 0), times[lasts][which] - back.astype(int), times)

    share = float(burst[which].mean())
    error = round(share * period / SECOND, 4)
    report.origin['time_error'] = max(error, report.origin.get('time_error', 0.0))
    (report.warn if share > _OFTEN else report.inform)(
        'bursts',
        f'{share:.0%} of the messages on {odometry.name} arrived in bursts, with no stamp of when '
        f'they were measured. They are taken to be {period / SECOND:.3f} s apart, and the '
        'intervals allow for that. Stamp each reading when it is made.',
    )
    return replace(odometry, received=moved(odometry.received), stamps=moved(odometry.stamps))


def _repeats(odometry: Stream, together: Mask) -> Mask:
    """Which messages repeat the one before; none, if most bursts with motion have new readings."""
    columns = [np.nan_to_num(one) for one in (*odometry.twist.values(), *odometry.pose.values())]
    same = np.all([column[1:] == column[:-1] for column in columns], axis=0)
    # A robot at rest, or a coarse encoder, repeats its readings too.
    if same[together].mean() < 0.9:
        same[:] = False
    return np.asarray(same)
