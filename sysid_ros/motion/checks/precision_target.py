"""The check that a run reached the `precision` that it was asked for."""

import math

from sysid_ros.data.log import Log
from sysid_ros.motion.calibration import AxisCalibration
from sysid_ros.motion.checks.spec import Outcome, pass_or_warn

TARGET_CHECK = 'target'
_MARGIN = 1.5  # the precision must be reached before the validation, and runs differ
_HOUR = 3600.0


def percent(width: float) -> str:
    """Return a relative half-width as text, such as `±2.5%`."""
    return f'±{float(f"{100 * width:.2g}"):g}%'


def duration_advice(seconds: float) -> str:
    """Return the remedy for a run that would need this many seconds to reach its precision."""
    if not seconds < _HOUR:
        return 'That would take over an hour: allow higher speeds, or ask for less.'
    return f'Set duration:={10 * math.ceil(seconds / 10)}, allow higher speeds, or ask for less.'


def check_target(log: Log, axis: AxisCalibration) -> Outcome | None:
    """Judge the published intervals, if the log is of a run with `precision`."""
    wanted, duration = (log.settings.get(name) for name in ('precision', 'duration'))
    if not (isinstance(wanted, int | float) and 0 < wanted <= 1):
        return None
    gain, time = (
        (one.high - one.low) / 2 / one.value for one in (axis.steady_gain, axis.response_time)
    )
    widths = f'steady gain ±{gain:.2%}, response time ±{time:.2%}'
    widest, asked = max(gain, time), f'the precision of {percent(wanted)}'
    out_of_time = log.origin.get('precision') == 'out of time'
    if widest <= wanted:
        late = ', though the duration ran out before the run could tell' if out_of_time else ''
        return pass_or_warn(f'The fit has {asked}{late}: {widths}')
    if out_of_time and isinstance(duration, int | float):
        remedy = duration_advice(_MARGIN * duration * min(widest / wanted, 1e6) ** 2)
        return pass_or_warn(
            f'The duration ran out before {asked} was reached: {widths}', True, remedy
        )
    if log.origin.get('precision') == 'reached':
        finer = f'with precision:={0.8 * wanted**2 / widest:.2g}'
        remedy = (
            'The run judged its progress by a plain lag and delay, and ended too soon. '
            f'Run again {finer if widest < 4 * wanted else "without precision"}.'
        )
        return pass_or_warn(f'The final fit misses {asked}: {widths}', True, remedy)
    return pass_or_warn(
        f'The run ended before {asked} was reached: {widths}', True, 'Run it again.'
    )
