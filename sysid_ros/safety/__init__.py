"""The rules that stop the robot. Nothing here loads numpy, so the watchdog starts at once."""
