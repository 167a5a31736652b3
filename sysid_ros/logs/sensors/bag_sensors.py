"""Read a bag's sensors in a second pass, over the stretches that its odometry suggests."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from sysid_ros.data.sensor_log import PoseTrack, SensorLog
from sysid_ros.data.streams import Integers, Mask, Stream
from sysid_ros.errors import InputError
from sysid_ros.logs.bags import cdr
from sysid_ros.logs.bags.bag import Bag, read_bag
from sysid_ros.logs.bags.cdr_sensors import SENSOR_TYPES, decode_sensor
from sysid_ros.logs.clock import SECOND
from sysid_ros.logs.records import Batch, ReadReport, SensorSamples, Topic
from sysid_ros.logs.sensors import poses, stretches, tracks
from sysid_ros.logs.sensors.choice import SensorTopics, is_static
from sysid_ros.logs.sensors.frames import FrameTree
from sysid_ros.logs.sensors.stretches import FEWEST_SAMPLES
from sysid_ros.logs.sensors.timeline import TimedValues, Timeline, timelines
from sysid_ros.messages import TF_MESSAGE
from sysid_ros.text import listing

_MARGIN = 2 * SECOND  # of receive time that is read at each end of a stretch
_ALL_TRANSFORMS = 5 * SECOND  # at the start of a stretch, in which all of /tf is read
_ONE_IN = 23  # messages of /tf after that; a prime, so that it falls in step with no rate


def read_sensors(
    bag: Bag,
    chosen: SensorTopics,
    topic: Topic,
    odometry: Stream,
    reference: Stream | None,
    report: ReadReport,
) -> tuple[SensorLog, ...]:
    """Return the stretches of a bag. What is wrong with a sensor becomes one of their findings.

    `odometry` holds the messages of `topic`, and `reference` those of `chosen.pose` if the first
    pass decoded them. `report` has what the choice of topics found.
    """
    if not (chosen.scan or chosen.imu or chosen.pose or chosen.map or report.findings):
        return ()
    frame, base = (*bag.frames.get(topic, ()), '', '')[:2]
    clocks, paths = [], []
    for one in timelines(poses.motion_samples(odometry), topic.name, report):
        path = poses.odometry_track(
            topic.name, TimedValues(one.times, one.samples.values, 0, frame)
        )
        if len(path.times) >= FEWEST_SAMPLES:
            clocks.append(one)
            paths.append(path)
    if not paths:
        return ()
    budget = stretches.WITH_SCANS if chosen.scan else stretches.WITHOUT_SCANS
    spans = stretches.choose_spans(paths, budget, report)
    windows = [[clocks[number].received_at(time) for time in ends] for number, *ends in spans]
    sensors = _SensorPass(chosen, np.array(windows), frame, base, report)
    if chosen.pose and reference is not None:
        own = poses.motion_samples(reference, (*bag.frames.get(chosen.pose, ()), '')[0])
        sensors.groups[chosen.pose] = [own[sensors.during(chosen.pose, own.received)]]
    sensors.read(bag.path)
    whole = {n: sensors.log(clocks[n], paths[n]) for n in sorted({span.number for span in spans})}
    logs = [stretches.cut(whole[span.number], span) for span in spans]
    _note_unusable(logs, chosen, report)
    return stretches.with_findings(logs, report)


class _SensorPass:
    """The decoded messages of the chosen topics within `windows` of receive time, shape (k, 2)."""

    def __init__(
        self, chosen: SensorTopics, windows: Integers, frame: str, base: str, report: ReadReport
    ) -> None:
        self._chosen, self._frame, self._base, self._report = chosen, frame or 'odom', base, report
        windows = windows[np.argsort(windows[:, 0])]
        self._starts = windows[:, 0] - _MARGIN
        self._ends = np.maximum.accumulate(windows[:, 1]) + _MARGIN
        self._tree = FrameTree()
        self._malformed: Counter[str] = Counter()
        self.groups: dict[Topic, list[SensorSamples]] = {}

    def during(self, topic: Topic, received: Integers) -> Mask:
        """Return which of a topic's messages are worth decoding."""
        if is_static(topic):
            return np.ones(len(received), bool)
        window = np.searchsorted(self._starts, received, side='right') - 1
        kept: Mask = (window >= 0) & (received <= self._ends[window])
        if topic.type == TF_MESSAGE.name and topic not in self._chosen.map:
            # A sample shows which transforms are fixed.
            kept &= (received <= self._starts[window] + _ALL_TRANSFORMS) | (received % _ONE_IN == 0)
        return kept

    def read(self, path: Path) -> None:
        """Decode the topics that are not in `groups` yet."""
        chosen = self._chosen
        wanted = {chosen.scan, chosen.imu, chosen.joints, chosen.pose, *chosen.map}
        wanted |= set(chosen.transforms if chosen.scan or chosen.imu else ())
        wanted -= {None, *self.groups}
        try:
            if wanted:
                read_bag(path, wanted.__contains__, ReadReport(), self.during, self._take)
        except (InputError, OSError) as error:
            self._report.warn('sensors', f'The sensors could not be read to the end. {error}')
        for name, count in self._malformed.items():
            if count:
                self._report.inform('messages', f'{count} messages on {name} are malformed.')

    def _take(self, batch: Batch) -> None:
        topic = batch.topic
        if topic.type in SENSOR_TYPES:
            groups = decode_sensor(batch)
        else:
            groups = [poses.motion_samples(cdr.decode(batch))]
        if topic.type == TF_MESSAGE.name:
            for group in groups:
                self._tree.add(group, is_static(topic))
            is_map = topic in self._chosen.map
            groups = [group for group in groups if is_map and group.names == (self._frame,)]
        else:
            self._malformed[topic.name] += len(batch.order) - sum(map(len, groups))
        self.groups.setdefault(topic, []).extend(groups)

    @cached_property
    def _joints(self) -> dict[str, SensorSamples]:
        topic = self._chosen.joints
        return tracks.by_joint(self.groups.pop(topic, []) if topic else [])

    @cached_property
    def _samples(self) -> dict[Topic, SensorSamples]:
        """Each topic's samples in its commonest frame: two sensors may share a topic."""
        found = {}
        for topic in sorted(self.groups.keys() - {self._chosen.joints}):
            groups, sizes = self.groups.pop(topic), Counter[str]()
            for group in groups:
                sizes[group.frame] += len(group)
            for frame, _ in sizes.most_common(1):
                found[topic] = SensorSamples.join([one for one in groups if one.frame == frame])
                if others := sorted(sizes.keys() - {frame}):
                    self._report.inform(
                        'topics',
                        f'Of {topic.name}, the frame {frame} is used, not {listing(others, 5)}.',
                    )
        return found

    def log(self, timeline: Timeline, odometry: PoseTrack) -> SensorLog:
        """Return all that was read of one timeline."""
        chosen, base = self._chosen, self._base or 'base_link'
        log = SensorLog(odometry=odometry, base_frame=self._base)

        def timed(topic: Topic) -> TimedValues | None:
            if topic not in self._samples:
                return None
            found = timeline.by_stamps(self._samples[topic], topic.name, self._report)
            return found if len(found.times) >= FEWEST_SAMPLES else None

        if chosen.scan and (own := timed(chosen.scan)):
            mounting = self._tree.mounting(own.frame, base)
            log = replace(log, scans=tracks.scan_track(chosen.scan.name, own, mounting))
        if chosen.imu and (own := timed(chosen.imu)):
            mounting = self._tree.mounting(own.frame, base)
            log = replace(log, gyro=tracks.gyro_track(chosen.imu.name, own, mounting))
        if chosen.joints:
            name = chosen.joints.name
            joints = {j: timeline.by_stamps(s, name, self._report) for j, s in self._joints.items()}
            log = replace(log, joints=tracks.joint_track(name, joints))
        for topic in filter(self._samples.__contains__, chosen.map):
            # A localiser dates its transform into the future.
            transform = timeline.by_receive_time(self._samples[topic])
            track = poses.localised_track(topic.name, transform, odometry)
            if len(track.times) >= FEWEST_SAMPLES:
                return replace(log, reference=track)
        if chosen.pose and (own := timed(chosen.pose)):
            log = replace(log, reference=poses.reference_track(chosen.pose, own))
        return log


def _note_unusable(logs: Sequence[SensorLog], chosen: SensorTopics, report: ReadReport) -> None:
    """Say which topics gave nothing. A localiser that nobody named may be absent or idle."""
    pose, transform = (chosen.pose, *chosen.map, None)[:2] if chosen.named else (None, None)
    for topic, track, lacking, option in (
        (chosen.scan, 'scans', 'scans with returns', 'scan'),
        (chosen.imu, 'gyro', 'angular velocity that changes', 'imu'),
        (chosen.joints, 'joints', 'positions or velocities', 'joints'),
        (pose, 'reference', 'pose that changes', 'reference'),
        (transform, 'reference', 'map to odom transform that changes', 'reference'),
    ):
        if topic and not any(getattr(log, track) for log in logs):
            (report.inform if track == 'joints' else report.warn)(
                'sensors',
                f'{topic.name} has no {lacking} while there is odometry, so it is not used. Check '
                f'its publisher, or give another --{option}-topic.',
            )
