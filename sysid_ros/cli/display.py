"""Showing news: plain lines in a pipe, and a live view on a terminal."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TextIO

from sysid_ros.cli.progress import is_terminal
from sysid_ros.report.console_messages import News, PlainText


class Display:
    """Prints plain lines. With `as_json`, they go to stderr and the outcome to stdout."""

    def __init__(self, stream: TextIO, as_json: bool) -> None:
        self._stream = stream
        self._as_json = as_json
        self._plain = PlainText()
        self._ended = False

    def show(self, news: News) -> None:
        """Show one piece of news. Only the first outcome counts: others follow from it."""
        if news['kind'] in ('result', 'stop'):
            if self._ended:
                return
            self._ended = True
            self._document(news)
        self.render(news)

    def render(self, news: News) -> None:
        """Print news for people."""
        stream = sys.stderr if news['kind'] == 'stop' else self._stream
        for line in self._plain.lines(news):
            print(line, file=stream, flush=True)

    def close(self) -> None:
        """Finish. A JSON reader gets a document even from a run with no outcome, a dry one."""
        if not self._ended:
            self._document({'outcome': 'done', 'text': ''})

    def _document(self, news: News) -> None:
        if self._as_json:
            document = news.get('calibration') or {
                'outcome': news['outcome'],
                'reasons': [news['text']] if news['text'] else [],
            }
            print(json.dumps(document, indent=2), flush=True)


def show_document(document: dict[str, Any], lines: list[str], as_json: bool) -> None:
    """Print the lines; with `as_json` to stderr, and the document to stdout."""
    print('\n'.join(lines), file=sys.stderr if as_json else sys.stdout)
    if as_json:
        print(json.dumps(document, indent=2))


@contextmanager
def open_display(as_json: bool) -> Iterator[Display]:
    """Yield the display that suits the output stream."""
    stream = sys.stderr if as_json else sys.stdout
    if is_terminal(stream):
        from sysid_ros.cli.terminal import Terminal

        with Terminal(stream, as_json) as terminal:
            yield terminal
            terminal.close()
    else:
        display = Display(stream, as_json)
        yield display
        display.close()
