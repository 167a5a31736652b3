"""The messages that a node or a command sends to the terminal, and their plain-text form.

A message is a mapping with a `kind`:
    note: `text`.
    confirm: `text`; the run waits to be started.
    progress: `phase`, `activity`, `progress` from 0 to 1, and `estimates` by axis.
    result: `calibration`, a document; `text`, on where it went; and `next`, the arguments of the
        command to run next. A live run may leave `next` out.
    stop: `outcome` and `text`; the run ended with no result.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sysid_ros.report import next_step, trial
from sysid_ros.report.summary import remarks, table_lines, verdict_line
from sysid_ros.text import printable

ConsoleMessage = Mapping[str, Any]


def estimate_lines(estimates: Mapping[str, Mapping[str, float]]) -> list[str]:
    """Return the live steady gain and response time of each axis."""
    return [
        f'{axis}: steady gain {now["steady_gain"]:.2f}, response time {now["response_time"]:.2f} s'
        for axis, now in estimates.items()
    ]


def stop_line(message: ConsoleMessage) -> str:
    """Return the line that says why a run has no result."""
    return f'{message["outcome"].capitalize()}: {printable(message["text"])}'


def result_notes(message: ConsoleMessage) -> list[str]:
    """Return the sentences under a result's table, ending with where it was saved."""
    return [*remarks(message['calibration']), *filter(None, [printable(message['text'])])]


def next_line(message: ConsoleMessage) -> str | None:
    """Return a result's `Next:` line.

    A live run is saved beside its bag. If it failed, it is to be repeated, and only the command
    that started it knows how.
    """
    calibration, step = message['calibration'], message.get('next')
    bag = calibration.get('log', {}).get('origin', {}).get('path')
    if not step and bag and calibration['verdict'] != 'fail':
        step = next_step.after_result(calibration, Path(bag).parent)
    return next_step.line(step) if step else None


class PlainText:
    """Turns messages into lines for a log or a pipe: progress comes once for each tenth."""

    def __init__(self) -> None:
        self._shown = ('', -1)

    def lines(self, message: ConsoleMessage) -> list[str]:
        """Return the lines for one message."""
        if message['kind'] == 'progress':
            return self._progress(message)
        if message['kind'] == 'stop':
            return [stop_line(message)]
        if message['kind'] == 'result':
            result = message['calibration']
            lines = [verdict_line(result), *table_lines(result), *trial.lines(result)]
            return [*lines, *result_notes(message), *filter(None, [next_line(message)])]
        return [printable(message['text'])]

    def _progress(self, message: ConsoleMessage) -> list[str]:
        phase, share = message['phase'], message['progress']
        if (phase, int(share * 10)) == self._shown:
            return []
        self._shown = (phase, int(share * 10))
        estimates = '; '.join(estimate_lines(message['estimates']))
        return [f'{phase:<11} {share * 100:3.0f} %  {estimates}'.rstrip()]
