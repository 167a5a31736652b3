"""File locks that keep two sysid processes on one computer from the same robot or folder."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO
from urllib.parse import quote

from sysid_ros.errors import InputError
from sysid_ros.store.folders import LOCKS, cannot_write, check_output_folder, check_space, home


def acquire_lock(job: str, taken: str) -> IO[str]:
    """Lock a named job until the file closes, or raise InputError(`taken`) if it is locked."""
    path = home() / LOCKS / quote(job, safe='')[-200:]
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        lock = path.open('w')
    except OSError as error:
        raise cannot_write(home(), error) from None
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        lock.close()
        raise InputError(taken) from None
    return lock


@contextmanager
def lock_folder(out: str | Path | None, *entries: str) -> Iterator[None]:
    """Lock an output folder, if there is one, against other commands that write results.

    Raise InputError if it is in use, cannot be written, or holds one of `entries`. The lock ends
    with the process, and a folder that was made here goes again if it stays empty.
    """
    with ExitStack() as stack:
        if out:
            folder = Path(out)
            check_output_folder(folder, *entries)
            made = not folder.exists()
            _lock(folder, stack)
            if made:
                stack.callback(_remove_if_empty, folder)
            check_output_folder(folder, *entries)  # another command may have finished meanwhile
            check_space(folder, 'out')
        yield


def _lock(folder: Path, stack: ExitStack) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        handle = os.open(folder, os.O_RDONLY)
        stack.callback(os.close, handle)
        with suppress(BlockingIOError):
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if os.path.samestat(os.fstat(handle), folder.stat()):  # its last holder may remove it
                return
    except OSError as error:
        raise cannot_write(folder, error, 'out') from None
    raise InputError(f'Another command is writing in {folder}. Set out to another folder.')


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
