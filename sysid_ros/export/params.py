"""The model as a parameter file for the user's own node, under the keys of the topic."""

from sysid_ros.effects import KEYS, describe
from sysid_ros.export.measured import accepted, caveats, effects
from sysid_ros.export.text import Value, origin, paragraphs, to_yaml
from sysid_ros.motion.calibration import FORMAT, Calibration, Estimate
from sysid_ros.motion.wheels import is_supported, measured_factors


def parameters(calibration: Calibration) -> str:
    """Return a ROS parameter file that any node can load."""
    axes = accepted(calibration)
    values: dict[str, Value] = {
        'format': FORMAT,
        'name': calibration.name,
        'source': calibration.source,
        'revision': calibration.revision,
        'created': calibration.created,
        'dt': float(calibration.dt),
        'axes': list(axes),
    }
    for name, axis in axes.items():
        found = effects(axis)
        unmeasured = {KEYS[effect] for effect in axis.model.effects if effect not in found}
        values[f'{name}.verdict'] = axis.verdict.value
        values[f'{name}.unit'] = axis.unit
        values[f'{name}.structure'] = describe(found)
        for key, entry in vars(axis).items():
            if isinstance(entry, Estimate) and key not in unmeasured:
                values |= _with_interval(f'{name}.{key}', entry)
        if axis.full_command:
            values[f'{name}.full_command'] = float(axis.full_command)
    for key, entry in measured_factors(calibration).items():
        if is_supported(entry):
            values |= _with_interval(f'wheel_factors.{key}', entry)
    notes = [
        origin(calibration),
        'gain and drag hold at the step dt only. _low and _high are the ends of a 95 % interval.',
        *caveats(calibration),
    ]
    lines = ''.join(f'    {key}: {to_yaml(value)}\n' for key, value in values.items())
    return f'{paragraphs(notes)}/**:\n  ros__parameters:\n{lines}'


def _with_interval(key: str, entry: Estimate) -> dict[str, Value]:
    ends = {'': entry.value, '_low': entry.low, '_high': entry.high}
    return {key + end: float(value) for end, value in ends.items()}
