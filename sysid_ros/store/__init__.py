"""Results on disk: calibration files, each robot's history, alarms, and locks."""
