"""Estimate how far a twist lags the pose in the same message, as after a rolling mean.

A rolling mean of N samples trails by (N - 1) / 2 steps.
"""

import numpy as np

from sysid_ros.data.log import Array

WINDOW = 0.4  # s over which travel is compared
_LAGS = np.arange(-15, 51) * 0.02
_MOST_WINDOWS = 2000


def twist_lag(times: Array, twist: Array, travel: Array) -> tuple[float, float] | None:
    """Return the lag in seconds and its standard error, or None if the motion does not show it.

    travel(b) - travel(a) = scale * (integral of the twist from a + lag to b + lag)
    """
    finite = np.isfinite(twist)
    times, twist, travel = times[finite], twist[finite], travel[finite]
    if len(times) < 50:
        return None
    intervals = np.diff(times)
    period = float(np.median(intervals))
    length = max(1, round(WINDOW / period))
    first = np.arange(0, len(times) - length, length)
    begins, ends = times[first], times[first + length]
    breaks = np.concatenate([times[:1], times[1:][intervals > 5 * period], times[-1:]])
    whole = np.searchsorted(breaks, begins + _LAGS[0]) == np.searchsorted(breaks, ends + _LAGS[-1])
    moved = travel[first + length] - travel[first]
    # Only a change of speed shows a lag.
    change = np.abs(np.gradient(moved / (ends - begins))) if len(moved) > 1 else moved
    rows = np.flatnonzero(whole & (change > 0))
    rows = np.sort(rows[np.argsort(-change[rows], kind='stable')[:_MOST_WINDOWS]])
    if len(rows) < 10:
        return None
    begins, ends, moved = begins[rows], ends[rows], moved[rows]

    reach = 2 * np.percentile(np.abs(twist[twist != 0]), 99) if twist.any() else 0.0
    twist = twist.clip(-reach, reach)
    area = np.append(0, np.cumsum((twist[1:] + twist[:-1]) / 2 * intervals))

    def integrated(lag: Array | float) -> Array:
        first, last = (np.interp(edges + lag, times, area) for edges in (begins, ends))
        return np.asarray(last - first)

    grid = integrated(_LAGS[:, None].astype(np.float64))
    sizes = np.abs(grid).sum(axis=1)
    if not sizes.all():
        return None
    scales = np.sign(grid @ moved) * np.abs(moved).sum() / sizes
    best = int(np.argmin(np.abs(moved - scales[:, None] * grid).sum(axis=1)))
    if best in (0, len(_LAGS) - 1):
        return None

    # One linear step from there, without the windows that hold a spike or a jump.
    half = max(period, 0.02)
    slope = (integrated(_LAGS[best] + half) - integrated(_LAGS[best] - half)) / (2 * half)
    misses = np.abs(moved - scales[best] * grid[best])
    kept = misses <= 4 * np.percentile(misses, 80)
    design, moved = scales[best] * np.column_stack([grid[best], slope])[kept], moved[kept]
    (factor, shift), _, rank, _ = np.linalg.lstsq(design, moved, rcond=1e-6)
    errors = moved - design @ (factor, shift)
    if rank < 2 or factor < 0.5 or errors @ errors > 0.2 * (moved @ moved):
        return None
    variance = errors @ errors / (len(moved) - 2) * np.linalg.inv(design.T @ design)[1, 1]
    return float(_LAGS[best] + shift / factor), float(np.sqrt(variance) / factor)
