"""Bags and tables in, a `Log` out; and the bag writer."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sysid_ros.logs.reading import read_log

__all__ = ['read_log']


def __getattr__(name: str) -> Any:
    # The recorder imports the writer from this package, and has no use for numpy.
    if name == 'read_log':
        from sysid_ros.logs.reading import read_log

        return read_log
    raise AttributeError(f'module {__name__!r} has no attribute {name!r}')
