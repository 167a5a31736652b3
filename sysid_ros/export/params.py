"""Exports the model as a ROS parameter file, under the keys of the `parameters` topic."""

from sysid_ros.data.estimate import is_supported
from sysid_ros.effects import EFFECTS, describe
from sysid_ros.export.interface import Export, Request
from sysid_ros.export.measured import accepted, caveats, describe_axes, effects
from sysid_ros.export.text import Note, Value, origin, paragraphs, to_yaml
from sysid_ros.motion.calibration import FORMAT, Estimate
from sysid_ros.motion.wheels import measured_factors


def export(request: Request) -> Export:
    """Return a ROS parameter file that any node can load."""
    calibration = request.calibration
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
        unmeasured = {EFFECTS[effect].key for effect in axis.effects if effect not in found}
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
        Note(
            'gain and drag hold at the step dt only. _low and _high are the ends of a 95 % '
            'interval.'
        ),
        *caveats(calibration),
    ]
    lines = ''.join(f'    {key}: {to_yaml(value)}\n' for key, value in values.items())
    text = f'{paragraphs([origin(calibration), *notes])}/**:\n  ros__parameters:\n{lines}'
    summary = f'Set the model of {describe_axes(axes)}, for a node of your own.'
    return Export(text, [summary], notes)


def _with_interval(key: str, entry: Estimate) -> dict[str, Value]:
    ends = {'': entry.value, '_low': entry.low, '_high': entry.high}
    return {key + end: float(value) for end, value in ends.items()}
