"""Exports a twin of the robot in the built-in simulator, as a config file."""

import math
from collections.abc import Mapping

from sysid_ros.bases.car import STEER
from sysid_ros.bases.drives import ACKERMANN
from sysid_ros.errors import InputError
from sysid_ros.export.interface import Export, Request
from sysid_ros.export.measured import accepted, caveats, describe_axes, effects
from sysid_ros.export.text import (
    THIS_FILE,
    Note,
    Value,
    origin,
    paragraphs,
    rounded,
    to_yaml,
    warning,
)
from sysid_ros.motion.calibration import AxisCalibration, Calibration
from sysid_ros.settings import SPECS
from sysid_ros.settings.sources import CONFIG_FORMAT
from sysid_ros.settings.table import REFERENCE_DT

_LIMITS = {'yaw': ('max_turn_rate', 0.05, 20.0), STEER: ('max_steering_angle', 0.02, 1.2)}


def export(request: Request) -> Export:
    """Return a config file for `sysid calibrate config:=...`."""
    calibration = request.calibration
    axes, notes = accepted(calibration), list[Note]()
    car = _car(request.steering) if request.steering else {}
    if car and request.steering:
        axes[STEER] = request.steering
    robot: dict[str, dict[str, float]] = {}
    for name, axis in axes.items():
        values, left_out = _describe(axis)
        left_out = [one for one in left_out if (name, one) != (STEER, 'offset')]
        for key, value in values.items():
            _check(key, name, rounded(value))
            robot.setdefault(key, {})[name] = rounded(value)
        if left_out:
            text = f'{name}: the twin leaves out {", ".join(left_out)}.'
            if 'second-lag' in left_out:
                text += ' Its one time constant is the sum of both lags.'
            notes.append(warning(text))
    notes.append(
        Note(
            'The twin has no slip, no command timeout, and odometry at 50 Hz unless you set '
            "sim_rate. An axis that is not listed keeps the built-in robot's values."
        )
    )
    notes += caveats(calibration)
    label = ''.join(filter(str.isprintable, calibration.name)).encode()[:70].decode(errors='ignore')
    settings: dict[str, Value] = {
        'format': CONFIG_FORMAT,
        'robot': 'sim',
        'name': f'{label.strip()} twin'.strip(),
        'axes': list(axes),
        'shared': list(axes) == ['x', 'y'] and axes['x'].model == axes['y'].model,
        **tested_commands(axes),
        'sim_drive': 'holonomic' if 'y' in axes else 'differential',
        **car,
    }
    lines = [f'{key}: {to_yaml(value)}' for key, value in settings.items()]
    for key, by_axis in robot.items():
        lines.append(f'{key}: {{{", ".join(f"{a}: {to_yaml(v)}" for a, v in by_axis.items())}}}')
    step = ['calibrate', f'config:={THIS_FILE}']
    text = paragraphs([*twin_heading(calibration, step), *notes]) + '\n'.join(lines) + '\n'
    summary = f'Set the built-in robot to respond as yours on {describe_axes(axes)}.'
    return Export(text, [summary], notes, next_step=step)


def _car(steering: AxisCalibration) -> dict[str, Value]:
    """Return the settings that make the built-in robot this car."""
    if not (geometry := steering.geometry):
        return {}
    return {
        'sim_drive': ACKERMANN,
        'wheelbase': rounded(geometry.twist_wheelbase or geometry.wheelbase),
        'sim_wheelbase': rounded(geometry.wheelbase),
        'sim_steering_offset': rounded(steering.offset.value) if steering.offset else 0.0,
    }


def twin_heading(calibration: Calibration, step: list[str]) -> list[Note]:
    """Return the first comments of a twin's file, with the command that calibrates it."""
    command = Note(' '.join(['sysid', *step]), is_command=True)
    return [origin(calibration), Note('A twin of that robot. To calibrate it:'), command]


def tested_commands(axes: Mapping[str, AxisCalibration]) -> dict[str, float]:
    """Return the settings that drive a twin as hard as the robot was driven."""
    sizes: dict[str, float] = {}
    for name, axis in axes.items():
        if axis.envelope:
            key, least, most = _LIMITS.get(name, ('max_speed', 0.01, 20.0))
            size = max(
                axis.envelope.command.high, -axis.envelope.command.low, sizes.get(key, least)
            )
            sizes[key] = rounded(min(size, most))
    return sizes


def _describe(axis: AxisCalibration) -> tuple[dict[str, float], list[str]]:
    """Return an axis's settings, and the effects that have none."""
    model, noise = axis.model, axis.noise
    per_step = math.sqrt(-math.expm1(-2 * REFERENCE_DT / model.time_constant))
    values = {
        'sim_steady_gain': model.steady_gain,
        'sim_time_constant': model.time_constant,
        'sim_delay': model.delay,
        'sim_process_noise': noise.process * per_step if noise else 0.0,
        'sim_sensor_noise': noise.sensor if noise else 0.0,
    }
    left_out = []
    for effect, value in effects(axis).items():
        key = f'sim_{effect.replace("-", "_")}'
        if key in SPECS:
            values[key] = value
        else:
            left_out.append(effect)
    return values, left_out


def _check(key: str, axis: str, value: float) -> None:
    try:
        SPECS[key].read(value)
    except ValueError as expected:
        raise InputError(
            f'The twin would need {key} {value:g} on {axis}, but that must be {expected}. Fit a '
            'log whose commands and velocities are in m/s and rad/s, or export --to params.'
        ) from None
