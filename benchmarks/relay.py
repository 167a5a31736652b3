"""Measure the compensator's latency and CPU time beside a plain rclpy relay.

Usage: python benchmarks/relay.py [--seconds 120]

Each side has a namespace of its own, and gets wanted velocities at 20 Hz, half a period apart from
the other's. The compensator also gets odometry at 50 Hz, and its watchdog's time counts. Latency is
from one publish to the answer's arrival. The exit status is 1 if a figure is over its limit.
"""

import argparse
import math
import os
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import rclpy
from geometry_msgs.msg import TwistStamped
from nav_msgs.msg import Odometry
from nodes import cpu_seconds
from rclpy.executors import ExternalShutdownException

import sysid_ros
from sysid_ros.nodes.common.messages import set_stamp, stamp_ns
from sysid_ros.nodes.common.transport import configure_fast_dds
from sysid_ros.store.files import save

MORE_LATENCY, CPU_RATIO = 1.0, 1.5  # ms at the 99th percentile, and times the relay's
TICK, WARM_UP = 0.005, 5  # s
ROBOT = sysid_ros.AxisModel(0.8, 0.35, 0.0, {'deadzone': 0.03})


def relay(namespace):
    node = rclpy.create_node('relay', namespace=namespace)
    publisher = node.create_publisher(TwistStamped, 'cmd_vel', 10)
    node.create_subscription(TwistStamped, 'cmd_vel_wanted', publisher.publish, 10)
    with suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(node)


def calibration():
    random, times = np.random.default_rng(0), np.arange(0, 60, 0.02)
    sent = {axis: random.uniform(-1, 1, 60).repeat(50) for axis in ('x', 'yaw')}
    seen = {a: ROBOT.simulate(times, sent[a], times) + random.normal(0, 0.005, 3000) for a in sent}
    return sysid_ros.fit(sysid_ros.Log.from_arrays(times, sent, seen))


class Side:
    """A robot that gets its commands through one of the two."""

    def __init__(self, node, namespace):
        self.latencies, self.odometry = [], Odometry()
        self.wanted = node.create_publisher(TwistStamped, f'/{namespace}/cmd_vel_wanted', 10)
        self._odom = node.create_publisher(Odometry, f'/{namespace}/odom', 10)
        self._answers = node.create_subscription(TwistStamped, f'/{namespace}/cmd_vel', print, 10)
        self._command, self._reported_at = (0.0, 0.0), time.time()

    def ask(self):
        message, now = TwistStamped(), time.time()
        message.twist.linear.x, message.twist.angular.z = (
            0.3 + 0.1 * math.sin(now),
            math.sin(now) / 3,
        )
        set_stamp(message.header.stamp, time.time_ns())
        self.wanted.publish(message)

    def report(self):
        """Take the answers, which the middleware has timed, and publish the odometry."""
        while taken := self._answers.handle.take_message(TwistStamped, False):
            answer, info = taken
            self.latencies.append(
                (info['received_timestamp'] - stamp_ns(answer.header.stamp)) / 1e6
            )
            self._command = (answer.twist.linear.x, answer.twist.angular.z)
        twist, before, self._reported_at = self.odometry.twist.twist, self._reported_at, time.time()
        share = -math.expm1((before - self._reported_at) / ROBOT.time_constant)
        x, yaw = (0.8 * math.copysign(max(abs(one) - 0.03, 0), one) for one in self._command)
        twist.linear.x += share * (x - twist.linear.x)
        twist.angular.z += share * (yaw - twist.angular.z)
        self._odom.publish(self.odometry)


def drive(sides, seconds):
    start = time.monotonic()
    for tick in range(round(seconds / TICK)):
        time.sleep(max(start + tick * TICK - time.monotonic(), 0))
        if tick % 5 == 0:
            sides[tick // 5 % 2].ask()
        for side in sides if tick % 20 in (2, 7, 11, 14, 18) else ():
            side.report()


def measure(seconds):
    names = [f'bench_{side}_{os.getpid()}' for side in ('ours', 'plain')]
    node = rclpy.create_node('robots')
    sides = [Side(node, name) for name in names]
    with ExitStack() as stack:
        home = Path(stack.enter_context(TemporaryDirectory()))
        save(calibration(), home / 'calibration.yaml')
        programs = []
        for words in (
            ('-m', 'sysid_ros', 'compensate', home, '--namespace', names[0]),
            (__file__, '--relay', names[1]),
        ):
            environment = os.environ | {'ROS_HOME': str(home)}
            program = subprocess.Popen([sys.executable, *words], env=environment, stdout=sys.stderr)
            programs.append(stack.enter_context(program))
            stack.callback(program.terminate)
        deadline = time.monotonic() + 120
        while not all(side.latencies for side in sides):
            if time.monotonic() > deadline:
                sys.exit('The compensator or the relay did not start.')
            drive(sides, 1)
        drive(sides, WARM_UP)
        before = [cpu_seconds(program.pid) for program in programs]
        for side in sides:
            side.latencies.clear()
        drive(sides, seconds)
        cpu = [cpu_seconds(p.pid) - b for p, b in zip(programs, before, strict=True)]
    print('| Node | Answers | Median latency | 99th percentile | CPU |\n' + '|---' * 5 + '|')
    late = [np.percentile(side.latencies, [50, 99]) for side in sides]
    for name, side, (median, top), used in zip(('ours', 'relay'), sides, late, cpu, strict=True):
        times = f'{median:.2f} ms | {top:.2f} ms'
        print(f'| {name} | {len(side.latencies)} | {times} | {used / seconds:.2%} |')
    return late[0][1] <= late[1][1] + MORE_LATENCY and cpu[0] <= CPU_RATIO * cpu[1]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument('--seconds', type=float, default=120)
    parser.add_argument('--relay', metavar='NAMESPACE', help=argparse.SUPPRESS)
    options = parser.parse_args()
    os.environ.setdefault('ROS_AUTOMATIC_DISCOVERY_RANGE', 'LOCALHOST')
    configure_fast_dds()  # the same transport on both sides
    rclpy.init()
    return relay(options.relay) if options.relay else int(not measure(options.seconds))


if __name__ == '__main__':
    sys.exit(main())
