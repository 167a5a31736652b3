"""Keeps a simulated run away from a real robot that uses the same namespace.

Discovery can take any time, so no wait at the start is long enough. But a message reaches only
the subscriptions that its publisher has matched. So each message waits until all of those are
known to be harmless. DDS cannot check and publish in one step, so a base that matches between the
two gets that one command. The calibrator then sends zero on its next tick.
"""

import math
import time
from typing import Any

from sysid_ros.nodes.common.graph import Endpoint, Graph, UnreadableGraph
from sysid_ros.nodes.common.messages import COMMAND_TYPES, ODOMETRY_TYPES
from sysid_ros.safety.faults import RealRobotDetected
from sysid_ros.settings import Settings

_RESERVED = ('sim', 'gazebo')  # last parts of a namespace that no real robot would have
_FIRST_DISCOVERY = 4.0  # s of discovery in any other; Fast DDS announces a node every 3 s
_SETTLE = 0.5  # s for the rest of a new listener's node to be discovered
_OBSERVER_TIMEOUT = 3.0  # s for a listener to show that it only watches
_NAME_TIMEOUT = 10.0  # s for an endpoint's node to be named, since it may be ours
_SCAN_PERIOD = 0.1  # s between two looks at the whole graph
_STANDARD_TOPICS = {'/rosout', '/parameter_events'}


class SimIsolation:
    """Decides from the ROS graph when a simulated run may publish. With `robot:=floor`: always."""

    def __init__(self, node: Any, settings: Settings) -> None:
        self._settings = settings
        self._graph = Graph(node)
        self._commands = settings.resolve(settings.cmd_topic)
        self._odometry = settings.resolve(settings.odom_topic)
        self._reserved = settings.namespace.rpartition('/')[2] in _RESERVED
        self._opens_at = time.monotonic() + (_SETTLE if self._reserved else _FIRST_DISCOVERY)
        self._scanned_at = -math.inf
        self._known: dict[tuple[str, Endpoint], float] = {}  # listeners, and since when
        self._suspects: dict[str, float] = {}  # signs of a robot, and since when

    def may_publish(self, publisher: Any = None) -> bool:
        """Tell whether `publisher` may send one message now.

        Raise RealRobotDetected if it never may.
        """
        if self._settings.robot == 'floor':
            return True
        try:
            return self._may_publish(publisher)
        except UnreadableGraph as error:
            raise RealRobotDetected(f'A real robot cannot be ruled out. {error}') from None

    def _may_publish(self, publisher: Any) -> bool:
        now = time.monotonic()
        if now - self._scanned_at >= _SCAN_PERIOD:
            self._scan_graph(now)
        if self._suspects or now < self._opens_at:
            return False
        if publisher is None:
            return True
        topic = publisher.topic_name
        everyone = self._graph.subscriptions(topic)
        return publisher.get_subscription_count() <= len(everyone) and all(
            self._scanned_at - self._known.get((topic, one), now) >= _SETTLE
            for one in everyone
            if one.is_foreign and not one.is_passive_tool
        )

    def _scan_graph(self, now: float) -> None:
        graph, signs = self._graph, dict[str, float]()
        for topic in graph.topics(*ODOMETRY_TYPES):
            if topic.startswith(f'/{self._settings.namespace}/') and '/sysid/' not in topic:
                for one in graph.publishers(topic):
                    if one.is_foreign:
                        sign = f'{one.node} publishes odometry on {topic}'
                        signs[sign] = 0.0 if one.is_named else _NAME_TIMEOUT
        listeners = [
            (topic, one)
            for topic in (self._commands, self._odometry)
            for one in graph.listeners(topic)
            if one.is_foreign
        ]
        for topic, one in listeners:
            if not (self._reserved or self._is_observer(topic, one)):
                signs[f'{one.node} may act on {topic}'] = (
                    _OBSERVER_TIMEOUT if one.is_named else _NAME_TIMEOUT
                )
        self._known = {key: self._known.get(key, now) for key in listeners}
        self._suspects = {sign: self._suspects.get(sign, now) for sign in signs}
        self._scanned_at = now
        for sign, timeout in signs.items():
            if now - self._suspects[sign] >= timeout:
                raise RealRobotDetected(self._refusal(sign))

    def _is_observer(self, topic: str, listener: Endpoint) -> bool:
        """Tell whether a subscriber only watches the run, and cannot be a base.

        A base may publish nothing at all, but it has no use for odometry or our results.
        """
        outputs = self._graph.outputs(listener)
        if outputs is None:
            return False
        if topic == self._odometry:
            published = {kind for kinds in outputs.values() for kind in kinds}
            return published.isdisjoint((*ODOMETRY_TYPES, *COMMAND_TYPES))
        ours = (self._settings.resolve(f'sysid/{n}') for n in ('parameters', 'estimate', 'status'))
        return outputs.keys() <= _STANDARD_TOPICS and any(
            one.node == listener.node
            for other in (self._odometry, *ours)
            for one in self._graph.listeners(other)
        )

    def _refusal(self, sign: str) -> str:
        namespace, robot = self._settings.namespace, self._settings.robot
        return (
            f'This run is simulated (robot is {robot}), but /{namespace} seems to hold a real '
            f'robot: {sign}. To use that robot, add robot:=floor. To simulate one, pick another '
            f'namespace, such as {"other" if self._reserved else namespace}/{robot}.'
        )
