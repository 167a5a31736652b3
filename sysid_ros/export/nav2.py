"""Nav2's velocity smoother, MPPI and DWB: their names, signs and defaults."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from sysid_ros.export.choices import since
from sysid_ros.export.measured import Limits, accepted, known, limits
from sysid_ros.export.rules import Changes, Kind, negative
from sysid_ros.export.text import rounded
from sysid_ros.motion.calibration import Calibration

NODES = ('velocity_smoother', 'controller_server')
SOUGHT = 'a velocity_smoother, or a controller whose plugin is MPPI or DWB'
MARK = None


def propose(calibration: Calibration, distro: str, node: str, changes: Changes) -> bool:
    """Offer a node the values that it has parameters for. Return whether it is one of Nav2's."""
    passed = accepted(calibration)
    axes = {name: limits(passed[name]) if name in passed else Limits() for name in calibration.axes}
    current = changes.current
    smoother = 'velocity_smoother' in node.rpartition('/')[2] or any(
        key in (current or ()) for key in ('smoothing_frequency', 'max_decel')
    )
    if smoother:
        _smoother(axes, changes)
    if current is None:
        mppi = dwb = [] if smoother else ['FollowPath.']
    else:
        mppi, dwb = _plugins(current, 'MPPIController'), _plugins(current, 'DWBLocalPlanner')
    x, y, yaw = (axes.get(name, Limits()) for name in ('x', 'y', 'yaw'))
    for prefix in mppi:
        _mppi([_planned(calibration, name) for name in ('x', 'y', 'yaw')], distro, prefix, changes)
    for prefix in dwb:
        _dwb(x, y, yaw, prefix, changes)
    return bool(smoother or mppi or dwb)


def _planned(calibration: Calibration, name: str) -> Limits:
    """Return limits for MPPI, which plans from the measured speed: never over the true braking."""
    axis = accepted(calibration).get(name)
    if axis is None:
        return Limits()
    found, true = limits(axis), known(axis.brake_limit)
    return replace(found, brake=min(found.brake, rounded(true))) if found.brake and true else found


def _plugins(current: Mapping[str, Any], kind: str) -> list[str]:
    """Return the prefixes of a kind of controller's parameters, also behind a rotation shim."""
    prefixes = (
        key.rpartition('.')[0] + '.'
        for key, value in current.items()
        if key.endswith(('.plugin', '.primary_controller')) and str(value).endswith(kind)
    )
    return list(dict.fromkeys(prefixes))


def _smoother(axes: Mapping[str, Limits], changes: Changes) -> None:
    for key, name, sign, kind, default in (
        ('max_velocity', 'forward', 1, Kind.CAP, [0.5, 0.0, 2.5]),
        ('min_velocity', 'reverse', -1, Kind.CAP, [-0.5, 0.0, -2.5]),
        ('max_accel', 'accel', 1, Kind.CAP, [2.5, 0.0, 3.2]),
        ('max_decel', 'brake', -1, Kind.BRAKE, [-2.5, 0.0, -3.2]),
        ('deadband_velocity', 'deadband', 1, Kind.FACT, [0.0, 0.0, 0.0]),
    ):
        sizes = {axis: getattr(found, name) for axis, found in axes.items()}
        changes.offer_array(
            key, {a: size and sign * size for a, size in sizes.items()}, kind, default
        )


def _mppi(axes: list[Limits], distro: str, prefix: str, changes: Changes) -> None:
    x, y, yaw = axes
    for first, key, value, kind, default in (
        ('humble', 'vx_max', x.forward, Kind.CAP, 0.5),
        ('humble', 'vx_min', negative(x.reverse), Kind.CAP, -0.35),
        ('humble', 'vy_max', y.speed, Kind.CAP, 0.5),
        ('humble', 'wz_max', yaw.speed, Kind.CAP, 1.9),
        ('jazzy', 'ax_max', x.accel, Kind.CAP, 3.0),
        ('jazzy', 'ax_min', negative(x.brake), Kind.BRAKE, -3.0),
        ('jazzy', 'ay_max', y.accel, Kind.CAP, 3.0),
        ('jazzy', 'ay_min', negative(y.brake), Kind.BRAKE, -3.0),
        ('jazzy', 'az_max', yaw.rate, Kind.BOTH, 3.5),
        ('lyrical', 'model_delay_vx', x.delay, Kind.FACT, 0.0),
        ('lyrical', 'model_delay_vy', y.delay, Kind.FACT, 0.0),
        ('lyrical', 'model_delay_wz', yaw.delay, Kind.FACT, 0.0),
    ):
        if since(first, distro):
            changes.offer(prefix + key, value, kind, default)


def _dwb(x: Limits, y: Limits, yaw: Limits, prefix: str, changes: Changes) -> None:
    # DWB picks a rate by the sign of the change, so acc_lim_x also brakes in reverse.
    for key, value, kind in (
        ('max_vel_x', x.forward, Kind.CAP),
        ('min_vel_x', negative(x.reverse), Kind.CAP),
        ('max_vel_y', y.forward, Kind.CAP),
        ('min_vel_y', negative(y.reverse), Kind.CAP),
        ('max_vel_theta', yaw.speed, Kind.CAP),
        ('acc_lim_x', x.rising, Kind.BOTH),
        ('decel_lim_x', negative(x.brake), Kind.BRAKE),
        ('acc_lim_y', y.rising, Kind.BOTH),
        ('decel_lim_y', negative(y.falling), Kind.BOTH),
        ('acc_lim_theta', yaw.rising, Kind.BOTH),
        ('decel_lim_theta', negative(yaw.falling), Kind.BOTH),
    ):
        changes.offer(prefix + key, value, kind, 0.0)


def advise(calibration: Calibration, distro: str) -> Iterator[str]:
    """Say what Nav2 has no parameter for, and what to do instead."""
    axes = accepted(calibration)
    lag = max(axis.time_constant.value for axis in axes.values())
    delay = max(axis.delay.value for axis in axes.values())
    slowest = max(
        axis.delay.value + axis.model.effects.get('brake-lag', axis.time_constant.value)
        for axis in axes.values()
    )
    owner = 'DWB and the smoother have' if since('lyrical', distro) else f'Nav2 in {distro} has'
    yield (
        f'Nav2 has no parameter for the time constant (up to {lag:.2g} s), and {owner} none for '
        f'the delay (up to {delay:.2g} s). The robot rolls on for about {slowest:.2g} m per m/s '
        "after a stop command: add that to the collision monitor's zones, and approach goals "
        'slowly enough for your tolerance.'
    )
    if not since('jazzy', distro):
        yield (
            'MPPI in humble has no acceleration or braking limits. Only the velocity smoother and '
            'DWB take them.'
        )
    if calibration.wheel_factors:
        yield 'Nav2 has no parameter for the wheel sizes. Export them with --to ros2_control.'
