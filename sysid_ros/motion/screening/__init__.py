"""Find command timeouts, stalls and takeovers in a `Log`, and correct or remove them."""

from sysid_ros.motion.screening.apply import keeping_disturbances, screen

__all__ = ['keeping_disturbances', 'screen']
