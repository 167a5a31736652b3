"""The trial of a calibration document as text: both paths side by side, and their errors."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

from sysid_ros.text import printable

_COLUMNS, _ROWS = 36, 11  # characters of one drawing, each with 2 by 4 Braille dots
_DOTS = ((0x01, 0x08), (0x02, 0x10), (0x04, 0x20), (0x40, 0x80))
_PER_STEP = 6  # dots from one point of a path to the next
TITLES = {'plain': 'Without compensation', 'compensated': 'With compensation'}


def lines(calibration: Mapping[str, Any]) -> list[str]:
    """Return the drawings of the two passes under their errors, if they were driven."""
    trial = calibration.get('trial') or {}
    if not all(trial.get(name) for name in TITLES):
        return []
    passes = [trial[name] for name in TITLES]
    # The figure lies on its side, and both passes have one scale.
    scale = min(
        (dots - 1) / 2 / max(abs(value) for one in passes for value in (*one[key], trial['radius']))
        for key, dots in (('y', 2 * _COLUMNS), ('x', 4 * _ROWS))
    )
    columns = [
        [f'{title}: {error_text(one)}', *_drawn(one, scale)]
        for title, one in zip(TITLES.values(), passes, strict=True)
    ]
    rows = (f'{left:<{_COLUMNS + 4}}{right}'.rstrip() for left, right in zip(*columns, strict=True))
    return list(filter(None, rows))


def error_text(one: Mapping[str, Any]) -> str:
    """Return a pass's error in words."""
    return f'{1000 * one["error"]:.1f} mm' if one['complete'] else 'not completed'


def method(trial: Mapping[str, Any]) -> str:
    """Return how the trial was driven and measured."""
    return printable(
        f'Pure pursuit of two circles of radius {trial["radius"]:.2f} m, at {trial["speed"]:.2f} '
        f'm/s with a lookahead of {trial["lookahead"]:.2f} m. The error is the RMS distance from '
        f'them, by {trial["reference"]}.'
    )


def remarks(calibration: Mapping[str, Any]) -> list[str]:
    """Return the trial's finding, and its method."""
    if not (trial := calibration.get('trial')):
        return []
    return [f'Trial: {trial["detail"]} {method(trial) if trial.get("plain") else ""}'.rstrip()]


def _drawn(one: Mapping[str, Any], scale: float) -> list[str]:
    cells = [[0] * _COLUMNS for _ in range(_ROWS)]
    points = [complex(-y, -x) * scale for x, y in zip(one['x'], one['y'], strict=True)]
    for first, second in pairwise(points):
        for step in range(_PER_STEP):
            dot = first + (second - first) * step / _PER_STEP + complex(_COLUMNS, 2 * _ROWS)
            row, column = int(dot.imag), int(dot.real)
            cells[row // 4][column // 2] |= _DOTS[row % 4][column % 2]
    return [''.join(chr(0x2800 + cell) if cell else ' ' for cell in row) for row in cells]
