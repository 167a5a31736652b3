"""The loop that every node spins in."""

import sys

BACKLOG = """
from std_msgs.msg import String
from sysid_ros.nodes.common.process import run_node

def work(process):
    node, received = process.node, []
    for name in 'ab':
        node.create_subscription(String, name, lambda message: received.append(message.data), 100)
        publisher = node.create_publisher(String, name, 100)
        while not publisher.get_subscription_count():
            pass
        for _ in range(100):
            publisher.publish(String(data=name))
    while len(received) < 200:
        process.spin_for(0.5)
    print(''.join(received))
    return 0

raise SystemExit(run_node('monitor', work, 'monitor'))
"""


def test_a_topic_with_a_backlog_starves_no_other(lab):
    program = lab.start(sys.executable, '-c', BACKLOG)
    assert program.wait() == 0, program.output
    assert 25 <= program.stdout[:100].count('b') <= 75
