"""What can be exported, and for which releases. The command's help reads this, so it is light."""

TARGETS = {
    'nav2': 'parameters of the velocity smoother, MPPI and DWB',
    'ros2_control': 'parameters of diff_drive_controller',
    'params': 'the model as a ROS parameter file',
    'sim': 'a config file for a built-in twin of the robot',
    'gazebo': 'a world with a twin of the robot',
}
DISTROS = ('humble', 'jazzy', 'kilted', 'lyrical')  # oldest first


def is_at_least(first: str, distro: str) -> bool:
    """Tell whether `distro` is the release `first` or a later one."""
    return DISTROS.index(distro) >= DISTROS.index(first)
