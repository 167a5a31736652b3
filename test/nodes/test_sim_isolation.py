"""A simulated run never reaches a real robot that uses its namespace."""

import pytest
from lab import until

pytest.importorskip('rclpy', reason='rclpy is not installed')
from builtin_interfaces.msg import Time
from floor import assert_aborted
from geometry_msgs.msg import Twist, TwistStamped
from nav_msgs.msg import Odometry
from rcl_interfaces.msg import ParameterEvent
from rosgraph_msgs.msg import Clock

from sysid_ros.nodes.common.messages import latched

slow = pytest.mark.slow


@pytest.mark.parametrize('words', ['calibrate', pytest.param('record robot:=sim', marks=slow)])
def test_a_real_robot_in_the_namespace_is_refused(lab, words):
    base = lab.robot('--stamped', '--namespace=r1', '--odom-topic=wheels/odom')
    received = [
        lab.listen(Odometry, '/r1/odom'),
        lab.listen(Clock, '/r1/clock'),
        lab.listen(ParameterEvent, '/r1/sysid/parameters', latched()),
    ]
    run = lab.sysid(*words.split(), 'namespace:=r1')
    assert_aborted(run, '/r1/base publishes odometry on /r1/wheels/odom')
    assert 'add robot:=floor. To simulate one, pick another namespace' in run.output
    assert base.commands() == []
    assert received == [[], [], []]


@slow
def test_a_real_robot_in_the_default_namespace_is_not_moved(lab):
    base = lab.robot('--stamped', '--namespace=sim')
    assert_aborted(lab.sysid('calibrate'), '/sim/base publishes odometry on /sim/odom')
    assert not any(any(entry['command']) for entry in base.commands())


def late_listener(lab):
    """Subscribe to the commands of a simulated run that drives. Return them once it has ended."""
    run = lab.sysid('calibrate', 'namespace:=r1', 'sim_speed:=1')
    run.says('identify')
    commands = lab.listen(TwistStamped, '/r1/cmd_vel')
    assert_aborted(run, 'Aborted: This run is simulated')
    assert '/tester may act on /r1/cmd_vel' in run.output
    return commands


def test_a_base_whose_listener_is_discovered_late_is_left_with_zero(lab):
    commands = late_listener(lab)
    until(lambda: commands and commands[-1].twist == Twist(), 'a last command of zero')


@slow
def test_a_base_whose_listener_is_discovered_late_gets_one_command_at_most(lab):
    """Matching, counting the match and publishing are not one step, so a stall can fail this."""
    commands = late_listener(lab)
    # Only a command that was being published as the listener matched can be other than zero.
    assert [one for one in commands[1:] if one.twist != Twist()] == []
    if commands and commands[0].twist != Twist():
        assert commands[1].header.stamp == Time()  # sent at once; the abort's zeros are stamped


@slow
def test_a_smoother_is_no_observer_though_it_listens_to_odometry(lab):
    lab.node.create_publisher(Twist, '/wheels', 1)
    received = [lab.listen(TwistStamped, '/r1/cmd_vel'), lab.listen(Odometry, '/r1/odom')]
    assert_aborted(lab.sysid('calibrate', 'namespace:=r1'), '/tester may act on /r1/')
    assert received == [[], []]


@slow
def test_an_observer_hears_the_run_and_the_result_goes_when_a_robot_comes(lab):
    commands, odometry = lab.listen(TwistStamped, '/r1/cmd_vel'), lab.listen(Odometry, '/r1/odom')
    results = lab.listen(ParameterEvent, '/r1/sysid/parameters', latched())
    run = lab.sysid('calibrate', 'namespace:=r1', 'duration:=20', '--stay')
    run.says('stays published')
    until(lambda: results, 'the result')
    assert any(one.twist != Twist() for one in commands)
    assert any(one.twist.twist.linear.x > 0.3 for one in odometry)
    lab.robot('--namespace=r1')
    assert run.wait() == 0
    assert 'The result is no longer published' in run.output
