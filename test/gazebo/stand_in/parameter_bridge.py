"""Takes the arguments of ros_gz_bridge's parameter_bridge, and bridges to a real Gazebo."""

import importlib
import re
import sys

import rclpy
from geometry_msgs.msg import Twist
from nav_msgs.msg import Odometry
from ros_gz_interfaces.srv import ControlWorld

from sysid_ros.sim.installation import bindings

TRANSPORT, MSGS = bindings()


def kind(module, name):
    return getattr(importlib.import_module(f'{MSGS}.{module}_pb2'), name)


def copy(source, target, names):
    for name in names:
        setattr(target, name, getattr(source, name))


def commands(node, gz, topic):
    publisher = gz.advertise(topic, kind('twist', 'Twist'))

    def forward(message):
        twist = kind('twist', 'Twist')()
        twist.linear.x, twist.angular.z = message.linear.x, message.angular.z
        publisher.publish(twist)

    node.create_subscription(Twist, topic, forward, 10)


def odometry(node, gz, topic):
    publisher = node.create_publisher(Odometry, topic, 10)

    def forward(seen):
        message, stamp = Odometry(), seen.header.stamp
        message.header.stamp.sec, message.header.stamp.nanosec = stamp.sec, stamp.nsec
        copy(seen.pose.position, message.pose.pose.position, 'xyz')
        copy(seen.pose.orientation, message.pose.pose.orientation, 'xyzw')
        copy(seen.twist.linear, message.twist.twist.linear, 'xyz')
        copy(seen.twist.angular, message.twist.twist.angular, 'xyz')
        publisher.publish(message)

    gz.subscribe(kind('odometry', 'Odometry'), topic, forward)


def control(node, gz, service):
    def forward(request, response):
        order = kind('world_control', 'WorldControl')()
        order.run_to_sim_time.sec, order.run_to_sim_time.nsec = divmod(request.depth, 10**9)
        gz.request(service, order, type(order), kind('boolean', 'Boolean'), 200)
        return response

    node.create_service(ControlWorld, service, forward)


BRIDGES = {
    'geometry_msgs/msg/Twist]gz.msgs.Twist': commands,
    'nav_msgs/msg/Odometry[gz.msgs.Odometry': odometry,
    'ros_gz_interfaces/srv/ControlWorld': control,
}

rclpy.init()
node, gz = rclpy.create_node('ros_gz_bridge'), importlib.import_module(TRANSPORT).Node()
for argument in sys.argv[1 : sys.argv.index('--ros-args')]:
    name, types = re.fullmatch('([^@]+)@(.+)', argument).groups()
    BRIDGES[types](node, gz, name)
rclpy.spin(node)
