"""Present the JSON of WPILib's SysId as a long table, with its tests one after another."""

import json
import re
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from sysid_ros.data.log import Array
from sysid_ros.data.streams import Integers
from sysid_ros.errors import InputError
from sysid_ros.logs.records import MAX_VALUE, ReadReport
from sysid_ros.logs.tables.layout import TableLayout
from sysid_ros.logs.tables.long_form import Signal, signals_layout
from sysid_ros.text import detect_encoding, join_words, shortened

MAX_JSON = 64 << 20  # bytes

_TESTS = ('slow-forward', 'slow-backward', 'fast-forward', 'fast-backward')
_START = re.compile(rf'\s*\{{\s*".*?(?<=")(?:{"|".join(_TESTS)})"\s*:', re.DOTALL | re.IGNORECASE)
# What follows the time in a row, by the row's length. A drivetrain's ends with a gyro's readings.
_QUANTITIES = ('voltage', 'position', 'velocity')
_ROWS = {
    4: _QUANTITIES,
    9: tuple(f'{quantity}-{side}' for quantity in _QUANTITIES for side in ('left', 'right')),
}
_UNITS = ('meters', 'feet', 'inches', 'radians', 'rotations', 'degrees')
_PAUSE = 5.0  # s at least between tests, so that each is a segment


def is_sysid_json(start: bytes) -> bool:
    """Whether a file's first bytes are those of a JSON object with one of SysId's tests."""
    return bool(_START.match(start.decode(detect_encoding(start, whole=False), 'replace')))


def json_layout(path: Path) -> TableLayout:
    """Read the file, and return a layout with each motor's voltage, position and velocity."""
    document, notes = _load(path), ReadReport()
    unit, factor = str(document.get('units')).lower(), document.get('unitsperrotation')
    rows = _rows(document, path)
    if unit not in _UNITS or not (isinstance(factor, float) and 0 < factor < MAX_VALUE):
        raise InputError(
            f'{path} does not state its units. Set "units" to {join_words(_UNITS, "or")}, and '
            '"unitsPerRotation" to a positive number.'
        )
    if (test := str(document.get('test')).lower()) in ('arm', 'elevator'):
        notes.warn(
            'table',
            f'{path.name} is a test of an {test}, and the model has no kG. Gravity goes into its '
            'other values, so treat them as rough.',
        )
    units = {'voltage': 'v', 'position': unit, 'velocity': f'{unit} per second'}
    signals = []
    for name, values in zip(_ROWS[rows.shape[1]], rows.T[1:], strict=False):
        quantity = name.partition('-')[0]
        scaled = values if quantity == 'voltage' else factor * values
        signals.append(Signal(name, units[quantity], True, partial(_cells, rows[:, 0], scaled)))
    return signals_layout(path, 'sysid json', 'time [s]', signals, notes)


def _load(path: Path) -> dict[str, Any]:
    if path.stat().st_size > MAX_JSON:
        raise InputError(f'{path} is over {MAX_JSON >> 20} MB. Check that it is the right file.')
    data = path.read_bytes()
    try:
        text = data.decode(detect_encoding(data, whole=True), 'replace')
        return {key.lower(): value for key, value in json.loads(text, parse_int=float).items()}
    except json.JSONDecodeError as error:
        raise InputError(
            f'{path}, line {error.lineno}: the JSON is cut off or damaged '
            f'({shortened(error.msg)}). Save it again from SysId.'
        ) from None
    except RecursionError:
        raise InputError(f'{path} is nested too deep. Check that it is the right file.') from None


def _rows(document: dict[str, Any], path: Path) -> Array:
    """Return the rows of all tests, in the order of their times."""
    tests: list[Array] = []
    for name in _TESTS:
        if not (rows := document.get(name)):
            continue
        widths = {test.shape[1] for test in tests} or _ROWS.keys()
        if not (
            isinstance(rows, list)
            and all(isinstance(row, list) and len(row) == len(rows[0]) for row in rows)
            and len(rows[0]) in widths
            and all(cell is None or isinstance(cell, float) for row in rows for cell in row)
        ):
            raise InputError(
                f'{name} in {path} is no list of rows of 4 numbers, or of 9 for a drivetrain. '
                'Save it again from SysId, which also converts files of frc-characterization.'
            )
        test = np.array(rows, np.float64)
        test[~(np.abs(test) < MAX_VALUE)] = np.nan
        if np.isnan(test[:, 0]).any():
            raise InputError(f'{name} in {path} has a row without a time in seconds. Remove it.')
        tests.append(test)
    if not tests:
        raise InputError(f'{path} has no rows of numbers. Run the tests before you save it.')
    tests.sort(key=lambda test: float(test[0, 0]))
    for before, test in pairwise(tests):
        test[:, 0] += max(0.0, before[:, 0].max() + _PAUSE - test[0, 0])
    return np.concatenate(tests)


def _cells(times: Array, values: Array) -> tuple[list[str], list[str], Integers]:
    lines = np.arange(1, len(times) + 1)
    return list(map(str, times.tolist())), list(map(str, values.tolist())), lines
