"""Record a robot's commands and odometry. List the settings with --show-args."""

from sysid_ros.launching import launch_description


def generate_launch_description():
    return launch_description('record', __file__)
