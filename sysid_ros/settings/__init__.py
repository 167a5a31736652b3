"""Settings: one name each, for launch arguments, flags, config files and node parameters."""

from sysid_ros.settings.defaults import complete
from sysid_ros.settings.sources import gather, near_miss, suggestion
from sysid_ros.settings.table import GAZEBO_ONLY, SPECS, Settings, applies, names_for

__all__ = [
    'GAZEBO_ONLY',
    'SPECS',
    'Settings',
    'applies',
    'complete',
    'gather',
    'names_for',
    'near_miss',
    'suggestion',
]
