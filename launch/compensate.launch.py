"""Make a robot move at the velocity that is wanted. List the settings with --show-args."""

from sysid_ros.launching import launch_description


def generate_launch_description():
    return launch_description('compensate', __file__)
