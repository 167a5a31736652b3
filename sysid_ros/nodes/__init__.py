"""The ROS 2 nodes, one module each. rclpy is imported only here."""

from sysid_ros.nodes.common.signals import block_signals_if_node

# Importing rclpy and scipy takes a second, in which Ctrl-C would print a traceback.
block_signals_if_node()
