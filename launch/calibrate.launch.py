"""Drive a robot, identify it and publish the result. List the settings with --show-args."""

from sysid_ros.launching import launch_description


def generate_launch_description():
    return launch_description('calibrate', __file__)
