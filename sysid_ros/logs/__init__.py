"""Read bags and tables (`read_streams`), put them on one clock (`assemble`), and write bags."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sysid_ros._aliases import moved_attribute

if TYPE_CHECKING:
    from sysid_ros.logs.reader import read_streams
    from sysid_ros.logs.segments import assemble

__all__ = ['assemble', 'read_log', 'read_streams']  # read_log is released, and has moved

# Loaded on first use, so that the recorder starts without numpy and scipy.
_HOMES = {'assemble': 'segments', 'read_streams': 'reader'}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f'{__name__}.{_HOMES[name]}'), name)
    return moved_attribute(__name__, name)
