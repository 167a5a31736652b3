"""`sysid record`: write a running robot's commands, odometry and sensors to a bag."""

import argparse
import sys
from pathlib import Path

from sysid_ros.cli.display import show_next
from sysid_ros.documents import read_yaml
from sysid_ros.errors import InputError
from sysid_ros.messages import IMU, LASER_SCAN
from sysid_ros.report import next_step
from sysid_ros.settings import Settings, complete, gather
from sysid_ros.store.folders import BAG, new_run_folder

PURPOSE = "record a robot's commands, odometry and sensors into a bag"
_CHANNEL = {'command': 'cmd_topic', 'velocity': 'odom_topic'}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the flags for a single channel, such as a motor."""
    for flag, meaning in zip(_CHANNEL, ('command', 'measurement'), strict=True):
        parser.add_argument(
            f'--{flag}', metavar='TOPIC:FIELD', help=f"a single channel's {meaning}"
        )


def run(options: argparse.Namespace) -> int:
    """Run the recorder, and name the command that fits its bag."""
    from sysid_ros.cli.live import run_live

    arguments = dict(options.settings)
    for flag, name in _CHANNEL.items():
        topic = (getattr(options, flag) or '').partition(':')[0]
        if topic and arguments.setdefault(name, topic) != topic:
            raise InputError(f'--{flag} and {name} name different topics. Leave out one.')
    settings = complete('record', gather('record', arguments))
    out = settings.out or str(new_run_folder(settings.name))
    status = run_live(options, arguments | {'out': out})
    if status == 0:
        show_next(_next_step(options, settings, Path(out)), sys.stdout)
    return status


def _next_step(options: argparse.Namespace, settings: Settings, out: Path) -> list[str]:
    """Fit the bag, or record again if it has no odometry, or nothing to compare that with."""
    recorded = _recorded_topics(out / BAG)
    topics = {name: topic for name, topic in settings.topics().items() if topic in recorded}
    commanded = topics.keys() & {'cmd_topic', 'applied_topic'}
    measured = 'reference_topic' in topics or {LASER_SCAN.name, IMU.name} & set(recorded.values())
    channel = {flag: getattr(options, flag) for flag in _CHANNEL}
    if 'odom_topic' not in topics or not (commanded or (measured and settings.odometry)):
        new_out = {'out': next_step.unused_path(str(out))} if settings.out else {}
        return ['record', *next_step.flags(options.settings | channel | new_out)]
    # The bag does not say which of its topics are the optional ones.
    optional = {name: topics[name] for name in topics if name not in ('cmd_topic', 'odom_topic')}
    return next_step.with_out(['fit', str(out / BAG), *next_step.flags(channel | optional)])


def _recorded_topics(bag: Path) -> dict[str, str]:
    """Return the type of each topic of a closed bag that has messages."""
    try:
        metadata = read_yaml(bag / 'metadata.yaml')['rosbag2_bagfile_information']
    except InputError:
        return {}
    entries = metadata['topics_with_message_count']
    topics = [entry['topic_metadata'] for entry in entries if entry['message_count']]
    return {topic['name']: topic['type'] for topic in topics}
