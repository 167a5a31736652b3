"""Thin ROS shells. rclpy is imported only here."""

from sysid_ros.nodes.common.signals import hold_in_a_node

# Importing rclpy and scipy takes a second, in which Ctrl-C would print a traceback.
hold_in_a_node()
