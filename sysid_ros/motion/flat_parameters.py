"""A calibration as flat parameters, such as `x.gain_low`, and back."""

import math
from collections.abc import Mapping
from typing import Any

from sysid_ros.data.fields import to_plain
from sysid_ros.errors import InputError
from sysid_ros.motion.calibration import Calibration
from sysid_ros.sensors.result import section_document

_TOP = ('format', 'name', 'source', 'revision', 'created', 'verdict', 'dt')
_PER_AXIS = (
    'verdict', 'created', 'unit', 'structure', 'fit_percent', 'residual_std', 'full_command',
    'monitored',
)  # fmt: skip
_COVARIED = ['steady_gain', 'time_constant', 'delay']
_TESTED = 'tested_'


def flatten(calibration: Calibration) -> dict[str, Any]:
    """Return a calibration as flat names and values. An open end of an interval is infinite."""
    document = calibration.to_dict()
    flat = {key: document[key] for key in _TOP}
    flat |= {'base': calibration.base} if calibration.base else {}
    flat |= {'axes': list(document['axes']), 'reasons': document['reasons']}
    for name, axis in document['axes'].items():
        for key, entry in axis.items():
            if isinstance(entry, dict) and 'value' in entry:
                flat |= _with_interval(f'{name}.{key}', entry)
            elif key in _PER_AXIS:
                flat[f'{name}.{key}'] = math.nan if entry is None else entry
        for key, ends in (axis['envelope'] or {}).items():
            flat |= {f'{name}.{_TESTED}{key}_{end}': float(ends[end]) for end in ends or ()}
        for key, value in axis.get('geometry', {}).items():
            flat |= {} if value is None else {f'{name}.geometry.{key}': float(value)}
        if (covariance := axis['covariance']) and covariance['parameters'] == _COVARIED:
            flat[f'{name}.covariance'] = [float(one) for row in covariance['matrix'] for one in row]
    for key, entry in document.get('wheel_factors', {}).items():
        flat |= _with_interval(f'wheel_factors.{key}', entry)
    return flat | flatten_sections(calibration)


def flatten_sections(calibration: Calibration) -> dict[str, Any]:
    """Return the odometry's and the sensors' values, such as `sensors.scan.yaw_low`."""
    flat: dict[str, Any] = {}
    for name, section in calibration.sections.items():
        for key, entry in section_document(section).items():
            if isinstance(entry, dict) and 'value' in entry:
                flat |= _with_interval(f'{name}.{key}', entry)
            elif isinstance(entry, str | float | bool):
                flat[f'{name}.{key}'] = entry
    return flat


def _with_interval(name: str, entry: Mapping[str, Any]) -> dict[str, float]:
    flat = {name: float(entry['value'])}
    for end, open_end in (('low', -math.inf), ('high', math.inf)):
        flat[f'{name}_{end}'] = open_end if entry[end] is None else entry[end]
    return flat


def unflatten(flat: Mapping[str, Any]) -> Calibration:
    """Rebuild a calibration from flat parameters, without the checks and details they lack."""
    values = to_plain(flat)
    if not isinstance(values.get('axes'), list):
        raise InputError('These parameters are not a calibration: they have no `axes`.')
    axes: dict[str, Any] = {}
    for name in map(str, values['axes']):
        axis = axes[name] = _section(values, f'{name}.') | {'checks': []}
        tested = _section(values, f'{name}.{_TESTED}')
        axis['envelope'] = tested or None
        axis['geometry'] = _section(values, f'{name}.geometry.') or None
        if isinstance(numbers := axis.get('covariance'), list):
            rows = [numbers[start : start + 3] for start in (0, 3, 6)]
            axis['covariance'] = {'parameters': _COVARIED, 'matrix': rows}
    factors = _section(values, 'wheel_factors.')
    sensors = {name: _section(values, f'sensors.{name}.') or None for name in ('scan', 'imu')}
    sections = {'odometry': _section(values, 'odometry.') or None, 'sensors': sensors}
    return Calibration.from_dict(values | {'axes': axes, 'wheel_factors': factors} | sections)


def _section(values: Mapping[str, Any], prefix: str) -> dict[str, Any]:
    """Return the keys under a prefix, each with its two ends if it has them."""
    own = {key.removeprefix(prefix): one for key, one in values.items() if key.startswith(prefix)}
    for key in [key.removesuffix('_low') for key in own if key.endswith('_low')]:
        ends = {end: own.pop(f'{key}_{end}', None) for end in ('low', 'high')}
        own[key] = {'value': own.get(key), **ends}
    return own
