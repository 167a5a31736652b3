"""Read a bag into `Streams`: choose the topic of each role, and decode it."""

from dataclasses import dataclass
from pathlib import Path

from sysid_ros.data.recorded_run import RecordedRun
from sysid_ros.data.streams import Stream, Streams
from sysid_ros.errors import InputError
from sysid_ros.logs import events, topics
from sysid_ros.logs.bags.bag import Bag, read_bag
from sysid_ros.logs.recorded_run import find_run
from sysid_ros.logs.records import ReadReport, Topic
from sysid_ros.messages import Role, message_type, types_for
from sysid_ros.progress import stage
from sysid_ros.text import shortened


@dataclass(frozen=True)
class TopicSelection:
    """The topics that the user named. None leaves the choice to the run's events or the reader."""

    command: str | None
    odometry: str | None
    applied: str | None
    reference: str | None

    def wants(self, topic: Topic) -> bool:
        """Whether a topic is worth decoding in the first pass over a bag."""
        if topic.type in types_for(Role.EVENTS):
            return topics.matches(topic, events.TOPIC_SUFFIX.lstrip('/'))
        if topic.type in topics.REFERENCE.types and topics.matches(topic, self.reference or ''):
            return True
        if topic.type not in topics.ODOMETRY.types + topics.COMMAND.types:
            return False
        is_named = self.odometry is not None and topics.matches(topic, self.odometry)
        return is_named or bool(message_type(topic.type).twist)


def read_bag_streams(path: Path, named: TopicSelection) -> Streams:
    """Return a bag's odometry, and its commands and reference if it has them."""
    report = ReadReport(origin={'path': str(path)})
    with stage(0.0, 0.8):
        bag = read_bag(path, named.wants, report)
    names = [name for name in (named.odometry, named.applied, named.command) if name]
    run = find_run(bag.texts, names, str(path), report)
    try:
        command, odometry, reference = _choose_topics(bag, run, named, report)
        by_role = {Role.COMMAND: _stream(bag, command, report)} if command else {}
        by_role[Role.ODOMETRY] = _stream(bag, odometry, report)
        if not len(by_role[Role.ODOMETRY]):
            raise InputError(
                f'{path} has no messages on {odometry.name}. Check that the robot publishes it, '
                'with a QoS that the recorder matches, or give another --odom-topic.'
            )
    except InputError as error:
        raise InputError(_with_damage(str(error), report)) from None
    missing = {}
    if command:
        report.origin['cmd_topic'] = command.name
    else:
        message = topics.explain_missing(bag.counts, str(path), [topics.COMMAND])
        missing[Role.COMMAND] = _with_damage(message, report)
    report.origin['odom_topic'] = odometry.name
    name = reference.name if reference else run.get('reference_topic')
    if name and name != odometry.name:  # a run's reference may itself be given as the odometry
        name = report.origin['reference_topic'] = shortened(name)
        if stream := _reference(bag, name):
            by_role[Role.REFERENCE] = stream
    stamped = bool(message_type(odometry.type).frames)
    return report.attached_to(Streams(by_role, missing, stamped, run))


def _choose_topics(
    bag: Bag, run: RecordedRun, named: TopicSelection, report: ReadReport
) -> tuple[Topic | None, Topic, Topic | None]:
    """Return the topics of the commands, of the odometry and of a reference that was named."""
    applied = named.applied
    if not applied and not named.command:
        applied = _recorded_applied(bag, run, report)
    odom_topic = named.odometry or run.get('odom_topic') or None
    counts, reference = bag.counts.copy(), None
    if named.reference:
        reference = topics.reference(counts, str(bag.path), named.reference)
        if not odom_topic:
            del counts[reference]
    command, odometry = topics.choose(
        counts,
        str(bag.path),
        report,
        topics.APPLIED if applied else topics.COMMAND,
        applied or named.command or run.get('cmd_topic') or None,
        odom_topic,
    )
    if reference and reference in (command, odometry):
        raise InputError(
            f'{named.reference} is the {"odometry" if reference == odometry else "command"}, and '
            'so no outside measure. Give another --reference-topic.'
        )
    return command, odometry, reference


def _with_damage(message: str, report: ReadReport) -> str:
    """Append the bag's damage to an error message, since it may be why a topic is missing."""
    damage = [check.detail for check in report.findings.get('', ()) if check.name == 'bag']
    return ' '.join([message, *damage])


def _reference(bag: Bag, name: str) -> Stream | None:
    """Return the messages of the reference, if there are any."""
    for topic, count in bag.counts.items():
        if count and topic.name == name and topic.type in topics.REFERENCE.types:
            # If only the run's events name the sensor, this takes a second pass.
            return bag.stream(topic) or None
    return None


def _recorded_applied(bag: Bag, run: RecordedRun, report: ReadReport) -> str | None:
    name: str | None = run.get('applied_topic')
    if not name or any(count and topics.matches(t, name) for t, count in bag.counts.items()):
        return name
    report.warn(
        'topics',
        f"Nothing was recorded on the run's applied topic, {shortened(name)}, so the commands as "
        'sent are used. Check its name.',
    )
    return None


def _stream(bag: Bag, topic: Topic, report: ReadReport) -> Stream:
    stream, count = bag.stream(topic), bag.counts[topic]
    malformed = count - len(stream)
    if count and not len(stream):
        raise InputError(
            f'None of the {count} messages on {topic.name} in {bag.path} has the layout of '
            f'{topic.type}. Check that the bag is not damaged.'
        )
    if malformed:
        report.drop('malformed', malformed)
        report.warn('messages', f'{malformed} of {count} messages on {topic.name} are malformed.')
    return stream
