"""Read bags and tables into stamped streams and a `Log`, and write bags."""

from functools import partial

from sysid_ros._aliases import moved_attribute

__getattr__ = partial(moved_attribute, __name__)
__all__ = ['read_log']  # a released name, which `__getattr__` finds
