"""Queries of the ROS graph: the publishers and subscribers of a topic, and their QoS."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from rclpy.qos import DurabilityPolicy, LivelinessPolicy, ReliabilityPolicy

from sysid_ros.nodes.common.messages import COMMAND_TYPES
from sysid_ros.safety.faults import Fault

# They listen to any topic, in any type, and move nothing.
_PASSIVE_TOOLS = ('_ros2cli', 'rosbag2_recorder', 'foxglove_bridge', 'rqt_gui', 'plotjuggler')
_NEVER = 10**18  # ns; each middleware has its own huge number for an infinite duration
_NO_NAME = ('_NODE_NAME_UNKNOWN_', '_CREATED_BY_BARE_DDS_APP_')
# A program that uses DDS directly can announce a topic that rclpy refuses to look up.
_VALID_TOPIC = re.compile(r'(?=.{2,247}$)(/[A-Za-z_][A-Za-z0-9_]*)+')


class UnreadableGraph(Fault):
    """rclpy cannot decode a name on the graph."""


class Endpoint(NamedTuple):
    """A publisher or a subscription.

    Attributes:
        strict_qos: The QoS by which a subscription would not match a plain publisher such as ours.
        participant: The GUID prefix of its DDS participant, in hex.
    """

    name: str
    namespace: str
    type: str
    reliable: bool
    strict_qos: tuple[str, ...]
    participant: str

    @property
    def node(self) -> str:
        """The node's full name. Without one, its participant tells it from other nodes."""
        if not self.is_named:
            return f'the unnamed DDS participant {self.participant}'
        return f'{self.namespace.rstrip("/")}/{self.name}'

    @property
    def is_named(self) -> bool:
        """Whether its node is known. That can take a while, and a bare DDS program has none."""
        return self.name not in _NO_NAME

    @property
    def is_foreign(self) -> bool:
        """Whether it belongs to none of our nodes, simulators included."""
        return not self.namespace.endswith('/sysid')

    @property
    def is_passive_tool(self) -> bool:
        """Whether it belongs to a tool that only shows or records topics."""
        return self.name.startswith(_PASSIVE_TOOLS)

    def __str__(self) -> str:
        return f'{self.node} ({self.type.rpartition("/")[2]})'


class Graph:
    """Looks up other people's nodes in the graph. Ours, in any `sysid` namespace, are left out."""

    def __init__(self, node: Any) -> None:
        self._node = node

    def publishers(self, topic: str, *, ours: bool = False) -> list[Endpoint]:
        """Return the publishers of a topic."""
        return _endpoints(_query(self._node.get_publishers_info_by_topic, topic), ours)

    def listeners(self, topic: str) -> list[Endpoint]:
        """Return the subscriptions that could act on a topic."""
        return [
            one for one in self.subscriptions(topic) if not (one.is_passive_tool or _is_ours(one))
        ]

    def subscriptions(self, topic: str) -> list[Endpoint]:
        """Return every subscription to a topic, ours too."""
        return _endpoints(_query(self._node.get_subscriptions_info_by_topic, topic), True)

    def expected_matches(self, topic: str, type_name: str) -> int:
        """Return how many subscriptions a plain publisher must match, to have matched them all."""
        return sum(
            one.type == type_name and not one.strict_qos for one in self.subscriptions(topic)
        )

    def outputs(self, endpoint: Endpoint) -> dict[str, list[str]] | None:
        """Return the types of each topic that an endpoint's node publishes, if it is known."""
        find = self._node.get_publisher_names_and_types_by_node
        try:
            return dict(_query(find, endpoint.name, endpoint.namespace))
        except RuntimeError:  # rcl's: the node has gone, or has no name that is valid in ROS
            return None

    def topics(self, *types: str) -> list[str]:
        """Return the topics that have one of the types."""
        return sorted(
            topic
            for topic, kinds in _query(self._node.get_topic_names_and_types)
            if set(kinds) & set(types) and _VALID_TOPIC.fullmatch(topic)
        )

    def unnamed_on_commands(self) -> set[str]:
        """Return the participants that send or take velocity commands with no known node name."""
        return {
            one.participant
            for topic in self.topics(*COMMAND_TYPES)
            for one in (*self.publishers(topic), *self.subscriptions(topic))
            if not one.is_named
        }

    def feeds_compensator(self, topic: str) -> bool:
        """Tell whether a compensator of ours takes a topic as its input."""
        with suppress(UnreadableGraph):
            return any(o.name == 'compensator' and not o.is_foreign for o in self.listeners(topic))
        return False

    def is_calibrating(self) -> bool:
        """Tell whether a calibrator beside this node has a publisher that could move the robot."""
        own = Endpoint('calibrator', self._node.get_namespace(), '', True, (), '')
        with suppress(UnreadableGraph):
            kinds = (kind for kinds in (self.outputs(own) or {}).values() for kind in kinds)
            return not set(COMMAND_TYPES).isdisjoint(kinds)
        return False

    def command_inputs(self, node: str) -> list[str]:
        """Return the topics on which a node takes velocity commands."""
        return [
            topic
            for topic in self.topics(*COMMAND_TYPES)
            if any(one.node == node for one in self.listeners(topic))
        ]


def _query(query: Callable[..., list[Any]], *arguments: str) -> list[Any]:
    try:
        return query(*arguments)
    except UnicodeDecodeError as error:
        raise UnreadableGraph(
            f'The ROS graph cannot be read, since the name {error.object!r:.80} is not UTF-8. '
            'Rename or stop that node or topic.'
        ) from None


def _endpoints(found: list[Any], ours: bool) -> list[Endpoint]:
    endpoints = (
        Endpoint(
            info.node_name,
            info.node_namespace,
            info.topic_type,
            info.qos_profile.reliability == ReliabilityPolicy.RELIABLE,
            _strict_qos(info.qos_profile),
            bytes(info.endpoint_gid[:12]).hex(),
        )
        for info in found
    )
    return [one for one in endpoints if ours or not _is_ours(one)]


def _strict_qos(qos: Any) -> tuple[str, ...]:
    asked = {
        'transient-local durability': qos.durability == DurabilityPolicy.TRANSIENT_LOCAL,
        'a deadline': 0 < qos.deadline.nanoseconds < _NEVER,
        'manual liveliness': qos.liveliness == LivelinessPolicy.MANUAL_BY_TOPIC,
        'a liveliness lease': 0 < qos.liveliness_lease_duration.nanoseconds < _NEVER,
    }
    return tuple(name for name, wanted in asked.items() if wanted)


def _is_ours(endpoint: Endpoint) -> bool:
    roles = ('calibrator', 'recorder', 'watchdog', 'monitor', 'command_watchdog')
    return not endpoint.is_foreign and endpoint.name in roles
