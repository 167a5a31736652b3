"""Readers of rosbag2 (sqlite3 and MCAP) and ROS 1 bags, which need no ROS."""
