"""Measure the CPU time of our nodes beside a plain rclpy subscriber that only counts messages.

Usage: python benchmarks/nodes.py [recorder] [monitor] [--seconds 60]

Both sides get the same commands and odometry over DDS at the same time, in a namespace of their
own. A side's cost is that of all its processes and threads once it has started up. The exit status
is 1 if a ratio is over its limit, or if the recorder lost a message. It needs Linux.
"""

import argparse
import math
import os
import random
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import rclpy
from geometry_msgs.msg import Twist
from nav_msgs.msg import Odometry
from rclpy.executors import ExternalShutdownException
from rclpy.serialization import serialize_message

from sysid_ros.logs.bags.bag import read_bag
from sysid_ros.logs.records import ReadReport
from sysid_ros.nodes.common.messages import best_effort, reliable, set_stamp
from sysid_ros.nodes.common.transport import configure_fast_dds

# The command, odometry messages a second, and the most CPU time relative to the plain subscriber.
CASES = {'recorder': ('record', 1000, 0.5), 'monitor': ('monitor', 50, 1.5)}
COMMAND_RATE = 20
WARM_UP = 5  # s


def count(namespace):
    """Run the plain subscriber, and print how many messages it received."""
    node, received = rclpy.create_node('plain', namespace=namespace), 0

    def on_message(_):
        nonlocal received
        received += 1

    # A queue as deep as the recorder's, so that it too gets every message if it can keep up.
    node.create_subscription(Odometry, 'odom', on_message, best_effort(10_000))
    node.create_subscription(Twist, 'cmd_vel', on_message, best_effort(10_000))
    try:
        rclpy.spin(node)
    except (KeyboardInterrupt, ExternalShutdownException):
        print(received)


class Robot:
    """A first-order robot with sensor noise, and its driver, who changes command each second."""

    def __init__(self, node, rate):
        self.sent = 0
        self.publishers = (
            node.create_publisher(Odometry, 'odom', reliable(1000)),
            node.create_publisher(Twist, 'cmd_vel', reliable(1000)),
        )
        self._rate, self._random = rate, random.Random(0)
        self._odometry, self._command = Odometry(), Twist()
        self._speed = self._turn = self._heading = 0.0
        self._time = time.time()

    def drive(self, seconds):
        start, command = time.monotonic(), self._command
        for tick in range(round(seconds * self._rate)):
            time.sleep(max(start + tick / self._rate - time.monotonic(), 0))
            self._send(0, self._measure())
            if tick % self._rate == 0:
                command.linear.x = self._random.uniform(-0.5, 0.5)
                command.angular.z = self._random.uniform(-1, 1)
            if tick * COMMAND_RATE % self._rate < COMMAND_RATE:
                self._send(1, command)

    def _measure(self):
        now, message = time.time(), self._odometry
        step, self._time = now - self._time, now
        share = -math.expm1(-step / 0.35)
        self._speed += share * (0.9 * self._command.linear.x - self._speed)
        self._turn += share * (0.9 * self._command.angular.z - self._turn)
        self._heading += step * self._turn
        pose, twist = message.pose.pose, message.twist.twist
        pose.position.x += step * self._speed * math.cos(self._heading)
        pose.position.y += step * self._speed * math.sin(self._heading)
        pose.orientation.z = math.sin(self._heading / 2)
        pose.orientation.w = math.cos(self._heading / 2)
        twist.linear.x = self._random.gauss(self._speed, 0.02)
        twist.angular.z = self._random.gauss(self._turn, 0.02)
        set_stamp(message.header.stamp, int(now * 1e9))
        return message

    def _send(self, publisher, message):
        self.publishers[publisher].publish(serialize_message(message))
        self.sent += 1


def cpu_seconds(pid):
    """Return the user and system time of a process and of its running children."""
    folder = Path(f'/proc/{pid}')
    fields = (folder / 'stat').read_text().rpartition(')')[2].split()
    children = [c for file in folder.glob('task/*/children') for c in file.read_text().split()]
    own = (int(fields[11]) + int(fields[12])) / os.sysconf('SC_CLK_TCK')
    return own + sum(map(cpu_seconds, children))


def measure(name, seconds):
    """Print one row, and return whether it is within its limit."""
    command, rate, limit = CASES[name]
    namespace = f'bench_{name}_{os.getpid()}'
    with ExitStack() as stack:
        home = Path(stack.enter_context(TemporaryDirectory()))
        node = rclpy.create_node('robot', namespace=namespace)
        stack.callback(node.destroy_node)
        robot, sides = Robot(node, rate), []
        for words in (
            ('-m', 'sysid_ros', command, '--namespace', namespace),
            (__file__, '--count', namespace),
        ):
            side = subprocess.Popen(
                [sys.executable, *words],
                env=os.environ | {'ROS_HOME': str(home)},
                stdout=subprocess.PIPE,
                text=True,
            )
            sides.append(stack.enter_context(side))
            stack.callback(side.terminate)
        deadline = time.monotonic() + 120
        while any(publisher.get_subscription_count() < 2 for publisher in robot.publishers):
            if time.monotonic() > deadline or any(side.poll() is not None for side in sides):
                sys.exit(f'The {name} or the plain subscriber did not start.')
            time.sleep(0.1)
        time.sleep(2)  # the subscribers match a little later
        robot.drive(WARM_UP)
        before = [cpu_seconds(side.pid) for side in sides]
        robot.drive(seconds)
        ours, plain = (cpu_seconds(s.pid) - b for s, b in zip(sides, before, strict=True))
        time.sleep(2)
        for side in sides:
            side.send_signal(signal.SIGINT)
        output, counted = (side.communicate()[0] for side in sides)
        if sides[0].returncode:
            sys.exit(f'The {name} failed:\n{output}')
        kept = None
        if name == 'recorder':
            bag = read_bag(next(home.rglob('bag')), lambda _: False, ReadReport())
            kept = sum(bag.counts.values())
    print(
        f'| {name} | {rate} Hz | {ours / seconds:.1%} | {plain / seconds:.1%} | {ours / plain:.2f} '
        f'| {limit} | {robot.sent} | {"" if kept is None else kept} | {counted.strip()} |'
    )
    return ours <= limit * plain and kept in (None, robot.sent)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument('nodes', nargs='*', help=f'of {", ".join(CASES)}; default: all')
    parser.add_argument('--seconds', type=float, default=60)
    parser.add_argument('--count', metavar='NAMESPACE', help=argparse.SUPPRESS)
    options = parser.parse_args()
    if unknown := set(options.nodes) - set(CASES):
        parser.error(f'no such node: {", ".join(unknown)}')
    os.environ.setdefault('ROS_AUTOMATIC_DISCOVERY_RANGE', 'LOCALHOST')
    configure_fast_dds()  # the same transport on both sides
    rclpy.init()
    if options.count:
        return count(options.count)
    print('| Node | Odometry | CPU | Plain CPU | Ratio | Limit | Sent | Kept | Plain counted |')
    print('|---' * 9 + '|')
    within = [measure(name, options.seconds) for name in options.nodes or CASES]
    return int(not all(within))


if __name__ == '__main__':
    sys.exit(main())
