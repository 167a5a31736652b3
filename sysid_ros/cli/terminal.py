"""The live view and the coloured table, on a terminal."""

import textwrap
from typing import TextIO

from rich import box
from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from sysid_ros.cli.display import Display
from sysid_ros.report.console_messages import News, estimate_text, stop_text
from sysid_ros.report.summary import remarks, rows
from sysid_ros.text import printable

_COLOURS = {'pass': 'bold green', 'warn': 'bold yellow', 'fail': 'bold red'}


class Terminal(Display):
    """Everything is printed as `Text`, so names from logs are never read as markup."""

    def __init__(self, stream: TextIO, as_json: bool) -> None:
        super().__init__(stream, as_json)
        self._console = Console(file=stream, highlight=False)
        self._live = Live(
            console=self._console, auto_refresh=False, transient=True, redirect_stdout=False
        )

    def __enter__(self) -> 'Terminal':
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def render(self, news: News) -> None:
        """Print news for people."""
        if news['kind'] == 'progress':
            self._progress(news)
        elif news['kind'] == 'result':
            self._live.stop()
            self._result(news)
        elif news['kind'] == 'stop':
            self._live.stop()
            self._say(stop_text(news), 'bold red')
        else:
            self._say(printable(news['text']), 'bold' if news['kind'] == 'confirm' else '')

    def _say(self, text: str, style: str = '') -> None:
        # No word is broken, so that a path can be copied whole.
        lines = textwrap.fill(
            text, self._console.width, break_long_words=False, break_on_hyphens=False
        )
        self._console.print(Text(lines, style), soft_wrap=True)

    def _progress(self, news: News) -> None:
        line = Table.grid(padding=(0, 1))
        line.add_row(
            Text(f'{news["phase"]:<11}', 'bold'),
            ProgressBar(total=1, completed=news['progress'], width=30),
            Text(f'{news["progress"] * 100:3.0f} %'),
            Text(news['activity']),
        )
        self._live.start()
        self._live.update(Group(line, *map(Text, estimate_text(news['estimates']))), refresh=True)

    def _result(self, news: News) -> None:
        result = news['calibration']
        if cells := rows(result):
            table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
            for heading in cells[0]:
                table.add_column(Text(heading), overflow='fold')
            for row in cells[1:]:
                table.add_row(*(Text(cell, _COLOURS.get(cell, '')) for cell in row))
            self._console.print(table)
        for remark in remarks(result):
            self._say(remark)
        self._say(f'Verdict: {result["verdict"]}', _COLOURS[result['verdict']])
        if news['text']:
            self._say(printable(news['text']))
