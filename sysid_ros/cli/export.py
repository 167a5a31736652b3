"""`sysid export`. The parser imports this, so anything heavy is loaded on use."""

import argparse

from sysid_ros.errors import InputError
from sysid_ros.export.choices import DISTROS, TARGETS

PURPOSE = 'turn a calibration into a file for Nav2, ros2_control or a simulator'


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.add_argument(
        'calibration', metavar='CALIBRATION', help="a calibration.yaml, or a run's folder"
    )
    parser.add_argument(
        '--to',
        required=True,
        type=str.lower,
        choices=TARGETS,
        metavar='TARGET',
        help='; '.join(f'{name}: {meaning}' for name, meaning in TARGETS.items()),
    )
    parser.add_argument(
        '--distro',
        type=str.lower,
        metavar='NAME',
        help=f'the ROS 2 release of the robot: {", ".join(DISTROS)} (default: $ROS_DISTRO)',
    )
    parser.add_argument(
        '--merge', metavar='FILE', help='your parameter file: show the changes to it as a diff'
    )
    parser.add_argument(
        '--lower-braking',
        action='store_true',
        help='let a measured braking limit replace a stronger one',
    )
    parser.add_argument('--out', metavar='FILE', help='write this file; otherwise only print')


def run_export(options: argparse.Namespace) -> int:
    """Print the export, or with `out` write it."""
    raise InputError(f'This version cannot export to {options.to} yet.')
