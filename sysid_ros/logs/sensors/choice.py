"""Choose which of a bag's topics are the robot's scan, IMU, joint states, transforms and pose.

A topic that the user named wins, then the one that the run recorded, then the evident one.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from sysid_ros.data.recorded_run import RecordedRun
from sysid_ros.logs import topics
from sysid_ros.logs.records import ReadReport, Topic
from sysid_ros.logs.topics import TopicRole, TopicSelection
from sysid_ros.messages import IMU, POSE_WITH_COVARIANCE, TF_MESSAGE, Role
from sysid_ros.text import shortened

_SCAN = TopicRole(Role.SCAN, 'scan', '--scan-topic', 'scan')
_IMU = TopicRole(Role.IMU, 'IMU', '--imu-topic', 'imu imu/data imu/data_raw')
_JOINTS = TopicRole(Role.JOINTS, 'joint states', '--joints-topic', 'joint_states')
_POSE = TopicRole(Role.REFERENCE, 'reference', '--reference-topic', 'amcl_pose pose')

_DERIVED = re.compile('merge|filter|fused|combined|multi|virtual|depth', re.IGNORECASE)
# A first part of a name with one of these words is a part of a robot, and not a robot.
_COMPONENT = re.compile(
    'controller|drive|odom|wheel|base|platform|imu|scan|lidar|laser|sensor|camera|joint|slam',
    re.IGNORECASE,
)


@dataclass(frozen=True)
class SensorTopics:
    """The topics of one robot's sensors.

    Attributes:
        pose: The reference, or a localiser's pose in case `map` shows nothing.
        map: The topics in which to look for the map to odom transform.
        transforms: The topics of transforms, static or not.
        named: Whether the user or the run named `pose` or `map`.
    """

    scan: Topic | None
    imu: Topic | None
    joints: Topic | None
    pose: Topic | None
    map: tuple[Topic, ...]
    transforms: tuple[Topic, ...]
    named: bool


class TopicChooser:
    """Chooses among a bag's topics for the robot that publishes `odometry`."""

    def __init__(
        self,
        counts: Counter[Topic],
        origin: str,
        odometry: Topic,
        run: RecordedRun,
        report: ReadReport,
    ) -> None:
        self._counts, self._origin = counts, origin
        self._settings, self._report = run.get('settings') or {}, report
        self._home = _namespaces(odometry.name)

    def choose(self, named: TopicSelection, reference: Topic | None) -> SensorTopics:
        """Return the topics. `reference` is the one that the user or the run named, if any."""
        scan = self._sensor(_SCAN, named.scan, 'scan_topic')
        is_gyro = bool(reference and reference.type == IMU.name)
        imu = reference if is_gyro and not named.imu else self._sensor(_IMU, named.imu, 'imu_topic')
        reference = None if is_gyro else reference
        transforms = [
            topic
            for topic in self._evident((TF_MESSAGE.name,))
            if topic.name.split('/')[-1] in ('tf', 'tf_static')
        ]
        pose, maps = reference, []
        if reference and reference.type == TF_MESSAGE.name:
            pose, maps = None, [reference]
        elif not reference and not scan:
            maps = [topic for topic in transforms if not is_static(topic)]
            poses = self._evident((POSE_WITH_COVARIANCE.name,))
            pose = self._best(_POSE, [topic for topic in poses if _is_usual(topic, _POSE)])
        # Wheel angles are of use only beside an outside measure.
        used = scan or imu or pose or maps or named.joints
        joints = self.joints(named) if used else None
        return SensorTopics(
            scan, imu, joints, pose, tuple(maps), tuple(transforms), bool(reference)
        )

    def joints(self, named: TopicSelection) -> Topic | None:
        """Return the topic of the robot's joint states."""
        return self._sensor(_JOINTS, named.joints, 'joints_topic')

    def _sensor(self, role: TopicRole, name: str | None, setting: str) -> Topic | None:
        if name:
            found = topics.candidates(self._counts, self._origin, role, name)
        elif name := self._recorded(setting):
            typed = [topic for topic in sorted(self._counts) if topic.type in role.types]
            found = [topic for topic in typed if topics.matches(topic, name)]
            found = [t for t in found if name.startswith('/') or not self._is_foreign(t)]
        else:
            return self._best(role, self._evident(role.types))
        best = self._best(role, [topic for topic in found if self._counts[topic]])
        if not best:
            # Without wheel angles the odometry is still calibrated.
            (self._report.inform if role is _JOINTS else self._report.warn)(
                'topics',
                f'Nothing was recorded on {shortened(name)}, the topic of the {role.noun}. Check '
                f'that it is published, or give another {role.option}.',
            )
        return best

    def _recorded(self, setting: str) -> str | None:
        """The run's topic, in full if the bag has it in the run's namespace."""
        name, space = self._settings.get(setting), self._settings.get('namespace')
        if not isinstance(name, str) or not name or name.startswith('/'):
            return name if isinstance(name, str) else None
        full = '/' + f'{space or ""}/{name}'.lstrip('/')
        return full if any(topics.matches(topic, full) for topic in self._counts) else name

    def _evident(self, types: Sequence[str]) -> list[Topic]:
        found = [t for t, count in sorted(self._counts.items()) if count and t.type in types]
        return [topic for topic in found if not self._is_foreign(topic)]

    def _shared(self, topic: Topic) -> int:
        """How many of the odometry's namespaces a topic is in."""
        own = _namespaces(topic.name)
        return sum(own[:depth] == self._home[:depth] for depth in range(1, len(own) + 1))

    def _is_foreign(self, topic: Topic) -> bool:
        """Whether a topic is in another robot's namespace."""
        own, shared = _namespaces(topic.name), self._shared(topic)
        if shared == len(own):
            return False
        if (
            not shared
            and self._home
            and not any(_COMPONENT.search(n[0]) for n in (own, self._home))
        ):
            return True
        branch = own[: shared + 1]
        return not _COMPONENT.search(branch[-1]) and any(
            _namespaces(other.name)[: shared + 1] == branch
            and other.name.split('/')[-1] in (topics.ODOMETRY.usual, topics.COMMAND.usual)
            for other in self._counts
        )

    def _best(self, role: TopicRole, found: list[Topic]) -> Topic | None:
        def rank(topic: Topic) -> tuple[int, ...]:
            own, raw = not self._is_foreign(topic), not _DERIVED.search(topic.name)
            usual, depth = _is_usual(topic, role), len(_namespaces(topic.name))
            return own, self._shared(topic), raw, usual, -depth * usual, self._counts[topic]

        best = max(found, key=rank, default=None)
        if best and (others := [topic.name for topic in found if topic != best]):
            topics.note_choice(role, best, others, self._report)
        return best


def is_static(topic: Topic) -> bool:
    """Whether a topic holds latched transforms, which count whenever they were received."""
    return topic.name.endswith('tf_static')


def _namespaces(name: str) -> list[str]:
    return name.strip('/').split('/')[:-1]


def _is_usual(topic: Topic, role: TopicRole) -> bool:
    return any(topics.matches(topic, name) for name in role.usual.split())
