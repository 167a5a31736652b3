"""`sysid tape`: ask for the distances that were measured after a tape run, and fit the wheels."""

import argparse
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from sysid_ros.cli.display import add_json_flag, open_display
from sysid_ros.errors import InputError
from sysid_ros.report import next_step
from sysid_ros.settings import gather
from sysid_ros.store.folders import CALIBRATION, REPORT
from sysid_ros.store.locks import lock_folder

PURPOSE = 'find the wheel sizes by tape measure, after `calibrate tape:=true`'
_QUESTIONS = (
    'left start mark to right start mark',
    'left start mark to left end mark',
    'right start mark to right end mark',
    'left start mark to right end mark',
    'right start mark to left end mark',
)
_METRES = {'': 1.0, 'm': 1.0, 'cm': 0.01, 'mm': 0.001, 'in': 0.0254}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's own flags."""
    parser.add_argument('log', metavar='LOG', help="the run's folder or bag")
    parser.add_argument(
        '--distances',
        nargs=len(_QUESTIONS),
        metavar='D',
        help=f'in m, or with cm, mm or in: {"; ".join(_QUESTIONS)}. By default they are asked for',
    )
    add_json_flag(parser)


def run(options: argparse.Namespace) -> int:
    """Fit the distances, show the result, and with `out` save it and its report."""
    given = gather('tape', options.settings)
    return measure(options.log, given, options.distances, as_json=options.json)


def measure(
    log: str, given: Mapping[str, Any], words: Sequence[str] | None = None, *, as_json: bool = False
) -> int:
    """Fit a tape run to the distances in `words`, or else to those that the user types."""
    from sysid_ros.store.files import save
    from sysid_ros.workflows.run_result import write_report
    from sysid_ros.workflows.tape import TapeRun

    out = given.get('out')
    with lock_folder(out, CALIBRATION, REPORT):
        drive = TapeRun.read(log, **{key: one for key, one in given.items() if key != 'out'})
        distances = list(map(_metres, words)) if words else _ask()
        fitted = drive.fit(distances)
        document, text = fitted.calibration.to_dict(), ''
        if out:
            save(fitted.calibration, Path(out) / CALIBRATION)
            text = f'Saved {Path(out) / CALIBRATION}. {write_report(fitted, Path(out))}'
    again = [*next_step.on_logs('tape', [log], given), '--distances', *map(str, distances)]
    step = next_step.after_result(document, out) if out else next_step.with_out(again)
    with open_display(as_json) as display:
        display.show({'kind': 'result', 'calibration': document, 'text': text, 'next': step})
    return 0


def _ask() -> list[float]:
    print(
        'Mark the floor beside each wheel again, as at the start. Left and right are the '
        "robot's own. Type each distance in metres, or with cm, mm or in.",
        file=sys.stderr,
    )
    distances: list[float] = []
    while len(distances) < len(_QUESTIONS):
        print(f'From the {_QUESTIONS[len(distances)]}: ', end='', file=sys.stderr, flush=True)
        if not (answer := sys.stdin.readline()):
            raise InputError('The distances are missing. Type them, or give --distances.')
        try:
            distances.append(_metres(answer))
        except InputError as error:
            if not sys.stdin.isatty():
                raise
            print(error, file=sys.stderr)
    return distances


def _metres(word: str) -> float:
    found = re.fullmatch(r'(\d{0,6}[.,]?\d{1,20}) *([a-z]*)', word.strip().lower())
    if found and found[2] in _METRES and (value := float(found[1].replace(',', '.'))):
        return round(value * _METRES[found[2]], 6)
    raise InputError(f'{word.strip()!r:.40} is no distance. Give one such as 0.85 or 85cm.')
