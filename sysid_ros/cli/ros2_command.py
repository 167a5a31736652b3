"""The ros2cli extension that provides `ros2 sysid`, since colcon puts no script on PATH."""

import argparse
from typing import Any

from ros2cli.command import CommandExtension


class SysidCommand(CommandExtension):  # type: ignore[misc]
    """Calibrate a robot's response to velocity commands."""

    def add_arguments(self, parser: argparse.ArgumentParser, cli_name: str, **_: Any) -> None:
        """Take every word as it is, flags too, so that both commands parse alike."""
        parser.prefix_chars = '\0'
        parser.add_argument('words', nargs=argparse.REMAINDER)

    def main(self, *, parser: argparse.ArgumentParser, args: argparse.Namespace) -> int:
        """Run the `sysid` command."""
        from sysid_ros.cli.main import main

        return main(args.words, 'ros2 sysid')
