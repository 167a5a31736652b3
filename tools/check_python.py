"""Says plainly why this Python cannot run the demo or the tests, before pip says it at length."""

import importlib.util
import os
import platform
import sys


def problem():
    version = platform.python_version()
    if importlib.util.find_spec('ensurepip') is None:
        return 'This Python cannot make a virtual environment. Run: sudo apt install python3-venv'
    if os.environ.get('ROS_DISTRO'):
        if importlib.util.find_spec('rclpy') is None:
            return (
                f'ROS 2 {os.environ["ROS_DISTRO"]} is sourced, but Python {version} does not find '
                'its rclpy. Use its own Python: make PYTHON=/usr/bin/python3'
            )
        return None
    if (sys.platform, platform.machine()) != ('linux', 'x86_64'):
        return 'The rclpy wheels are for Linux on x86_64 only. Install ROS 2 and source it.'
    if not (3, 11) <= sys.version_info[:2] <= (3, 13):
        return (
            f'No ROS 2 is sourced, and the rclpy wheels are for Python 3.11 to 3.13, not '
            f'{version}. Source your ROS 2, or choose another Python: make PYTHON=python3.12'
        )
    return None


sys.exit(problem())
