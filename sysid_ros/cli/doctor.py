"""`sysid doctor`: find what is wrong with a robot, from logs or by listening to it."""

import argparse
import shutil
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from sysid_ros.cli.display import add_json_flag, show_document, show_next
from sysid_ros.cli.log_options import log_options
from sysid_ros.cli.progress import showing_progress
from sysid_ros.errors import InputError, SysidError
from sysid_ros.export.distros import DISTROS, chosen_distro
from sysid_ros.progress import stage
from sysid_ros.report import next_step
from sysid_ros.settings import Settings, gather, names_for
from sysid_ros.store.folders import BAG
from sysid_ros.store.locks import lock_folder
from sysid_ros.verdict import Verdict

if TYPE_CHECKING:
    from sysid_ros.doctor.case import UserFiles
    from sysid_ros.doctor.examination import Examination

PURPOSE = 'find why a robot drives badly, and the fix; from logs, or by listening to it'
PAGE = 'doctor.html'
_LIVE_ONLY = ('namespace', 'duration', 'use_sim_time')


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's own flags."""
    add = parser.add_argument
    add(
        '--params',
        nargs='+',
        action='extend',
        default=[],
        metavar='FILE',
        help='your parameter files and URDF, to check and to give each fix as a diff',
    )
    add('--distro', type=str.lower, metavar='NAME', help=f'ROS 2 release: {", ".join(DISTROS)}')
    add('--explain', action='store_true', help='print every finding in full')
    add_json_flag(parser)


def run(options: argparse.Namespace) -> int:
    """Diagnose the logs, or a recording made now. The status is 1 with a serious finding."""
    from sysid_ros.doctor import output
    from sysid_ros.doctor.case import UserFiles

    given = gather('doctor', options.settings)
    if options.logs and (name := next((n for n in _LIVE_ONLY if n in options.settings), None)):
        raise InputError(f'{name} is for a running robot, and a log was given. Leave it out.')
    distro = chosen_distro(options.distro)
    try:
        files = UserFiles.read(options.params, distro)
    except InputError as error:
        order = '' if options.logs else ' Logs go before --params.'
        raise InputError(f'{error}{order}') from None
    out = given.pop('out', None)
    with lock_folder(out, PAGE, *([] if options.logs else [BAG])), TemporaryDirectory() as spare:
        logs = options.logs or [_record(given, Path(out or spare))]
        found = _examine(options, logs, files, given, out)
    stream = sys.stderr if options.json else sys.stdout
    width = min(shutil.get_terminal_size((120, 24)).columns, 120)
    lines = list(output.lines(found, width, explain=options.explain))
    show_document(
        found.to_dict(), lines + [f'Page: {Path(out or "") / PAGE}'] * bool(out), options.json
    )
    show_next(_next_step(options, found, out), stream)
    return int(found.verdict == Verdict.FAIL)


def _record(given: dict[str, Any], folder: Path) -> str:
    """Record the running robot, with no publisher of commands, and return the bag."""
    from sysid_ros.cli.live import plan_processes, require_ros, run_processes

    settings = {'duration': Settings.duration, **given, 'out': str(folder)}
    settings = {name: settings[name] for name in names_for('record') if name in settings}
    processes = plan_processes('record', settings)
    require_ros()
    print(
        f'Listening for {settings["duration"]:g} s. Drive the robot as usual, with starts, stops '
        'and turns. Ctrl-C ends early.',
        file=sys.stderr,
    )
    with redirect_stdout(sys.stderr):
        if run_processes(processes):
            raise SysidError('Nothing was recorded, so there is nothing to diagnose.')
    return str(folder / BAG)


def _examine(
    options: argparse.Namespace,
    logs: Sequence[str],
    files: 'UserFiles',
    given: dict[str, Any],
    out: str | None,
) -> 'Examination':
    from sysid_ros.doctor.output import page
    from sysid_ros.documents import write_atomically
    from sysid_ros.motion.calibration import now
    from sysid_ros.workflows.diagnosis import diagnose

    settings = {name: value for name, value in given.items() if name not in _LIVE_ONLY}
    sources = log_options(options, settings)
    with showing_progress():
        with stage(0.0, 0.85 if out else 1.0):
            found = diagnose(logs, files, sources, settings)
        if out:
            with stage(0.85, 1.0, 'Drawing the page'):
                names = [Path(one).resolve().name for one in logs]
                write_atomically(Path(out) / PAGE, page(found, names, now()))
    return found


def _next_step(options: argparse.Namespace, found: 'Examination', out: str | None) -> list[str]:
    """Draw the findings, or drive again once they are corrected, or else calibrate."""
    if found.findings and options.logs and not out:
        return next_step.with_out(options.argv, 'diagnosis')
    kept = {k: v for k, v in options.settings.items() if k.endswith(('_topic', 'space', '_time'))}
    if found.findings:
        params = ['--params', *map(next_step.as_argument, options.params)] * bool(options.params)
        return ['doctor', *next_step.flags(kept), *params]
    return ['calibrate', *next_step.flags({'robot': 'floor', **kept, 'dry_run': True})]
