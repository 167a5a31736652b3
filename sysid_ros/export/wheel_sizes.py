"""Which change of a driver's wheel sizes is safe, given the odometry's calibration."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from sysid_ros.bases.drives import ACKERMANN, MECANUM, TRICYCLE
from sysid_ros.data.estimate import UNKNOWN, Estimate, half_width
from sysid_ros.motion import wheels
from sysid_ros.motion.calibration import AxisCalibration
from sysid_ros.motion.wheels import Correction, Ratios, is_closed, is_large
from sysid_ros.sensors.result import OdometryCalibration

_NAMES = ('speed ratio', 'turn ratio', 'veer')


@dataclass(frozen=True)
class PresentSizes:
    """The sizes in m that a driver uses now, as far as they are known.

    Attributes:
        radii: Left and right. A tricycle's one radius counts as both.
        span: The separation, or a tricycle's wheelbase.
    """

    radii: tuple[float, float] | None = None
    span: float | None = None


@dataclass(frozen=True)
class SizeChange:
    """A correction of a driver's sizes.

    Attributes:
        ratios: The errors of the driver as it stands.
        factors: For the left radius, the right radius and the span. Empty if nothing is to change.
        notes: What is not corrected, and why.
        warnings: What the user must know.
        is_foreign: The driver seems to be another robot's.
    """

    ratios: Ratios
    correction: Correction
    factors: tuple[float, ...] = ()
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    is_foreign: bool = False


def true_sizes(odometry: OdometryCalibration) -> list[Estimate]:
    """Return the left radius, the right radius and the span, each UNKNOWN unless it is closed."""
    if odometry.base == 'tricycle':
        found = (odometry.radius, odometry.radius, odometry.wheelbase)
    else:
        found = (odometry.left_radius, odometry.right_radius, odometry.separation)
    return [one if one and is_closed(one) and one.low > 0 else UNKNOWN for one in found]


def size_change(
    odometry: OdometryCalibration, axes: Mapping[str, AxisCalibration], driver: PresentSizes
) -> SizeChange:
    """Return the change that leaves a driver's speed, turning and veer each no worse.

    Sizes that were fitted to wheel angles are compared with the driver's own. Otherwise the driver
    is taken to be the one that made the logged odometry.
    """
    ratios, warnings, is_absolute = wheels.wheel_ratios(odometry), list[str](), False
    left, right, span = true_sizes(odometry)
    speed, turn = (one.value if is_closed(one) else 1.0 for one in ratios[:2])
    if driver.span and is_closed(span) and _is_unexplained(span.value / driver.span, speed / turn):
        text = (
            f'The wheel sizes are kept: the file has {driver.span:.4g} m between the wheels, and '
            f"the robot {span.value:.4g} m. Check that it is this robot's file."
        )
        return SizeChange(Ratios(), Correction(), warnings=(text,), is_foreign=True)
    if odometry.from_wheel_angles and (own := _against(driver, odometry)):
        if _is_unexplained(own.speed.value, speed):
            warnings.append(
                f'The measured radii of {left.value:.4g} and {right.value:.4g} m are too far from '
                "the file's to be used. Check that it is this robot's file, and whether the logged "
                "angles are a geared motor's. Only the odometry's own ratios count."
            )
        else:
            ratios, is_absolute = own, True
    width = driver.span or (span.value * turn / speed if is_closed(span) else 0.0)
    correction, notes = _supported(ratios, odometry, width)
    if not correction.matters:
        if correction != Correction():
            notes.append('The wheel sizes are kept, as their correction is too small to matter.')
        return SizeChange(ratios, Correction(), (), tuple(notes), tuple(warnings))
    factors = correction.factors(width)
    if not is_absolute and (doubt := _doubt(ratios, correction, axes)):
        return SizeChange(ratios, Correction(), (), tuple(notes), (*warnings, doubt))
    if any(map(is_large, factors)):
        warnings.append(
            'A size changes by over a quarter, and the true speeds change with it. Look for a '
            'diameter given as a radius, or for wheels that skid, and drive slowly at first.'
        )
    if odometry.gyro_heading and not is_absolute:
        warnings.append(
            "The odometry's heading does not come from its wheels, so it says nothing about the "
            'distance between them. That is scaled with the radii, which leaves turning as it is.'
        )
    return SizeChange(ratios, correction, factors, tuple(notes), tuple(warnings))


def _is_unexplained(factor: float, expected: float) -> bool:
    """Return whether a size is far from what the driver had both before and after a correction."""
    return is_large(factor) and is_large(factor / expected)


def _against(driver: PresentSizes, odometry: OdometryCalibration) -> Ratios | None:
    """Return the ratios that a driver with these sizes would show, if all sizes are known."""
    sizes = true_sizes(odometry)
    if not (driver.radii and driver.span and all(map(is_closed, sizes))):
        return None
    present = (*driver.radii, driver.span)
    left, right, span = (true.value / now for true, now in zip(sizes, present, strict=True))
    shares = [half_width(one) / one.value for one in sizes]
    speed, share = (left + right) / 2, (shares[0] + shares[1]) / 2
    values = (speed, speed / span, (right - left) / sizes[2].value)
    # The sizes err together, so these bounds are wide. A measured ratio's own width is better.
    bounds = (speed * share, speed / span * (share + shares[2]), 2 * speed * share / sizes[2].value)
    measured = wheels.wheel_ratios(odometry)
    halves = (min(half_width(one), bound) for one, bound in zip(measured, bounds, strict=True))
    ratios = Ratios(*(Estimate(v, v - h, v + h) for v, h in zip(values, halves, strict=True)))
    return ratios._replace(veer=measured.veer) if odometry.base == 'tricycle' else ratios


def _supported(
    ratios: Ratios, odometry: OdometryCalibration, width: float
) -> tuple[Correction, list[str]]:
    """Return the parts that sizes can correct, with a note on each of the others."""
    correction, notes = ratios.correction(), []
    for name, one, value, neutral in zip(_NAMES, ratios, correction, Correction(), strict=True):
        if not is_closed(one):
            notes.append(f'The {name} of the wheels is not corrected, as it was not determined.')
        elif value == neutral:
            notes.append(
                f'The {name} of {one.value:.4f} ({one.low:.4f} to {one.high:.4f}) is not '
                'corrected, as the data do not show that this would help.'
            )
    if odometry.base in (TRICYCLE, ACKERMANN):
        remedy = 'It comes from the steering, not from a size.'
    elif odometry.base == MECANUM:
        remedy = 'The four wheels share one radius.'
    elif not width:
        remedy = 'That needs wheel_separation: use --merge with a file that holds it as a number.'
    elif is_large(1 + abs(correction.veer) * width / correction.turn):
        remedy = 'That is too much for unequal wheels: check the reference and the drive.'
    else:
        return correction, notes
    if correction.veer:
        notes.append(f'The veer of {correction.veer:.3g} rad/m is not corrected. {remedy}')
    return correction._replace(veer=0.0), notes


def _doubt(ratios: Ratios, correction: Correction, axes: Mapping[str, AxisCalibration]) -> str:
    """Return why a large ratio is not taken for a wrong size, which scales the commands too."""
    for name, label, ratio, value in zip(('x', 'yaw'), _NAMES, ratios, correction, strict=False):
        if not is_large(value):
            continue
        kept = f'The wheel sizes are kept. The {label} is {value:.3g}'
        if name not in axes:
            return (
                f"{kept}, which a wrong unit in the odometry's publisher would also give. To tell "
                'them apart, calibrate with commands, or log the wheel angles and use --merge.'
            )
        if wheels.misscaled({name: replace(axes[name], speed_ratio=ratio)}):
            return (
                f'{kept} while the robot follows its commands, which no wheel size explains. '
                "Correct the odometry's publisher, and calibrate again."
            )
    return ''
