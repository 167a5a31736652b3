"""How Nav2's velocity smoother, MPPI and DWB clamp the commands of one axis, in each release.

Each function returns every limiter that the parameters may stand for. `standalone` says that the
user's file was not given, so that a switch may be set either way.
"""

from dataclasses import replace

from sysid_ros.export.controlled_axis import Parameters, number, period, size
from sysid_ros.export.distros import is_at_least
from sysid_ros.export.rules import entry_of, is_array
from sysid_ros.export.start_stop import ControllerLimiter, NotModelledError

SMOOTHER_DEFAULTS = {
    'max_velocity': [0.5, 0.0, 2.5],
    'min_velocity': [-0.5, 0.0, -2.5],
    'max_accel': [2.5, 0.0, 3.2],
    'max_decel': [-2.5, 0.0, -3.2],
    'deadband_velocity': [0.0, 0.0, 0.0],
}
MPPI_DEFAULTS = {
    'vx_max': 0.5, 'vx_min': -0.35, 'vy_max': 0.5, 'wz_max': 1.9,
    'ax_max': 3.0, 'ax_min': -3.0, 'ay_max': 3.0, 'ay_min': -3.0, 'az_max': 3.5,
}  # fmt: skip
# For each axis: the speed forwards and in reverse, and the two rates.
_MPPI_KEYS = {
    'x': ('vx_max', 'vx_min', 'ax_max', 'ax_min'),
    'y': ('vy_max', 'vy_max', 'ay_max', 'ay_min'),
    'yaw': ('wz_max', 'wz_max', 'az_max', 'az_max'),
}
_DWB_KEYS = {
    'x': ('max_vel_x', 'min_vel_x', 'acc_lim_x', 'decel_lim_x'),
    'y': ('max_vel_y', 'min_vel_y', 'acc_lim_y', 'decel_lim_y'),
    'yaw': ('max_vel_theta', 'max_vel_theta', 'acc_lim_theta', 'decel_lim_theta'),
}
_ODOMETRY_AGE = 0.025  # s; half the period of odometry at 20 Hz
STANDARD_GENERATOR = 'dwb_plugins::StandardTrajectoryGenerator'


def smoother(axis: str, standalone: bool, parameters: Parameters) -> list[ControllerLimiter]:
    """Return the smoother's limiters: a step from the last command, or the measured speed."""
    entries = {}
    for key, default in SMOOTHER_DEFAULTS.items():
        if not is_array(array := parameters.get(key, default)):
            raise NotModelledError(f'its effect depends on {key}, which is not a list of numbers')
        entries[key] = array[entry_of(axis)]
    forward, reverse, accel, brake, deadband = (size(entries, key, 0.0) for key in entries)
    step = period(parameters, 'smoothing_frequency')
    open_loop = ControllerLimiter(
        (forward, reverse),
        (accel, brake, accel, brake),
        step,
        step,
        deadband=deadband,
        scales_axes=parameters.get('scale_velocities', False) is not False,
    )
    feedback = parameters.get('feedback', None if standalone else 'OPEN_LOOP')
    if feedback == 'OPEN_LOOP':
        return [open_loop]
    age = _ODOMETRY_AGE + min(size(parameters, 'odom_duration', 0.1), 60.0) / 2
    closed_loop = replace(open_loop, odometry_age=age)
    return [closed_loop] if feedback == 'CLOSED_LOOP' else [closed_loop, open_loop]


def has_open_loop(distro: str) -> bool:
    """Return whether MPPI has `open_loop`. Jazzy gained it in 1.3.13, and Kilted did not."""
    return distro == 'jazzy' or is_at_least('lyrical', distro)


def mppi(
    axis: str, distro: str, prefix: str, standalone: bool, parameters: Parameters
) -> list[ControllerLimiter]:
    """Return MPPI's limiters: one or two steps from the measured speed, or one from the command.

    The command is the second element of a plan whose first may already be a step from the start.
    """
    keys = _MPPI_KEYS[axis]
    forward, reverse, accel, brake = (size(parameters, prefix + k, MPPI_DEFAULTS[k]) for k in keys)
    if number(parameters, prefix + 'vx_min', 0.0) > 0 and axis == 'x':
        reverse = 0.0
    step = period(parameters, 'controller_frequency')
    if not is_at_least('jazzy', distro):
        return [ControllerLimiter((forward, reverse), period=step)]
    rates = (accel, brake, accel, brake)
    open_loop = ControllerLimiter((forward, reverse), rates, step, step, rest_is_reverse=True)
    closed_loop = [replace(open_loop, window=n * step, odometry_age=_ODOMETRY_AGE) for n in (1, 2)]
    if is_at_least('lyrical', distro):
        # Its first step goes by the sign of the change, so ax_max also bounds braking in reverse.
        closed_loop.append(replace(closed_loop[0], rates=(accel, brake, brake, accel)))
    switch = parameters.get(prefix + 'open_loop', None if standalone else False)
    if switch is False or not has_open_loop(distro):
        return closed_loop
    return [open_loop] if switch is True else [*closed_loop, open_loop]


def dwb(axis: str, prefix: str, parameters: Parameters) -> list[ControllerLimiter]:
    """Return DWB's limiters: a window round the measured speed, with rates by the change's sign.

    The window lasts `sim_time`. It is one period with LimitedAccelGenerator or
    `limit_vel_cmd_in_traj`.
    """
    keys = [prefix + key for key in _DWB_KEYS[axis]]
    forward, reverse, up, down = (size(parameters, key, 0.0) for key in keys)
    if axis != 'yaw' and number(parameters, keys[1], 0.0) > 0:
        reverse = 0.0
    step = period(parameters, 'controller_frequency')
    generator = str(parameters.get(prefix + 'trajectory_generator_name', STANDARD_GENERATOR))
    whole = size(parameters, prefix + 'sim_time', 1.7)
    if generator.endswith('LimitedAccelGenerator'):
        windows = [size(parameters, prefix + 'sim_period', step)]
    elif (
        generator == STANDARD_GENERATOR
        and parameters.get(prefix + 'limit_vel_cmd_in_traj', False) is False
    ):
        windows = [whole]
    else:
        windows = [step, whole]
    rates = (up, down, down, up)
    return [
        ControllerLimiter((forward, reverse), rates, step, one, _ODOMETRY_AGE) for one in windows
    ]
