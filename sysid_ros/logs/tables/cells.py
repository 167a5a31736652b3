"""Classify a table's cells, and parse columns of numbers with either decimal mark."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path

import numpy as np

from sysid_ros.data.log import Array
from sysid_ros.data.streams import Integers
from sysid_ros.errors import InputError
from sysid_ros.text import shortened

MAX_CELL = 80  # characters; a longer cell is no number and no date

_BLANKS = (
    *('', '-', '--', '?', 'nan', '-nan', 'inf', '-inf', 'na', 'n/a', '<na>', 'nat', 'null', 'none'),
    *('#n/a', '#nv', '#div/0!', '#value!', '#num!', '#ref!', '–', '—'),
)
_WORDS = {**dict.fromkeys(_BLANKS, np.nan), 'true': 1.0, 'false': 0.0}
_SPACES = " '’\u00a0\u2009\u202f"  # these can only separate thousands
_NUMBER = re.compile(
    rf"'?[-+−]?(?:\d{{1,3}}(?:[.,{_SPACES}]\d{{3}})+(?:[.,]\d+)?|\d+(?:[.,]\d*)?|[.,]\d+)"
    r'(?:[eE][-+−]?\d+)?'
)
_DATE_TIME = re.compile(
    r'(?:[\w ,./-]*[ T_])?\d+:\d\d(?::\d\d)?(?:[.,:]\d+)?[ A-Za-z]*(?:[-+][\d:]+)?'
    r'|\d{1,4}[-/.]\d\d?[-/.]\d{2,4}'
)
# A mark is the decimal one unless 1 to 999 is before it and exactly three digits after it.
_DECIMAL = {
    mark: re.compile(
        rf'(?<!\d)0?[{mark}]\d|\d{{4}}[{mark}]|[{mark}](?:\d\d?(?!\d)|\d{{4}}|\d+[eE])'
        rf'|[{other}{_SPACES}]\d{{3}}[{mark}]'
    )
    for mark, other in ('.,', ',.')
}
_GROUPED = {
    mark: re.compile(rf'[-+]?[1-9]\d{{0,2}}(?:[{other}{_SPACES}]\d{{3}})+(?:[{mark}]\d*)?')
    for mark, other in ('.,', ',.')
}


class CellKind(Enum):
    """What a cell holds."""

    BLANK = 0  # nothing, or a word that stands in for a number
    VALUE = 1  # a number, a date or a time of day
    TEXT = 2


def kind(cell: str) -> CellKind:
    """Classify a cell by its looks."""
    cell = cell.strip()
    if cell.lower() in _WORDS:
        return CellKind.BLANK
    if len(cell) <= MAX_CELL and (_NUMBER.fullmatch(cell) or _DATE_TIME.fullmatch(cell)):
        return CellKind.VALUE
    return CellKind.TEXT


@dataclass(eq=False)
class Column:
    """The cells of one column. Each block is many of them, joined by newlines.

    Attributes:
        lines: The line of the file that each cell is on.
    """

    path: Path
    name: str
    blocks: list[str] = field(default_factory=list)
    lines: Integers = field(default_factory=lambda: np.zeros(0, np.int64))

    def __iter__(self) -> Iterator[tuple[int, str]]:
        """Yield each block with the row of its first cell."""
        row = 0
        for block in self.blocks:
            yield row, block
            row += block.count('\n') + 1

    def contains(self, text: str) -> bool:
        """Whether some cell contains this text."""
        return any(text in block for block in self.blocks)

    def cell_error(self, row: int, remedy: str) -> InputError:
        """An error that quotes a cell."""
        start, block = [entry for entry in self if entry[0] <= row][-1]
        cell = shortened(block.split('\n')[row - start].strip(), 40)
        return InputError(
            f'{self.path}, line {self.lines[row]}: {shortened(self.name)} is {cell!r}. {remedy}'
        )

    def find(self, pattern: re.Pattern[str]) -> int | None:
        """The first row that has a match."""
        for row, block in self:
            if match := pattern.search(block):
                return row + block.count('\n', 0, match.end())
        return None


def decimal_marks(columns: Sequence[Column]) -> list[str]:
    """Each column's decimal mark. One that only has the likes of 1,234 follows the others."""
    if not any(column.contains(',') for column in columns):
        return ['.'] * len(columns)
    own = []
    for column in columns:
        point, comma = (column.find(_DECIMAL[m]) if column.contains(m) else None for m in '.,')
        if point is not None and comma is not None:
            raise column.cell_error(
                max(point, comma),
                f'Line {column.lines[min(point, comma)]} has the other decimal mark. Use points '
                'or commas throughout.',
            )
        own.append('.' if point is not None else ',' if comma is not None else '')
    shown = set(own) - {''}
    if len(shown) == 1:
        return [*shown] * len(columns)
    for column, mark in zip(columns, own, strict=True):
        if not mark and (row := column.find(re.compile('[.,]'))) is not None:
            raise column.cell_error(
                row,
                'That mark may be the decimal one or separate thousands. Save the table with '
                'decimal points and no separator of thousands.',
            )
    return [mark or '.' for mark in own]


def numbers(column: Column, mark: str) -> Array:
    """The column's values, with NaN where there is none."""
    values = np.empty(len(column.lines))
    for row, block in column:
        cells = block.split('\n')
        own = _plain(block, cells, mark)
        if own is None:
            known = {cell: _number(cell, mark) for cell in set(cells)}
            found = [known[cell] for cell in cells]
            if None in found:
                raise column.cell_error(
                    row + found.index(None),
                    'Give a plain number, or leave the cell empty. A unit belongs in the header.',
                )
            own = np.array(found, np.float64)
        values[row : row + len(cells)] = own
    return values


def _plain(block: str, cells: list[str], mark: str) -> Array | None:
    """Parse a block of bare numbers and empty cells quickly, or return None if it has others."""
    if '_' in block:  # Python would read 1_0 as 10
        return None
    if mark == ',':
        if '.' in block:
            return None
        cells = block.replace(',', '.').split('\n')
    if not all(cells):
        cells = [cell or 'nan' for cell in cells]
    try:
        return np.fromiter(map(float, cells), np.float64, len(cells))
    except ValueError:
        return None


def _number(cell: str, mark: str) -> float | None:
    cell = cell.strip().lstrip("'").replace('−', '-')
    if cell.lower() in _WORDS:
        return _WORDS[cell.lower()]
    if _GROUPED[mark].fullmatch(cell):
        cell = re.sub(rf'[^-\d{mark}]', '', cell)
    elif '_' in cell or (mark == ',' and '.' in cell):
        return None
    try:
        return float(cell.replace(mark, '.'))
    except ValueError:
        return None
