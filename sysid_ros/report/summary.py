"""A calibration document as a short table."""

import math
from collections.abc import Mapping
from typing import Any

Document = Mapping[str, Any]

_LABELS = {
    'steady_gain': 'steady gain',
    'time_constant': 'time constant, s',
    'delay': 'delay, s',
    'response_time': 'response time, s',
    'gain': 'gain at dt {dt:g}',
    'drag': 'drag at dt {dt:g}',
}
_ROUTINE = ('outside the run', 'duplicate command')  # every healthy run drops some of these


def printable(text: str) -> str:
    """Return text from a log or a user with its control characters spelt out."""
    return ''.join(c if c.isprintable() else c.encode('unicode_escape').decode() for c in text)


def rows(calibration: Document) -> list[list[str]]:
    """Return the table's cells, header first, with a column for each axis."""
    axes = calibration['axes'].values()
    if not axes:
        return []
    table = [['value [95 % interval]', *calibration['axes']]]
    if any(axis['verdict'] != 'fail' for axis in axes):
        for key, label in _LABELS.items():
            cells = (_estimate(axis.get(key), seconds=label.endswith(', s')) for axis in axes)
            table.append([label.format(dt=calibration['dt']), *cells])
    table.append(['held-out fit', *(_percent(axis['fit_percent']) for axis in axes)])
    table.append(['tested speeds', *map(_speeds, axes)])
    table.append(['verdict', *(axis['verdict'] for axis in axes)])
    return table


def table_lines(calibration: Document) -> list[str]:
    """Return the table as aligned text."""
    table = rows(calibration)
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return ['   '.join(map(str.ljust, row, widths)).rstrip() for row in table]


def remarks(calibration: Document) -> list[str]:
    """Return the sentences that go under the table: each reason, and what was left out."""
    lines = list(calibration['reasons'])
    dropped = calibration.get('log', {}).get('dropped', {})
    if counts := [f'{n} ({reason})' for reason, n in dropped.items() if reason not in _ROUTINE]:
        lines.append(f'Samples left out: {", ".join(counts)}.')
    return [printable(line) for line in lines]


def _estimate(estimate: Document | None, *, seconds: bool) -> str:
    if not estimate or estimate['value'] is None:
        return '-'
    value, low, high = estimate['value'], estimate['low'], estimate['high']
    # Four significant digits at most, and no more than a millisecond or a thousandth.
    decimals = min(3, max(0, 3 - math.floor(math.log10(max(abs(value), 1e-9)))))
    plain = abs(value) < 1e6 and (seconds or abs(value) >= 0.05)
    number = f'{{:.{decimals}f}}' if plain else '{:.3g}'
    ends = ('open' if end is None else number.format(end) for end in (low, high))
    return f'{number.format(value)} [{", ".join(ends)}]'


def _percent(value: float | None) -> str:
    return '-' if value is None else f'{value:.1f} %'


def _speeds(axis: Document) -> str:
    if not axis['envelope']:
        return '-'
    speed = axis['envelope']['speed']
    return f'{speed["low"]:.2f} to {speed["high"]:.2f} {printable(axis["unit"])}'
