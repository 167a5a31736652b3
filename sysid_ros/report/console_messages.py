"""What a node tells the terminal, and its plain-text form.

A piece of news is a mapping with a `kind`:
    note: `text`.
    confirm: `text`; the run waits to be started.
    progress: `phase`, `activity`, `progress` from 0 to 1, and `estimates` by axis.
    result: `calibration`, a document, and `text`, on where it went.
    stop: `outcome` and `text`; the run ended with no result.
"""

from collections.abc import Mapping
from typing import Any

from sysid_ros.report.summary import remarks, table_lines
from sysid_ros.text import printable

News = Mapping[str, Any]


def estimate_text(estimates: Mapping[str, Mapping[str, float]]) -> list[str]:
    """Return a phrase for each live estimate."""
    return [
        f'{axis}: gain {now["gain"]:.2f}, drag {now["drag"]:.2f} '
        f'(steady gain {now["steady_gain"]:.2f}, response {now["response_time"]:.2f} s)'
        for axis, now in estimates.items()
    ]


def stop_text(news: News) -> str:
    """Return the line that says why there is no result."""
    return f'{news["outcome"].capitalize()}: {printable(news["text"])}'


class PlainText:
    """Turns news into lines for a log or a pipe: progress comes once for each tenth."""

    def __init__(self) -> None:
        self._shown = ('', -1)

    def lines(self, news: News) -> list[str]:
        """Return the lines for one piece of news."""
        if news['kind'] == 'progress':
            return self._progress(news)
        if news['kind'] == 'stop':
            return [stop_text(news)]
        if news['kind'] == 'result':
            result = news['calibration']
            closing = [printable(news['text'])] if news['text'] else []
            return [
                *table_lines(result),
                *remarks(result),
                f'Verdict: {result["verdict"]}',
                *closing,
            ]
        return [printable(news['text'])]

    def _progress(self, news: News) -> list[str]:
        mark = (news['phase'], int(news['progress'] * 10))
        if mark == self._shown:
            return []
        self._shown = mark
        estimates = '; '.join(estimate_text(news['estimates']))
        return [f'{news["phase"]:<11} {news["progress"] * 100:3.0f} %  {estimates}'.rstrip()]
