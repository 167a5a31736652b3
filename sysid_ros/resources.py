"""Locates the installed data folders: config, launch and worlds."""

from pathlib import Path

from sysid_ros.errors import InputError


def shipped(folder: str) -> Path:
    """Return a shipped folder, such as `config`, in a checkout or after colcon or pip."""
    # Installed files may be links: into a checkout, or into a cache that has another layout.
    packages = (Path(__file__).resolve().parent, Path(__file__).absolute().parent)
    for package in packages:
        prefixes = [prefix / 'share' / 'sysid_ros' for prefix in package.parents]
        for root in (package.parent, *prefixes):
            if (root / 'package.xml').is_file() and (root / folder).is_dir():
                return root / folder
    raise InputError(f'The {folder} folder of sysid_ros is missing. Install the package again.')
