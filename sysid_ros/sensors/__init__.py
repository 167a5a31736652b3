"""Calibration of the odometry, the lidar and the gyro against each other."""
