"""The table of `sysid`'s commands. To add one, write its module and give it a line here.

`--help` imports every one of these modules, so each loads numpy and ROS only inside `run`.
"""

import argparse
from dataclasses import dataclass
from typing import Protocol

from sysid_ros.cli import (
    calibrate,
    compare,
    compensate,
    doctor,
    export,
    fit,
    history,
    identify,
    monitor,
    record,
    tape,
    validate,
)


class CommandModule(Protocol):
    """What a command's module defines."""

    @property
    def PURPOSE(self) -> str:
        """Its line in `sysid --help`."""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        """Declare its own flags. The parser adds those of its settings."""

    def run(self, options: argparse.Namespace) -> int:
        """Run it, and return the exit status.

        `options.settings` holds the settings that were given, and `options.argv` the command line.
        """


@dataclass(frozen=True)
class Command:
    """One command. If it takes logs among its settings, `logs` is their usage text.

    `usage` is that of any other arguments that stand among its settings.
    """

    module: CommandModule
    logs: str = ''
    usage: str = ''


COMMANDS = {
    'doctor': Command(doctor, '[LOG...] [--params FILE...]'),
    'calibrate': Command(calibrate),
    'record': Command(record),
    'monitor': Command(monitor, '[LOG...]'),
    'compensate': Command(compensate, usage='[CALIBRATION]'),
    'fit': Command(fit, 'LOG...'),
    'validate': Command(validate, 'CALIBRATION LOG...'),
    'tape': Command(tape, usage='LOG [--distances D D D D D]'),
    'export': Command(export),
    'history': Command(history),
    'identify': Command(identify),
    'compare': Command(compare),
}
