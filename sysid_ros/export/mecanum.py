"""Exports to ros2_control's mecanum_drive_controller: its two sizes and its covariances."""

from collections.abc import Container, Iterable, Iterator

from sysid_ros.data.estimate import is_supported
from sysid_ros.export import drive_odometry
from sysid_ros.export.controllers import NodeFamily
from sysid_ros.export.interface import Request
from sysid_ros.export.measured import passed, usable_odometry
from sysid_ros.export.rules import ParameterEdits
from sysid_ros.export.text import Note, warning
from sysid_ros.export.wheel_sizes import PresentSizes, size_change
from sysid_ros.motion.calibration import Calibration
from sysid_ros.motion.wheels import NEGLIGIBLE, is_closed, wheel_ratios

_SIZES = ('kinematics.wheels_radius', 'kinematics.sum_of_robot_center_projection_on_X_Y_axis')


def is_meant(request: Request) -> bool:
    """Return whether a holonomic robot's export is for this controller, and not for its limits."""
    if not request.user_file:
        return request.calibration.odometry is not None
    return any(_is_drive(route[-1], own) for route, own in request.user_file.nodes.items())


def _is_drive(node: str, keys: Container[str]) -> bool:
    return _SIZES[0] in keys or 'mecanum' in node.rpartition('/')[2]


def _propose(calibration: Calibration, _: str, node: str, edits: ParameterEdits) -> bool:
    if not _is_drive(node, edits.current or ()):
        return False
    if odometry := usable_odometry(calibration):
        change = size_change(odometry, passed(calibration), PresentSizes())
        present = {key: drive_odometry.positive(edits, key) for key in _SIZES}
        factors = dict(zip(_SIZES, change.factors[1:], strict=False))
        applied = drive_odometry.scale(present, factors, change, edits)
        drive_odometry.covariances(calibration, odometry, change, applied, edits)
    return True


FAMILY = NodeFamily(
    ('mecanum_drive_controller',), f'a mecanum_drive_controller, known by its {_SIZES[0]}', _propose
)


def advise(calibration: Calibration, distro: str, top_speeds: Iterable[float]) -> Iterator[Note]:
    """Yield the errors that the controller has no parameter for."""
    if not (odometry := usable_odometry(calibration)):
        yield warning('The sizes were not measured. Record a lidar, or set reference_topic.')
        return
    side, speed = odometry.side_ratio, wheel_ratios(odometry).correction().speed
    if (
        side
        and is_closed(side)
        and is_supported(side, speed)
        and abs(side.value - speed) > NEGLIGIBLE
    ):
        yield warning(
            f'With the right radius, the robot still moves sideways {side.value / speed:.3f} times '
            'as far as its odometry says, as its rollers slip. There is no parameter for that: '
            "multiply the odometry's y by it, and divide commands of y."
        )
    couplings = (odometry.veer, odometry.side_veer, odometry.xy_coupling)
    if any(c and is_supported(c, 0.0) and abs(c.value) > NEGLIGIBLE for c in couplings):
        yield warning(
            'There is no parameter for the veer, or for the coupling of x and y. Look for a worn '
            'wheel, stiff rollers or an uneven load.'
        )
