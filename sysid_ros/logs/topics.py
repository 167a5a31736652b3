"""Choose which of a bag's topics are the command, the odometry and the reference.

A topic with messages is preferred, then the names `cmd_vel` and `odom`, then the namespace of the
other topic. A pose or twist is never taken for the odometry if it has fewer than 10 messages, or a
name such as `goal`, `setpoint` or `joy`. Of a pose and a twist in one namespace, the pose is taken.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from sysid_ros.errors import InputError
from sysid_ros.logs.records import ReadReport, Topic
from sysid_ros.messages import STEERING_TYPES, Role, message_type, types_for
from sysid_ros.text import listing, shortened

COMMAND_WORDS = re.compile('cmd|command|teleop|reference', re.IGNORECASE)
_SETPOINT_WORDS = re.compile(
    'goal|initial|target|setpoint|desired|waypoint|carrot|lookahead|joy|key_vel|nav_vel|smooth',
    re.IGNORECASE,
)
_FEWEST_MEASUREMENTS = 10
_CAR_COMMANDS = ('ackermann_cmd', 'drive')  # the output of a racecar's mux, and then an input


@dataclass(frozen=True)
class TopicRole:
    """How the topic of a role is named: in messages, by its option, and on most robots."""

    role: Role
    noun: str
    option: str
    usual: str

    @property
    def types(self) -> tuple[str, ...]:
        """The message types that can serve."""
        return types_for(self.role)


@dataclass(frozen=True)
class TopicSelection:
    """The topics that the user named. None leaves the choice to the run's events or the reader."""

    command: str | None
    odometry: str | None
    applied: str | None
    reference: str | None
    scan: str | None = None
    imu: str | None = None
    joints: str | None = None


COMMAND = TopicRole(Role.COMMAND, 'command', '--cmd-topic', 'cmd_vel')
APPLIED = TopicRole(Role.COMMAND, 'applied command', '--applied-topic', 'cmd_vel')
ODOMETRY = TopicRole(Role.ODOMETRY, 'odometry', '--odom-topic', 'odom')
REFERENCE = TopicRole(Role.REFERENCE, 'reference', '--reference-topic', '')


def matches(topic: Topic, name: str) -> bool:
    """Whether a name, in full or relative to some namespace, can mean this topic."""
    full = '/' + topic.name.lstrip('/')
    return full == name if name.startswith('/') else full.endswith('/' + name)


def namespace(name: str) -> str:
    """All of a topic's name before its last part."""
    return name.rpartition('/')[0]


def choose(
    counts: Counter[Topic],
    origin: str,
    report: ReadReport,
    command_role: TopicRole,
    command_name: str | None,
    odometry_name: str | None,
) -> tuple[Topic | None, Topic]:
    """Return the command topic, if there is one, and the odometry topic: named, or evident."""
    commands = candidates(counts, origin, command_role, command_name)
    odometry = candidates(counts, origin, ODOMETRY, odometry_name)
    if odometry_name is None and not any(counts[topic] for topic in odometry):
        odometry = _tracker_topics(counts, commands) or odometry
    if odometry_name is not None and command_name is None:
        commands = [topic for topic in commands if topic not in odometry]
    if not odometry:
        roles = [ODOMETRY] if commands else [COMMAND, ODOMETRY]
        raise InputError(explain_missing(counts, origin, roles))
    likely_commands, likely_odometry = _usual(commands, COMMAND), _usual(odometry, ODOMETRY)
    # Of one body's pose and twist, the pose leaves no doubt about the frame.
    posed = {namespace(t.name) for t in likely_odometry if not message_type(t.type).twist}
    likely_odometry = [
        t for t in likely_odometry if not _is_stamped_twist(t) or namespace(t.name) not in posed
    ]
    command = None
    if commands:
        command = _single(origin, command_role, commands, likely_commands, likely_odometry)
    measured = _single(origin, ODOMETRY, odometry, likely_odometry, [command] if command else [])
    if command == measured:
        raise InputError(
            f'{command.name} is both the command and the odometry. Give another --odom-topic.'
        )
    for role, chosen, among in ((command_role, command, commands), (ODOMETRY, measured, odometry)):
        if chosen and (others := [topic.name for topic in among if topic != chosen]):
            note_choice(role, chosen, others, report)
    return command, measured


def note_choice(role: TopicRole, chosen: Topic, others: Sequence[str], report: ReadReport) -> None:
    """Say which topic was taken among several, and how to take another."""
    report.inform(
        'topics',
        f'{chosen.name} was taken as the {role.noun}, rather than {listing(others)}. '
        f'{role.option} chooses another.',
    )


def explain_missing(counts: Counter[Topic], origin: str, roles: Sequence[TopicRole]) -> str:
    """Return the error message for a bag in which no topic can serve these roles."""
    missing = []
    for role in roles:
        # A measurement without a stamp is never taken unless it is named.
        kinds = [kind for kind in role.types if role is COMMAND or message_type(kind).frames]
        names = _type_names(kinds)
        missing.append(f'{role.noun} topic ({names}; name it with {role.option})')
    return (
        f'{origin} has no {" and no ".join(missing)}. {_contents(counts)} '
        'Record both while the robot drives.'
    )


def _type_names(types: Sequence[str]) -> str:
    rare_last = sorted(types, key=lambda kind: (kind in STEERING_TYPES, kind.split('/')[-1]))
    return ' or '.join(kind.split('/')[-1] for kind in rare_last)


def _is_stamped_twist(topic: Topic) -> bool:
    kind = message_type(topic.type)
    return bool(kind.frames and not kind.pose)


def reference(counts: Counter[Topic], origin: str, name: str) -> Topic:
    """Return the reference topic of this name. A reference is never guessed."""
    found = candidates(counts, origin, REFERENCE, name)
    if len(found) > 1:
        raise InputError(
            f'{origin} has several topics that could be the reference: '
            f'{listing([f"{topic.name} ({topic.type})" for topic in found])}. '
            f'Give {REFERENCE.option} the full name of a topic with one type.'
        )
    return found[0]


def candidates(
    counts: Counter[Topic], origin: str, role: TopicRole, name: str | None
) -> list[Topic]:
    """Return the topics that a name can mean, or without one the evident commands or odometry."""
    topics = sorted(counts)
    if name is not None:
        named = [topic for topic in topics if matches(topic, '/' + name)]
        named = named or [topic for topic in topics if matches(topic, name)]
        found = [topic for topic in named if topic.type in role.types]
        if not found:
            kinds = _type_names(role.types)
            what = f'has {named[0].type} on' if named else 'has no topic'
            raise InputError(
                f'{origin} {what} {shortened(name)}. {_contents(counts)} '
                f'Give {role.option} a topic of {kinds}.'
            )
    elif role is ODOMETRY:
        found = [topic for topic in topics if topic.type in role.types]
        found = [t for t in found if message_type(t.type).twist and message_type(t.type).pose]
    else:
        # Under a name that does not say so, a TwistStamped is more often a measurement.
        twists = [topic for topic in topics if topic.type in role.types]
        found = [topic for topic in twists if COMMAND_WORDS.search(topic.name)]
        found += [t for t in twists if t.type in STEERING_TYPES and t not in found]
        found = found or [topic for topic in twists if not message_type(topic.type).frames]
    return [topic for topic in found if counts[topic]] or found


def _tracker_topics(counts: Counter[Topic], commands: list[Topic]) -> list[Topic]:
    """Return the topics of poses or stamped twists whose names do not suggest a setpoint."""
    return [
        topic
        for topic in sorted(counts)
        if topic.type in ODOMETRY.types
        and message_type(topic.type).frames
        and topic not in commands
        and counts[topic] >= _FEWEST_MEASUREMENTS
        and not (COMMAND_WORDS.search(topic.name) or _SETPOINT_WORDS.search(topic.name))
    ]


def _usual(topics: list[Topic], role: TopicRole) -> list[Topic]:
    # A car's twists are turned into steering angles on their way to the base.
    topics = [topic for topic in topics if topic.type in STEERING_TYPES] or topics
    names = (role.usual, *_CAR_COMMANDS) if role.role is Role.COMMAND else (role.usual,)
    named = ([topic for topic in topics if matches(topic, name)] for name in names)
    return next(filter(None, named), topics)


def _single(
    origin: str, role: TopicRole, among: list[Topic], likely: list[Topic], partners: Sequence[Topic]
) -> Topic:
    """The one candidate that has the usual name or shares the namespace of its partner."""
    if len(partners) == 1:
        home = namespace(partners[0].name)
        beside = [topic for topic in likely if namespace(topic.name) == home]
        below = [topic for topic in among if home and topic.name.startswith(home + '/')]
        likely = beside or _usual([t for t in below if t in likely] or below, role) or likely
    if len(likely) == 1:
        return likely[0]
    if len({topic.name for topic in among}) == 1:
        raise InputError(
            f'{origin} has messages of several types on {among[0].name}, and the base obeys only '
            f'one. Record with one publisher, or give another {role.option}.'
        )
    raise InputError(
        f'{origin} has several topics that could be the {role.noun}: '
        f'{listing([topic.name for topic in among])}. Choose one with {role.option}.'
    )


def _contents(counts: Counter[Topic]) -> str:
    topics = [f'{topic.name} ({topic.type}, {counts[topic]})' for topic in sorted(counts)]
    return f'Its topics are {listing(topics)}.' if topics else 'It has no topics.'
