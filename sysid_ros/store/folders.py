"""Where runs and results are kept."""

import os
import time
from pathlib import Path
from urllib.parse import quote

from sysid_ros.errors import InputError

BAG = 'bag'
CALIBRATION = 'calibration.yaml'
REPORT = 'report.html'


def home() -> Path:
    """Return the folder that holds a folder for each robot."""
    return Path(os.environ.get('ROS_HOME') or '~/.ros').expanduser().absolute() / 'sysid'


def robot_folder(name: str) -> Path:
    """Return a robot's folder. Whatever the name holds, it stays one step below `home`."""
    folder = quote(name, safe=' ')
    return home() / ('%2E' + folder[1:] if folder.startswith('.') else folder)


def new_run_folder(name: str) -> Path:
    """Return a dated folder that does not exist yet."""
    base = robot_folder(name) / time.strftime('%Y-%m-%d_%H-%M-%S')
    folder, number = base, 1
    while folder.exists():
        number += 1
        folder = base.with_name(f'{base.name}_{number}')
    return folder


def check_out(folder: Path, *entries: str) -> None:
    """Refuse an output folder that cannot be written, or in which `entries` would be replaced."""
    for entry in entries:
        if os.path.lexists(folder / entry):
            raise InputError(f'{folder} already holds {entry}. Set out to another folder.')
    existing = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    if not existing.is_dir() or not os.access(existing, os.W_OK | os.X_OK):
        raise InputError(f'Cannot write in {existing}. Set out to a folder that you can write.')
