"""`sysid compensate`: turn wanted velocities into the commands that give them."""

import argparse
import sys

from sysid_ros.cli.display import show_next
from sysid_ros.errors import InputError
from sysid_ros.report import next_step
from sysid_ros.settings import gather, names_for

PURPOSE = 'make a running robot move at the velocity that is wanted, and sooner'


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's own argument."""
    meaning = "a calibration.yaml, or a run's folder; default: the robot's store"
    parser.add_argument('file', nargs='?', metavar='CALIBRATION', help=meaning)


def run(options: argparse.Namespace) -> int:
    """Run the compensator's node until it is stopped."""
    from sysid_ros.cli.live import run_live

    arguments = dict(options.settings)
    if options.file and arguments.setdefault('calibration', options.file) != options.file:
        raise InputError('Two calibrations are given. Leave out one.')
    if status := run_live(options, arguments):
        return status
    given = gather('compensate', arguments)
    shared = {key: given[key] for key in names_for('monitor') if key in given and key != 'duration'}
    show_next(['monitor', *next_step.flags(shared)], sys.stdout)
    return 0
