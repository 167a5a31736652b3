"""Whether a run got the `precision` that it was asked for."""

import math
from collections.abc import Iterator

from sysid_ros.data.log import Log
from sysid_ros.motion.calibration import AxisCalibration
from sysid_ros.motion.checks.evidence import check
from sysid_ros.verdict import Check

_MARGIN = 1.5  # the precision must be reached before the validation, and runs differ
_HOUR = 3600.0


def percent(width: float) -> str:
    """Write a relative half-width."""
    return f'±{float(f"{100 * width:.2g}"):g}%'


def duration_advice(seconds: float) -> str:
    """Return the remedy for a run that would need that long."""
    if not seconds < _HOUR:
        return 'That would take over an hour: allow higher speeds, or ask for less.'
    return f'Set duration:={10 * math.ceil(seconds / 10)}, allow higher speeds, or ask for less.'


def target(log: Log, axis: AxisCalibration) -> Iterator[Check]:
    """Judge the published intervals, if the log is of a run with `precision`."""
    wanted, duration = (log.settings.get(name) for name in ('precision', 'duration'))
    if not (isinstance(wanted, int | float) and 0 < wanted <= 1):
        return
    gain, time = (
        (one.high - one.low) / 2 / one.value for one in (axis.steady_gain, axis.response_time)
    )
    widths = f'steady gain ±{gain:.2%}, response time ±{time:.2%}'
    widest, asked = max(gain, time), f'the precision of {percent(wanted)}'
    out_of_time = log.origin.get('precision') == 'out of time'
    if widest <= wanted:
        late = ', though the duration ran out before the run could tell' * out_of_time
        yield check('target', f'The fit has {asked}{late}: {widths}')
    elif out_of_time and isinstance(duration, int | float):
        remedy = duration_advice(_MARGIN * duration * min(widest / wanted, 1e6) ** 2)
        yield check(
            'target', f'The duration ran out before {asked} was reached: {widths}', True, remedy
        )
    elif log.origin.get('precision') == 'reached':
        finer = f'with precision:={0.8 * wanted**2 / widest:.2g}'
        remedy = (
            'The run judged its progress by a plain lag and delay, and ended too soon. '
            f'Run again {finer if widest < 4 * wanted else "without precision"}.'
        )
        yield check('target', f'The final fit misses {asked}: {widths}', True, remedy)
    else:
        finding = f'The run ended before {asked} was reached: {widths}'
        yield check('target', finding, True, 'Run it again.')
