"""Predict a robot's stopping distance from its published calibration.

It needs only rclpy, and gets the calibration even if it starts long after the run:

    python3 examples/stopping_distance.py --topic /sim/sysid/parameters --speed 0.5
"""

import argparse
import sys
import time

import rclpy
from rcl_interfaces.msg import ParameterEvent
from rclpy.parameter import parameter_value_to_python
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

LATCHED = QoSProfile(
    depth=1, reliability=ReliabilityPolicy.RELIABLE, durability=DurabilityPolicy.TRANSIENT_LOCAL
)


def receive(topic, timeout):
    """Return the calibration as a dict, or None if none comes in time."""
    node, events = rclpy.create_node('stopping_distance'), []
    node.create_subscription(ParameterEvent, topic, events.append, LATCHED)
    deadline = time.monotonic() + timeout
    while not events and time.monotonic() < deadline:
        rclpy.spin_once(node, timeout_sec=0.1)
    node.destroy_node()
    if not events:
        return None
    return {one.name: parameter_value_to_python(one.value) for one in events[0].new_parameters}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument('--topic', default='/sysid/parameters')
    parser.add_argument('--speed', type=float, default=0.2, help='m/s')
    parser.add_argument('--timeout', type=float, default=30.0, help='seconds to wait')
    options = parser.parse_args()

    rclpy.init()
    model = receive(options.topic, options.timeout)
    rclpy.shutdown()
    if not model or 'x' not in model['axes']:
        sys.exit(f'No calibration of x on {options.topic}. Run `sysid calibrate --stay` first.')

    # The robot holds its speed for the delay, then slows with its time constant. So it travels
    # speed * (delay + time_constant), which is speed * response_time.
    speed = abs(options.speed)
    distance, most = speed * model['x.response_time'], speed * model['x.response_time_high']
    if 'x.brake_time_constant' in model:
        distance = speed * (model['x.delay'] + model['x.brake_time_constant'])
        most = speed * (model['x.delay_high'] + model['x.brake_time_constant_high'])
    # A braking limit makes that longer. The sum of the two distances is an upper bound.
    if 'x.brake_limit' in model:
        distance += speed**2 / 2 / model['x.brake_limit']
        most += speed**2 / 2 / max(model['x.brake_limit_low'], 1e-9)
    print(f'{model["name"]}, revision {model["revision"]}: verdict {model["x.verdict"]}')
    print(f'From {speed:g} m/s it stops in {distance:.3f} m (95 % interval up to {most:.3f} m).')
    if not model['x.tested_speed_low'] <= options.speed <= model['x.tested_speed_high']:
        print('That speed was not tested: the brakes may be weaker there.')


if __name__ == '__main__':
    main()
