"""Keeps our nodes off Fast DDS's shared memory.

Its ports are guarded by locks between processes. A node that hangs or is killed while it holds one
blocks the base and the watchdog for seconds, just when the robot must be stopped. UDP has no lock.
"""

import os
from pathlib import Path

from rclpy.utilities import get_rmw_implementation_identifier

from sysid_ros.resources import shipped

# Version 3 renamed the library and the variable, and warns of the old one.
_PROFILES = {
    b'/libfastdds.so': 'FASTDDS_DEFAULT_PROFILES_FILE',
    b'/libfastrtps.so': 'FASTRTPS_DEFAULT_PROFILES_FILE',
}
_OWN_SETUP = (*_PROFILES.values(), 'ROS_STATIC_PEERS', 'ROS_DISCOVERY_SERVER', 'ROS_LOCALHOST_ONLY')
_RANGE = 'ROS_AUTOMATIC_DISCOVERY_RANGE'


def avoid_shared_memory() -> None:
    """Choose UDP, before rclpy starts. A network that the user has set up is left as it is."""
    if not get_rmw_implementation_identifier().startswith('rmw_fastrtps'):
        return
    os.environ.setdefault('FASTDDS_BUILTIN_TRANSPORTS', 'UDPv4')
    # For this range ROS adds shared memory itself, so a profile has to stand in for it.
    on_localhost = os.getenv(_RANGE) == 'LOCALHOST' and os.getenv('ROS_DISTRO') != 'humble'
    maps = Path('/proc/self/maps')
    if on_localhost and maps.exists() and all(os.getenv(n, '') in ('', '0') for n in _OWN_SETUP):
        for library, variable in _PROFILES.items():
            if library in maps.read_bytes():
                os.environ[variable] = str(shipped('config') / 'loopback.xml')
                os.environ[_RANGE] = 'SYSTEM_DEFAULT'
