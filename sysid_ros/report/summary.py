"""A calibration document as text: its verdict, a table of its values, and remarks."""

import math
from collections.abc import Mapping
from typing import Any

from sysid_ros.bases import QUANTITIES, SOLE_AXES, describe_combinations
from sysid_ros.bases.car import STEER
from sysid_ros.bases.wording import for_axis
from sysid_ros.effects import PLAIN, quantities
from sysid_ros.report import sensors, trial
from sysid_ros.text import join_words, printable

Document = Mapping[str, Any]

_LABELS = {
    'steady_gain': 'steady gain',
    'response_time': 'response time, s',
    'time_constant': 'time constant, s',
    'delay': 'delay, s',
}
_BY_REFERENCE = {
    'speed_ratio': 'true / odometry speed',
    'reference_steady_gain': 'true steady gain',
    'reference_response_time': 'true response time, s',
}
_NOTABLE = (
    'bag', 'table', 'topics', 'clock', 'odometry', 'twist_lag', 'timeout', 'stall', 'takeover',
    'limits', 'trials', 'closed_loop', 'bursts', 'lost_commands', 'turn_rate', 'base',
    'settling', 'veer',
)  # fmt: skip
_WITH_CARE = ('Usable, with care', 'The warnings say what limits the values.')
_ROUTINE = ('outside the run', 'duplicate command')  # every healthy run drops some of these


def labels(*, with_effects: bool = True) -> dict[str, str]:
    """Return the label of each value in a result's table, by its key. The effects load numpy."""
    effects = {
        key: f'{quantity.label}, s' if quantity.unit == 's' else quantity.label
        for key, quantity in (quantities() if with_effects else {}).items()
    }
    return _LABELS | effects | _BY_REFERENCE


def headline(calibration: Document) -> tuple[str, str]:
    """Return what the verdict means for the user, as a title and as a sentence."""
    failed = [name for name, axis in calibration['axes'].items() if axis['verdict'] == 'fail']
    usable = [name for name in calibration['axes'] if name not in failed]
    if not calibration['axes'] and sensors.is_measured(calibration):
        return _correction(calibration, 'The') or _odometry_headline(calibration)
    if not usable:
        return 'No usable model', 'This log gives no values that can be trusted.'
    if failed:
        title = f'No model for {join_words(failed, "or")}'
        return title, f'The values for {join_words(usable)} can be used.'
    if correction := _correction(calibration, 'The response model can be used, but the'):
        return correction
    if calibration['verdict'] == 'warn':
        return _WITH_CARE
    return 'Ready to use', for_axis('The model holds over the tested speeds.', usable[0])


def _correction(calibration: Document, lead: str) -> tuple[str, str] | None:
    if sensors.is_steering_off(calibration):
        return 'Correct the steering', f'{lead} car does not turn as it is told.'
    if sensors.is_odometry_off(calibration):
        return 'Correct the odometry', f'{lead} odometry is off by enough to matter.'
    if sensors.is_sensor_off(calibration):
        return 'Correct a sensor', f'{lead} pose, timing or reading of a sensor is off.'
    return None


def _odometry_headline(calibration: Document) -> tuple[str, str]:
    if calibration['verdict'] == 'warn':
        return _WITH_CARE
    if 'speed_ratio' not in calibration['odometry']:
        return 'Wheels measured', 'Compare these sizes with those in your driver.'
    return 'Nothing to correct', 'The odometry is right, as far as this drive shows.'


def verdict_line(calibration: Document) -> str:
    """Return the first line of a result: the verdict, and what it means."""
    return f'Verdict: {calibration["verdict"]}. {". ".join(headline(calibration))}'


def rows(calibration: Document) -> list[list[str]]:
    """Return the table's cells, header first, with a column for each axis."""
    axes = calibration['axes'].values()
    if not axes:
        return []
    table = [['value [95 % interval]', *calibration['axes']]]
    if any(axis['verdict'] != 'fail' for axis in axes):
        known = labels(with_effects=any(axis['structure'] != PLAIN for axis in axes))
        measured = {key: label for key, label in known.items() if any(key in a for a in axes)}
        at_dt = {key: f'{key} at dt {calibration["dt"]:g}' for key in ('gain', 'drag')}
        for key, label in (measured | at_dt).items():
            own = {n: for_axis(label, n) if n == STEER else label for n in calibration['axes']}
            for words in dict.fromkeys(own[n] for n, a in calibration['axes'].items() if key in a):
                shown = (
                    a.get(key) if own[n] == words else None for n, a in calibration['axes'].items()
                )
                table.append(
                    [words, *(estimate_cell(e, seconds=label.endswith(', s')) for e in shown)]
                )
    table.append(['held-out fit', *(percent(axis['fit_percent']) for axis in axes)])
    tested = for_axis('tested speeds', next(iter(calibration['axes'])))
    table.append(['tested range' if STEER in calibration['axes'] else tested, *map(_speeds, axes)])
    if any('combinations' in axis for axis in axes):
        driven = (describe_combinations(axis.get('combinations', ()), ', ') for axis in axes)
        table.append(['tested driving', *(words or '-' for words in driven)])
    table.append(['verdict', *(axis['verdict'] for axis in axes)])
    return table


def table_lines(calibration: Document) -> list[str]:
    """Return the tables as aligned text."""
    return [line for table in tables(calibration) for line in ('', *aligned(table))][1:]


def tables(calibration: Document) -> list[list[list[str]]]:
    """Return the table of the axes, and that of the odometry and sensors, where it has them."""
    return list(filter(None, (rows(calibration), sensors.rows(calibration))))


def aligned(table: list[list[str]]) -> list[str]:
    """Return the rows with their columns lined up."""
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return ['   '.join(map(str.ljust, row, widths)).rstrip() for row in table]


def remarks(calibration: Document) -> list[str]:
    """Return the sentences under the table: reasons, findings, slip and what was left out."""
    lines = [
        *calibration['reasons'],
        *_notable(calibration),
        *unmeasured_slip(calibration),
        *_wheels(calibration),
        *_channel(calibration),
        *(f'{title}: {detail}' for title, _, detail in sensors.findings(calibration)),
        *trial.remarks(calibration),
    ]
    dropped = calibration.get('log', {}).get('dropped', {})
    if counts := [f'{n} ({reason})' for reason, n in dropped.items() if reason not in _ROUTINE]:
        lines.append(f'Samples left out: {", ".join(counts)}.')
    return [printable(line) for line in dict.fromkeys(lines)]


def _notable(calibration: Document) -> list[str]:
    """Return the passed checks that say what was assumed or found, each once for all its axes."""
    axes_by_detail: dict[str, list[str]] = {}
    for name, axis in calibration['axes'].items():
        shown = _NOTABLE if axis['structure'] == PLAIN else (*_NOTABLE, 'structure')
        for check in axis['checks']:
            if check['name'] in shown and check['verdict'] == 'pass':
                axes_by_detail.setdefault(check['detail'], []).append(name)
    return [f'{", ".join(names)}: {detail}' for detail, names in axes_by_detail.items()]


def unmeasured_slip(calibration: Document) -> list[str]:
    """Return where slip was not measured, unless a reason says so or the robot has no wheels."""
    unmeasured: dict[str, list[str]] = {}
    for name, axis in calibration['axes'].items():
        for check in axis['checks']:
            if (check['name'], check['verdict']) == ('slip', 'pass') and 'speed_ratio' not in axis:
                unmeasured.setdefault(check['detail'], []).append(name)
    lines = [f'{", ".join(names)}: {detail}' for detail, names in unmeasured.items()]
    return [] if calibration['source'] == 'sim' or sensors.is_measured(calibration) else lines


def _channel(calibration: Document) -> list[str]:
    """Return a motor's feedforward gains, and that such a channel is never driven."""
    name = next(iter(calibration['axes']), '')
    if name not in SOLE_AXES:
        return []
    lines = ['sysid does not drive a single channel. To test it further, `sysid record` it.']
    if QUANTITIES[name] != 'position' and calibration['verdict'] != 'fail':
        from sysid_ros.motion.calibration import Calibration
        from sysid_ros.motion.feedforward import feedforward_gains

        gains = feedforward_gains(Calibration.from_dict(calibration).axes[name].model).items()
        lines.insert(0, f'Feedforward: {", ".join(f"{k} {v:.4g}" for k, v in gains)}.')
    return lines


def _wheels(calibration: Document) -> list[str]:
    if not (calibration.get('wheel_factors') or calibration['axes'].get('x', {}).get('veer')):
        return []
    # These load numpy, which a live command's terminal otherwise does without.
    from sysid_ros.motion.calibration import Calibration
    from sysid_ros.report.wheels import wheel_advice

    return wheel_advice(Calibration.from_dict(calibration))


def estimate_cell(estimate: Document | None, *, seconds: bool) -> str:
    """Return an estimate as `value [low, high]`, or a dash if there is none."""
    if not estimate or estimate['value'] is None:
        return '-'
    value, low, high = estimate['value'], estimate['low'], estimate['high']
    # Four significant digits at most, and no more than a millisecond or a thousandth.
    decimals = min(3, max(0, 3 - math.floor(math.log10(max(abs(value), 1e-9)))))
    plain = abs(value) < 1e6 and (seconds or abs(value) >= 0.05)
    number = f'{{:.{decimals}f}}' if plain else '{:.3g}'
    ends = ('open' if end is None else number.format(end) for end in (low, high))
    return f'{number.format(value)} [{", ".join(ends)}]'


def percent(value: float | None) -> str:
    """Return a percentage for a table, or a dash if there is none."""
    return '-' if value is None else f'{value:.1f} %'


def _speeds(axis: Document) -> str:
    if not axis['envelope']:
        return '-'
    speed = axis['envelope']['speed']
    return f'{speed["low"]:.2f} to {speed["high"]:.2f} {printable(axis["unit"])}'
