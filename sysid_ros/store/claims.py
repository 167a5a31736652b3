"""Locks that keep two of our processes on this computer from one job."""

import fcntl
from typing import IO
from urllib.parse import quote

from sysid_ros.errors import InputError
from sysid_ros.store.folders import home


def claim(job: str, taken: str) -> IO[str]:
    """Hold a job until the file closes. If another process does, raise InputError(`taken`)."""
    path = home() / '.locks' / quote(job, safe='')[-200:]
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        lock = path.open('w')
    except OSError as error:
        raise InputError(
            f'Cannot write in {home()}: {error.strerror}. Free some space, or set ROS_HOME to a '
            'folder that you can write.'
        ) from None
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        lock.close()
        raise InputError(taken) from None
    return lock
