"""Exports the model as a ROS parameter file, under the keys of the `parameters` topic."""

from sysid_ros.data.estimate import is_supported
from sysid_ros.effects import EFFECTS, describe
from sysid_ros.export.interface import Export, Request
from sysid_ros.export.measured import (
    accepted,
    caveats,
    describe_axes,
    effects,
    passed,
    section_caveats,
)
from sysid_ros.export.text import Note, Value, node_section, origin, paragraphs
from sysid_ros.motion.calibration import FORMAT, Estimate
from sysid_ros.motion.flat_parameters import flatten_sections
from sysid_ros.motion.wheels import measured_factors
from sysid_ros.text import join_words


def export(request: Request) -> Export:
    """Return a ROS parameter file that any node can load."""
    calibration = request.calibration
    sections = [name for name, section in calibration.sections.items() if section.accepted]
    axes = passed(calibration) if sections else accepted(calibration)
    values: dict[str, Value] = {
        'format': FORMAT,
        'name': calibration.name,
        'source': calibration.source,
        'revision': calibration.revision,
        'created': calibration.created,
        'dt': float(calibration.dt),
    }
    if axes:  # ROS cannot load an empty list
        values['axes'] = list(axes)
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
        for key, value in vars(axis.geometry).items() if axis.geometry else ():
            values |= {} if value is None else {f'{name}.geometry.{key}': float(value)}
    for key, entry in measured_factors(calibration).items():
        if is_supported(entry):
            values |= _with_interval(f'wheel_factors.{key}', entry)
    for key, value in flatten_sections(calibration).items():
        if key.rpartition('.')[0] in sections:
            values[key] = value
    notes = [
        Note(
            'gain and drag hold at the step dt only. _low and _high are the ends of a 95 % '
            'interval.'
        ),
        *caveats(calibration),
        *section_caveats(calibration, *calibration.sections),
    ]
    text = paragraphs([origin(calibration), *notes]) + node_section('/**', values)
    parts = [f'the model of {describe_axes(axes)}'] if axes else []
    summary = f'Set {join_words([*parts, *sections])}, for a node of your own.'
    return Export(text, [summary], notes)


def _with_interval(key: str, entry: Estimate) -> dict[str, Value]:
    ends = {'': entry.value, '_low': entry.low, '_high': entry.high}
    return {key + end: float(value) for end, value in ends.items()}
