"""The wheel sizes and covariances of ros2_control's drives, from the `odometry` section."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace

from sysid_ros.bases.drives import ACKERMANN, MECANUM, TWO_SIDED
from sysid_ros.data.estimate import Estimate, is_supported
from sysid_ros.export import variances
from sysid_ros.export.controllers import NodeFamily
from sysid_ros.export.measured import passed, usable_odometry
from sysid_ros.export.rules import ParameterEdits, ParameterKind, new_variance
from sysid_ros.export.text import is_number, to_yaml
from sysid_ros.export.wheel_sizes import PresentSizes, SizeChange, size_change, true_sizes
from sysid_ros.motion.calibration import Calibration
from sysid_ros.motion.wheels import (
    NEGLIGIBLE,
    RADII,
    SEPARATION,
    Correction,
    is_closed,
    wheel_ratios,
)
from sysid_ros.sensors.result import OdometryCalibration
from sysid_ros.text import join_words

_MULTIPLIERS = (*RADII, SEPARATION)
_TRICYCLE_SIZES = ('wheel_radius', 'wheelbase')


def propose_differential(calibration: Calibration, edits: ParameterEdits) -> None:
    """Offer a diff_drive_controller its three multipliers and its covariances."""
    if not (odometry := usable_odometry(calibration)):
        return
    if odometry.base not in TWO_SIDED:
        edits.warnings.append(
            'The odometry is not that of a differential drive, so no wheel multiplier or '
            'covariance is set.'
        )
        return
    present = {key: positive(edits, key, 1.0) for key in _MULTIPLIERS}
    radius, separation = (positive(edits, key) for key in ('wheel_radius', 'wheel_separation'))
    left, right, wider = present.values()
    radii = (radius * left, radius * right) if radius and left and right else None
    driver = PresentSizes(radii, separation * wider or None)
    change = size_change(_least_skid(odometry, edits), passed(calibration), driver)
    applied = scale(present, dict(zip(_MULTIPLIERS, change.factors, strict=False)), change, edits)
    if change.factors and edits.current is None:
        edits.warnings.append(
            'The wheel multipliers are taken to have been 1 during the run. If they were not, use '
            '--merge. Calibrate again with the new ones.'
        )
    if odometry.from_wheel_angles and not driver.radii and not is_closed(change.ratios.speed):
        edits.warnings.append(
            "A multiplier needs the driver's own sizes. Use --merge with a file that holds "
            'wheel_radius and wheel_separation as numbers.'
        )
    covariances(calibration, odometry, change, applied, edits)


def _least_skid(odometry: OdometryCalibration, edits: ParameterEdits) -> OdometryCalibration:
    """Return a skid base's section with the separation that makes neither spins nor arcs worse."""
    spot, arcs = odometry.turn_ratio, odometry.arc_turn_ratio
    if not (spot and arcs and is_closed(spot) and is_closed(arcs)):
        return odometry
    if arcs.low > spot.high or spot.low > arcs.high:
        edits.warnings.append(
            f'The robot turns {spot.value:.3f} times as far as its odometry says on the spot, and '
            f'{arcs.value:.3f} times on arcs. One multiplier cannot correct both, so the smaller '
            'correction is taken. Take the heading from a gyro.'
        )
    if (spot.value - 1) * (arcs.value - 1) < 0:
        return replace(odometry, turn_ratio=Estimate(1.0, 1.0, 1.0), separation=None)
    if abs(arcs.value - 1) < abs(spot.value - 1):
        return replace(odometry, turn_ratio=arcs, separation=odometry.arc_separation)
    return odometry


def _propose_tricycle(calibration: Calibration, _: str, node: str, edits: ParameterEdits) -> bool:
    """Offer a node a tricycle's sizes and covariances. Return whether it is such a drive."""
    if 'traction_joint_name' not in (edits.current or ()) and not node.endswith(TRICYCLE.nodes):
        return False
    if not (odometry := usable_odometry(calibration)):
        return True
    present = {key: positive(edits, key) for key in _TRICYCLE_SIZES}
    radius, wheelbase = present.values()
    driver = PresentSizes((radius, radius) if radius else None, wheelbase or None)
    change = size_change(odometry, passed(calibration), driver)
    factors = dict(zip(_TRICYCLE_SIZES, change.factors[1:], strict=False))
    sizes = true_sizes(odometry)[1:]
    if edits.current is None and all(map(is_closed, sizes)):
        # The driver's sizes follow from the ratios. With no ratio there is nothing to compare.
        speed, turn = (one.value if is_closed(one) else 1.0 for one in change.ratios[:2])
        present = {
            'wheel_radius': sizes[0].value / speed,
            'wheelbase': sizes[1].value * turn / speed,
        }
        if not odometry.speed_ratio:
            factors = dict.fromkeys(_TRICYCLE_SIZES, 1.0)
    covariances(calibration, odometry, change, scale(present, factors, change, edits), edits)
    offset = odometry.steering_offset
    if offset and is_closed(offset) and is_supported(offset, 0.0):
        edits.warnings.append(
            f'tricycle_controller has no parameter for the steering offset. In the hardware '
            f'interface, add {offset.value:.4f} rad to the angle that is read, and subtract it '
            'from the angle that is commanded.'
        )
    return True


TRICYCLE = NodeFamily(
    ('tricycle_controller',),
    'a tricycle_controller, known by its traction_joint_name',
    _propose_tricycle,
)


def positive(edits: ParameterEdits, key: str, default: float = 0.0) -> float:
    """Return a size or a multiplier, or 0 if it is not a positive number."""
    value = edits.now(key, default)
    return float(value) if is_number(value) and 0 < value < math.inf else 0.0


def scale(
    present: Mapping[str, float],
    factors: Mapping[str, float],
    change: SizeChange,
    edits: ParameterEdits,
) -> Correction:
    """Multiply all of the values or none, and return the correction that is then in force."""
    edits.notes += change.notes
    edits.warnings += change.warnings
    if odd := [key for key in factors if not present[key] or key in edits.overruled]:
        listed = join_words(f'{key} by {factor:.4f}' for key, factor in factors.items())
        edits.warnings.append(
            f'The wheel sizes are kept, as {odd[0]} is not given here as a positive number, or a '
            f'later wildcard section overrules it. Multiply {listed}.'
        )
        return Correction()
    for key, factor in factors.items():
        edits.values[key] = float(f'{factor * present[key]:.5g}')
        edits.kinds[key] = ParameterKind.WHEEL
    return change.correction


def covariances(
    calibration: Calibration,
    odometry: OdometryCalibration,
    change: SizeChange,
    applied: Correction,
    edits: ParameterEdits,
) -> None:
    """Offer a drive the covariances of its twist and pose, once `applied` is in force."""
    twist = variances.twist_diagonal(odometry, passed(calibration), change.ratios, applied)
    if not twist or change.is_foreign:
        edits.notes.append('No covariance is set, as the noise of this drive was not determined.')
        return
    for name, measured in (('pose', variances.pose_diagonal(twist)), ('twist', twist)):
        key = f'{name}_covariance_diagonal'
        before = edits.now(key, [0.0] * 6)
        if not (isinstance(before, list) and len(before) == 6 and all(map(is_number, before))):
            edits.notes.append(
                f'{key} is kept, as it is not six numbers. The measured ones are '
                f'{to_yaml(measured)}.'
            )
            continue
        edits.values[key] = [
            new_variance(old, new, may_lower=not odometry.leans_on_wheels)
            if index in variances.MEASURED_ENTRIES
            else float(old if old > 0 else new)
            for index, (old, new) in enumerate(zip(before, measured, strict=True))
        ]
        edits.kinds[key] = ParameterKind.VARIANCE
    edits.notes.append(
        "A twist's variance is its noise at the high end, plus the systematic error that is left "
        f"at top speed. A pose's is that error kept up for {variances.POSE_SECONDS:g} s. The true "
        'one grows without bound, so fuse the twist and not the pose. z, roll and pitch are not '
        'measured.'
    )


def for_firmware(calibration: Calibration) -> Iterator[str]:
    """Yield the true sizes in metres, or else the factors, for a driver of the user's own."""
    if not (odometry := usable_odometry(calibration)):
        return
    names = ('left radius', 'right radius', 'separation')
    if odometry.base == 'tricycle':
        names = ('', 'radius', 'wheelbase')
    lead = 'For a driver of your own'
    if odometry.base in (ACKERMANN, MECANUM):
        speed, turn, _ = correction = wheel_ratios(odometry).correction()
        if correction._replace(veer=0.0).matters:
            yield f'{lead}, multiply the speed by {speed:.4f} and the rate of turn by {turn:.4f}.'
        return
    pairs = zip(names, true_sizes(odometry), strict=True)
    if sizes := [(name, size) for name, size in pairs if name and is_closed(size)]:
        listed = (f'{n} {s.value:.5f} m ({s.low:.5f} to {s.high:.5f})' for n, s in sizes)
        yield f'{lead}: {", ".join(listed)}.'
    if all(map(is_closed, true_sizes(odometry))):
        return
    change = size_change(odometry, passed(calibration), PresentSizes())
    factors = zip(names, change.factors, strict=False)
    if parts := [f'the {name} by {factor:.4f}' for name, factor in factors if name]:
        yield f'{lead}, multiply {join_words(parts)}.'
    veer = change.ratios.correction().veer
    if odometry.base in TWO_SIDED and abs(veer) > NEGLIGIBLE and not change.correction.veer:
        yield (
            f'To take out the veer, multiply the right radius by 1 + k and the left by 1 - k, '
            f'where k is {veer / 2:.4f} times the separation in metres.'
        )
