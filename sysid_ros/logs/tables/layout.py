"""Detect a table's encoding, delimiter and header, and the line on which its rows begin."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import TextIO

from sysid_ros.errors import InputError
from sysid_ros.logs.records import ReadReport
from sysid_ros.logs.tables import topic_echo, units
from sysid_ros.logs.tables.cells import CellKind, Column, kind
from sysid_ros.text import detect_encoding

MAX_BYTES = 1 << 30
MAX_LINES = 10_000_000
MAX_LINE = 1 << 20  # characters
MAX_COLUMNS = 20_000
HEAD_LINES = 200  # within which the rows must begin

_HEAD_CHARACTERS = 1 << 18  # of very wide rows, fewer tell as much
_DELIMITERS = ',;\t| '
_PACKED = {
    b'PK\3\4': 'is a workbook or a zip archive. Save the sheet as CSV, or unpack the archive.',
    b'\xd0\xcf\x11\xe0': 'is an Excel workbook. Save the sheet as CSV.',
    b'\x1f\x8b': 'is compressed with gzip. Unpack it with gunzip.',
}

ColumnReader = Callable[[Sequence[int], ReadReport], dict[int, Column]]


@dataclass(frozen=True, eq=False)
class TableLayout:
    """A table file's encoding, delimiter and column names.

    Attributes:
        names: Of the columns. Without a header, those of the message's fields, or 1, 2, 3.
        units: What a row under the header says of each column, or ''.
        skip: Lines before the first row.
        width: The usual number of cells in a row.
        has_header: Whether the file has a header.
        numeric: The places of the columns that are not seen to hold text.
        sample: The cells of the first rows.
        strict: Whether a stray quote is an error.
        form: The name of the file's format.
        reader: Of a file that is no grid of cells: returns the columns at some places.
        is_long: Whether the first column is the time, and each row has one other value.
    """

    path: Path
    encoding: str
    delimiter: str
    names: tuple[str, ...]
    units: tuple[str, ...]
    skip: int
    width: int
    has_header: bool
    numeric: tuple[int, ...]
    sample: tuple[list[str], ...] = ()
    strict: bool = True
    form: str = 'table'
    reader: ColumnReader | None = None
    is_long: bool = False

    @classmethod
    def of_names(
        cls, path: Path, form: str, names: tuple[str, ...], reader: ColumnReader | None
    ) -> 'TableLayout':
        """Return a layout of columns of numbers that have these names."""
        width = len(names)
        grid = ('utf-8', ',', names, ('',) * width, 0, width, True, tuple(range(width)))
        return cls(path, *grid, form=form, reader=reader)

    def open(self) -> TextIO:
        """Open the file as text, with every kind of line end as a newline."""
        return self.path.open(encoding=self.encoding, errors='replace')


@dataclass(frozen=True)
class _HeadRow:
    """A row near the top, on the lines from `start` up to `end`, counted from zero."""

    start: int
    end: int
    cells: list[str]
    kinds: list[CellKind]

    def count(self, wanted: CellKind, places: set[int]) -> int:
        return sum(own is wanted and place in places for place, own in enumerate(self.kinds))


@dataclass(frozen=True, eq=False)
class Head:
    """The first lines of a text file."""

    path: Path
    encoding: str
    lines: list[str]

    @cached_property
    def rows(self) -> dict[str, list[_HeadRow]]:
        """The rows that each delimiter makes of them."""
        return {delimiter: _rows(self.lines, delimiter, self.path) for delimiter in _DELIMITERS}


def read_head(path: Path) -> Head:
    """Read the first lines, and refuse a file that is empty, too large or no text."""
    encoding = _encoding(path)
    _check_size(path)
    head: list[str] = []
    with path.open(encoding=encoding, errors='replace') as file:
        for line in lines(file, path):
            head.append(line.replace('\0', ''))
            if len(head) >= HEAD_LINES or (
                len(head) > 3 and sum(map(len, head)) > _HEAD_CHARACTERS
            ):
                break
    if not ''.join(head).strip():
        raise InputError(f'{path} is empty. Check that it is the right file.')
    return Head(path, encoding, head)


def table_layout(head: Head) -> TableLayout:
    """Find the layout of a table from its first lines."""
    # The right delimiter is the one that leaves the most text in cells that are values.
    readings = head.rows
    # Spaces also cut up titles, and stand in for tabs, so they must do clearly better.
    delimiter = max(
        readings, key=lambda own: _value_characters(readings[own]) * (0.6 if own == ' ' else 1)
    )
    return _layout(head.path, head.encoding, delimiter, readings[delimiter])


def lines(file: TextIO, path: Path) -> Iterator[str]:
    """Yield the remaining lines, none of which may be over the limit."""
    while line := file.readline(MAX_LINE):
        if len(line) == MAX_LINE:
            raise InputError(
                f'{path} has a line of over {MAX_LINE} characters. Check that it is the right file.'
            )
        yield line


def split(text: Iterable[str], delimiter: str, strict: bool) -> Iterator[tuple[int, list[str]]]:
    """Yield the cells of each row, with the number of lines read so far."""
    if delimiter == ' ':
        text = (line.replace('\t', ' ').strip() for line in text)
    reader = csv.reader(text, delimiter=delimiter, skipinitialspace=True, strict=strict)
    for cells in reader:
        yield reader.line_num, cells


def header_names(cells: list[str]) -> list[str]:
    """The names in a header, without the sign that makes it a comment."""
    names = [' '.join(cell.replace('\ufeff', '').split()) for cell in cells]
    names[0] = names[0].lstrip('# ') or names[0]
    return names


def _encoding(path: Path) -> str:
    """Return the codec of a text file, and refuse a file that is no text."""
    with path.open('rb') as file:
        start = file.read(1 << 16)
    for mark, advice in _PACKED.items():
        if start.startswith(mark):
            raise InputError(f'{path} {advice}')
    encoding = detect_encoding(start, whole=False)
    controls = len(re.findall(rb'[\0-\x08\x0e-\x1a]', start.rstrip(b'\0')))
    if not encoding.startswith(('utf-16', 'utf-32')) and 20 * controls > len(start):
        raise _not_a_table_error(path)
    return encoding


def _check_size(path: Path) -> None:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(
            f'{path} is no bag, and over the {MAX_BYTES >> 30} GB that a table may have. '
            'Export only the commands and the odometry, or give the bag.'
        )
    ends = {b'\n': 0, b'\r': 0}
    with path.open('rb') as file:
        while block := file.read(1 << 20):
            ends = {end: count + block.count(end) for end, count in ends.items()}
            if max(ends.values()) > MAX_LINES:
                raise InputError(f'{path} has over {MAX_LINES} lines. Fit a shorter part of it.')


def _not_a_table_error(path: Path) -> InputError:
    return InputError(
        f'{path} is neither a rosbag2 nor a table with two or more columns of plain numbers in its '
        f'first {HEAD_LINES} lines. Check that it is the right file.'
    )


def _rows(head: list[str], delimiter: str, path: Path) -> list[_HeadRow]:
    rows, start, classify = [], 0, cache(kind)
    if delimiter == ' ':
        head = [
            line.lstrip('#%') if kind(line.lstrip('#% ')[:1]) is CellKind.TEXT else line
            for line in head
        ]
    try:
        for end, cells in split(head, delimiter, strict=False):
            if len(cells) > MAX_COLUMNS and delimiter != ' ':
                raise InputError(
                    f'{path} has over {MAX_COLUMNS} columns. Export only the commands and the '
                    'odometry.'
                )
            if 1 < len(cells) <= MAX_COLUMNS:
                rows.append(_HeadRow(start, end, cells, list(map(classify, cells))))
            start = end
    except csv.Error:  # a quote that never closes: the rows before it still show the layout
        pass
    return rows


def _value_characters(rows: list[_HeadRow]) -> int:
    pairs = (pair for row in rows for pair in zip(row.cells, row.kinds, strict=True))
    return sum(len(cell.strip()) for cell, own in pairs if own is CellKind.VALUE)


def _layout(path: Path, encoding: str, delimiter: str, rows: list[_HeadRow]) -> TableLayout:
    filled = [row for row in rows if row.kinds.count(CellKind.VALUE) > 1]
    if not filled:
        if any(cell.strip().lower() == 'time' for row in rows[-2:] for cell in row.cells):
            raise InputError(f'{path} has no rows of numbers. Record the robot for longer.')
        raise _not_a_table_error(path)
    # The later rows are surely data, and show which columns hold numbers.
    later = filled[len(filled) // 2 :]
    width = max(Counter(len(row.cells) for row in later).items(), key=lambda n: n[::-1])[0]
    votes = Counter(pair for row in later for pair in enumerate(row.kinds))
    valued = {p for p in range(width) if votes[p, CellKind.VALUE] > votes[p, CellKind.TEXT]}
    first = next(
        (r for r in filled if len(r.cells) >= width and not r.count(CellKind.TEXT, valued)),
        filled[0],
    )
    above = [r for r in rows if r.end <= first.start and 2 * r.count(CellKind.TEXT, valued) > 1]
    named = [row for row in above if not _is_units(row) and len(row.cells) > 1]
    header = max(reversed(named), key=lambda row: row.count(CellKind.TEXT, valued), default=None)
    if header and header.count(CellKind.TEXT, valued) <= max(
        1, header.count(CellKind.VALUE, valued)
    ):
        header = None
    fields = topic_echo.field_names(first.cells) if delimiter == ',' else None
    if header and fields and len(header.cells) < width:
        header = None  # a notice from `ros2 topic echo`
    stated: list[str] = []
    if header:
        names, skip = header_names(header.cells), header.end
        for row in rows:
            if row.start == header.end and CellKind.VALUE not in row.kinds and _is_units(row):
                stated, skip = [units.strip_brackets(cell) for cell in row.cells], row.end
    else:
        names, skip = fields or [str(place + 1) for place in range(width)], first.start
    numeric = (p for p in range(len(names)) if votes[p, CellKind.VALUE] >= votes[p, CellKind.TEXT])
    return TableLayout(
        path,
        encoding,
        delimiter,
        tuple(names),
        tuple([*stated, *[''] * len(names)][: len(names)]),
        skip,
        width,
        bool(header),
        tuple(numeric),
        tuple(row.cells for row in filled if row.start >= first.start),
    )


def _is_units(row: _HeadRow) -> bool:
    texts = [cell for cell, own in zip(row.cells, row.kinds, strict=True) if own is CellKind.TEXT]
    known = sum(map(units.is_unit, texts))
    return 2 * known >= len(texts) and not {'sec', 'nanosec'} <= set(texts)
