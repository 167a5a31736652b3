"""The recorder node: writes commands, odometry and sensors to a bag, alone or in a calibration."""

import re
import sys
import time
from functools import partial
from pathlib import Path
from typing import Any

from sysid_ros.errors import InputError, RunError
from sysid_ros.logs.recordings import Owner
from sysid_ros.logs.rotation import RotatingWriter
from sysid_ros.messages import Role, types_for
from sysid_ros.nodes.common.discovery import explain_silence, type_on_graph
from sysid_ros.nodes.common.graph import Graph
from sysid_ros.nodes.common.heartbeat import GRACE, Heartbeat
from sysid_ros.nodes.common.process import NodeProcess, run_node
from sysid_ros.nodes.common.sensor_topics import SensorFinder
from sysid_ros.nodes.common.topic_recorder import TopicRecorder
from sysid_ros.report import next_step
from sysid_ros.store.folders import BAG, new_run_folder, robot_folder

_POLL = 0.05  # s between looks at the graph
_HINT_AFTER = 5.0  # s without a message on a topic
_RATE_WINDOW = (2.0, 5.0)  # s after the first message, between which the data rate is measured
_QUIET = 0.2  # s for the last messages to come in
_CALIBRATOR_TIMEOUT = 10.0  # s of silence from the calibrator
_DATED = re.compile(r'\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d(_\d+)?')


def record_run(process: NodeProcess, bag: TopicRecorder) -> int:
    """Record the topics that the calibrator names, until it releases us."""
    heartbeat = Heartbeat(process, leader=False, period=0.2)
    try:
        try:
            _record_requested(process, bag, heartbeat)
        finally:
            bag.close()
        reply: dict[str, Any] = {'state': 'closed', 'bag': str(bag.folder)}
    except InputError as error:
        reply = {'state': 'failed', 'reason': str(error), 'final': True}
    # Repeat the last reply until the calibrator has received it and stops sending.
    end = time.monotonic() + GRACE
    while heartbeat.silence('calibrator') < 0.3 and time.monotonic() < end:
        heartbeat.send(**reply)
        process.spin_for(_POLL)
    return 0 if reply['state'] == 'closed' else 3


def _record_requested(process: NodeProcess, bag: TopicRecorder, heartbeat: Heartbeat) -> None:
    events = process.settings.resolve('sysid/events')
    sensors, released_at = SensorFinder(process), None
    while True:
        bag.run(_POLL)
        request = heartbeat.last('calibrator')
        required = request.get('topics', {})
        if request.get('state') == 'released':
            released_at = released_at or time.monotonic()
            complete = bag.counts.get(events, 0) >= request['events']
            if time.monotonic() - released_at > (_QUIET if complete else GRACE / 2):
                _drain(process, bag)
                return
        elif process.interrupted_for(GRACE if heartbeat.silence('calibrator') < 1 else 0) or (
            request and heartbeat.silence('calibrator') > _CALIBRATOR_TIMEOUT
        ):
            return
        elif required:
            for topic, type_name in required.items():
                if topic not in bag.counts:
                    bag.add(topic, type_name)
            bag.set_sensors(sensors.topics())
        if process.interruption and not released_at:
            heartbeat.send(state='failed', reason=process.interruption)
        else:
            silent = [topic for topic in required if not bag.counts.get(topic)]
            heartbeat.send(
                state='ready' if bag.counts and not silent else 'starting', silent=silent
            )


def _drain(process: NodeProcess, bag: TopicRecorder) -> None:
    """Record what is still queued. The built-in robot has stopped by now, so that has an end."""
    before = -1
    while process.settings.robot == 'sim' and before != sum(bag.counts.values()):
        before = sum(bag.counts.values())
        bag.run(_QUIET)


class _CapacityNote:
    """Measures the data rate of a recording, and says once how long `max_disk` lasts."""

    def __init__(self, process: NodeProcess, bag: TopicRecorder) -> None:
        self._process, self._bag = process, bag
        self._began: float | None = None
        self._samples: list[tuple[float, int]] = []

    def update(self) -> None:
        """Call this often, from the first message on."""
        now, samples = time.monotonic(), self._samples
        self._began = self._began or now
        if len(samples) == 2 or now - self._began < _RATE_WINDOW[len(samples)]:
            return
        if samples and self._bag.written == samples[0][1]:
            return  # too little data to measure, so far
        samples.append((now, self._bag.written))
        if len(samples) == 2:
            (start, before), (end, after) = samples
            hourly, cap = (after - before) / (end - start) * 3600, self._process.settings.max_disk
            topics = ', '.join(topic for topic, count in self._bag.counts.items() if count)
            self._process.console.note(
                f'The bag grows by {hourly / 1e6:.0f} MB an hour, with {topics}. So max_disk, '
                f'{cap / 1e6:.0f} MB, holds the last {float(f"{cap / hourly:.2g}"):g} hours.'
            )


def record_alone(process: NodeProcess, bag: TopicRecorder) -> int:
    """Record until a signal comes or `duration` has passed."""
    settings, graph, console = process.settings, Graph(process.node), process.console
    wanted = {topic: settings.topic_types(name) for name, topic in settings.topics().items()}
    for topic in map(settings.resolve, (settings.cmd_topic, settings.odom_topic)):
        wanted[topic] += types_for(Role.CHANNEL, live=True)
    console.note(f'Recording {", ".join(wanted)}. Ctrl-C ends it.')
    sensors, capacity = SensorFinder(process), _CapacityNote(process, bag)
    start, hinted = time.monotonic(), False
    try:
        while not process.interruption and time.monotonic() - start < settings.duration:
            for topic in wanted.keys() - bag.counts.keys():
                if type_name := type_on_graph(graph, topic, wanted[topic]):
                    bag.add(topic, type_name)
            bag.run(_POLL)
            if any(bag.counts.values()):  # sensors alone make no bag
                bag.set_sensors(
                    {t: kind for t, kind in sensors.topics().items() if t not in wanted}
                )
                capacity.update()
            if not hinted and time.monotonic() - start > _HINT_AFTER:
                hinted = True
                for topic in wanted:
                    if not bag.counts.get(topic):
                        console.warn(explain_silence(graph, topic, wanted[topic]))
        bag.run(_QUIET)
    finally:
        bag.close()
    if not any(bag.counts.values()):
        raise RunError('No message was recorded. Check cmd_topic, odom_topic and ROS_DOMAIN_ID.')
    counts = ', '.join(f'{bag.counts.get(topic, 0)} on {topic}' for topic in wanted | bag.counts)
    step = ['fit', next_step.as_argument(bag.folder)]
    # Such a bag has no events to say which topic is which.
    for name, topic in settings.topics().items():
        if name not in ('cmd_topic', 'odom_topic') and bag.counts.get(topic):
            step += next_step.flags({name: topic})
    console.note(f'Recorded {counts}.')
    if not next_step.is_under_sysid_command():
        console.note(next_step.line(step))
    return 0


def _run(process: NodeProcess) -> int:
    settings = process.settings
    out = Path(settings.out or new_run_folder(settings.name))
    if process.command == 'calibrate':
        return record_run(process, TopicRecorder(process, out / BAG))
    open_bag = partial(
        RotatingWriter,
        cap=settings.max_disk,
        owner=Owner(settings.name, settings.use_sim_time),
        # A folder that the user has named stands alone: no other recorder deletes from it.
        pooled=out.parent == robot_folder(settings.name) and bool(_DATED.fullmatch(out.name)),
        tell=process.console.warn,
    )
    return record_alone(process, TopicRecorder(process, out / BAG, open_bag))


def main() -> int:
    """Run the recorder node, and return its exit status."""
    return run_node('recorder', _run, 'record')


if __name__ == '__main__':
    sys.exit(main())
