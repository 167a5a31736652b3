"""`read_log`: from paths to a `Log`."""

import os
from dataclasses import replace
from pathlib import Path

from sysid_ros.data.log import Log, Reference
from sysid_ros.errors import InputError
from sysid_ros.logs import events, topics
from sysid_ros.logs.bags import cdr
from sysid_ros.logs.bags.bag import Bag, is_bag, read_bag
from sysid_ros.logs.merging import merge, note_repeat
from sysid_ros.logs.recorded_run import RecordedRun, find_run
from sysid_ros.logs.records import ReadReport, Stream, Topic
from sysid_ros.logs.segments import assemble
from sysid_ros.logs.tables.reading import ColumnSelection, read_tables
from sysid_ros.motion.screening import screen
from sysid_ros.progress import stage
from sysid_ros.text import shortened

__all__ = ['read_log']


def read_log(
    *paths: str | os.PathLike[str],
    cmd_topic: str | None = None,
    odom_topic: str | None = None,
    applied_topic: str | None = None,
    reference_topic: str | None = None,
    time: str | None = None,
    command: str | None = None,
    velocity: str | None = None,
    velocity_source: str | None = None,
) -> Log:
    """Read bags and tables as one log, in the order given. The input is never changed.

    Args:
        paths: Each is a bag's folder, its metadata.yaml or one of its files; the folder of a
            calibration run; or a table. A table of commands goes with one of velocities.
        cmd_topic: The topic of the commands. By default the run's own, or the evident one.
        odom_topic: The same for the odometry.
        applied_topic: What reached the base after a mux or a smoother. If given, it is the command.
        reference_topic: A bag's outside measure of the motion. By default the run's own, or none.
        time: A table's column of time, perhaps with its unit: `t [ms]`. By default the evident one.
        command: A table's column of commands, or a product of columns: `a*b`. It becomes axis x.
        velocity: A table's column of velocities, likewise.
        velocity_source: 'twist' or 'pose' of the odometry, or 'auto' for the one that the evidence
            supports. By default the run's own, or 'auto'.

    Raises:
        InputError: A log cannot be read, or lacks commands or measurements.
    """
    if not paths:
        raise InputError('No log was given. Give a bag or a table.')
    if velocity_source not in (None, 'auto', 'twist', 'pose'):
        raise InputError(f'velocity_source is {velocity_source!r}. Give auto, twist or pose.')
    notes, logs = ReadReport(), {}
    try:
        given = _once([Path(path) for path in paths], notes)
        bags = [path for path in given if is_bag(path)]
        if len(bags) == len(given):
            _refuse(given[0], 'a bag', time=time, command=command, velocity=velocity)
        if not bags:
            _refuse(given[0], 'not a bag', reference_topic=reference_topic)
        choice = ColumnSelection(
            time, command, velocity, applied_topic or cmd_topic, odom_topic, velocity_source
        )
        logs.update(read_tables([p for p in given if p not in bags], choice, bool(bags)))
        for number, path in enumerate(bags):
            own = ReadReport(origin={'path': str(path)})
            with stage(number / len(bags), (number + 1) / len(bags)):
                logs[path] = _from_bag(
                    path,
                    cmd_topic,
                    odom_topic,
                    applied_topic,
                    reference_topic,
                    velocity_source,
                    own,
                )
    except OSError as error:
        raise InputError(
            f'Cannot read {error.filename or paths[0]}: {error.strerror}. Check the path.'
        ) from None
    log = merge([logs[path] for path in given if path in logs], notes)
    # A log in which the robot never moves shows as a stall only beside the others.
    return screen(log) if len(logs) > 1 else log


def _once(paths: list[Path], notes: ReadReport) -> list[Path]:
    """The paths, without those that name a file again."""
    files: dict[tuple[int, int], Path] = {}
    for path in paths:
        status = path.stat()
        if not path.is_dir() and not path.is_file():
            raise InputError(f'{path} is a pipe or a device. Save the log to a file first.')
        if (key := (status.st_dev, status.st_ino)) in files:
            note_repeat(str(path), str(files[key]), notes)
        files.setdefault(key, path)
    return list(files.values())


def _refuse(path: Path, kind: str, **options: str | None) -> None:
    for name, value in options.items():
        if value is not None:
            raise InputError(
                f'{path} is {kind}, so --{name.replace("_", "-")} does not apply. Omit it.'
            )


def _from_bag(
    path: Path,
    cmd_topic: str | None,
    odom_topic: str | None,
    applied: str | None,
    reference_topic: str | None,
    velocity_source: str | None,
    notes: ReadReport,
) -> Log:
    def wants(topic: Topic) -> bool:
        if topic.type == cdr.STRING:
            return topics.matches(topic, events.TOPIC_SUFFIX.lstrip('/'))
        if topic.type in topics.REFERENCE.types and topics.matches(topic, reference_topic or ''):
            return True
        if topic.type == cdr.POSE_STAMPED:
            return odom_topic is not None and topics.matches(topic, odom_topic)
        return topic.type in topics.ODOMETRY.types

    with stage(0.0, 0.8):
        bag = read_bag(path, wants, notes)
    named = [name for name in (odom_topic, applied, cmd_topic) if name]
    run = find_run(bag.texts, named, str(path), notes)
    if not applied and not cmd_topic:
        applied = _recorded_applied(bag, run, notes)
    odom_topic = odom_topic or run.get('odom_topic') or None
    try:
        counts, outside = bag.counts.copy(), None
        if reference_topic:
            outside = topics.reference(counts, str(path), reference_topic)
            if not odom_topic:
                del counts[outside]
        sent, seen = topics.choose(
            counts,
            str(path),
            notes,
            topics.APPLIED if applied else topics.COMMAND,
            applied or cmd_topic or run.get('cmd_topic') or None,
            odom_topic,
        )
        if outside in (sent, seen):
            raise InputError(
                f'{reference_topic} is the {"odometry" if outside == seen else "command"}, and so '
                'no outside measure. Give another --reference-topic.'
            )
        commands, measured = _stream(bag, sent, path, notes), _stream(bag, seen, path, notes)
        if not len(measured):
            raise InputError(
                f'{path} has no messages on {seen.name}. Check that the robot publishes it, with '
                'a QoS that the recorder matches, or give another --odom-topic.'
            )
    except InputError as error:
        # The damage may be why a topic is missing.
        damage = [check.detail for check in notes.findings.get('', ()) if check.name == 'bag']
        raise InputError(' '.join([str(error), *damage])) from None
    notes.origin.update(cmd_topic=sent.name, odom_topic=seen.name)
    name, reference = outside.name if outside else run.get('reference_topic'), None
    # A run's reference may itself be given as the odometry.
    if name := name if name != seen.name else None:
        name = notes.origin['reference_topic'] = shortened(name)
        reference = _reference(bag, name, path)
    del bag  # frees the topics that were not chosen
    log = assemble(
        commands, measured, run, notes, seen.type != cdr.TWIST, reference, velocity_source
    )
    if name and reference is None:
        fault = 'has no readable message in the bag. Check that it was sent during the run.'
        return replace(log, reference=Reference(name, fault=fault))
    return log


def _reference(bag: Bag, name: str, path: Path) -> Stream | None:
    """Return the messages of the reference, if there are any."""
    for topic, count in bag.counts.items():
        if count and topic.name == name and topic.type in topics.REFERENCE.types:
            # Only the run's events tell that a sensor is wanted, so it takes a second pass.
            holder = bag if topic in bag.parts else read_bag(path, topic.__eq__, ReadReport())
            return holder.stream(topic) or None
    return None


def _recorded_applied(bag: Bag, run: RecordedRun, notes: ReadReport) -> str | None:
    name: str | None = run.get('applied_topic')
    if not name or any(count and topics.matches(t, name) for t, count in bag.counts.items()):
        return name
    notes.warn(
        'topics',
        f"Nothing was recorded on the run's applied topic, {shortened(name)}, so the commands as "
        'sent are used. Check its name.',
    )
    return None


def _stream(bag: Bag, topic: Topic, path: Path, notes: ReadReport) -> Stream:
    stream, count = bag.stream(topic), bag.counts[topic]
    malformed = count - len(stream)
    if count and not len(stream):
        raise InputError(
            f'None of the {count} messages on {topic.name} in {path} has the layout of '
            f'{topic.type}. Check that the bag is not damaged.'
        )
    if malformed:
        notes.drop('malformed', malformed)
        notes.warn('messages', f'{malformed} of {count} messages on {topic.name} are malformed.')
    return stream
