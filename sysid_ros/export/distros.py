"""The ROS 2 releases whose controllers' parameters are known."""

DISTROS = ('humble', 'jazzy', 'kilted', 'lyrical')  # oldest first


def is_at_least(first: str, distro: str) -> bool:
    """Return whether `distro` is the release `first` or a later one."""
    return DISTROS.index(distro) >= DISTROS.index(first)
