"""Check a command timeout against a model with limits on acceleration and braking.

A lag alone mistakes the long ramps of such a base for an early or late stop, or for a timeout.
"""

import math

import numpy as np

from sysid_ros.data.log import Array
from sysid_ros.motion.screening.binned_log import Rows
from sysid_ros.motion.screening.coarse_model import curve_basis, to_hold
from sysid_ros.motion.screening.timeout_model import HIGH, LOW, TimeoutAxis, TimeoutModel

_MOST_STEPS = 2500
_AROUND = 4.0  # s before and after a timeout that are simulated with it


def refine_timeout(axis: TimeoutAxis, model: TimeoutModel) -> float:
    """Return the timeout: the model's, unless limits explain much more; infinite if it is none."""
    from scipy.optimize import least_squares

    binned, rows = axis.gaps.binned, _near(axis, model)
    noise = 1.2 * binned.noise[axis.name] + 0.01 * axis.top
    if model.cost < len(axis.rows) * noise**2 or len(rows) < 20:
        return model.timeout
    times, values = binned.times[rows], axis.values[rows] / axis.top
    steps = np.diff(times, prepend=-np.inf)
    fresh = steps > max(0.5, 5 * np.median(steps))

    def errors(x: Array, holds: bool) -> Array:
        """By lag, delay, timeout, the logs of the two limits, the curve and the offset."""
        sent_at, levels = axis.gaps.effective_commands(axis.name, math.inf if holds else x[2])
        asked = to_hold(sent_at, x[5:9] @ curve_basis(levels, axis.bend) / axis.bend)
        # Each change of command ends a step, or the result would not vary smoothly with its time.
        changes = asked.times + x[1]
        places = np.searchsorted(times, changes)
        within = ~np.append(fresh, True)[places]
        places, count = places[within], np.count_nonzero(within)
        ends = np.insert(times, places, changes[within])
        spans = np.diff(ends, prepend=ends[0])
        targets = asked.at(ends - spans / 2 - x[1]) + x[9]
        restarts = np.insert(np.where(fresh, values, np.nan), places, np.nan)
        speeds = _simulate(
            targets, -np.expm1(-spans / x[0]), spans * np.exp(x[3:5, None]), restarts
        )
        misses = values - np.delete(speeds, places + np.arange(count))
        return np.append(misses, 0.05 * x[6:9])  # one level of command leaves the curve open

    def fitted(timeout: float, holds: bool = False) -> tuple[float, float]:
        delay = min(model.delay, 0.2) + 0.01
        first = (min(model.lag, 0.3), delay, timeout, *_limits(times, values), gain, 0, 0, 0, 0)
        bounds = ((*LOW, *[-np.inf] * 7), (*HIGH, 9, 9, *[np.inf] * 5))
        found = least_squares(errors, first, bounds=bounds, args=(holds,), ftol=1e-3, max_nfev=25)
        return 2 * float(found.cost), float(found.x[2])

    gain = math.copysign(0.5, model.weights[0] + (model.weights[2] - model.weights[3]) / 4)
    cost, timeout = min(map(fitted, {model.timeout, min(0.5, axis.gaps.lengths.max() / 2)}))
    holding = fitted(model.timeout, holds=True)[0]
    plain = values - axis.predict(model, model.timeout)[rows] / axis.top
    if holding < 1.2 * min(cost, float(plain @ plain)):
        return math.inf
    return timeout if cost < plain @ plain / 2 else model.timeout


def _near(axis: TimeoutAxis, model: TimeoutModel) -> Rows:
    times = axis.gaps.binned.times
    late = axis.gaps.index(model.delay + model.timeout)
    acting = (late < len(axis.gaps.rows)) & (late == axis.gaps.index(model.delay))
    before = np.maximum.accumulate(np.where(acting, times, -np.inf))
    after = np.minimum.accumulate(np.where(acting, times, np.inf)[::-1])[::-1]
    near = np.minimum(times - before, after - times) < _AROUND
    return np.flatnonzero(near & np.isfinite(axis.values))[:_MOST_STEPS]


def _limits(times: Array, values: Array) -> Array:
    """The logs of the steepest usual rise and fall of the speed, as a first guess."""
    stride = max(1, round(0.3 / float(np.median(np.diff(times)))))
    slopes = np.diff(np.abs(values[::stride])) / np.diff(times[::stride])
    return np.asarray(np.log(np.percentile([slopes, -slopes], 95, axis=1).clip(0.01, 1000)))


def _simulate(targets: Array, shares: Array, limits: Array, restarts: Array) -> Array:
    """A lag whose steps are limited, and which takes each speed in `restarts` that is not NaN."""
    speed, speeds = 0.0, []
    columns = (column.tolist() for column in (targets, shares, *limits, restarts))
    for target, share, rise, fall, restart in zip(*columns, strict=True):
        change = share * (target - speed)
        most = fall if change * speed < 0 else rise
        change = most if change > most else -most if change < -most else change
        speed = speed + change if math.isnan(restart) else restart
        speeds.append(speed)
    return np.array(speeds)
