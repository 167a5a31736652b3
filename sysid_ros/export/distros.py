"""The ROS 2 releases whose controllers' parameters are known."""

import os

from sysid_ros.errors import InputError

DISTROS = ('humble', 'jazzy', 'kilted', 'lyrical')  # oldest first


def chosen_distro(given: str | None) -> str:
    """Return the release that is given, or else the sourced one, or else the newest."""
    name = given or os.environ.get('ROS_DISTRO', '').lower()
    if name not in (*DISTROS, '', 'rolling'):
        raise InputError(
            f'The parameters of {name!r:.40} are not known. Set --distro to the nearest of '
            f'{", ".join(DISTROS)}.'
        )
    return name if name in DISTROS else DISTROS[-1]


def is_at_least(first: str, distro: str) -> bool:
    """Return whether `distro` is the release `first` or a later one."""
    return DISTROS.index(distro) >= DISTROS.index(first)
