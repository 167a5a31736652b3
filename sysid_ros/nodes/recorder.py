"""The recorder: commands and odometry into a rosbag2, alone or for the calibrator."""

import re
import shlex
import sys
import time
from functools import partial
from pathlib import Path
from typing import Any

from sysid_ros.errors import InputError, RunError
from sysid_ros.logs.recordings import Owner
from sysid_ros.logs.rotation import RotatingWriter
from sysid_ros.nodes.common.discovery import explain_silence, type_on_graph
from sysid_ros.nodes.common.graph import Graph
from sysid_ros.nodes.common.heartbeat import GRACE, Heartbeat
from sysid_ros.nodes.common.messages import (
    COMMAND_TYPES,
    IMU,
    ODOMETRY,
    POSE_STAMPED,
    TWIST_STAMPED,
)
from sysid_ros.nodes.common.process import NodeProcess, run_node
from sysid_ros.nodes.common.topic_recorder import TopicRecorder
from sysid_ros.settings import Settings
from sysid_ros.store.folders import BAG, new_run_folder, robot_folder

_REFERENCE_TYPES = (ODOMETRY, IMU, POSE_STAMPED, TWIST_STAMPED)
_POLL = 0.05  # s between looks at the graph
_HINT_AFTER = 5.0  # s without a message on a topic
_QUIET = 0.2  # s for the last messages to come in
_ABANDONED = 10.0  # s of silence from the calibrator
_DATED = re.compile(r'\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d(_\d+)?')


def record_run(session: NodeProcess, tape: TopicRecorder) -> int:
    """Record the topics that the calibrator names, until it releases us."""
    crew = Heartbeat(session, leader=False, beat=0.2)
    try:
        try:
            _follow(session, tape, crew)
        finally:
            tape.close()
        report: dict[str, Any] = {'state': 'closed', 'bag': str(tape.folder)}
    except InputError as error:
        report = {'state': 'failed', 'reason': str(error), 'final': True}
    # Repeat the last word until the calibrator has heard it and fallen silent.
    end = time.monotonic() + GRACE
    while crew.silence('calibrator') < 0.3 and time.monotonic() < end:
        crew.say(**report)
        session.spin_for(_POLL)
    return 0 if report['state'] == 'closed' else 3


def _follow(session: NodeProcess, tape: TopicRecorder, crew: Heartbeat) -> None:
    events = session.settings.resolve('sysid/events')
    released_at = None
    while True:
        tape.run(_POLL)
        orders = crew.last('calibrator')
        if orders.get('state') == 'released':
            released_at = released_at or time.monotonic()
            complete = tape.counts.get(events, 0) >= orders['events']
            if time.monotonic() - released_at > (_QUIET if complete else GRACE / 2):
                _drain(session, tape)
                return
        elif session.interrupted_for(GRACE if crew.silence('calibrator') < 1 else 0) or (
            orders and crew.silence('calibrator') > _ABANDONED
        ):
            return
        else:
            for topic, type_name in orders.get('topics', {}).items():
                if topic not in tape.counts:
                    tape.add(topic, type_name)
        if session.interruption and not released_at:
            crew.say(state='failed', reason=session.interruption)
        else:
            silent = [topic for topic, count in tape.counts.items() if not count]
            crew.say(state='ready' if tape.counts and not silent else 'starting', silent=silent)


def _drain(session: NodeProcess, tape: TopicRecorder) -> None:
    """Take what is still queued. The built-in robot has stopped by now, so that has an end."""
    before = -1
    while session.settings.robot == 'sim' and before != sum(tape.counts.values()):
        before = sum(tape.counts.values())
        tape.run(_QUIET)


def record_alone(session: NodeProcess, tape: TopicRecorder) -> int:
    """Record until a signal comes or `duration` has passed."""
    settings, graph, console = session.settings, Graph(session.node), session.console
    wanted = _wanted(settings)
    console.note(f'Recording {", ".join(wanted)}. Ctrl-C ends it.')
    start, hinted = time.monotonic(), False
    try:
        while not session.interruption and time.monotonic() - start < settings.duration:
            for topic in wanted.keys() - tape.counts.keys():
                if type_name := type_on_graph(graph, topic, wanted[topic]):
                    tape.add(topic, type_name)
            tape.run(_POLL)
            if not hinted and time.monotonic() - start > _HINT_AFTER:
                hinted = True
                for topic in wanted:
                    if not tape.counts.get(topic):
                        console.note(explain_silence(graph, topic, wanted[topic]))
        tape.run(_QUIET)
    finally:
        tape.close()
    if not any(tape.counts.values()):
        raise RunError('No message was recorded. Check cmd_topic, odom_topic and ROS_DOMAIN_ID.')
    counts = ', '.join(f'{tape.counts.get(topic, 0)} on {topic}' for topic in wanted)
    command = ['sysid', 'fit', str(tape.folder)]
    # Such a bag has no events to say which topic is which.
    for name in ('applied_topic', 'reference_topic'):
        if (topic := getattr(settings, name)) and tape.counts.get(settings.resolve(topic)):
            command += [f'--{name.replace("_", "-")}', settings.resolve(topic)]
    console.note(f'Recorded {counts}. To calibrate from them: {shlex.join(command)}')
    return 0


def _wanted(settings: Settings) -> dict[str, tuple[str, ...]]:
    """The topics to record, with the types that each may have."""
    fixed = tuple(kind for kind in COMMAND_TYPES if kind.endswith(f'/{settings.cmd_type}'))
    topics = {
        settings.cmd_topic: fixed or COMMAND_TYPES,
        settings.odom_topic: (ODOMETRY,),
        settings.applied_topic: COMMAND_TYPES,
    }
    topics.setdefault(settings.reference_topic, _REFERENCE_TYPES)
    return {settings.resolve(topic): types for topic, types in topics.items() if topic}


def _work(session: NodeProcess) -> int:
    settings = session.settings
    out = Path(settings.out or new_run_folder(settings.name))
    if session.command == 'calibrate':
        return record_run(session, TopicRecorder(session, out / BAG))
    open_bag = partial(
        RotatingWriter,
        cap=settings.max_disk,
        owner=Owner(settings.name, settings.use_sim_time),
        # A folder that the user has named stands alone: no other recorder deletes from it.
        pooled=out.parent == robot_folder(settings.name) and bool(_DATED.fullmatch(out.name)),
        tell=session.console.note,
    )
    return record_alone(session, TopicRecorder(session, out / BAG, open_bag))


def main() -> int:
    """Be the recorder's process."""
    return run_node('recorder', _work, 'record')


if __name__ == '__main__':
    sys.exit(main())
