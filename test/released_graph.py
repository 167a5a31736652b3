"""The nodes, topics and services that were released, to compare with a live ROS graph."""

from lab import until

EVENT = 'rcl_interfaces/msg/ParameterEvent'
LATCHED, VOLATILE = 'RELIABLE TRANSIENT_LOCAL', 'RELIABLE VOLATILE'
TOPICS = {
    'parameters': (EVENT, LATCHED),
    'estimate': (EVENT, VOLATILE),
    'candidate': (EVENT, LATCHED),
    'status': ('diagnostic_msgs/msg/DiagnosticStatus', LATCHED),
    'events': ('std_msgs/msg/String', VOLATILE),
    'diagnostics': ('diagnostic_msgs/msg/DiagnosticArray', VOLATILE),
}


def assert_released_graph(lab, robot, nodes, topics, services):
    """Wait until `<robot>/sysid` has just these nodes, and the first has these names."""
    namespace, graph, nodes = f'{robot}/sysid', lab.node, nodes.split()

    def names():
        return {n for n, space in graph.get_node_names_and_namespaces() if space == namespace}

    def offers(topic):
        return [
            (one.topic_type, f'{(qos := one.qos_profile).reliability.name} {qos.durability.name}')
            for one in graph.get_publishers_info_by_topic(topic)
            if (one.node_name, one.node_namespace) == (nodes[0], namespace)
        ]

    def served():
        return dict(graph.get_service_names_and_types_by_node(nodes[0], namespace))

    until(lambda: names() == set(nodes), f'the nodes {nodes}')
    for name in topics.split():
        topic = f'{robot if name == "diagnostics" else namespace}/{name}'
        assert until(lambda topic=topic: offers(topic), topic) == [TOPICS[name]], topic
    for service in (f'{namespace}/{name}' for name in services.split()):
        types = until(lambda service=service: served().get(service), service)
        assert types == ['std_srvs/srv/Trigger']
