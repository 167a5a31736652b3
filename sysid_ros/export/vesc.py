"""Exports to the VESC driver of F1TENTH and MIT racecars: its gains and offsets.

The driver sends servo = gain * angle + offset and ERPM = gain * speed + offset, and its odometry
undoes both. So one change corrects the commands and the odometry together.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from sysid_ros.bases.drives import ACKERMANN
from sysid_ros.errors import InputError
from sysid_ros.export.controllers import NodeFamily, ParameterTarget, export_parameters
from sysid_ros.export.interface import Export, Request
from sysid_ros.export.measured import accepted, passed, usable_odometry
from sysid_ros.export.rules import ParameterEdits, ParameterKind
from sysid_ros.export.steering_errors import SteeringErrors
from sysid_ros.export.text import Note, is_number, warning
from sysid_ros.export.wheel_sizes import PresentSizes, size_change
from sysid_ros.motion.calibration import Calibration

_GAIN, _OFFSET = 'steering_angle_to_servo_gain', 'steering_angle_to_servo_offset'
_SPEED = 'speed_to_erpm_gain'


def export(request: Request) -> Export:
    """Return the user's vesc.yaml with the corrections in it. They are relative to its values."""
    calibration = request.calibration
    if calibration.base != ACKERMANN:
        raise InputError('--to vesc is for a car. If this is one, fit it with --base ackermann.')
    if not (calibration.odometry and calibration.odometry.accepted):
        accepted(calibration)
    family = NodeFamily(('/**',), f'a section with {_GAIN} or {_SPEED}', _propose)
    result = export_parameters(ParameterTarget('vesc', [family], _advise), request)
    if request.user_file:
        return result
    errors, speed = SteeringErrors.of(calibration), _speed_ratio(calibration)
    steps = (
        errors.ratio != 1 and f'divide {_GAIN} by {errors.ratio:.4f}',
        errors.offset and f'subtract {errors.offset:.4f} times that gain from {_OFFSET}',
        speed != 1 and f'divide {_SPEED} by {speed:.4f}',
    )
    if not (text := ', then '.join(one for one in steps if isinstance(one, str))):
        return result
    summary = [f'In vesc.yaml, {text}.', 'To have that done, give the file with --merge.']
    return replace(result, summary=summary)


def _speed_ratio(calibration: Calibration) -> float:
    if not (odometry := usable_odometry(calibration)):
        return 1.0
    return size_change(odometry, passed(calibration), PresentSizes()).correction.speed


def _propose(calibration: Calibration, _: str, node: str, edits: ParameterEdits) -> bool:
    current, errors = edits.current or {}, SteeringErrors.of(calibration)
    gain, offset, speed = (current.get(key) for key in (_GAIN, _OFFSET, _SPEED))
    new: dict[str, float] = {}
    if isinstance(gain, int | float) and isinstance(offset, int | float):
        centre = offset - gain / errors.ratio * errors.offset
        if current.get('servo_min', 0.0) < centre < current.get('servo_max', 1.0):
            new |= {_GAIN: gain / errors.ratio, _OFFSET: centre}
        else:
            edits.warnings.append(
                f"The steering is kept: {centre:.3f} is beyond the servo's range."
            )
    elif gain is not None or offset is not None:
        edits.warnings.append(f'The steering is kept, as {_GAIN} or its offset is no number.')
    if isinstance(speed, int | float):
        new[_SPEED] = speed / _speed_ratio(calibration)
    for key, value in new.items():
        if value != current[key]:
            edits.values[key], edits.kinds[key] = float(f'{value:.5g}'), ParameterKind.WHEEL
    found, own = calibration.odometry and calibration.odometry.wheelbase, current.get('wheelbase')
    if found and is_number(own) and not 0.98 * found.low <= own <= 1.02 * found.high:  # type: ignore[operator]
        edits.warnings.append(
            f'Its wheelbase is {own:g} m, and the calibration has {found.value:.3f} m. Measure it, '
            'and set it here: the odometry turns by it.'
        )
    return bool({_GAIN, _OFFSET, _SPEED, 'use_servo_cmd_to_calc_angular_velocity'} & current.keys())


def _advise(calibration: Calibration, distro: str, top_speeds: Iterable[float]) -> Iterator[Note]:
    yield from SteeringErrors.of(calibration).notes
    if _speed_ratio(calibration) < 1:
        yield warning('The car will be faster at the same command. Drive slowly at first.')
    if not usable_odometry(calibration):
        yield Note(f'{_SPEED} is kept, as only an outside measure checks it. Record a lidar.')
