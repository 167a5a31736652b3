"""Read one command and one measurement from a bag, named as `TOPIC:FIELD` or evident.

The evident command is the only number that varies on a topic named like a command, or else on a
topic that is no JointState. The evident measurement is the only joint, or other number, that
follows it. If it is the joint's position that follows, the joint is a servo.
"""

import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from sysid_ros.bases.channels import MOTOR, SERVO, SIGNAL
from sysid_ros.data.log import Array
from sysid_ros.data.streams import Stream, Streams
from sysid_ros.errors import InputError
from sysid_ros.logs import topics
from sysid_ros.logs.bags.bag import read_bag
from sysid_ros.logs.bags.cdr_fields import decode_fields
from sysid_ros.logs.records import Batch, ReadReport, SensorSamples, Topic
from sysid_ros.messages import JOINT_STATE, TYPES, Role, message_type, types_for
from sysid_ros.text import listing, shortened

_LAGS = (1, 3, 10, 30, 100)  # in samples of the measurement
_FOLLOWS = 0.5  # of a measurement's variance that a lag of the command must explain
_JOINT_FIELD = re.compile(r'(position|velocity)(\[.*\])')


@dataclass(frozen=True, eq=False)
class _Field:
    """One number of a topic, over time."""

    topic: Topic
    name: str
    samples: SensorSamples

    def __str__(self) -> str:
        return f'{self.topic.name}:{self.name}'

    @property
    def values(self) -> Array:
        return self.samples.values[:, 0]

    @property
    def varies(self) -> bool:
        finite = self.values[np.isfinite(self.values)]
        return len(finite) > 1 and bool(np.ptp(finite))

    @property
    def axis(self) -> str:
        """The axis that it is a measurement of."""
        if part := _JOINT_FIELD.fullmatch(self.name):
            return (SERVO if part[1] == 'position' else MOTOR).axis_names[0]
        axes = {field: axis for axis, field in message_type(self.topic.type).twist.items()}
        return axes.get(self.name, SIGNAL.axis_names[0])

    def stream(self, axis: str) -> Stream:
        own = self.samples
        return Stream(str(self), own.order, own.received, own.stamps, {axis: self.values})


def is_channel_log(counts: Collection[Topic], command: str | None, measured: str | None) -> bool:
    """Tell whether a bag is to be read as a channel: by the topics named, or as it has no other."""
    channels = [topic for topic in counts if topic.type in types_for(Role.CHANNEL)]
    if command or measured:
        return any(
            topics.matches(t, name) for t in channels for name in (command, measured) if name
        )
    is_a_base = any(t.type in topics.COMMAND.types + topics.ODOMETRY.types for t in counts)
    return not is_a_base and bool(_likely_commands(channels)) and len(channels) > 1


def read_channel(path: Path, command: str | None, measured: str | None) -> Streams:
    """Return the streams of one channel. Each name is `TOPIC:FIELD`, a topic, or None."""
    report = ReadReport(origin={'path': str(path)})
    names = [name.partition(':')[0] for name in (command, measured) if name]
    fields = _read_fields(path, names, len(names) < 2, report)
    likely = _likely_commands({field.topic for field in fields})
    sent = _named(path, fields, command, '--command') or [f for f in fields if f.topic in likely]
    if len(sent := [one for one in sent if one.varies] or sent) != 1:
        raise InputError(
            f'{path} has no one evident command. Give --command one of {_listed(sent or fields)}.'
        )
    others = [field for field in fields if field is not sent[0]]
    seen = _measurement(path, sent[0], _named(path, others, measured, '--velocity'), others, report)
    report.origin.update(cmd_topic=str(sent[0]), odom_topic=str(seen))
    if not (command and measured):
        report.inform('topics', f'{sent[0]} was taken as the command, and {seen} as its response.')
    streams = {Role.COMMAND: sent[0].stream(seen.axis), Role.ODOMETRY: seen.stream(seen.axis)}
    return report.attached_to(Streams(streams, stamped=bool(seen.samples.stamps.any())))


def _likely_commands(among: Collection[Topic]) -> list[Topic]:
    named = [topic for topic in among if topics.COMMAND_WORDS.search(topic.name)]
    return named or [topic for topic in among if topic.type != JOINT_STATE.name]


def _read_fields(
    path: Path, names: list[str], also_others: bool, report: ReadReport
) -> list[_Field]:
    readable = {kind.name for kind in TYPES if kind.doubles or kind.floats}
    readable |= set(types_for(Role.CHANNEL))
    found: dict[tuple[Topic, str], list[SensorSamples]] = defaultdict(list)

    def wants(topic: Topic) -> bool:
        if any(topics.matches(topic, name) for name in names):
            return topic.type in readable
        return also_others and topic.type in types_for(Role.CHANNEL)

    def take(batch: Batch) -> None:
        for name, samples in decode_fields(batch):
            found[batch.topic, name].append(samples)

    read_bag(path, wants, report, take=take)
    fields = {key: _Field(*key, SensorSamples.join(parts)) for key, parts in found.items()}
    for (topic, name), field in list(fields.items()):
        key = (topic, name.replace('position[', 'velocity[', 1))
        if field.varies and not (key in fields and fields[key].varies):
            fields[key] = _Field(*key, _rate_of(field.samples))
    return [fields[key] for key in sorted(fields)]


def _rate_of(positions: SensorSamples) -> SensorSamples:
    """Return central differences, for a joint whose driver reports no velocity."""
    times = positions.stamps if positions.stamps.all() else positions.received
    angles = positions.values[:, 0]
    is_wrapped = np.nanmax(np.abs(angles)) <= 2 * np.pi and np.isfinite(angles).all()
    with np.errstate(all='ignore'):
        steps = np.gradient(np.unwrap(angles) if is_wrapped else angles)
        rates = steps / np.gradient((times - times[0]) / 1e9)
    return replace(positions, values=np.where(np.isfinite(rates), rates, np.nan)[:, None])


def _named(path: Path, fields: list[_Field], name: str | None, option: str) -> list[_Field]:
    """Return the fields that a name can mean, or none for no name."""
    if not name:
        return []
    topic, _, field = name.partition(':')
    own = [one for one in fields if topics.matches(one.topic, topic)]
    if found := [one for one in own if field in ('', one.name)]:
        return found
    choices = f'one of {_listed(own or fields)}' if fields else 'TOPIC:FIELD, with a number'
    raise InputError(f'{path} has no {shortened(name)} that can be read. Give {option} {choices}.')


def _measurement(
    path: Path, command: _Field, named: list[_Field], fields: list[_Field], report: ReadReport
) -> _Field:
    """Return the field that follows the command, of those named or else of all."""
    among = [f for f in named or fields if f.topic != command.topic or named]
    if len(named) == 1:
        position = named[0].name.replace('velocity[', 'position[', 1)
        among = [
            f for f in fields if f.topic == named[0].topic and f.name in (named[0].name, position)
        ]
    else:
        among = [one for one in among if one.varies and not one.name.startswith('effort[')]
    scores = {one: _explained(command, one) for one in among}
    best: dict[tuple[Topic, str], _Field] = {}  # of each joint's position and velocity
    for one in sorted(among, key=scores.__getitem__):
        best[one.topic, _JOINT_FIELD.sub(r'\2', one.name)] = one
    following = [one for one in best.values() if scores[one] > _FOLLOWS]
    if len(named) == 1 and not following:
        return named[0]
    if len(following or best) != 1:
        raise InputError(
            f'{path} has no one evident response to {command}. Give --velocity one of '
            f'{_listed(following or among or fields)}.'
        )
    chosen = (following or list(best.values()))[0]
    if chosen.axis in SERVO.axis_names:
        report.inform('topics', f'The command is a position, so {chosen} is fitted, as a servo.')
    return chosen


def _explained(command: _Field, measured: _Field) -> float:
    """Return the largest squared correlation of a measurement with a lag of the command."""
    from scipy.signal import lfilter  # here, since it takes half a second to load

    sent_at = np.maximum.accumulate(command.samples.received)
    rows = np.searchsorted(sent_at, measured.samples.received, side='right') - 1
    held = np.nan_to_num(command.values)[rows] * (rows >= 0)
    finite = np.isfinite(measured.values)
    if not (measured.varies and np.ptp(held[finite])):
        return 0.0
    lagged = (lfilter([1 / lag], [1, 1 / lag - 1], held)[finite] for lag in _LAGS)
    return max(float(np.corrcoef(one, measured.values[finite])[0, 1]) ** 2 for one in lagged)


def _listed(fields: list[_Field]) -> str:
    return listing([str(one) for one in fields if 'covariance' not in one.name])
