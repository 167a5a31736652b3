"""The comparison of a fleet's logs (fleet.json) as a table and sentences."""

from collections import Counter
from typing import Any

from sysid_ros.effects import PLAIN
from sysid_ros.motion.fleet_outliers import FEWEST
from sysid_ros.report.summary import Document, aligned, estimate_cell
from sysid_ros.text import listing, printable

QUANTITIES = {'steady_gain': 'steady gain', 'response_time': 'response time, s'}
MARK = ' *'
_NAMED = 5  # logs in one sentence


def columns(fleet: Document) -> list[tuple[str, str]]:
    """Return the axis and the quantity of each column of values."""
    return [(axis, key) for axis in fleet['axes'] for key in QUANTITIES]


def estimate_of(log: Document, axis: str, key: str) -> Any:
    """Return a log's estimate, or None if that axis has no accepted one."""
    own = log['calibration'] and log['calibration']['axes'].get(axis)
    return own[key] if own and own['verdict'] != 'fail' else None


def is_apart(log: Document, axis: str, key: str) -> bool:
    """Return whether a log's estimate is an outlier in the fleet."""
    return any((one['axis'], one['quantity']) == (axis, key) for one in log['apart'])


def cell(log: Document, axis: str, key: str) -> str:
    """Return a log's estimate as a table cell."""
    return estimate_cell(estimate_of(log, axis, key), seconds=key == 'response_time')


def typical(fleet: Document, axis: str, key: str) -> str:
    """Return the fleet's typical value and its relative standard deviation."""
    found = fleet['axes'][axis][key]
    return f'{found["centre"]:#.3g} ± {found["spread"] * 100:.1f} %' if found else '-'


def headline(fleet: Document) -> str:
    """Return how many robots stand apart, and how many logs failed."""
    logs = fleet['logs']
    apart, failed = sum(bool(x['apart']) for x in logs), sum(x['verdict'] == 'fail' for x in logs)
    axes = [axis for axis, one in fleet['axes'].items() if one['steady_gain']]
    compared = sum(any(estimate_of(x, axis, 'steady_gain') for axis in axes) for x in logs)
    if apart:
        text = f'{apart} of {compared} robots {"stands" if apart == 1 else "stand"} apart'
    elif compared:
        text = f'None of {compared} robots stands apart'
    else:
        text = 'Too few robots to compare'
    return text + (f', and {failed} {"log" if failed == 1 else "logs"} failed' if failed else '')


def findings(fleet: Document) -> list[tuple[str, str, str]]:
    """Return verdict, log and sentence: who stands apart, what failed, and the other warnings."""
    logs = fleet['logs']
    found = [('warn', x['name'], _difference(fleet, x, one)) for x in logs for one in x['apart']]
    for verdict in ('fail', 'warn'):
        own = [x for x in logs if (x['calibration'] or x)['verdict'] == verdict]
        found += [(verdict, x['name'], _reason(x)) for x in own]
    found += [('pass', '', text) for axis in fleet['axes'] for text in _rare_effects(fleet, axis)]
    return found + [
        (
            'pass',
            '',
            f'{axis} is not compared: that takes {FEWEST} fits, and it has {one["count"]}.',
        )
        for axis, one in fleet['axes'].items()
        if not one['steady_gain']
    ]


def _difference(fleet: Document, log: Document, apart: Document) -> str:
    """Return a sentence on how an outlier differs from the fleet."""
    axis, key, relative = apart['axis'], apart['quantity'], apart['relative']
    text = (
        f'Stands apart: its {key.replace("_", " ")} of {axis} is {abs(relative) * 100:.0f} % '
        f"{'above' if relative > 0 else 'below'} the fleet's {typical(fleet, axis, key)}."
    )
    own = log['calibration']['axes'][axis]['structure']
    usual = Counter(one for _, one in _structures(fleet, axis)).most_common(1)[0][0]
    if own == usual:
        return text
    # A dead-band, for one, lowers the gain of a model that lacks it.
    return (
        f'{text} Its model may be the cause: it is {own}, and the commonest is {usual}. '
        f'To compare like with like, add `--axes {axis} --structure {usual}`.'
    )


def _structures(fleet: Document, axis: str) -> list[tuple[str, str]]:
    """Return the name and the structure of each log with an accepted fit of the axis."""
    logs = [log for log in fleet['logs'] if estimate_of(log, axis, 'steady_gain')]
    return [(log['name'], log['calibration']['axes'][axis]['structure']) for log in logs]


def _rare_effects(fleet: Document, axis: str) -> list[str]:
    """Name the few robots that have an effect: a speed cap leaves the gain as it was."""
    structures, owners = _structures(fleet, axis), dict[str, list[str]]()
    for name, structure in structures:
        for effect in structure.split('+'):
            owners.setdefault(effect, []).append(name)
    return [
        f'On {axis}, {effect} was found only in {listing(names, _NAMED)}.'
        for effect, names in owners.items()
        if effect != PLAIN and FEWEST * len(names) <= len(structures)
    ]


def _reason(log: Document) -> str:
    """Return a log's error, or the first of its worst checks."""
    if log['error']:
        return str(log['error'])
    reasons = log['calibration']['reasons']
    worst_checks = [
        f'{name}: {check["detail"]}'
        for name, axis in log['calibration']['axes'].items()
        for check in axis['checks']
        if check['verdict'] == log['verdict']
    ]
    first = str(worst_checks[0] if worst_checks else reasons[-1])
    return f'{first} ({len(reasons) - 1} more)' if len(reasons) > 1 else first


def fleet_lines(fleet: Document) -> list[str]:
    """Return the verdict, the table and the findings, as plain text."""
    shown = columns(fleet)
    table = [['log', *(f'{axis} {QUANTITIES[key]}' for axis, key in shown), 'verdict']]
    for log in fleet['logs']:
        cells = (cell(log, *one) + (MARK if is_apart(log, *one) else '') for one in shown)
        table.append([printable(log['name']), *cells, log['verdict']])
    table.append(['typical ± spread', *(typical(fleet, *one) for one in shown), ''])
    notes = (printable(f'{name}: {text}' if name else text) for _, name, text in findings(fleet))
    return [f'Verdict: {fleet["verdict"]}. {headline(fleet)}.', *aligned(table), *notes]
