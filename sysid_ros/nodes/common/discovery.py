"""Finding the type of a topic that we only listen to, or why it is silent."""

from sysid_ros.nodes.common.graph import Graph, UnreadableGraph
from sysid_ros.nodes.common.messages import COMMAND_TYPES
from sysid_ros.nodes.common.transport import discovery_server_hint


def type_on_graph(graph: Graph, topic: str, types: tuple[str, ...]) -> str | None:
    """Choose the one type to subscribe with. The base's comes first: only that can move it."""
    try:
        sides = graph.listeners(topic), graph.publishers(topic, ours=True)
    except UnreadableGraph:
        return None  # `explain_silence` says so
    for endpoints in sides:
        found = {endpoint.type for endpoint in endpoints} & set(types)
        if len(found) == 1:
            return found.pop()
    return None


def explain_silence(graph: Graph, topic: str, types: tuple[str, ...]) -> str:
    """Return why no message arrives on a topic, with the remedy."""
    try:
        sent = {endpoint.type for endpoint in graph.publishers(topic)}
        others = [other for other in graph.topics(*types) if other != topic]
        graph.listeners(topic)  # `type_on_graph` needs these too
    except UnreadableGraph as error:
        return str(error)
    if sent & set(types) == set(COMMAND_TYPES):
        return f'{topic} carries both Twist and TwistStamped. Set cmd_type to the one to listen to.'
    if sent and len(sent & set(types)) != 1:
        return (
            f'{topic} carries {" and ".join(sorted(sent))}, and is left alone. Give a topic with '
            f'one of {", ".join(types)}.'
        )
    remedy = f' The graph also has {", ".join(others)}.' if others else discovery_server_hint()
    return f'Nothing on {topic} yet.{remedy}'
