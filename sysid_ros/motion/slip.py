"""Wheel slip and wheel sizes, from comparing the odometry with an outside reference."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from sysid_ros.bases.planar import AXES
from sysid_ros.data.log import Array, Log, Reference, Segment
from sysid_ros.effects import EFFECTS
from sysid_ros.motion.calibration import AxisCalibration, Estimate
from sysid_ros.motion.checks import FEWEST_SAMPLES
from sysid_ros.motion.estimation.refinement import search
from sysid_ros.motion.estimation.series import SMALLEST, Mask, Series
from sysid_ros.motion.estimation.spikes import gross_spikes, spikes
from sysid_ros.motion.sensor_ratio import AxisPrediction, SensorFit, extra_coupling, ratio
from sysid_ros.motion.wheels import RADII, SEPARATION, misscaled
from sysid_ros.verdict import Check, Verdict, worst

SLIP_CHECK = 'slip'
_MATTERS = 0.05  # difference of the true speed from the odometry's
_WIDEST_RATIO = 0.1  # relative half-width of their ratio
_BACKWARDS = math.radians(135)  # a sensor turned further than this has the wrong sign
_WIDEST = 1.0  # m between the wheels, up to which each radius's interval allows for veer


class _UnusableError(Exception):
    """The reference cannot be used for an axis. The message has the cause and the remedy."""


def with_slip(
    log: Log, axes: Mapping[str, AxisCalibration], has_odometry: bool
) -> dict[str, AxisCalibration]:
    """Give each accepted axis on the floor its `slip` check, and what the reference measures of it.

    `has_odometry` says that the result has a usable `odometry` section.
    """
    results = dict(axes)
    simulated = {
        name: AxisPrediction(Series.of(log, [name]), axis.model)
        for name, axis in axes.items()
        if axis.accepted and name in AXES
    }
    reference = log.reference and _align_forward(log.reference, simulated)
    # Yaw goes first: travel along the body rests on the heading.
    turning: dict[str, Estimate] | None = None
    for name in sorted(simulated, key=lambda name: name != 'yaw'):
        verdict, found = Verdict.PASS, {}
        if reference is None and has_odometry:
            detail = "This model is of the odometry's velocity. `odometry` has the true motion."
        elif reference is None:
            detail = (
                'Slip was not measured, and wheel sizes were not checked: odometry cannot show '
                'them. Record a lidar or an IMU too, set reference_topic to motion capture, or '
                'calibrate with tape:=true and a tape measure.'
            )
        elif not reference.fault and name not in reference.axes:
            detail = f'Slip was not measured: {reference.topic} gives only the rate of turn.'
        else:
            try:
                found = _compare(reference, name, simulated, turning)
                verdict, detail = _judge(reference.topic, found['speed_ratio'])
            except _UnusableError as error:
                verdict = Verdict.WARN
                detail = f'Slip was not measured: {reference.topic} {error}'
        turning = found if name == 'yaw' else turning
        if 'veer' in found:
            results['x'] = replace(results['x'], veer=found['veer'])
        axis = results[name]
        if found and not all(EFFECTS[effect].is_linear for effect in axis.effects):
            # The reference has a first-order fit, whose ratio holds but whose own values do not.
            own, found = axis.steady_gain, {'speed_ratio': found['speed_ratio']}
            factor = found['speed_ratio']
            found['steady_gain'] = Estimate(
                own.value * factor.value, own.low * factor.low, own.high * factor.high
            )
        results[name] = replace(
            axis,
            verdict=worst((axis.verdict, verdict)),
            checks=(*axis.checks, Check(SLIP_CHECK, verdict, detail)),
            speed_ratio=found.get('speed_ratio'),
            reference_steady_gain=found.get('steady_gain'),
            reference_response_time=found.get('response_time'),
        )
    return results


def wheel_factors(axes: Mapping[str, AxisCalibration]) -> dict[str, Estimate]:
    """Return what to multiply the multipliers of ros2_control's diff_drive_controller by.

    It reports v = (r_l ω_l + r_r ω_r) / 2 and a rate of turn (r_r ω_r - r_l ω_l) / b. So the radii
    scale as the ratio of x, and b as that over the ratio of yaw. With no ratio of x, the radii are
    taken as right. There are none if the odometry is off in a way that no wheel size explains.
    """
    if misscaled(axes):
        return {}
    x, yaw = (axes[name].speed_ratio if name in axes else None for name in ('x', 'yaw'))
    factors = {}
    if yaw:
        radius = x or Estimate(1.0, 1.0, 1.0)
        value = radius.value / yaw.value
        half = value * math.hypot(_relative(radius), _relative(yaw))
        factors[SEPARATION] = Estimate(value, value - half, value + half)
    if x:
        # The radii differ by veer * b, and no log holds b.
        veer = axes['x'].veer
        apart = abs(veer.value) * _WIDEST / 2 if veer else 0.0
        factors |= dict.fromkeys(RADII, Estimate(x.value, x.low - apart, x.high + apart))
    return factors


def _relative(estimate: Estimate) -> float:
    return (estimate.high - estimate.low) / 2 / abs(estimate.value)


def _compare(
    reference: Reference,
    axis: str,
    simulated: Mapping[str, AxisPrediction],
    turning: Mapping[str, Estimate] | None,
) -> dict[str, Estimate]:
    """Measure one axis by the reference. `turning` is the result for yaw: empty if unusable."""
    if reference.fault:
        raise _UnusableError(reference.fault)
    own, hint = simulated[axis].series, simulated[axis].model.linear
    others = {name: one for name, one in simulated.items() if name != axis}
    outside = _require_usable(Series.of(Log(reference.segments), [axis]))
    rough = search(_require_usable(outside.select(~gross_spikes(outside))), hint).model
    true = SensorFit.of(_require_usable(outside.select(~spikes(outside, rough))), rough, others)
    if not true.explained > 0.05 or abs(true.gain) < SMALLEST:
        raise _UnusableError(
            'does not follow the commands. Check that it measures this robot, with z upwards.'
        )
    own = own.select(~spikes(own, hint)).smooth
    wheels = SensorFit.of(_require_usable(own.select(_covered(own, true.fit.series))), hint, others)
    found = ratio(true, wheels)
    if not _relative(found) < _WIDEST_RATIO:
        raise _UnusableError(
            f'does not agree with the odometry to within {_WIDEST_RATIO:.0%} at any one scale. '
            'Check that it tracks this robot throughout, and drive faster or for longer.'
        )
    if found.value < 0:
        raise _UnusableError(
            'moves against the odometry. Turn its frame to x forwards and z upwards.'
        )
    if turning == {} and outside.from_pose:
        raise _UnusableError('has no usable heading to take its travel along. Mend its yaw first.')
    gain, time = true.estimates()
    if axis == 'x' and turning and 'veer' in turning:
        # A sensor on the inside of a veering base's curve travels less than its centre.
        left = -extra_coupling(true, wheels, 'yaw').value / turning['speed_ratio'].value
        found = _plus(found, left, turning['veer'])
        gain = _plus(gain, left * wheels.gain, turning['veer'])
    result = {'speed_ratio': found, 'steady_gain': gain, 'response_time': time}
    if (
        axis == 'yaw'
        and 'x' in others
        and math.isfinite((veer := extra_coupling(true, wheels, 'x')).high)
    ):
        result['veer'] = veer
    return result


def _plus(first: Estimate, factor: float, second: Estimate) -> Estimate:
    """Return first + factor * second, whose errors are independent."""
    value, half = first.value + factor * second.value, factor * (second.high - second.low) / 2
    below, above = (math.hypot(end - first.value, half) for end in (first.low, first.high))
    return Estimate(value, value - below, value + above)


def _require_usable(series: Series) -> Series:
    if (
        len(series) - series.is_start.sum() < 2 * FEWEST_SAMPLES
        or len(series.smooth) < FEWEST_SAMPLES
    ):
        raise _UnusableError(
            f'has only {len(series)} usable samples while the robot drives. Check that it sends '
            'finite values throughout, several times a second.'
        )
    if np.ptp(series.values) < SMALLEST:
        raise _UnusableError('stays frozen while the robot moves. Check the sensor and its driver.')
    return series


def _covered(series: Series, other: Series) -> Mask:
    """Mark the samples that have one of `other` near them."""
    own, known = (one.join(lambda piece: piece.centres) for one in (series, other))
    after = np.clip(np.searchsorted(known, own), 1, len(known) - 1)
    nearest = np.minimum(np.abs(known[after] - own), np.abs(known[after - 1] - own))
    return np.asarray(nearest <= 2 * max(series.step, other.step))


def _judge(topic: str, found: Estimate) -> tuple[Verdict, str]:
    finding = (
        f"By {topic}, the true speed is {found.value:.3f} times the odometry's "
        f'({found.low:.3f} to {found.high:.3f}).'
    )
    if abs(found.value - 1) > max(_MATTERS, found.high - found.low):
        return Verdict.WARN, (
            f'{finding} The wheels slip or their sizes are off: correct the odometry, or predict '
            'with reference_steady_gain.'
        )
    return Verdict.PASS, finding


def _align_forward(reference: Reference, simulated: Mapping[str, AxisPrediction]) -> Reference:
    """Undo the angle of the sensor's x to the robot's, which the direction of travel shows."""
    driven = next((name for name in ('x', 'y') if name in simulated), None)
    if driven is None:
        return reference
    along = []
    for name in ('x', 'y'):
        segments = (
            replace(one, commands={name: one.commands[driven]}) for one in reference.segments
        )
        part = Series.of(Log(tuple(segments)), [name])
        if len(part) < FEWEST_SAMPLES:
            return reference
        clean = part.select(~gross_spikes(part)).smooth
        columns = np.array([*(one.at(clean) for one in simulated.values()), np.ones(len(clean))])
        terms = np.linalg.lstsq(columns.T, clean.values, rcond=None)[0]
        along.append(terms[list(simulated).index(driven)])
    angle = float(np.angle(complex(*along) / (1 if driven == 'x' else 1j)))
    if abs(angle) > _BACKWARDS:
        return reference
    return replace(reference, segments=tuple(_rotate(part, -angle) for part in reference.segments))


def _rotate(segment: Segment, angle: float) -> Segment:
    def turn(columns: Mapping[str, Array]) -> Mapping[str, Array]:
        if 'x' not in columns:
            return columns
        turned = (columns['x'] + 1j * columns['y']) * np.exp(1j * angle)
        return {**columns, 'x': turned.real, 'y': turned.imag}

    return replace(segment, velocities=turn(segment.velocities), positions=turn(segment.positions))
