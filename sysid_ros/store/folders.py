"""The folders of runs and results under $ROS_HOME, and checks that they can be written."""

import itertools
import os
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from sysid_ros.errors import InputError

BAG = 'bag'
CALIBRATION = 'calibration.yaml'
REPORT = 'report.html'
LOCKS = '.locks'

_RESERVED_FOR = 3600.0  # s; only runs that start in the same second compete for a name
_TRIAL_BYTES = 1 << 17  # more than the files that one accepted result adds to the store


def home() -> Path:
    """Return the folder that holds a folder for each robot."""
    return Path(os.environ.get('ROS_HOME') or '~/.ros').expanduser().absolute() / 'sysid'


def robot_folder(name: str) -> Path:
    """Return a robot's folder. Whatever the name holds, it stays one step below `home`."""
    folder = quote(name, safe=' ')
    return home() / ('%2E' + folder[1:] if folder.startswith('.') else folder)


def new_run_folder(name: str) -> Path:
    """Return a dated folder that does not exist yet, and that no other process is given.

    An empty file elsewhere reserves the name, so that a refused run leaves no folder behind.
    """
    robot, date = robot_folder(name), time.strftime('%Y-%m-%d_%H-%M-%S')
    reserved, numbers = home() / LOCKS / 'runs' / robot.name, itertools.count(2)
    folder = robot / date
    try:
        reserved.mkdir(parents=True, exist_ok=True)
        for old in reserved.iterdir():
            with suppress(OSError):
                if time.time() - old.stat().st_mtime > _RESERVED_FOR:
                    old.unlink()
        while os.path.lexists(folder) or not _create(reserved / folder.name):
            folder = robot / f'{date}_{next(numbers)}'
    except OSError as error:
        raise cannot_write(home(), error) from None
    return folder


def _create(file: Path) -> bool:
    try:
        file.touch(exist_ok=False)
    except FileExistsError:
        return False
    return True


def check_output_folder(folder: Path, *entries: str) -> None:
    """Refuse an output folder that cannot be written, or in which `entries` would be replaced."""
    for entry in entries:
        if os.path.lexists(folder / entry):
            raise InputError(f'{folder} already holds {entry}. Set out to another folder.')
    existing = _nearest_existing(folder)
    if not existing.is_dir() or not os.access(existing, os.W_OK | os.X_OK):
        raise InputError(f'Cannot write in {existing}. Set out to a folder that you can write.')


def check_space(folder: Path, setting: str = 'ROS_HOME') -> None:
    """Refuse a folder in which a trial write fails. That finds a full disk or quota too."""
    existing = _nearest_existing(folder)
    try:
        with tempfile.TemporaryFile(dir=existing) as file:
            file.write(bytes(_TRIAL_BYTES))
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        raise cannot_write(existing, error, setting) from None


def cannot_write(folder: Path, error: OSError, setting: str = 'ROS_HOME') -> InputError:
    """Return the error for a failed write in a folder that `setting` chooses."""
    return InputError(
        f'Cannot write in {folder}: {error.strerror}. Free some space, or set {setting} to a '
        'folder that you can write.'
    )


def _nearest_existing(folder: Path) -> Path:
    return next(path for path in (folder, *folder.parents) if os.path.lexists(path))
