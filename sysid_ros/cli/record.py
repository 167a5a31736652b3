"""`sysid record`: write a running robot's commands and odometry to a bag."""

import argparse
import sys
from pathlib import Path

from sysid_ros.cli.display import show_next
from sysid_ros.documents import read_yaml
from sysid_ros.errors import InputError
from sysid_ros.report import next_step
from sysid_ros.settings import Settings, complete, gather
from sysid_ros.store.folders import BAG, new_run_folder

PURPOSE = "record a robot's commands and odometry into a bag"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's own flags: it has only settings."""


def run(options: argparse.Namespace) -> int:
    """Run the recorder, and name the command that fits its bag."""
    from sysid_ros.cli.live import run_live

    settings = complete('record', gather('record', options.settings))
    out = settings.out or str(new_run_folder(settings.name))
    status = run_live(options, options.settings | {'out': out})
    if status == 0:
        show_next(_next_step(options, settings, Path(out)), sys.stdout)
    return status


def _next_step(options: argparse.Namespace, settings: Settings, out: Path) -> list[str]:
    """Fit the bag, or record again if it lacks commands or odometry."""
    recorded = _recorded_topics(out / BAG)
    topics = {
        name: settings.resolve(topic)
        for name in ('cmd_topic', 'odom_topic', 'applied_topic', 'reference_topic')
        if (topic := getattr(settings, name)) and settings.resolve(topic) in recorded
    }
    if 'odom_topic' not in topics or not topics.keys() & {'cmd_topic', 'applied_topic'}:
        new_out = {'out': next_step.unused_path(str(out))} if settings.out else {}
        return ['record', *next_step.flags(options.settings | new_out)]
    # The bag does not say which of its topics are the optional ones.
    optional = {name: topics.get(name) for name in ('applied_topic', 'reference_topic')}
    return next_step.with_out(['fit', str(out / BAG), *next_step.flags(optional)])


def _recorded_topics(bag: Path) -> set[str]:
    """Return the topics of a closed bag that have messages."""
    try:
        metadata = read_yaml(bag / 'metadata.yaml')['rosbag2_bagfile_information']
    except InputError:
        return set()
    entries = metadata['topics_with_message_count']
    return {entry['topic_metadata']['name'] for entry in entries if entry['message_count']}
