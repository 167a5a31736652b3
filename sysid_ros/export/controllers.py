"""Parameters for Nav2 or ros2_control, as a file of their own or merged into the user's."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Protocol

from sysid_ros.errors import InputError
from sysid_ros.export import nav2, ros2_control
from sysid_ros.export.advice import on_gain
from sysid_ros.export.measured import accepted, caveats
from sysid_ros.export.parameter_file import ParameterFile, Route, node_name
from sysid_ros.export.rules import ParameterEdits
from sysid_ros.export.text import Value, origin, paragraphs, quoted, to_yaml
from sysid_ros.motion.calibration import Calibration
from sysid_ros.motion.wheels import RADII, SEPARATION

_PLUGIN = 'FollowPath.'
_UNMATCHED = (
    'deadzone',
    'friction',
    'offset',
    'reverse',
    'curve',
    'second-lag',
    'brake-lag',
    'coupling',
)


class ParameterTarget(Protocol):
    """What the modules `nav2` and `ros2_control` have."""

    @property
    def NODES(self) -> tuple[str, ...]: ...
    @property
    def SOUGHT(self) -> str: ...
    @property
    def MARK(self) -> str | None:
        """A key that, where any node has it, tells the controllers from nodes like them."""

    def propose(
        self, calibration: Calibration, distro: str, node: str, changes: ParameterEdits
    ) -> bool: ...
    def advise(
        self, calibration: Calibration, distro: str, top_speeds: Iterable[float]
    ) -> Iterator[str]: ...


CONTROLLERS: dict[str, ParameterTarget] = {'nav2': nav2, 'ros2_control': ros2_control}


def standalone(calibration: Calibration, target: str, distro: str, *, lower_braking: bool) -> str:
    """Return a parameter file of the measured values alone, with its notes as comments."""
    controller, sections, notes = CONTROLLERS[target], '', []
    speeds: list[float] = []
    for node in controller.NODES:
        changes = ParameterEdits(None, lower_braking, top_speeds=speeds)
        controller.propose(calibration, distro, node, changes)
        notes += changes.notes
        sections += _section(node, changes.values) if changes.values else ''
    lead = (
        'The names are the usual ones, and a value here replaces yours unseen. With --merge, your '
        'own names are used and your values are compared.'
    )
    if not sections:
        lead = 'Nothing is set. The entry at the end only keeps this file one that ROS can load.'
        sections = _section('sysid_export', {'created': calibration.created})
    head = f'{origin(calibration)} For {target} in {distro}.'
    advice = _advice(calibration, controller, distro, speeds)
    return paragraphs([head, lead, *dict.fromkeys(notes), *advice]) + sections


def merged(
    calibration: Calibration, target: str, distro: str, mine: ParameterFile, *, lower_braking: bool
) -> tuple[str, list[str]]:
    """Return the user's file with the measured values in it, and the notes."""
    controller, notes, found, result = CONTROLLERS[target], [], [], mine
    # A factor must not be applied twice, and only the file can tell that it has been.
    mark = f'# The wheel multipliers include the calibration of {quoted(calibration.created)}.'
    scaled, speeds = False, list[float]()
    for route in _targets(calibration, controller, distro, mine):
        name, own = node_name(route), mine.nodes[route]
        inherited, overruled = mine.inherited(route), mine.overruled(route)
        current = inherited | {key: value for key, value in own.items() if key not in overruled}
        changes = ParameterEdits(current, lower_braking, overruled=overruled, top_speeds=speeds)
        controller.propose(calibration, distro, name, changes)
        found.append(name)
        notes += [f'{name}: {note}' for note in changes.notes]
        disputed = {_group(key) for key in overruled & {*own, *changes.values}}
        for key, value in changes.values.items():
            if _group(key) in disputed:
                notes.append(
                    f'{name}: {key} is kept, as a later wildcard section overrules it or a key '
                    'beside it. Put that section first, and merge again.'
                )
                continue
            if key in (SEPARATION, *RADII):
                if mark in mine.text:
                    notes.append(f'{name}: {key} is kept, as it includes this calibration.')
                    continue
                scaled = True
            result = result.changed(route, key, value)
    if not found:
        raise InputError(
            f'The file to merge has no node for {target}. It needs {controller.SOUGHT}. Give the '
            'file that holds it, or leave out --merge.'
        )
    text = result.text
    if scaled:
        newline = '\r\n' if '\r\n' in text else '\n'
        text += newline * (not text.endswith('\n')) + mark + newline
    head = f'Compared with {", ".join(found)}, for {distro}.'
    return text, [head, *notes, *_advice(calibration, controller, distro, speeds)]


def _targets(
    calibration: Calibration, controller: ParameterTarget, distro: str, mine: ParameterFile
) -> list[Route]:
    """Return the sections to change: a node's own, in place of a wildcard that it builds on."""
    # A node is known by its own entries, or every node would be what `/**` describes.
    touched = {}
    for route, own in mine.nodes.items():
        changes = ParameterEdits(own, True, simulate=False)
        if controller.propose(calibration, distro, node_name(route), changes):
            offered = ParameterEdits(None, True, simulate=False)
            for node in controller.NODES:
                controller.propose(calibration, distro, node, offered)
            touched[route] = {_group(key) for key in (*changes.values, *offered.values)}
    if marked := [route for route in touched if controller.MARK in mine.nodes[route]]:
        touched = {route: touched[route] for route in marked}
    targets = dict.fromkeys(touched)
    for route, own in mine.nodes.items():
        for wildcard in touched.keys() & mine.wildcards(route):
            if route in touched or touched[wildcard] & set(map(_group, own)):
                targets.pop(wildcard, None)
                targets[route] = None
    return [route for route in mine.nodes if route in targets]


def _group(key: str) -> str:
    """Return what a key has in common with those whose values or defaults depend on it."""
    return SEPARATION if key in RADII else key.rpartition('.')[0] or key


def _section(node: str, values: Mapping[str, Value]) -> str:
    lines = [f'{node}:', '  ros__parameters:']
    if all(key.startswith(_PLUGIN) for key in values):
        lines.append(f'    {_PLUGIN[:-1]}:  # for MPPI')
        lines += [f'      {key[len(_PLUGIN) :]}: {to_yaml(v)}' for key, v in values.items()]
    else:
        lines += [f'    {key}: {to_yaml(value)}' for key, value in values.items()]
    return '\n'.join(lines) + '\n'


def _advice(
    calibration: Calibration, controller: ParameterTarget, distro: str, top_speeds: Iterable[float]
) -> Iterator[str]:
    yield from caveats(calibration)
    yield from on_gain(calibration)
    for name, axis in accepted(calibration).items():
        shaping = [e for e in axis.model.effects if e.startswith(_UNMATCHED)]
        if shaping:
            yield (
                f'{name}: there is no parameter for {", ".join(shaping)}. A node of your own can '
                'allow for it, with the model from --to params.'
            )
    yield from controller.advise(calibration, distro, top_speeds)
