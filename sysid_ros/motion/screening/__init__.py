"""Which stretches of a log show the robot obeying its commands. A `Log` in, a `Log` out."""

from sysid_ros.motion.screening.apply import keeping_disturbances, screen

__all__ = ['keeping_disturbances', 'screen']
