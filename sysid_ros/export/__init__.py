"""Files for Nav2, ros2_control and simulators, made from a calibration."""
