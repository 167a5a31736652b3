"""Exports to Nav2's velocity smoother, MPPI and DWB: their parameters, signs and defaults."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial

from sysid_ros.control.eligibility import refusal
from sysid_ros.errors import InputError
from sysid_ros.export import amcl, nav2_limiters, nav2_tuning, turning_radius
from sysid_ros.export.advice import stopping_notes
from sysid_ros.export.controlled_axis import ControlledAxis
from sysid_ros.export.controllers import NodeFamily, ParameterTarget, export_parameters
from sysid_ros.export.distros import is_at_least
from sysid_ros.export.interface import Export, Request
from sysid_ros.export.measured import (
    Limits,
    accepted,
    limits,
    measured_value,
    passed,
    usable_odometry,
)
from sysid_ros.export.nav2_tuning import plugin_prefixes
from sysid_ros.export.rules import ParameterEdits, ParameterKind, negative
from sysid_ros.export.stop_zones import stop_zone_notes
from sysid_ros.export.text import Note, Value, rounded, warning
from sysid_ros.motion.calibration import AxisCalibration, Calibration
from sysid_ros.motion.wheels import corrections, supported_veer, wheel_ratios

Axes = Mapping[str, AxisCalibration]

_TUNING = Note(
    'Each prediction is the worse of two simulations: of the robot as identified, and with 25 % '
    'more gain, lag and delay. If `sysid compensate` runs, tune for that with --compensated.'
)
_NO_TUNING = Note(
    'Lookaheads, approach speeds and turn rates are tuned from your present values: use --merge.'
)


def export(request: Request) -> Export:
    """Return Nav2's parameters, as a file of their own or merged into the user's."""
    calibration = request.calibration
    families = [amcl.AMCL] if usable_odometry(calibration) else []
    if request.compensated and not nav2_tuning.can_tune(calibration):
        reason = refusal(calibration, simulated=True) or 'Calibrate both x and yaw.'
        raise InputError(f'Nav2 cannot be tuned for the compensator by this calibration. {reason}')
    if request.user_file and nav2_tuning.can_tune(calibration):
        families.append(nav2_tuning.family(request.compensated))
    if request.steering:
        families.append(turning_radius.family(request.steering))
    # The measured limits are in the unit of the base's commands, which Nav2 then does not send.
    if (passed(calibration) if families else accepted(calibration)) and not request.compensated:
        sought = 'a velocity_smoother, or a controller whose plugin is MPPI or DWB'
        families.insert(0, NodeFamily(('velocity_smoother', 'controller_server'), sought, _propose))
    return export_parameters(ParameterTarget('nav2', families, partial(_advise, request)), request)


def _propose(calibration: Calibration, distro: str, node: str, edits: ParameterEdits) -> bool:
    """Offer a node the values that it has parameters for. Return whether it is one of Nav2's."""
    axes, current = accepted(calibration), edits.current
    smoother = 'velocity_smoother' in node.rpartition('/')[2] or any(
        key in (current or ()) for key in ('smoothing_frequency', 'max_decel')
    )
    if current is None:
        mppi, dwb = [] if smoother else ['FollowPath.'], []
    else:
        mppi, dwb = (
            plugin_prefixes(current, 'MPPIController'),
            plugin_prefixes(current, 'DWBLocalPlanner'),
        )
    offered = [_smoother(calibration, distro, edits)] if smoother else []
    offered += [_mppi(axes, distro, prefix, edits) for prefix in mppi]
    offered += [_dwb(axes, prefix, edits) for prefix in dwb]
    after = {**(current or {}), **edits.values}
    edits.top_speeds += [one['x'].top_speed(after) for one in offered if 'x' in one]
    if current is None and mppi:
        edits.notes.append(
            'Nothing is set for DWB: its limits are zero by default, so any value could raise '
            'yours or allow reversing. Use --merge.'
        )
    return bool(offered)


def _limits(axes: Axes, name: str) -> Limits:
    return limits(axes[name]) if name in axes else Limits()


def _switches(edits: ParameterEdits, *switches: tuple[str, Value, Value]) -> dict[str, Value]:
    """Return those of some switches, each with its safe value and its default, that differ."""
    return {key: safe for key, safe, default in switches if edits.now(key, default) != safe}


def _smoother(
    calibration: Calibration, distro: str, edits: ParameterEdits
) -> dict[str, ControlledAxis]:
    axes, standalone = accepted(calibration), edits.current is None
    if standalone and 'y' in calibration.axes:
        edits.notes.append(
            'Nothing is set for the velocity smoother: its defaults allow no motion along y, so '
            'they cannot be yours. Use --merge.'
        )
        return {}
    switches = _switches(
        edits,
        ('feedback', 'OPEN_LOOP', 'unknown' if standalone else 'OPEN_LOOP'),
        ('scale_velocities', False, False),
    )
    controlled_axes = {
        name: ControlledAxis(axis, partial(nav2_limiters.smoother, name, standalone), switches)
        for name, axis in axes.items()
    }
    defaults = dict(nav2_limiters.SMOOTHER_DEFAULTS)
    if standalone:  # Nav2's own parameter file, from which most begin, is slower than its code
        speed, turn = (0.5, 2.0) if is_at_least('jazzy', distro) else (0.26, 1.0)
        defaults |= {'max_velocity': [speed, 0.0, turn], 'min_velocity': [-speed, 0.0, -turn]}
    for key, name, sign, kind in (
        ('max_velocity', 'forward', 1, ParameterKind.CAP),
        ('min_velocity', 'reverse', -1, ParameterKind.CAP),
        ('deadband_velocity', 'deadband', 1, ParameterKind.FACT),
        ('max_accel', 'accel', 1, ParameterKind.CAP),
        ('max_decel', 'brake', -1, ParameterKind.BRAKE),
    ):
        sizes = {axis: getattr(_limits(axes, axis), name) for axis in calibration.axes}
        values = {axis: size and sign * size for axis, size in sizes.items()}
        edits.offer_array(key, values, kind, defaults[key], controlled_axes)
    return controlled_axes


def _mppi(axes: Axes, distro: str, prefix: str, edits: ParameterEdits) -> dict[str, ControlledAxis]:
    standalone, switch = edits.current is None, prefix + 'open_loop'
    has_switch = nav2_limiters.has_open_loop(distro)
    switches = _switches(edits, (switch, True, False)) if has_switch else {}
    controlled_axes = {
        name: ControlledAxis(
            axis, partial(nav2_limiters.mppi, name, distro, prefix, standalone), switches
        )
        for name, axis in axes.items()
    }
    x, y, yaw = (_limits(axes, name) for name in ('x', 'y', 'yaw'))
    if switches or not has_switch:
        x, y = _within_true_braking(x, axes.get('x')), _within_true_braking(y, axes.get('y'))
    for first, key, axis, value, kind in (
        ('humble', 'vx_max', 'x', x.forward, ParameterKind.CAP),
        ('humble', 'vx_min', 'x', negative(x.reverse), ParameterKind.CAP),
        ('humble', 'vy_max', 'y', y.speed, ParameterKind.CAP),
        ('humble', 'wz_max', 'yaw', yaw.speed, ParameterKind.CAP),
        ('jazzy', 'ax_max', 'x', x.accel, ParameterKind.CAP),
        ('jazzy', 'ax_min', 'x', negative(x.brake), ParameterKind.BRAKE),
        ('jazzy', 'ay_max', 'y', y.accel, ParameterKind.CAP),
        ('jazzy', 'ay_min', 'y', negative(y.brake), ParameterKind.BRAKE),
        ('jazzy', 'az_max', 'yaw', yaw.rate, ParameterKind.BOTH),
    ):
        if is_at_least(first, distro):
            default = nav2_limiters.MPPI_DEFAULTS[key]
            edits.offer(prefix + key, value, kind, default, controlled_axes.get(axis))
    if is_at_least('lyrical', distro):  # these shift the predicted motion, and clamp nothing
        for key, found in (('vx', x), ('vy', y), ('wz', yaw)):
            edits.offer(f'{prefix}model_delay_{key}', found.delay, ParameterKind.FACT, 0.0, None)
    return controlled_axes


def _within_true_braking(found: Limits, axis: AxisCalibration | None) -> Limits:
    """Return limits for a planner that starts from the measured speed, not from a command."""
    true = measured_value(axis.brake_limit) if axis else None
    return replace(found, brake=min(found.brake, rounded(true))) if found.brake and true else found


def _dwb(axes: Axes, prefix: str, edits: ParameterEdits) -> dict[str, ControlledAxis]:
    generator = nav2_limiters.STANDARD_GENERATOR
    switches = _switches(
        edits,
        (prefix + 'trajectory_generator_name', generator, generator),
        (prefix + 'limit_vel_cmd_in_traj', False, False),
    )
    controlled_axes = {
        name: ControlledAxis(axis, partial(nav2_limiters.dwb, name, prefix), switches)
        for name, axis in axes.items()
    }
    x, y, yaw = (_limits(axes, name) for name in ('x', 'y', 'yaw'))
    # DWB picks a rate by the sign of the change, so acc_lim_x also brakes in reverse.
    for key, axis, value, kind in (
        ('max_vel_x', 'x', x.forward, ParameterKind.CAP),
        ('min_vel_x', 'x', negative(x.reverse), ParameterKind.CAP),
        ('max_vel_y', 'y', y.forward, ParameterKind.CAP),
        ('min_vel_y', 'y', negative(y.reverse), ParameterKind.CAP),
        ('max_vel_theta', 'yaw', yaw.speed, ParameterKind.CAP),
        ('acc_lim_x', 'x', x.rising, ParameterKind.BOTH),
        ('decel_lim_x', 'x', negative(x.brake), ParameterKind.BRAKE),
        ('acc_lim_y', 'y', y.rising, ParameterKind.BOTH),
        ('decel_lim_y', 'y', negative(y.falling), ParameterKind.BOTH),
        ('acc_lim_theta', 'yaw', yaw.rising, ParameterKind.BOTH),
        ('decel_lim_theta', 'yaw', negative(yaw.falling), ParameterKind.BOTH),
    ):
        edits.offer(prefix + key, value, kind, 0.0, controlled_axes.get(axis))
    return controlled_axes


def _advise(
    request: Request, calibration: Calibration, distro: str, top_speeds: Iterable[float]
) -> Iterator[Note]:
    """Yield what Nav2 has no parameter for, and what to do instead."""
    if passed(calibration):
        yield from _advise_on_axes(calibration, distro, top_speeds)
    if request.user_file and 'x' in passed(calibration):
        yield from stop_zone_notes(calibration.axes['x'], request.user_file, top_speeds)
    if nav2_tuning.can_tune(calibration):
        yield _TUNING if request.user_file else _NO_TUNING
    if odometry := usable_odometry(calibration):
        yield amcl.EXPLANATION
    is_off = odometry and wheel_ratios(odometry).correction().matters
    if is_off or corrections(calibration) or supported_veer(calibration):
        yield warning(
            'Nav2 has no parameter for the wheel sizes. Export them with --to ros2_control.'
        )


def _advise_on_axes(
    calibration: Calibration, distro: str, top_speeds: Iterable[float]
) -> Iterator[Note]:
    axes = accepted(calibration)
    lag = max(axis.time_constant.value for axis in axes.values())
    delay = max(axis.delay.value for axis in axes.values())
    owner = (
        'DWB and the smoother have' if is_at_least('lyrical', distro) else f'Nav2 in {distro} has'
    )
    yield Note(
        f'Nav2 has no parameter for the time constant (up to {lag:.2g} s), and {owner} none for '
        f'the delay (up to {delay:.2g} s). `sysid compensate` shortens the first.'
    )
    yield from stopping_notes(calibration, top_speeds)
    if not is_at_least('jazzy', distro):
        yield Note(
            'MPPI in humble has no acceleration or braking limits. Only the velocity smoother and '
            'DWB take them.'
        )
    if distro == 'jazzy' and any(limits(axis).rate for axis in axes.values()):
        yield warning(
            "MPPI's open_loop needs Nav2 1.3.13 or later. An earlier one ignores it, and then a "
            'lowered acceleration or braking limit makes starts and stops longer.'
        )
