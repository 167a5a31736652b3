"""A controller's parameters, exported as a file of their own or merged into the user's."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sysid_ros.errors import InputError
from sysid_ros.export.advice import gain_notes
from sysid_ros.export.interface import Export, Request
from sysid_ros.export.measured import (
    caveats,
    effects_without_parameter,
    limits,
    passed,
    section_caveats,
)
from sysid_ros.export.parameter_file import ParameterFile, Route, node_name
from sysid_ros.export.rules import ParameterEdits, ParameterKind
from sysid_ros.export.text import (
    Note,
    Value,
    node_section,
    origin,
    paragraphs,
    quoted,
    to_yaml,
    warning,
)
from sysid_ros.motion.calibration import Calibration
from sysid_ros.motion.wheels import RADII, SEPARATION

_PLUGIN = 'FollowPath.'


@dataclass(frozen=True)
class NodeFamily:
    """Nodes that are sought together in a user's file.

    Attributes:
        nodes: Their usual names.
        sought: How such a node is known, for the error when a user's file has none.
        propose: Given the calibration, the release and a node's name, offers values to the node's
            edits. Returns whether the node is one of these.
        marker_key: A key that, where any node has it, tells these from nodes like them.
    """

    nodes: tuple[str, ...]
    sought: str
    propose: Callable[[Calibration, str, str, ParameterEdits], bool]
    marker_key: str | None = None


@dataclass(frozen=True)
class ParameterTarget:
    """A controller whose ROS parameters an export sets.

    Attributes:
        advise: Given the calibration, the release and the top speeds along x, yields its notes.
    """

    name: str
    families: Sequence[NodeFamily]
    advise: Callable[[Calibration, str, Iterable[float]], Iterator[Note]]


class _Written(NamedTuple):
    """A parameter that an export sets. Its kind is None if it only lets the others act."""

    key: str
    value: Value
    kind: ParameterKind | None


def export_parameters(target: ParameterTarget, request: Request) -> Export:
    """Return the measured values merged into the user's file, or else as a file of their own."""
    if request.user_file:
        return _merge(target, request, request.user_file)
    calibration, distro = request.calibration, request.distro
    kept, written, speeds = list[Note](), list[_Written](), list[float]()
    by_node: dict[str, dict[str, Value]] = {}
    for family, node in [(one, name) for one in target.families for name in one.nodes]:
        edits = ParameterEdits(None, request.lower_braking, top_speeds=speeds)
        family.propose(calibration, distro, node, edits)
        kept += _notes(edits, '')
        written += [_Written(k, value, edits.kinds.get(k)) for k, value in edits.values.items()]
        if edits.values:
            by_node[node] = by_node.get(node, {}) | edits.values
    sections = ''.join(_section(node, values) for node, values in by_node.items())
    notes = [*dict.fromkeys(kept), *_advice(target, request, speeds)]
    lead = warning(
        'The names are the usual ones, and a value here replaces yours unseen. With --merge, your '
        'own names are used and your values are compared.'
    )
    if not written:
        lead = Note(
            'Nothing is set. The entry at the end only keeps this file one that ROS can load.'
        )
        sections = _section('sysid_export', {'created': calibration.created})
    heading = f'For {target.name}{distro and f" in {distro}"}'
    head = Note(f'{origin(calibration).text} {heading}.')
    text = paragraphs([head, lead, *notes]) + sections
    summary = _summary(heading, written, request)
    return Export(text, summary, [lead, *notes] if written else notes, is_empty=not written)


def _merge(target: ParameterTarget, request: Request, user_file: ParameterFile) -> Export:
    """Return the user's file with the measured values in it."""
    calibration, distro, result = request.calibration, request.distro, user_file
    names, kept, written, speeds = list[str](), list[Note](), list[_Written](), list[float]()
    # A factor must not be applied twice, and only the file can tell that it has been.
    odometry = calibration.odometry
    created = odometry.created if odometry and odometry.accepted else calibration.created
    mark = f'# The wheel multipliers include the calibration of {quoted(created)}.'
    is_scaled = False
    found = [(f, r) for f in target.families for r in _routes(calibration, f, distro, user_file)]
    for family, route in found:
        name, own, overruled = node_name(route), user_file.nodes[route], user_file.overruled(route)
        edits = ParameterEdits(
            user_file.in_force(route), request.lower_braking, overruled=overruled, top_speeds=speeds
        )
        family.propose(calibration, distro, name, edits)
        names.append(name)
        kept += _notes(edits, f'{name}: ')
        disputed = {_group(key) for key in overruled & {*own, *edits.values}}
        for key, value in edits.values.items():
            kind = edits.kinds.get(key)
            if _group(key) in disputed:
                kept.append(overruled_note(name, key))
            elif kind is ParameterKind.WHEEL and mark in user_file.text:
                kept.append(Note(f'{name}: {key} is kept, as it includes this calibration.'))
            else:
                is_scaled |= kind is ParameterKind.WHEEL
                before, result = result, result.changed(route, key, value)
                if result is not before:
                    written.append(_Written(key, value, kind))
    if not names:
        sought = ', or '.join(family.sought for family in target.families)
        raise InputError(
            f'The file to merge has no node for {target.name}. It needs {sought}. Give the '
            'file that holds it, or leave out --merge.'
        )
    text = result.text
    if is_scaled:
        newline = '\r\n' if '\r\n' in text else '\n'
        text += ('' if text.endswith('\n') else newline) + mark + newline
    heading = f'Compared with {", ".join(dict.fromkeys(names))}'
    summary = _summary(
        heading + (distro and f', for {distro}'),
        written,
        request,
    )
    notes = [*kept, *_advice(target, request, speeds)]
    return Export(text, summary, notes, is_empty=not written)


def overruled_note(node: str, key: str) -> Note:
    """Return the note on a key that cannot be set in a node's own section."""
    return Note(
        f'{node}: {key} is kept, as a later wildcard section overrules it or a key beside it. Put '
        'that section first, and merge again.'
    )


def _notes(edits: ParameterEdits, lead: str) -> list[Note]:
    return [*(warning(lead + w) for w in edits.warnings), *(Note(lead + n) for n in edits.notes)]


def _summary(heading: str, written: list[_Written], request: Request) -> list[str]:
    """Return a line for each reason why parameters were set, or one on why none was."""
    if not written:
        outcome = 'nothing changes' if request.user_file else 'nothing is set'
        axes = passed(request.calibration).values()
        if request.calibration.odometry or any(limits(a).speed or limits(a).rate for a in axes):
            return [f'{heading}: {outcome}. No measured value is both new and safe to write.']
        return [f'{heading}: {outcome}. The run met no limit of speed, acceleration or braking.']
    by_reason: dict[str, list[str]] = {}
    for key, value, kind in written:
        reason = kind.value if kind else 'make those act, and leave the rest as it was'
        by_reason.setdefault(reason, []).append(f'{key} {to_yaml(value)}')
    return [
        f'{heading}:',
        *(f'  Set to {why}: {", ".join(keys)}' for why, keys in by_reason.items()),
    ]


def _routes(
    calibration: Calibration, family: NodeFamily, distro: str, user_file: ParameterFile
) -> list[Route]:
    """Return the sections to change: a node's own, in place of a wildcard that it builds on."""
    # A node is known by its own entries, or every node would be what `/**` describes.
    touched = {}
    for route, own in user_file.nodes.items():
        edits = ParameterEdits(own, True, simulate=False)
        if family.propose(calibration, distro, node_name(route), edits):
            offered = ParameterEdits(None, True, simulate=False)
            for node in family.nodes:
                family.propose(calibration, distro, node, offered)
            touched[route] = {_group(key) for key in (*edits.values, *offered.values)}
    if marked := [route for route in touched if family.marker_key in user_file.nodes[route]]:
        touched = {route: touched[route] for route in marked}
    chosen = dict.fromkeys(touched)
    for route, own in user_file.nodes.items():
        for wildcard in touched.keys() & user_file.wildcards(route):
            if route in touched or touched[wildcard] & set(map(_group, own)):
                chosen.pop(wildcard, None)
                chosen[route] = None
    return [route for route in user_file.nodes if route in chosen]


def _group(key: str) -> str:
    """Return what a key has in common with those whose values or defaults depend on it."""
    return SEPARATION if key in RADII else key.rpartition('.')[0] or key


def _section(node: str, values: Mapping[str, Value]) -> str:
    if not all(key.startswith(_PLUGIN) for key in values):
        return node_section(node, values)
    lines = [f'{node}:', '  ros__parameters:', f'    {_PLUGIN[:-1]}:  # for MPPI']
    lines += [f'      {key[len(_PLUGIN) :]}: {to_yaml(v)}' for key, v in values.items()]
    return '\n'.join(lines) + '\n'


def _advice(
    target: ParameterTarget, request: Request, top_speeds: Iterable[float]
) -> Iterator[Note]:
    """Yield the notes that hold for any controller, and then the target's own."""
    calibration = request.calibration
    yield from caveats(calibration)
    yield from section_caveats(calibration, 'odometry')
    yield from () if request.compensated else gain_notes(calibration)
    for name, axis in () if request.compensated else passed(calibration).items():
        if unmatched := effects_without_parameter(axis):
            yield warning(
                f'{name}: there is no parameter for {", ".join(unmatched)}. `sysid compensate` '
                'allows for it, or a node of your own with the model from --to params.'
            )
    yield from target.advise(calibration, request.distro, top_speeds)
