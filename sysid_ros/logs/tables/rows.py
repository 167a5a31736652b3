"""Read a table's rows a block at a time, and keep only the chosen columns."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

import numpy as np

from sysid_ros.data.streams import Integers
from sysid_ros.errors import InputError
from sysid_ros.logs.records import ReadReport
from sysid_ros.logs.tables.cells import CellKind, Column, kind
from sysid_ros.logs.tables.layout import TableLayout, header_names, lines, split
from sysid_ros.text import shortened

BLOCK = 1 << 18  # characters

_WORD_FIRST = re.compile(r'\n *[^-+.,\d\s]')


def read_columns(
    layout: TableLayout, clock: int, places: Iterable[int], report: ReadReport
) -> dict[int, Column]:
    """Return the cells of the time, which is at `clock`, and of the other places."""
    if layout.reader:
        return layout.reader(sorted({clock, *places}), report)
    rows = _ColumnCollector(layout, clock, places, report)
    with layout.open() as file:
        rest, line = lines(file, layout.path), layout.skip
        for _ in islice(rest, line):
            pass
        while text := (file.read(BLOCK) + next(rest, '')).rstrip('\0'):  # a power cut leaves NULs
            if '"' in text and layout.has_header:  # a quoted cell may go on past the block
                rows.add_row_by_row(chain(_lines(text), rest), line)
                break
            text = text.replace('"', "'")
            whole = text[: text.rfind('\n') + 1]
            taken = len(whole) if rows.add_regular_block(whole, line) else 0
            rows.add_row_by_row(_lines(text[taken:]), line + text.count('\n', 0, taken))
            line += text.count('\n')
    return rows.finish()


def _lines(text: str) -> list[str]:
    return re.findall('.*\n|.+', text)


class _ColumnCollector:
    """Gathers columns. A block of regular rows is cut up whole; any other goes row by row."""

    def __init__(
        self, layout: TableLayout, clock: int, places: Iterable[int], report: ReadReport
    ) -> None:
        self._layout, self._clock, self._notes = layout, clock, report
        self._columns = {p: Column(layout.path, layout.names[p]) for p in sorted({clock, *places})}
        self._lines: list[Integers] = []
        self._least = min(
            layout.width, max(p + 1 for p, n in enumerate(layout.names) if n or not p)
        )
        self._short: tuple[int, int] | None = None  # the line and length of a row that lacks cells
        self._read = 0  # lines handed to the parser
        self._ended = True  # whether the last line read has its newline

    def add_regular_block(self, text: str, line: int) -> bool:
        """Take whole lines if all have the usual number of cells, and none looks like a note."""
        mark, width, count = self._layout.delimiter, self._layout.width, text.count('\n')
        if self._short or '#' in text or text.count(mark) != count * (width - 1):
            return False
        cells = text.replace('\n', f'{mark}\n{mark}').split(mark)[:-1]

        def column(place: int) -> list[str]:
            return cells[place :: width + 1] if place < width else [''] * count

        times = column(self._clock)
        if (
            cells[width :: width + 1].count('\n') != count
            or not all(cells if mark == ' ' else times)
            or _WORD_FIRST.search('\n' + '\n'.join(times))
            or any(any(column(place)) for place in range(len(self._layout.names), width))
        ):
            return False
        self._add(map(column, self._columns), np.arange(line + 1, line + 1 + count))
        return True

    def add_row_by_row(self, text: Iterable[str], first: int) -> None:
        """Take lines that follow the line numbered `first`."""
        kept: list[list[str]] = []
        numbers: list[int] = []
        line = first
        try:
            for count, row in split(
                self._without_comments(text), self._layout.delimiter, self._layout.strict
            ):
                line = first + count
                if self._is_data(row, line):
                    kept.append(
                        [row[p].replace('\n', ' ') if p < len(row) else '' for p in self._columns]
                    )
                    numbers.append(line)
                    if len(kept) >= BLOCK // 16:
                        self._add(zip(*kept, strict=True), np.array(numbers))
                        kept, numbers = [], []
        except csv.Error as error:
            if self._ended or self._short or self._read > line - first + 1:
                raise InputError(
                    f'{self._layout.path}, line {line + 1}: {shortened(str(error))}. '
                    'Check the quotes there.'
                ) from None
            self._short = (line + 1, 0)
        self._add(zip(*kept, strict=True), np.array(numbers, np.int64))

    def finish(self) -> dict[int, Column]:
        """Return the columns."""
        if self._short:
            self._notes.drop('cut off', 1)
            self._notes.warn(
                'table',
                f'{self._layout.path.name} is cut off in line {self._short[0]}, which is left out.',
            )
        numbers = np.concatenate([np.zeros(0, np.int64), *self._lines])
        for column in self._columns.values():
            column.lines = numbers
        return self._columns

    def _without_comments(self, text: Iterable[str]) -> Iterator[str]:
        self._read = 0
        for line in text:
            self._read += 1
            self._ended = line.endswith('\n')
            # A comment may hold a lone quote.
            comment = (
                line.startswith('#')
                and kind(line.split(self._layout.delimiter)[0]) is CellKind.TEXT
            )
            yield '\n' if comment else line.rstrip('\0').replace('\0', '\ufffd')

    def _add(self, columns: Iterable[Sequence[str]], numbers: Integers) -> None:
        if len(numbers):
            self._lines.append(numbers)
            for column, cells in zip(self._columns.values(), columns, strict=True):
                column.blocks.append('\n'.join(cells))

    def _is_data(self, row: list[str], line: int) -> bool:
        """Whether a row is one of the table's. Blank rows, notes and totals are not."""
        names = self._layout.names
        if not ''.join(row).strip():
            return False
        time = row[min(self._clock, len(row) - 1)].strip()
        if not time[:1].isdigit() or len(row) < self._least:
            kinds = [kind(cell) for cell in row]
            if CellKind.VALUE not in kinds and CellKind.TEXT in kinds and not time[:1].isdigit():
                self._check_note(row, kinds.count(CellKind.TEXT), line)
                return False
            if time[:1].isalpha() and kind(time) is CellKind.TEXT:
                self._notes.drop('no time', 1)
                return False
        if self._short:
            raise self._cell_count_error(*self._short)
        if ''.join(row[len(names) :]).strip():
            raise self._cell_count_error(line, len(row))
        # A number that the end of the file has cut short may be no number at all.
        torn = not self._ended and re.fullmatch(
            r' *[-+]?(?:[\d.,]+[eE][-+]?|(?<=[-+])|na?)', row[-1]
        )
        if len(row) < self._least or torn:
            self._short = (line, len(row))
        return not self._short

    def _check_note(self, row: list[str], texts: int, line: int) -> None:
        """Pass over a note or the header again, but not the header of some other table."""
        names, own = self._layout.names, header_names(row)
        shared = sum(name in names for name in own if name)
        if shared > 1 and texts > 1 and tuple(own) != names:
            raise InputError(
                f'{self._layout.path}, line {line}: a table with other columns begins. '
                'Give each table its own file.'
            )

    def _cell_count_error(self, line: int, count: int) -> InputError:
        layout = self._layout
        remedy = 'Give each row one cell for each column.'
        if count > len(layout.names) and layout.delimiter == ',':
            remedy += ' With decimal commas, put semicolons between the columns.'
        return InputError(
            f'{layout.path}, line {line}: {count} cells under {len(layout.names)} '
            f'{"names" if layout.has_header else "columns"}. {remedy}'
        )
