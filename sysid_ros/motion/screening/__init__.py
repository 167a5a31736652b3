"""Which stretches of a log show the robot obeying its commands. A `Log` in, a `Log` out."""

from sysid_ros.motion.screening.screen import screen

__all__ = ['screen']
