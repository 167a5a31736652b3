"""Comma-separated tables: a header, then rows of time, commands and velocities."""

import csv
import math
from array import array
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TextIO

import numpy as np

from sysid_ros.axes import AXES
from sysid_ros.errors import InputError
from sysid_ros.logs.clock import SECOND
from sysid_ros.logs.records import MAX_VALUE, Integers, Mask, Notes, Stream, listing, printable
from sysid_ros.motion.log import Array

MAX_LINE = 1 << 20  # characters
MAX_STEP = 2.0  # s between rows, above which the time cannot be in seconds

_RESAVE = 'Save it as UTF-8 CSV, with commas between columns and decimal points.'


def read_table(
    path: Path, time: str | None, command: str | None, velocity: str | None, notes: Notes
) -> tuple[Stream, Stream]:
    """Return the commands and the measurements of a table."""
    if time and command and velocity and '*' in command:
        first, *others = (
            read_table(path, time, name.strip(), velocity, notes) for name in command.split('*')
        )
        for sent, _ in others:
            first[0].twist['x'] *= sent.twist['x']
        return first
    return _read(path, time, command, velocity, notes)


def read_pair(
    paths: list[Path], time: str, command: str, velocity: str, notes: Notes
) -> tuple[Stream, Stream] | None:
    """The same from two tables, if each has just one of the two columns."""
    holders = []
    for name in (command, velocity):
        found = []
        for path in filter(Path.is_file, paths):
            with path.open(errors='replace') as file:
                found += [path] * (name in file.readline(MAX_LINE).strip().split(','))
        holders.append(found)
    if list(map(len, holders)) != [1, 1] or holders[0] == holders[1]:
        return None
    sent = _read(holders[0][0], time, command, command, notes)[0]
    seen = _read(holders[1][0], time, velocity, velocity, notes)[1]
    return sent, replace(seen, order=seen.order + sent.order[-1])


def _read(
    path: Path, time: str | None, command: str | None, velocity: str | None, notes: Notes
) -> tuple[Stream, Stream]:
    with path.open('rb') as binary:
        head = binary.read(4096)
    if head.startswith((b'\xff\xfe', b'\xfe\xff')):
        raise InputError(f'{path} is UTF-16 text. {_RESAVE}')
    if b'\0' in head:
        raise _foreign(path)
    with path.open(encoding='utf-8-sig', errors='replace', newline='') as file:
        reader = csv.reader(_lines(file, path), skipinitialspace=True, strict=True)
        rows = ((reader.line_num, row) for row in reader if any(row))
        try:
            header = [name.strip() for name in next(rows, (0, []))[1]]
            clock, axes = _choose(path, header, time, command, velocity, notes)
            places = sorted({clock, *(place for pair in axes.values() for place in pair)})
            columns = _numbers(path, header, places, rows, notes)
        except csv.Error as error:
            raise InputError(f'{path}, line {reader.line_num}: {error}. {_RESAVE}') from None

    timed = notes.keep(np.isfinite(columns[clock]), 'no time')
    times = _nanoseconds(path, printable(header[clock]), columns[clock][timed])
    sent, seen = {}, {}
    for axis, pair in axes.items():
        values = [columns[place][timed] for place in pair]
        for column, place in zip(values, pair, strict=True):
            column[~(np.abs(column) < MAX_VALUE)] = np.nan
            if np.isnan(column).all():
                raise InputError(
                    f'The column {printable(header[place])} of {path} holds no numbers. '
                    'Fill it in, or remove it.'
                )
        sent[axis], seen[axis] = values
    notes.origin.update(
        format='table',
        time=printable(header[clock]),
        columns={axis: [printable(header[place]) for place in pair] for axis, pair in axes.items()},
    )
    order, stamps = np.arange(len(times)), np.zeros(len(times), np.int64)
    # Where commands and velocities came at different times, each row has only one of them.
    has_command, has_velocity = _any_value(sent), _any_value(seen)
    notes.drop('no velocity', np.count_nonzero(~has_velocity))
    held = {axis: _hold(values) for axis, values in sent.items()}
    return (
        Stream(str(path), 2 * order, times, stamps, held)[has_command],
        Stream(str(path), 2 * order + 1, times, stamps, seen)[has_velocity],
    )


def _lines(file: TextIO, path: Path) -> Iterator[str]:
    while line := file.readline(MAX_LINE):
        if len(line) == MAX_LINE:
            raise InputError(
                f'{path} has a line of over {MAX_LINE} characters. Check that it is the right file.'
            )
        yield line


def _foreign(path: Path) -> InputError:
    return InputError(
        f'{path} is neither a rosbag2 (sqlite3 or MCAP) nor a comma-separated table. '
        'Check that it is the right file.'
    )


def _choose(
    path: Path,
    header: list[str],
    time: str | None,
    command: str | None,
    velocity: str | None,
    notes: Notes,
) -> tuple[int, dict[str, tuple[int, int]]]:
    """The place of the time, and of each axis's command and velocity."""
    if not header:
        raise InputError(f'{path} is empty. Check that it is the right file.')
    if len(header) < 3:
        for mark, name in ((';', 'semicolons'), ('\t', 'tabs')):
            if mark in header[0]:
                raise InputError(f'{path} has {name} between its columns. {_RESAVE}')
        raise InputError(
            f'{path} is neither a rosbag2 nor a table whose first line names its columns '
            '(time,cmd_x,vel_x). Check that it is the right file.'
        )

    def find(name: str) -> int | None:
        places = [place for place, own in enumerate(header) if own == name]
        places = places or [p for p, own in enumerate(header) if own.lower() == name.lower()]
        if len(places) > 1:
            raise InputError(f'{path} has {len(places)} columns named {name}. Rename all but one.')
        return places[0] if places else None

    def need(name: str, option: str) -> int:
        place = find(name)
        if place is None:
            raise InputError(
                f'{path} has no column {printable(name)}. Its first line names {listing(header)}. '
                f'Choose with {option}.'
            )
        return place

    options = '--time, --command and --velocity'
    clock = need(time or 'time', '--time' if time else options)
    axes = {}
    if command is None and velocity is None:
        for axis in AXES:
            sent, seen = find(f'cmd_{axis}'), find(f'vel_{axis}')
            if sent is not None and seen is not None:
                axes[axis] = (sent, seen)
            elif sent is not None or seen is not None:
                notes.warn('table', f'{axis} is left out: it needs both cmd_{axis} and vel_{axis}.')
    if not axes:
        axes['x'] = (
            need(command or 'cmd_x', '--command' if velocity else '--command and --velocity'),
            need(velocity or 'vel_x', '--velocity'),
        )
        if clock in axes['x']:
            raise InputError(f'One column of {path} is chosen twice. Give {options} one each.')
    return clock, axes


def _numbers(
    path: Path,
    header: list[str],
    places: list[int],
    rows: Iterator[tuple[int, list[str]]],
    notes: Notes,
) -> dict[int, Array]:
    """The chosen columns, with NaN for an empty cell."""
    values = array('d')
    for line, row in rows:
        if len(row) < len(header) and next(rows, None) is None:
            notes.drop('cut off', 1)
            notes.warn('table', f'{path.name} is cut off in line {line}, which is left out.')
            break
        if len(row) < len(header) or any(row[len(header) :]):
            raise InputError(
                f'{path}, line {line}: {len(row)} cells under {len(header)} names. {_RESAVE}'
            )
        for place in places:
            cell = row[place]
            try:
                values.append(float(cell.replace('_', '?')))  # Python would read 1_0 as 10
            except ValueError:
                if cell.strip():
                    raise InputError(
                        f'{path}, line {line}: {printable(header[place])} is '
                        f'{printable(cell, 40)!r}. Give plain numbers with decimal points, and '
                        'time in seconds.'
                    ) from None
                values.append(math.nan)
    table = np.array(values).reshape(-1, len(places))
    return {place: table[:, column] for column, place in enumerate(places)}


def _nanoseconds(path: Path, name: str, seconds: Array) -> Integers:
    if len(seconds) < 2:
        raise InputError(f'{path} has {len(seconds)} rows of data. Record the robot for longer.')
    if 1e18 < seconds.min() <= seconds.max() < 4e18:
        return seconds.astype(np.int64)
    with np.errstate(over='ignore', invalid='ignore'):
        steps = np.abs(np.diff(seconds))
    if not steps.any():
        raise InputError(f'{name} never changes in {path}. Choose the time with --time.')
    step = float(np.median(steps[steps > 0]))
    if step > MAX_STEP or (seconds == np.rint(seconds)).all() or np.abs(seconds).max() > 4e9:
        raise InputError(
            f'{name} in {path} begins at {seconds[0]:.10g} and moves in steps of {step:.3g}, so it '
            'is not in seconds, or too coarse. Give time in seconds, with their fractions.'
        )
    whole = np.floor(seconds)
    fraction = np.rint((seconds - whole) * SECOND)
    times: Integers = whole.astype(np.int64) * SECOND + fraction.astype(np.int64)
    return times


def _any_value(columns: dict[str, Array]) -> Mask:
    return np.asarray(np.isfinite(list(columns.values())).any(axis=0))


def _hold(values: Array) -> Array:
    """Fill each empty cell with the value above it."""
    return values[np.maximum.accumulate(np.where(np.isnan(values), 0, np.arange(len(values))))]
