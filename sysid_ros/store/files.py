"""Reading and writing calibration.yaml."""

import os
from pathlib import Path

from sysid_ros.documents import format_yaml, read_yaml, write_atomically
from sysid_ros.errors import InputError
from sysid_ros.motion.calibration import Calibration
from sysid_ros.store.folders import CALIBRATION


def load(path: str | os.PathLike[str]) -> Calibration:
    """Read a calibration.yaml, or the one in a run's folder."""
    file = Path(path).expanduser()
    if file.is_dir():
        file /= CALIBRATION
    document = read_yaml(file)
    try:
        return Calibration.from_dict(document)
    except InputError as error:
        raise InputError(f'{file}: {error}') from None


def save(calibration: Calibration, path: Path) -> None:
    """Write a calibration whole, or not at all."""
    write_atomically(path, format_yaml(calibration.to_dict()))
