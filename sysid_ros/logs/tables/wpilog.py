"""Present the numeric entries of a WPILib data log (`.wpilog`, format 1.0) as a long table."""

import mmap
import struct
from array import array
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from sysid_ros.data.streams import Integers
from sysid_ros.errors import InputError
from sysid_ros.logs.records import ReadReport
from sysid_ros.logs.tables.layout import MAX_BYTES, MAX_COLUMNS, MAX_LINES, TableLayout
from sysid_ros.logs.tables.long_form import Signal, signals_layout
from sysid_ros.text import shortened

MAGIC = b'WPILOG'

_HEADER = struct.Struct('<6sBBI')  # the magic, minor and major version, and size of a free text
_CONTROL = struct.Struct('<BI')  # the kind of a control record, and its entry
_START, _FINISH, _METADATA = range(3)
_TYPES = {'double': '<f8', 'float': '<f4', 'int64': '<i8', 'boolean': 'u1'}
_LONGEST_TEXT = 1000  # bytes that are kept of a name


@dataclass(eq=False)
class _Entry:
    """The records of one name: times in µs, and the values' bytes."""

    type: str
    unit: str
    size: int
    times: 'array[int]' = field(default_factory=lambda: array('Q'))
    values: bytearray = field(default_factory=bytearray)

    def cells(self) -> tuple[list[str], list[str], Integers]:
        times = np.array(self.times)
        order = np.argsort(times, kind='stable')  # the format promises no order
        values = np.frombuffer(self.values, _TYPES[self.type])[order]
        return list(map(str, times[order].tolist())), list(map(str, values.tolist())), order + 1


def wpilog_layout(path: Path) -> TableLayout:
    """Read a data log up to any damage, and return a layout with a column for each entry."""
    if path.stat().st_size > MAX_BYTES:
        raise InputError(
            f'{path} is over {MAX_BYTES >> 30} GB. Export only the voltages and the velocities.'
        )
    notes = ReadReport()
    with path.open('rb') as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        _, minor, major, extra = _HEADER.unpack(data[: _HEADER.size].ljust(_HEADER.size, b'\1'))
        if major != 1:
            raise InputError(
                f'{path} is a WPILib data log of version {major}.{minor}, and only version 1 is '
                'read. Export it as CSV with the DataLogTool.'
            )
        entries, end = _read_records(data, _HEADER.size + extra, path, notes)
        if end != len(data):
            notes.drop('cut off', 1)
            notes.warn(
                'table',
                f'{path.name} is cut off or damaged. {end} of its {len(data)} bytes are used.',
            )
    signals = [
        Signal(name, entry.unit, True, entry.cells)
        for name, entry in entries.items()
        if entry.times
    ]
    return signals_layout(path, 'wpilog', 'time [us]', signals, notes)


def _read_records(
    data: mmap.mmap, at: int, path: Path, notes: ReadReport
) -> tuple[dict[str, _Entry], int]:
    """Return the numeric entries by name, and where the last sound record ends."""
    entries: dict[str, _Entry] = {}
    active: dict[int, _Entry | None] = {}
    length, whole = len(data), int.from_bytes
    for _ in range(MAX_LINES + 1):
        if at >= length or (widths := data[at]) > 127:
            return entries, at
        size_at = at + 2 + (widths & 3)
        time_at = size_at + 1 + (widths >> 2 & 3)
        start = time_at + 1 + (widths >> 4)
        number = whole(data[at + 1 : size_at], 'little')
        end = start + whole(data[size_at:time_at], 'little')
        if end > length:
            return entries, at
        if not number:
            try:
                _control(data, start, end, entries, active)
            except (struct.error, ValueError):
                return entries, at
            if max(len(entries), len(active)) > MAX_COLUMNS:
                raise InputError(f'{path} has over {MAX_COLUMNS} entries. Export a few of them.')
        elif entry := active.get(number):
            if end - start == entry.size:
                entry.times.append(whole(data[time_at:start], 'little'))
                entry.values += data[start:end]
            else:
                notes.drop('malformed', 1)
        at = end
    raise InputError(f'{path} has over {MAX_LINES} records. Export a few of its entries as CSV.')


def _control(
    data: mmap.mmap,
    at: int,
    end: int,
    entries: dict[str, _Entry],
    active: dict[int, _Entry | None],
) -> None:
    """Start or finish an entry. Raise ValueError or struct.error if the record is not sound."""
    kind, number = _CONTROL.unpack(data[at : min(end, at + _CONTROL.size)])
    at += _CONTROL.size
    if kind == _FINISH:
        active.pop(number, None)
    elif kind == _START:
        texts = []
        for _ in range(3):
            (size,) = struct.unpack_from('<I', data, at)
            texts.append(data[at + 4 : at + 4 + min(size, _LONGEST_TEXT)].decode(errors='replace'))
            if (at := at + 4 + size) > end:
                raise ValueError
        name, type_name, metadata = texts
        active[number] = None
        if type_name in _TYPES:
            # SysIdRoutineLog writes the unit as the metadata. Others write JSON there.
            unit = '' if metadata.startswith('{') else shortened(metadata.lower(), 40)
            new = _Entry(type_name, unit, np.dtype(_TYPES[type_name]).itemsize)
            if (entry := entries.setdefault(name, new)).type == type_name:
                active[number] = entry
    elif kind != _METADATA:
        raise ValueError
