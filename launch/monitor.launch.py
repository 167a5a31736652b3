"""Keep a robot's calibration true while others drive it. List the settings with --show-args."""

from sysid_ros.launching import launch_description


def generate_launch_description():
    return launch_description('monitor', __file__)
