"""Exports to ros2_control's Ackermann, bicycle and tricycle steering controllers."""

from collections.abc import Iterable, Iterator

from sysid_ros.bases.drives import drive_by_name
from sysid_ros.data.estimate import Estimate, is_supported
from sysid_ros.export import drive_odometry
from sysid_ros.export.controllers import NodeFamily
from sysid_ros.export.measured import passed, usable_odometry
from sysid_ros.export.rules import ParameterEdits
from sysid_ros.export.steering_errors import SteeringErrors, origin_of
from sysid_ros.export.text import Note, warning
from sysid_ros.export.wheel_sizes import PresentSizes, SizeChange, size_change
from sysid_ros.motion.calibration import Calibration
from sysid_ros.motion.wheels import NEGLIGIBLE, Correction, Ratios, is_large

# Humble names the wheels by their place, and later releases by their job. Jazzy takes both.
_RADII = tuple(
    f'{kind}_{wheels}_radius'
    for kind in ('traction', 'front', 'rear')
    for wheels in ('wheels', 'wheel')
)
STEERING_KEYS = {'traction_joints_names', 'steering_joints_names', 'front_wheels_names'}


def _propose(calibration: Calibration, _: str, node: str, edits: ParameterEdits) -> bool:
    """Offer a node its wheelbase, radii and covariances. Return whether it is such a controller."""
    current = edits.current or {}
    if not (STEERING_KEYS & current.keys() or 'steering_controller' in node.rpartition('/')[2]):
        return False
    odometry, change = usable_odometry(calibration), SizeChange(Ratios(), Correction())
    if odometry:
        change = size_change(odometry, passed(calibration), PresentSizes())
    present = {key: drive_odometry.positive(edits, key) for key in ('wheelbase', *_RADII)}
    factors = {key: change.correction.speed for key in _RADII if present[key]}
    longer = _wheelbase_factor(calibration, present['wheelbase'], change)
    found = calibration.odometry and calibration.odometry.wheelbase
    if edits.current is None and found and found.high > found.low:
        present['wheelbase'] = found.value / longer
    factors = {key: one for key, one in (factors | {'wheelbase': longer}).items() if one != 1}
    if is_large(longer):
        edits.warnings.append(
            'The wheelbase changes by over a quarter. Check that on the car, and drive slowly.'
        )
    applied = drive_odometry.scale(present, factors, change, edits)
    if odometry:
        drive_odometry.covariances(calibration, odometry, change, applied, edits)
    return True


FAMILY = NodeFamily(
    ('ackermann_steering_controller',),
    'an Ackermann, bicycle or tricycle steering controller, known by its name or its joints',
    _propose,
)


def _wheelbase_factor(calibration: Calibration, present: float, change: SizeChange) -> float:
    """Return what to multiply the wheelbase by. It serves both the commands and the odometry."""
    odometry, errors = calibration.odometry, SteeringErrors.of(calibration)
    if odometry and odometry.from_wheel_angles and (found := odometry.wheelbase) and present:
        factor = Estimate(*(end / present for end in vars(found).values()))
        return factor.value if is_supported(factor) and abs(factor.value - 1) > NEGLIGIBLE else 1.0
    # The controller's own odometry reads the steering joints, so a gain there is no wheelbase's.
    speed, turn, _ = change.correction
    is_own = drive_by_name([str(origin_of(calibration).get('odom_topic'))])
    if is_own or abs(turn / speed - 1) > NEGLIGIBLE:
        return speed / turn
    return 1 / errors.ratio


def advise(calibration: Calibration, distro: str, top_speeds: Iterable[float]) -> Iterator[Note]:
    """Yield what these controllers have no parameter for, and what to do instead."""
    errors = SteeringErrors.of(calibration)
    yield from errors.notes
    if errors.offset:
        yield warning(
            'The controller has no parameter for the steering offset. In the hardware interface, '
            f'subtract {errors.offset:.4f} rad from the angle that is commanded.'
        )
    if errors.ratio != 1:
        yield Note(
            f'The car turns {errors.ratio:.3f} times as sharply as commanded. If its wheelbase is '
            'right, leave that, and divide the commanded angle by this in the hardware interface.'
        )
