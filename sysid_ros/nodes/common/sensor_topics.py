"""Finding the robot's sensors and transforms on the graph, among those of other robots."""

import math
import time

from sysid_ros.messages import TF_MESSAGE, Role, types_for
from sysid_ros.nodes.common.graph import Endpoint, Graph, UnreadableGraph
from sysid_ros.nodes.common.messages import ODOMETRY_TYPES, is_installed
from sysid_ros.nodes.common.process import NodeProcess
from sysid_ros.settings import Settings
from sysid_ros.settings.table import SENSOR_TOPICS

_PERIOD = 0.5  # s between looks at the graph


def find_sensors(settings: Settings, graph: Graph) -> dict[str, str]:
    """Return the type of each published sensor topic that is to be recorded.

    A topic that a setting names is the only one of its kind.
    """
    named, found = settings.topics(), {}
    odometries = graph.topics(*ODOMETRY_TYPES)
    searches = [(named.get(name), settings.topic_types(name)) for name in SENSOR_TOPICS]
    for chosen, types in (*searches, (None, types_for(Role.TRANSFORMS, live=True))):
        if not (chosen or settings.odometry):
            continue
        for topic in [chosen] if chosen else graph.topics(*types):
            publishers = [one for one in graph.publishers(topic) if one.type in types]
            if publishers and (chosen or belongs(settings, topic, publishers, odometries)):
                found[topic] = publishers[0].type
    return found


def belongs(
    settings: Settings, topic: str, publishers: list[Endpoint], odometries: list[str]
) -> bool:
    """Tell whether a topic is our robot's, given its publishers and all topics of odometry."""
    if settings.robot != 'floor':
        return all(one.namespace == settings.resolve('sysid') for one in publishers)
    namespace = settings.resolve('')
    if topic in ('/tf', '/tf_static') and namespace != '/':  # robots may share these
        return any(one.node.startswith(namespace) for one in publishers)
    # A namespace within ours is another robot's if it holds odometry, but not our robot's.
    ours = settings.resolve(settings.odom_topic)
    inner = [topic[: end + 1] for end in range(len(namespace), len(topic)) if topic[end] == '/']
    return topic.startswith(namespace) and not any(
        one.startswith(space) and not ours.startswith(space)
        for space in inner
        for one in odometries
    )


class SensorFinder:
    """Keeps looking for the sensors to record, as they come and go."""

    def __init__(self, process: NodeProcess) -> None:
        self._process = process
        self._graph = Graph(process.node)
        self._looked_at = -math.inf
        self._seen: dict[str, str] = {}
        self._settled: dict[str, str] = {}
        self._warned = False

    def topics(self) -> dict[str, str]:
        """Return the type of each topic to record now."""
        if time.monotonic() - self._looked_at >= _PERIOD:
            self._looked_at = time.monotonic()
            self._look()
        return self._settled

    def _look(self) -> None:
        settings = self._process.settings
        try:
            found = find_sensors(settings, self._graph)
        except UnreadableGraph:
            return
        if not self._warned and not all(map(is_installed, found.values())):
            self._warned = True
            self._process.console.warn(
                f'Transforms are not recorded, since {TF_MESSAGE.name} cannot be imported. To '
                "compare the sensors' poses with them, install ros-$ROS_DISTRO-tf2-msgs."
            )
        # Another robot's sensor may be discovered just before its odometry, so look twice.
        before, self._seen = self._seen if settings.robot == 'floor' else found, found
        self._settled = {
            topic: kind for topic, kind in found.items() if topic in before and is_installed(kind)
        }
