"""Present a long table, whose rows are a time, a name and a value, as a column for each name."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from sysid_ros.data.streams import Integers
from sysid_ros.errors import InputError
from sysid_ros.logs.records import ReadReport
from sysid_ros.logs.tables.cells import CellKind, Column, kind
from sysid_ros.logs.tables.columns import Table, letters
from sysid_ros.logs.tables.layout import MAX_COLUMNS, Head, TableLayout, header_names
from sysid_ros.logs.tables.rows import read_columns
from sysid_ros.logs.tables.units import split_unit, strip_brackets
from sysid_ros.text import shortened

# In order of preference.
_NAMES = (
    'name',
    'key',
    'signal',
    'signalname',
    'variable',
    'field',
    'entry',
    'series',
    'metric',
    'channel',
    'tag',
    'parameter',
    'measurement',
    'topic',
    'sensor',
)
_VALUES = ('value', 'val', 'reading')
_TIME = re.compile('.*time.*|t|stamp|date|secs?|seconds|millis|micros')
_WIDEST = 12  # columns
_ADVANTAGE_SCOPE = ('Timestamp', 'Key', 'Value')  # it does not escape quotes as CSV does


@dataclass(frozen=True)
class Signal:
    """One name of a long table.

    Attributes:
        cells: Returns its times and its values as text, and the line of each.
    """

    name: str
    unit: str
    is_numeric: bool
    cells: Callable[[], tuple[Sequence[str], Sequence[str], Integers]]


def signals_layout(
    path: Path, form: str, time: str, signals: Sequence[Signal], notes: ReadReport
) -> TableLayout:
    """Return a table with the time and then a column for each signal. Each row has one value."""
    if not any(signal.is_numeric for signal in signals):
        raise InputError(f'{path} has no rows of numbers. Record the robot for longer.')
    names = (time, *(signal.name for signal in signals))

    def read(places: Sequence[int], report: ReadReport) -> dict[int, Column]:
        report.dropped.update(notes.dropped)
        for check in notes.findings.get('', ()):
            report.warn(check.name, check.detail)
        parts = {place: signals[place - 1].cells() for place in places if place}
        lines = np.concatenate([np.zeros(0, np.int64), *(part[2] for part in parts.values())])
        columns = {place: Column(path, names[place], lines=lines) for place in (0, *parts)}
        for own, (times, values, _) in parts.items():
            for place, column in columns.items():
                cells = times if place == 0 else values if place == own else [''] * len(times)
                column.blocks.append('\n'.join(cells))
        return columns

    layout = TableLayout.of_names(path, form, names, read)
    return replace(
        layout,
        units=('', *(signal.unit for signal in signals)),
        numeric=(0, *(place for place, one in enumerate(signals, 1) if one.is_numeric)),
        is_long=True,
    )


def long_header(head: Head) -> TableLayout | None:
    """Return the file's own columns, if a row names a time, a name and a value."""
    for delimiter, rows in head.rows.items():
        for row in rows:
            if 3 <= len(row.cells) <= _WIDEST and CellKind.VALUE not in row.kinds:
                names = tuple(header_names(row.cells))
                if _places(names) and (delimiter != ' ' or len(names) == 3):
                    width = max(place + 1 for place, name in enumerate(names) if name)
                    layout = TableLayout.of_names(head.path, 'table', names, None)
                    return replace(
                        layout,
                        encoding=head.encoding,
                        delimiter=delimiter,
                        skip=row.end,
                        width=width,
                        strict=names != _ADVANTAGE_SCOPE,
                    )
    return None


def is_long(layout: TableLayout) -> bool:
    """Whether a table's columns are a time, a name and a value, and no commands or velocities."""
    return bool(_places(layout.names)) and not Table(layout).groups


def pivoted(layout: TableLayout) -> TableLayout:
    """Read a long table, and return its layout with a column for each name."""
    places, notes = _places(layout.names), ReadReport()
    assert places
    columns = read_columns(layout, places[0], places, notes)
    times, names, values, *units = (columns[place] for place in places)
    codes, spellings = _numbered(names)
    order = np.argsort(codes, kind='stable')
    groups = np.split(order, np.flatnonzero(np.diff(codes[order])) + 1) if len(order) else []
    # The last value decides, as the first rows of a signal may say that it has none yet.
    lasts = np.sort([rows[-1] for rows in groups]).astype(np.int64)
    last_values = dict(zip(lasts.tolist(), _cells(values, lasts), strict=True))
    unit_codes, unit_names = _numbered(units[0]) if units else (np.zeros_like(codes), [''])
    signals = []
    for name, rows in zip(spellings, groups, strict=True):
        stated = {unit_names[code] for code in np.unique(unit_codes[rows])} - {''}
        if len(stated) > 1:
            raise InputError(
                f'{shortened(name)} has several units in {layout.path}. Give its values in one.'
            )
        unit = strip_brackets(stated.pop()) if stated else split_unit(values.name)[1]
        is_numeric = bool(name) and kind(last_values[rows[-1]]) is not CellKind.TEXT
        signals.append(Signal(name, unit, is_numeric, partial(_signal_cells, times, values, rows)))
    return signals_layout(layout.path, 'long table', times.name, signals, notes)


def _places(names: Sequence[str]) -> list[int]:
    """The places of the time, the name, the value and any unit, or nothing if one is missing."""
    bare = [letters(split_unit(name)[0]) for name in names]
    times = [place for place, name in enumerate(bare) if _TIME.fullmatch(name)]
    times.sort(key=lambda place: (bare[place] not in ('time', 'timestamp'), bare[place] == 'date'))
    name, value, unit = (
        [bare.index(word) for word in words if word in bare][:1]
        for words in (_NAMES, _VALUES, ('unit', 'units'))
    )
    return [times[0], *name, *value, *unit] if times and name and value else []


def _numbered(column: Column) -> tuple[Integers, list[str]]:
    """Number the distinct cells, whatever their letter case, and return the first spellings."""
    numbers: dict[str, int] = {}
    spellings: list[str] = []
    parts = [np.zeros(0, np.int64)]
    for block in column.blocks:
        cells, known = block.split('\n'), {}
        for cell in dict.fromkeys(cells):
            name = ' '.join(cell.split())
            known[cell] = numbers.setdefault(name.casefold(), len(numbers))
            if len(numbers) > len(spellings):
                spellings.append(name)
        if len(numbers) > MAX_COLUMNS:
            raise InputError(
                f'{column.path} has over {MAX_COLUMNS} names. Export only the commands and the '
                'measurements.'
            )
        parts.append(np.fromiter(map(known.__getitem__, cells), np.int64, len(cells)))
    return np.concatenate(parts), spellings


def _signal_cells(
    times: Column, values: Column, rows: Integers
) -> tuple[list[str], list[str], Integers]:
    return _cells(times, rows), _cells(values, rows), values.lines[rows]


def _cells(column: Column, rows: Integers) -> list[str]:
    """The cells of some rows, which are in rising order."""
    found: list[str] = []
    for first, block in column:
        start, stop = np.searchsorted(rows, [first, first + block.count('\n') + 1])
        if stop > start:
            found += map(block.split('\n').__getitem__, (rows[start:stop] - first).tolist())
    return found
