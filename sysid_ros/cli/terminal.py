"""A run's live progress and its coloured result table, on a terminal."""

import textwrap
from typing import TextIO

from rich import box
from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from sysid_ros.report import trial
from sysid_ros.report.console_messages import (
    ConsoleMessage,
    estimate_lines,
    next_line,
    result_notes,
    stop_line,
)
from sysid_ros.report.summary import tables, verdict_line
from sysid_ros.text import printable

_COLOURS = {'pass': 'bold green', 'warn': 'bold yellow', 'fail': 'bold red'}


class Terminal:
    """Draws console messages with rich, as `Text`, so that a name is never read as markup."""

    def __init__(self, stream: TextIO) -> None:
        self._console = Console(file=stream, highlight=False)
        self._live = Live(
            console=self._console, auto_refresh=False, transient=True, redirect_stdout=False
        )

    def close(self) -> None:
        """Remove the live view."""
        self._live.stop()

    def render(self, message: ConsoleMessage) -> None:
        """Draw one message."""
        if message['kind'] == 'progress':
            self._progress(message)
        elif message['kind'] == 'result':
            self._live.stop()
            self._result(message)
        elif message['kind'] == 'stop':
            self._live.stop()
            self._print_wrapped(stop_line(message), 'bold red')
        else:
            self._print_wrapped(
                printable(message['text']), 'bold' if message['kind'] == 'confirm' else ''
            )

    def _print_wrapped(self, text: str, style: str = '') -> None:
        # No word is broken, so that a path can be copied whole.
        lines = textwrap.fill(
            text, self._console.width, break_long_words=False, break_on_hyphens=False
        )
        self._console.print(Text(lines, style), soft_wrap=True)

    def _progress(self, message: ConsoleMessage) -> None:
        line = Table.grid(padding=(0, 1))
        line.add_row(
            Text(f'{message["phase"]:<11}', 'bold'),
            ProgressBar(total=1, completed=message['progress'], width=30),
            Text(f'{message["progress"] * 100:3.0f} %'),
            Text(message['activity']),
        )
        self._live.start()
        self._live.update(
            Group(line, *map(Text, estimate_lines(message['estimates']))), refresh=True
        )

    def _result(self, message: ConsoleMessage) -> None:
        result = message['calibration']
        self._print_wrapped(verdict_line(result), _COLOURS[result['verdict']])
        for cells in tables(result):
            table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
            for heading in cells[0]:
                table.add_column(Text(heading), overflow='fold')
            for row in cells[1:]:
                table.add_row(*(Text(cell, _COLOURS.get(cell, '')) for cell in row))
            self._console.print(table)
        for drawn in trial.lines(result):
            self._console.print(Text(drawn), no_wrap=True, crop=True)
        for note in result_notes(message):
            self._print_wrapped(note)
        if line := next_line(message):
            self._console.print(Text(line, 'bold'), soft_wrap=True)  # one line, to be pasted
