"""Calibrate a ROS 2 robot's response to velocity commands."""
