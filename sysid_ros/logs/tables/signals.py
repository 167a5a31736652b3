"""Read the inputs and outputs of any plant from a table or a MATLAB file, for `identify`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from sysid_ros.data.log import Array
from sysid_ros.data.streams import Integers, Mask
from sysid_ros.errors import InputError
from sysid_ros.logs.bags.bag import is_bag
from sysid_ros.logs.clock import SECOND
from sysid_ros.logs.records import ReadReport
from sysid_ros.logs.tables import times
from sysid_ros.logs.tables.cells import Column
from sysid_ros.logs.tables.clocks import aligned, own_clocks
from sysid_ros.logs.tables.columns import ColumnProduct, Table
from sysid_ros.logs.tables.dates import read_dates
from sysid_ros.logs.tables.opening import open_tables
from sysid_ros.logs.tables.rows import read_columns
from sysid_ros.logs.tables.units import NANOSECONDS, split_unit
from sysid_ros.logs.tables.values import parse_numbers
from sysid_ros.text import listing, shortened

_LARGEST = 1e30


@dataclass(frozen=True, eq=False)
class Signals:
    """Columns in the file's order and units, with NaN for an empty cell.

    Attributes:
        names: Of the columns, as the file spells them.
        values: Shape (rows, columns).
        times: Seconds from the earliest row, if the table has a time.
    """

    path: Path
    names: tuple[str, ...]
    values: Array
    times: Array | None


def read_signals(
    path: Path,
    wanted: Sequence[str],
    time: str | None,
    report: ReadReport,
    header: str | None = None,
) -> Signals:
    """Read columns, each given by its name, by its number from 1, or as a product such as `a*b`.

    `header` names the table's columns, as `--columns` does.
    """
    try:
        path.stat()
        if is_bag(path):
            raise InputError(f'{path} is a bag, so --input and --output do not apply. Omit them.')
        if not path.is_file():
            raise InputError(f'{path} is no plain file. Save the table to one first.')
        is_matlab = path.suffix.lower() == '.mat'
        if is_matlab and header:
            raise InputError(f'{path} names its own vectors, so --columns does not apply to it.')
        read = _from_matlab if is_matlab else partial(_from_text, header=header)
        with np.errstate(all='ignore'):
            names, columns, clock = read(path, wanted, time, report)
    except OSError as error:
        raise InputError(f'Cannot read {path}: {error.strerror}. Check the path.') from None
    values = np.column_stack(columns)
    values[~(np.abs(values) < _LARGEST)] = np.nan
    for name, column in zip(names, values.T, strict=True):
        if names.count(name) > 1:
            raise InputError(f'The column {name} is chosen twice. Give each signal once.')
        if np.isnan(column).all():
            raise InputError(f'The column {name} of {path} holds no numbers. Choose another.')
    return Signals(path, tuple(names), values, clock)


def _from_text(
    path: Path, wanted: Sequence[str], time: str | None, report: ReadReport, header: str | None
) -> tuple[list[str], list[Array], Array | None]:
    (table,) = open_tables([path], header, wanted)
    terms = [_term(table, name) for name in wanted]
    places = [place for term in terms for place in term.places]
    if clocks := own_clocks(table, places, time):
        seconds, values = _separate(table, clocks, report)
        return [table.label(term) for term in terms], _products(terms, values), seconds
    clock = table.clock(None) if time is None else _term(table, time).places[0]
    if clock in places:
        if time is not None:
            raise InputError(f'The column {shortened(time)} is the time and a signal. Choose one.')
        clock = None
    fraction = None if clock is None else table.fraction(clock)
    key, dropped = places[0] if clock is None else clock, report.dropped['no time']
    columns = read_columns(
        table.layout, key, [*places, key if fraction is None else fraction], report
    )
    if clock is None and report.dropped['no time'] > dropped:
        _check_unbroken(columns[key], table.layout.skip)
        report.dropped['text'] += report.dropped.pop('no time')
    values = parse_numbers(columns, {clock})
    elapsed = None
    if clock is not None:
        stamps, timed = _stamps(columns[clock], values.get(clock), table.units[clock], report)
        elapsed = np.where(timed, (stamps - stamps[timed].min()) / SECOND, np.nan)
        if fraction is not None:
            elapsed = elapsed + values[fraction] / SECOND
    return [table.label(term) for term in terms], _products(terms, values), elapsed


def _products(terms: list[ColumnProduct], values: dict[int, Array]) -> list[Array]:
    return [term.factor * np.prod([values[p] for p in term.places], axis=0) for term in terms]


def _separate(
    table: Table, clocks: dict[int, int], report: ReadReport
) -> tuple[Array, dict[int, Array]]:
    """Return the seconds and the values by place, of signals that have their own times."""
    columns = read_columns(table.layout, min(clocks.values()), [*clocks, *clocks.values()], report)
    values, moments, signals = parse_numbers(columns, set(clocks.values())), [], []
    for place, clock in clocks.items():
        stamps, timed = _stamps(columns[clock], values.get(clock), table.units[clock], report)
        if not (kept := timed & np.isfinite(values[place])).any():
            name = shortened(table.names[place])
            raise InputError(f'The column {name} of {table.path} holds no numbers. Choose another.')
        moments.append(stamps[kept])
        signals.append(values[place][kept])
    stamps, signals = aligned(moments, signals, f'the signals in {table.path}')
    return (stamps - stamps.min()) / SECOND, dict(zip(clocks, signals, strict=True))


def _check_unbroken(column: Column, skip: int) -> None:
    """Refuse a skipped row in a table without a time: unless it is last, it shifts the rest."""
    before = np.concatenate([[skip], column.lines[:-1]])
    if len(missing := before[column.lines - before > 1]):
        raise InputError(
            f'{column.path}, line {missing[0] + 1}: {shortened(column.name)} is no number. Give a '
            'plain number, or remove the rows that are no samples.'
        )


def _term(table: Table, name: str) -> ColumnProduct:
    if (term := table.term(name)) is not None:
        return term
    if name.isdecimal() and len(name) < 9 and 0 < int(name) <= len(table.names):
        return ColumnProduct((int(name) - 1,))
    raise InputError(f'{table.path} has no column {shortened(name)}. {table.contents()}')


def _stamps(
    column: Column, values: Array | None, unit: str, report: ReadReport
) -> tuple[Integers, Mask]:
    if values is None:
        stamps, timed = read_dates(column)
    else:
        known = values[np.abs(values) < 1e19]
        if unit not in NANOSECONDS:
            unit = (len(known) and times.unit_from_epoch(known)) or ''
        if not unit:
            name = shortened(column.name)
            report.inform(
                'table', f"{name} is taken to be in s. If not, give --time '{name} [ms]'."
            )
        stamps, timed = times.nanoseconds(column, values, unit or 's')
    if not timed.any():
        raise InputError(
            f'{shortened(column.name)} in {column.path} has no time for any sample. '
            'Choose the time with --time.'
        )
    return stamps, timed


def _from_matlab(
    path: Path, wanted: Sequence[str], time: str | None, report: ReadReport
) -> tuple[list[str], list[Array], Array | None]:
    """Read a .mat file: each vector is a column, as is `u(:,2)`. A scalar may be a factor."""
    from scipy.io import loadmat

    try:
        contents = loadmat(path, squeeze_me=False)
    except Exception:  # the reader has no error of its own for a damaged file
        raise InputError(
            f'{path} is no MATLAB file up to version 7. Save it with -v7, or as CSV.'
        ) from None
    found = {
        name: vector.astype(np.float64)
        for variable, value in contents.items()
        if isinstance(value, np.ndarray) and value.dtype.kind in 'fiub'
        for name, vector in _vectors(variable, value)
    }

    def column(text: str) -> Array:
        parts = [found.get(part.replace(' ', '')) for part in text.split('*')]
        known = [part for part in parts if part is not None]
        if len(known) < len(parts) or len({len(part) for part in known} - {1}) != 1:
            raise InputError(
                f'{path} has no vector {shortened(text)}. Its vectors and scalars are '
                f'{listing(list(found)) or "none"}.'
            )
        return np.asarray(math.prod(known))

    if time is None:
        time = next(
            (n for n in ('time', 't') if len(found.get(n, ())) > 1 and n not in wanted), None
        )
    unit = ''
    if time and time.endswith(']'):
        time, unit = split_unit(time)
        if unit not in NANOSECONDS:
            raise InputError(f'{shortened(unit or time)} is no unit of time. Give s, ms, us or ns.')
    columns = [column(name) for name in (*wanted, *([time] if time else []))]
    if len({len(one) for one in columns}) > 1:
        raise InputError(f'The chosen vectors of {path} differ in length. Save ones that pair up.')
    if time and not unit:
        name = shortened(time)
        report.inform('table', f"{name} is taken to be in s. If not, give --time '{name} [ms]'.")
    seconds = columns[-1] * (NANOSECONDS[unit or 's'] / SECOND) if time else None
    return list(map(shortened, wanted)), columns[: len(wanted)], seconds


def _vectors(name: str, value: Array) -> list[tuple[str, Array]]:
    """Return a variable's signals, by MATLAB's names for them. Time runs along its longer side."""
    if value.size == max(value.shape) > 0:
        return [(name, value.ravel())]
    if value.ndim != 2:
        return []
    form, rows = ('{}(:,{})', value.T) if len(value) >= value.shape[1] else ('{}({},:)', value)
    return [(form.format(name, place), row) for place, row in enumerate(rows, 1) if row.size]
