"""Turns ROS remap rules into settings, so that all of a run's nodes use the same topics.

The nodes never apply a rule themselves. One that cannot become a setting is refused.
"""

from collections.abc import Iterable, Mapping
from typing import Any, NoReturn

from sysid_ros.errors import InputError
from sysid_ros.settings import SPECS, Settings, complete, names_for
from sysid_ros.text import printable

NODES = ('calibrator', 'recorder', 'monitor', 'compensator', 'watchdog', 'simulator', 'gazebo')
_OWN_NAMES = (
    'parameters',
    'estimate',
    'candidate',
    'status',
    'compensator_status',
    'events',
    'start',
    'stop',
    'accept',
)

Remap = tuple[str, str]


def apply_remaps(
    command: str,
    given: Mapping[str, Any],
    remaps: Iterable[Remap],
    node: str,
    *,
    inherited: bool = False,
) -> dict[str, Any]:
    """Return the gathered settings with `__ns` and the remaps of the robot's topics among them.

    As in ROS, the first rule that matches a name counts, and rules do not chain. Relative names
    are in the robot's namespace.

    Args:
        command: A live command, such as `calibrate`.
        given: What `gather` returned.
        remaps: Pairs of source and target. A source may start with a node's name and a scheme.
        node: The node that was given the rules.
        inherited: They are a bring-up's `SetRemap`, for all its nodes. A simulator of ours then
            keeps its own topics, and the nodes keep their names and /diagnostics.
    """
    given, rules = dict(given), [_Rule(*remap) for remap in remaps]
    rules = [rule for rule in rules if rule.node in ('', *NODES)]
    if rule := next((rule for rule in rules if rule.source == '__ns'), None):
        rule.require_node(node)
        namespace = rule.read('namespace')
        if namespace and given.setdefault('namespace', namespace) != namespace:
            rule.refuse(f'namespace is /{given["namespace"]}. Give only one of the two.')
    settings = complete(command, given)
    topics, matched, defaults = settings.topics(), set[str](), complete(command, {})
    for rule in rules:
        _refuse_own_names(rule, settings, node, inherited)
        source, target = settings.resolve(rule.source), settings.resolve(rule.target)
        if rule.is_service or source in matched or (inherited and settings.robot != 'floor'):
            continue
        matched.add(source)
        name = next((name for name in topics if topics[name] == source), None)
        if name and target != source:
            rule.require_node(node)
            if settings.robot != 'floor':
                rule.refuse(
                    f'robot is {settings.robot}, a simulated robot with topics of its own. '
                    'To move them, set namespace. To use your own robot, set robot:=floor.'
                )
            given[name] = rule.read(name)
        for other in () if name else defaults.topics():
            if source == settings.resolve(getattr(defaults, other)) and target != topics[other]:
                rule.refuse(f'{other} is {topics[other]}. Give only one of the two.')
        if not (name or inherited) and rule.source in names_for(command):
            rule.refuse(f'{rule.source} is a parameter. Put -p before it, after --ros-args.')
    return given


class _Rule:
    """One remap rule: `[node:][rostopic://|rosservice://]source:=target`."""

    def __init__(self, source: str, target: str) -> None:
        self._text = printable(f'{source}:={target}')
        self.is_service = 'rosservice://' in source
        bare = source.replace('rostopic://', '').replace('rosservice://', '')
        self.node, _, self.source = bare.rpartition(':')
        self.target = target

    def read(self, setting: str) -> Any:
        """Return the target as the value of a setting."""
        try:
            return SPECS[setting].read(self.target)
        except ValueError as expected:
            self.refuse(f'it sets {setting}, which must be {expected}.')

    def require_node(self, node: str) -> None:
        """Refuse the rule if it is for another of our nodes alone."""
        if self.node not in ('', node):
            self.refuse(f"all of a run's nodes use the same names. Leave out `{self.node}:`.")

    def refuse(self, reason: str) -> NoReturn:
        raise InputError(f'The remap {self._text} cannot be followed: {reason}')


def _refuse_own_names(rule: _Rule, settings: Settings, node: str, inherited: bool) -> None:
    """Refuse a rule that would change a name for which there is no setting."""
    if '*' in rule.source:
        rule.refuse('ROS 2 has no wildcards in remaps. Name each topic.')
    if rule.source in ('__node', '__name') and rule.target != node and not inherited:
        rule.refuse(f'our nodes find each other by name. Keep the name {node}, and set namespace.')
    remedies = {
        settings.resolve(f'sysid/{name}'): 'Remap it in your own node, or set namespace.'
        for name in _OWN_NAMES
    }
    if node == 'compensator':
        remedies[settings.resolve('odom_predicted')] = 'Remap it in your own node.'
    if settings.robot == 'floor' and settings.use_sim_time:
        remedies['/clock'] = 'Publish the clock on /clock.'
    if settings.robot == 'floor' and not inherited:
        remedies['/diagnostics'] = 'Leave the remap out, and relay that topic.'
    private = f'sysid/{rule.source.removeprefix("~/")}'
    meant = {settings.resolve(rule.source), settings.resolve(private)}
    for topic in meant & remedies.keys() - {settings.resolve(rule.target)}:
        rule.refuse(f'{topic} keeps its name. {remedies[topic]}')
