"""Thin ROS shells. rclpy is imported only here."""
