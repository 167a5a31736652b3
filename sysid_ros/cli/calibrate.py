"""`sysid calibrate`: drive a robot through a script, and identify it."""

import argparse
import sys
from pathlib import Path

from sysid_ros.cli.display import add_json_flag, show_next
from sysid_ros.cli.tape import measure
from sysid_ros.errors import InputError
from sysid_ros.report import next_step
from sysid_ros.settings import complete, gather
from sysid_ros.store.folders import new_run_folder

PURPOSE = 'drive a robot, identify it and publish the result'


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's own flags."""
    add_json_flag(parser)


def run(options: argparse.Namespace) -> int:
    """Run the nodes. A usable result names its own next step; any other run is to be repeated."""
    from sysid_ros.cli.live import run_live

    given = gather('calibrate', options.settings)
    tape = given.get('tape') and not given.get('dry_run')
    out = tape and (given.get('out') or str(new_run_folder(complete('calibrate', given).name)))
    status = run_live(options, options.settings | ({'out': out} if out else {}))
    if out and status == 0:
        return _after_tape_run(out, options.json)
    if status in (1, 3) or (status == 0 and given.get('dry_run')):
        again = {key: value for key, value in options.settings.items() if key != 'dry_run'}
        if status == 3 and (given.get('dry_run') or given.get('robot') == 'floor'):
            again['dry_run'] = True  # check a real robot before it moves again
        elif gather('calibrate', again).get('dry_run'):  # from the config file
            again['dry_run'] = 'false'
        if 'out' in given and (folder := Path(given['out'])).is_dir() and any(folder.iterdir()):
            again['out'] = next_step.unused_path(str(folder))
        stream = sys.stderr if options.json or status == 3 else sys.stdout
        show_next(['calibrate', *next_step.flags(again)], stream)
    return status


def _after_tape_run(out: str, as_json: bool) -> int:
    """Ask for the distances if somebody is there. Otherwise name the command that does."""
    from sysid_ros.cli.live import has_keyboard

    step = next_step.after_tape_run(out)
    if as_json or not has_keyboard():
        show_next(step, sys.stderr if as_json else sys.stdout)
        return 0
    try:
        return measure(out, {'out': out})
    except (InputError, KeyboardInterrupt):
        print(f'\nThe drive is kept. To go on: {next_step.command(step)}', file=sys.stderr)
        raise
