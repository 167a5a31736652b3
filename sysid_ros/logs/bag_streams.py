"""Read a bag into `Streams`: choose the topic of each role, and decode it."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from sysid_ros.data.arrays import sampled_median
from sysid_ros.data.recorded_run import RecordedRun
from sysid_ros.data.streams import Stream, Streams
from sysid_ros.errors import InputError
from sysid_ros.logs import events, topics
from sysid_ros.logs.bags.bag import Bag, read_bag
from sysid_ros.logs.channels import is_channel_log, read_channel
from sysid_ros.logs.recorded_run import find_run
from sysid_ros.logs.records import ReadReport, Topic
from sysid_ros.logs.sensors.bag_sensors import read_sensors
from sysid_ros.logs.sensors.choice import TopicChooser
from sysid_ros.logs.steering_joints import with_steering_joints
from sysid_ros.logs.topics import TopicSelection
from sysid_ros.messages import ODOMETRY, TF_MESSAGE, Role, message_type, types_for
from sysid_ros.progress import stage
from sysid_ros.text import shortened
from sysid_ros.verdict import Verdict


def read_bag_streams(path: Path, named: TopicSelection, sensors: bool | None = False) -> Streams:
    """Return a bag's odometry, and its commands and reference if it has them.

    `sensors` says whether to read the outside measures too. None leaves that to the run's setting.
    """
    report = ReadReport(origin={'path': str(path)})
    with stage(0.0, 0.8):
        bag = read_bag(path, partial(_wants, named), report)
    names = [name for name in (named.odometry, named.applied, named.command) if name]
    recorded = [topic for topic, count in bag.counts.items() if count]
    if is_channel_log(recorded, named.applied or named.command, named.odometry):
        return read_channel(path, named.applied or named.command, named.odometry)
    run = find_run(bag.texts, names, str(path), report)
    if sensors is None:
        sensors = (run.get('settings') or {}).get('odometry') is not False
    transform = _find(bag, named.reference, (TF_MESSAGE.name,)) if sensors else None
    if transform:  # a localiser's corrections are no measure of velocity
        named = replace(named, reference=None)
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
    if odometry.type == ODOMETRY.name:
        report.origin['has_covariance'] = odometry in bag.with_covariance
    name = reference.name if reference else run.get('reference_topic')
    if name and name != odometry.name:  # a run's reference may itself be given as the odometry
        name = report.origin['reference_topic'] = shortened(name)
        reference = reference or _find(bag, '/' + name.lstrip('/'), topics.REFERENCE.types)
        # If only the run's events name the sensor, this takes a second pass.
        if reference and (stream := bag.stream(reference)):
            by_role[Role.REFERENCE] = stream
    if command and len(commands := by_role[Role.COMMAND]):
        if commands.stamps.all():
            lead = sampled_median((commands.stamps - commands.received) / 1e9)
            report.origin['command_clock_offset'] = round(lead, 4)
        joints = TopicChooser(bag.counts, str(path), odometry, run, ReadReport()).joints(named)
        measured = with_steering_joints(bag, commands, by_role[Role.ODOMETRY], joints, report)
        by_role[Role.ODOMETRY] = measured
    streams = Streams(by_role, missing, bool(message_type(odometry.type).frames), run)
    if sensors:
        notes = ReadReport()
        chooser = TopicChooser(bag.counts, str(path), odometry, run, notes)
        chosen = chooser.choose(named, transform or reference)
        measured, outside = by_role[Role.ODOMETRY], by_role.get(Role.REFERENCE)
        with stage(0.8, 1.0):
            found = read_sensors(bag, chosen, odometry, measured, outside, notes)
        if not command:  # an outside measure would have done instead, so say what it lacks
            faults = [c.detail for c in notes.findings.get('', ()) if c.verdict is Verdict.WARN]
            missing = {Role.COMMAND: ' '.join([missing[Role.COMMAND], *faults])}
        streams = replace(streams, missing=missing, sensors=found)
    return report.attached_to(streams)


def _wants(named: TopicSelection, topic: Topic) -> bool:
    """Whether a topic is worth decoding in the first pass over a bag."""
    if topic.type in types_for(Role.EVENTS):
        return topics.matches(topic, events.TOPIC_SUFFIX.lstrip('/'))
    if topic.type in topics.REFERENCE.types and topics.matches(topic, named.reference or ''):
        return True
    if topic.type not in topics.ODOMETRY.types + topics.COMMAND.types:
        return False
    is_named = named.odometry is not None and topics.matches(topic, named.odometry)
    return is_named or bool(message_type(topic.type).twist)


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


def _find(bag: Bag, name: str | None, types: tuple[str, ...]) -> Topic | None:
    """Return the topic of this name and of one of these types that has messages, if any."""
    found = [t for t, count in bag.counts.items() if count and t.type in types]
    named = [topic for topic in found if name and topics.matches(topic, name)]
    return min(named, key=lambda topic: len(topic.name), default=None)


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
