"""Where a command's output goes: plain lines in a pipe, a live view on a terminal, or JSON."""

import argparse
import json
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any, TextIO

from sysid_ros.cli.progress import is_terminal
from sysid_ros.report import next_step
from sysid_ros.report.console_messages import ConsoleMessage, PlainText


class Display:
    """Shows console messages through `render`, and with `as_json` prints the outcome as JSON."""

    def __init__(self, render: Callable[[ConsoleMessage], None], as_json: bool) -> None:
        self._render = render
        self._as_json = as_json
        self._ended = False

    def show(self, message: ConsoleMessage) -> None:
        """Show one message. Only the first outcome counts: later ones follow from it."""
        if message['kind'] in ('result', 'stop'):
            if self._ended:
                return
            self._ended = True
            self._print_json(message)
        self._render(message)

    def close(self) -> None:
        """Give a JSON reader its document if the run had no outcome, as a dry run has none."""
        if not self._ended:
            self._print_json({'outcome': 'done', 'text': ''})

    def _print_json(self, message: ConsoleMessage) -> None:
        if self._as_json:
            document = message.get('calibration') or {
                'outcome': message['outcome'],
                'reasons': [message['text']] if message['text'] else [],
            }
            print(json.dumps(document, indent=2), flush=True)


@contextmanager
def open_display(as_json: bool) -> Iterator[Display]:
    """Yield the display that suits stdout, or with `as_json` stderr."""
    with _renderer(sys.stderr if as_json else sys.stdout) as render:
        display = Display(render, as_json)
        yield display
        display.close()


@contextmanager
def _renderer(stream: TextIO) -> Iterator[Callable[[ConsoleMessage], None]]:
    plain = PlainText()

    def print_lines(message: ConsoleMessage) -> None:
        for line in plain.lines(message):
            print(line, file=sys.stderr if message['kind'] == 'stop' else stream, flush=True)

    if is_terminal(stream):
        from sysid_ros.cli.terminal import Terminal  # rich loads slowly

        with closing(Terminal(stream)) as terminal:
            yield terminal.render
    else:
        yield print_lines


def add_json_flag(parser: argparse.ArgumentParser) -> None:
    """Declare `--json`."""
    parser.add_argument('--json', action='store_true', help='put the result on stdout as JSON')


def show_document(document: dict[str, Any], lines: list[str], as_json: bool) -> None:
    """Print the lines; with `as_json` to stderr, and the document to stdout."""
    print('\n'.join(lines), file=sys.stderr if as_json else sys.stdout)
    if as_json:
        print(json.dumps(document, indent=2))


def show_next(words: Sequence[str], stream: TextIO) -> None:
    """Print the `Next:` line of the command that has these arguments, if anyone still reads."""
    try:
        print(next_step.line(words), file=stream, flush=True)
    except OSError:  # a closed terminal or pipe must not change the exit status
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
