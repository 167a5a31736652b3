"""Checks of the ROS graph before anything moves. Each raises a Fault with the remedy."""

import time
from dataclasses import dataclass

from sysid_ros.bases.drives import ACKERMANN, drive_by_name
from sysid_ros.messages import STEERING_TYPES, Role, types_for
from sysid_ros.nodes.common.graph import Endpoint, Graph
from sysid_ros.nodes.common.messages import COMMAND_TYPES
from sysid_ros.nodes.common.transport import discovery_server_hint
from sysid_ros.safety.faults import Fault
from sysid_ros.settings import Settings
from sysid_ros.text import join_words

_SAME_CLOCK = 2.0  # s


@dataclass(frozen=True)
class ResolvedTopics:
    """The robot's topics, by setting, with their types, and the nodes that take our commands."""

    topics: dict[str, str]
    types: dict[str, str]
    listeners: tuple[Endpoint, ...]


def resolve_topics(settings: Settings, graph: Graph) -> ResolvedTopics:
    """Find each of the run's topics on the graph, with its type, or raise a Fault."""
    topics = settings.topics()
    _refuse_joint(graph, topics['cmd_topic'])
    types = {'odom_topic': _published_type(settings, graph, 'odom_topic')}
    listeners = _listeners(settings, graph, topics['cmd_topic'])
    types['cmd_topic'] = listeners[0].type
    _refuse_mux_output(graph, topics['cmd_topic'])
    types |= {name: _published_type(settings, graph, name) for name in topics if name not in types}
    return ResolvedTopics(topics, types, tuple(listeners))


def is_car(settings: Settings, resolved: ResolvedTopics) -> bool:
    """Tell whether the commands' type shows a car, or else the names of their topic and nodes."""
    names = (resolved.topics['cmd_topic'], *(one.node for one in resolved.listeners))
    by_name = settings.base == 'auto' and drive_by_name(names) == ACKERMANN
    return by_name or resolved.types['cmd_topic'] in STEERING_TYPES


def check_clocks(settings: Settings, stamp: float, clock: float | None) -> None:
    """Compare the newest odometry stamp with the newest /clock, if there is one."""
    if settings.robot != 'floor':
        return
    on_wall_time = abs(stamp - time.time()) < _SAME_CLOCK
    follows = clock is not None and stamp > 0 and abs(stamp - clock) < _SAME_CLOCK
    if settings.use_sim_time and clock is None:
        raise Fault(
            'use_sim_time is true, but nothing comes on /clock. Start the simulator and bridge '
            'its clock, or set use_sim_time:=false for a real robot.'
        )
    if settings.use_sim_time and on_wall_time and not follows:
        raise Fault(
            'use_sim_time is true, but the odometry is stamped with real time, not with /clock. '
            "Set use_sim_time:=false, or set it to true in the robot's own nodes."
        )
    if follows and not on_wall_time and not settings.use_sim_time:
        raise Fault(
            'The odometry follows /clock, so the robot is simulated. Add use_sim_time:=true.'
        )


def mux_advice(graph: Graph, resolved: ResolvedTopics) -> str | None:
    """Return a hint if our commands go into a mux whose output is not watched."""
    if 'applied_topic' in resolved.topics:
        return None
    for listener in resolved.listeners:
        for topic in graph.topics(*COMMAND_TYPES):
            if any(publisher.node == listener.node for publisher in graph.publishers(topic)):
                return (
                    f'{listener.node} passes commands on. To notice a takeover, and to fit on '
                    f'what reaches the base, set applied_topic:={topic}.'
                )
    return None


def _published_type(settings: Settings, graph: Graph, setting: str) -> str:
    topic, types = settings.topics()[setting], settings.topic_types(setting)
    publishers = graph.publishers(topic)
    fitting = [one for one in publishers if one.type in types]
    if setting == 'odom_topic' and len(fitting) > 1:
        raise Fault(
            f'{topic} has several publishers: {_listed(fitting)}. Stop all but one, or give each '
            'robot its own namespace.'
        )
    if fitting:
        return fitting[0].type
    kinds = join_words((kind.rpartition('/')[2] for kind in types), 'or')
    seen = f'{topic} is published by {_listed(publishers)}, not as {kinds}'
    seen = seen if publishers else f'Nobody publishes {kinds} on {topic}'
    # A stamped command has the type of a reference, but measures nothing.
    offered = set(types) - set(COMMAND_TYPES) if setting == 'reference_topic' else types
    others = [other for other in graph.topics(*offered) if graph.publishers(other)]
    raise Fault(seen + _alternative(setting, others, 'carries it'))


def _listeners(settings: Settings, graph: Graph, topic: str) -> list[Endpoint]:
    everyone = graph.listeners(topic)
    fitting = [one for one in everyone if one.type in COMMAND_TYPES]
    if settings.cmd_type != 'auto':
        chosen = [one for one in fitting if one.type in settings.topic_types('cmd_topic')]
        if fitting and not chosen:
            raise Fault(
                f'cmd_type is {settings.cmd_type}, but {topic} is heard by {_listed(fitting)}. '
                'Set cmd_type:=auto.'
            )
        fitting = chosen
    if len({one.type for one in fitting}) > 1:
        raise Fault(
            f'{topic} is heard in two types, by {_listed(fitting)}. Set '
            + join_words(
                sorted({f'cmd_type:={one.type.rpartition("/")[2]}' for one in fitting}), 'or'
            )
            + ", whichever is the base's."
        )
    for one in fitting if settings.robot == 'floor' else ():
        if one.strict_qos:
            raise Fault(
                f'{one.node} cannot connect to our publisher on {topic}: its QoS asks for '
                f'{" and ".join(one.strict_qos)}. Let it subscribe with the default QoS, or put a '
                'relay in between and set cmd_topic to its input.'
            )
    if fitting:
        return fitting
    seen = f'{topic} is heard by {_listed(everyone)}, not as Twist or TwistStamped'
    seen += ', nor as AckermannDrive'
    others = [other for other in graph.topics(*COMMAND_TYPES) if graph.listeners(other)]
    seen = seen if everyone else f'Nobody listens on {topic}'
    raise Fault(seen + _alternative('cmd_topic', others, 'has a listener'))


def _refuse_joint(graph: Graph, topic: str) -> None:
    types = {one.type for one in graph.listeners(topic)}
    if types and types <= set(types_for(Role.CHANNEL, live=True)):
        raise Fault(
            f'{topic} commands a joint. sysid does not drive joints, since no guard bounds their '
            f'travel. Move it yourself during `sysid record --command {topic} --velocity '
            '/joint_states`.'
        )


def _refuse_mux_output(graph: Graph, topic: str) -> None:
    """Look for a mux upstream, through any smoothers and other relays."""
    queue, seen = [(topic, '')], {topic}
    for output, relays in queue:
        for publisher in graph.publishers(output):
            inputs = [one for one in graph.command_inputs(publisher.node) if one != output]
            if 'mux' in publisher.name or len(inputs) > 1:
                raise Fault(
                    f'{topic} is the output of the mux {publisher.node}{relays}: driving there '
                    'would bypass your joystick and emergency stop. Set cmd_topic to an input of '
                    f'low priority ({", ".join(inputs) or "see its configuration"}), and '
                    f'applied_topic:={topic}.'
                )
            queue += [
                (one, f', through {publisher.node}{relays}') for one in inputs if one not in seen
            ]
            seen.update(inputs)


def _alternative(setting: str, others: list[str], verb: str) -> str:
    if not others:
        return (
            '. Start the robot, and check ROS_DOMAIN_ID and the network with `ros2 topic list`.'
            + discovery_server_hint()
        )
    if len(others) == 1:
        return f', though {others[0]} {verb}. Set {setting}:={others[0]}.'
    return f'. Set {setting} to one of {", ".join(others)}.'


def _listed(endpoints: list[Endpoint]) -> str:
    return ', '.join(sorted(map(str, endpoints)))
