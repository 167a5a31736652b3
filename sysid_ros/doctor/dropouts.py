"""Find the moments in which a robot that otherwise follows its model ignores its commands."""

import numpy as np

from sysid_ros.bases.planar import AXES
from sysid_ros.data.log import Array
from sysid_ros.doctor.case import Case
from sysid_ros.motion.axis_fit import rough_model
from sysid_ros.motion.estimation.series import Series

_FAR = 0.2  # of the top speed
_CLOSE, _POOR = 0.02, 0.1  # of it: usual errors up to which a kept speed, and a stop, can be told
_SHORTEST = 0.15  # s
_BEFORE = 0.3  # s before the error shows, at which the robot had last obeyed


def dropouts(case: Case) -> list[tuple[float, float]]:
    """Return the spans in which the robot is far off its model, and only keeps or loses speed."""
    found = sorted(
        span for axis in case.fitted.evidence.keys() & AXES for span in _of_axis(case, axis)
    )
    joined: list[tuple[float, float]] = []
    for start, end in found:
        if joined and start < joined[-1][1] + _BEFORE:
            joined[-1] = joined[-1][0], max(end, joined[-1][1])
        else:
            joined.append((start, end))
    return joined


def _errors(case: Case, axis: str, series: Series) -> Array:
    """Return the errors of the fit, or if the dropouts have spoilt that, of one without them."""
    errors = series.errors(case.fitted.evidence[axis].intervals.model)
    top = np.percentile(np.abs(series.values), 98)
    for _ in range(2):
        far = np.abs(errors) > _FAR * top
        if not (0.01 < far.mean() < 0.5 and (model := rough_model(series.select(~far)))):
            break
        errors = min(errors, series.errors(model), key=lambda one: float(np.mean(np.abs(one))))
    return errors


def _of_axis(case: Case, axis: str) -> list[tuple[float, float]]:
    series = Series.of(case.whole, [axis]).smooth
    times, values, errors = series.times, series.values, _errors(case, axis, series)
    predicted, commands = values - errors, series.commands()
    top = float(np.percentile(np.abs(predicted), 98))
    moving = np.abs(predicted) > _FAR * top
    usual = float(np.median(np.abs(errors[moving]))) if moving.any() else np.inf
    if not usual < _POOR * top:
        return []
    is_slow = case.fitted.evidence[axis].fit.model.response_time > 5 * series.step
    far, spans = np.abs(errors) > max(_FAR * top, 4 * usual), []
    for first, after in np.flatnonzero(np.diff(far, prepend=False, append=False)).reshape(-1, 2):
        if times[after - 1] - times[first] < _SHORTEST or series.is_start[first:after].any():
            continue
        peak = first + int(np.argmax(np.abs(errors[first:after])))
        before = np.searchsorted(times, times[first] - _BEFORE)
        then, asked = values[before], commands[np.searchsorted(times, times[first] - 1) : peak + 1]
        # A robot that is only slower than its model also seems to keep its speed.
        is_held = usual < _CLOSE * top and abs(values[peak] - then) < abs(errors[peak]) / 3
        is_steady = (asked * np.sign(then)).min() > 0.6 * np.abs(asked).max()
        if is_slow and np.abs(np.diff(values[before : peak + 1])).max() > 0.7 * abs(then):
            continue  # no such robot stops within a sample: the log was cut here
        has_stopped = is_steady and abs(values[peak]) < abs(then) / 2 and abs(then) > _FAR * top
        if is_held or has_stopped:
            spans.append((float(times[first]), float(times[after - 1])))
    return spans
