"""A run that cannot work says why, before it sends any command."""

import sys

import pytest
from lab import until

pytest.importorskip('rclpy', reason='rclpy is not installed')
from floor import repeat, waiting
from geometry_msgs.msg import Twist, TwistStamped
from nav_msgs.msg import Odometry
from rclpy.duration import Duration
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import Imu, Joy, LaserScan

from sysid_ros.nodes.common.graph import Graph
from sysid_ros.nodes.run.preflight import resolve_topics
from sysid_ros.safety.faults import Fault
from sysid_ros.settings import complete

slow = pytest.mark.slow


def refusal(lab, base, *words):
    run = lab.sysid('calibrate', 'robot:=floor', *words)
    assert run.wait() == 3, run.output
    assert 'Refused' in run.output
    assert 'Traceback' not in run.output
    assert [entry for entry in base.commands() if entry['command'] != [0.07, 0, 0]] == []
    return ' '.join(run.output.split())


@pytest.mark.parametrize(
    ('flags', 'words', 'reason'),
    [
        pytest.param(
            '--odom-topic=wheel/odom',
            '',
            'though /wheel/odom carries it. Set odom_topic:=/wheel/',
            marks=slow,
        ),
        pytest.param('--cmd-topic=wheel/cmd', '', 'Set cmd_topic:=/wheel/cmd.', marks=slow),
        pytest.param('--stamped', 'cmd_type:=Twist', 'heard by /base (TwistStamped)', marks=slow),
        pytest.param('--rate=2', '', 'comes at 2 Hz, too slowly', marks=slow),
        ('--clock', '', 'Add use_sim_time:=true'),
        pytest.param('', 'use_sim_time:=true', 'nothing comes on /clock', marks=slow),
        pytest.param('--troubled', '', 'has a publisher, but no message came', marks=slow),
        pytest.param('--drift=0.1', '', 'not at rest: odometry shows 0.1', marks=slow),
        pytest.param('', 'reference_topic:=imu', 'Nobody publishes', marks=slow),
    ],
)
def test_the_reason_names_the_remedy(lab, ros_home, flags, words, reason):
    assert reason in refusal(lab, lab.robot(*flags.split()), *words.split())
    assert not list(ros_home.rglob('bag'))


@slow
def test_the_output_of_a_mux_is_refused_and_its_inputs_are_listed(lab):
    lab.fixture('mux')
    robot = lab.robot()
    for _ in range(3):  # on a busy machine, DDS may not deliver a node's name in time
        reason = refusal(lab, robot)
        assert '(/cmd_vel_joy, /cmd_vel_nav), and applied_topic:=/cmd_vel' in reason
        if 'unnamed DDS participant' not in reason:
            break
    assert '/cmd_vel is the output of the mux /twist_mux' in reason


@slow
def test_a_mux_is_found_behind_a_chain_of_relays(lab):
    lab.fixture('mux')
    lab.fixture('relay', 'smoother', 'cmd_vel', 'smoothed')
    lab.fixture('relay', 'collision_monitor', 'smoothed', 'wheels')
    reason = refusal(lab, lab.robot('--cmd-topic=wheels'), 'cmd_topic:=wheels')
    assert 'the mux /twist_mux, through /smoother, through /collision_monitor:' in reason
    assert '(/cmd_vel_joy, /cmd_vel_nav), and applied_topic:=/wheels' in reason


@slow
def test_idle_relays_with_no_mux_are_let_be_even_in_a_ring(lab):
    lab.robot()
    lab.fixture('relay', 'smoother', 'cmd_vel_nav', 'cmd_vel')
    lab.fixture('relay', 'back', 'cmd_vel', 'cmd_vel_nav')
    run = lab.sysid('calibrate', 'robot:=floor', '--dry-run')
    assert run.wait() == 0, run.output


def test_somebody_who_is_commanding_is_left_alone(lab):
    base, command = lab.robot(), Twist()
    command.linear.x = 0.07
    repeat(lab, Twist, '/cmd_vel', lambda: command)
    assert 'Another node is commanding /cmd_vel' in refusal(lab, base)


@slow
def test_listeners_of_both_types_need_a_choice(lab):
    lab.node.create_subscription(TwistStamped, '/cmd_vel', lambda _: None, 1)
    assert 'heard in two types, by /base (Twist), /tester (Twi' in refusal(lab, lab.robot())


@slow
def test_two_robots_on_one_odometry_topic_are_refused(lab):
    lab.node.create_publisher(Odometry, '/odom', 1)
    assert '/odom has several publishers' in refusal(lab, lab.robot())


@slow
@pytest.mark.parametrize(
    ('qos', 'demand'),
    [
        ({'durability': DurabilityPolicy.TRANSIENT_LOCAL}, 'transient-local durability'),
        ({'deadline': Duration(seconds=1)}, 'a deadline'),
    ],
)
def test_a_base_whose_qos_cannot_match_is_told_so(lab, qos, demand):
    lab.node.create_subscription(Twist, '/cmd_vel', lambda _: None, QoSProfile(depth=1, **qos))
    reason = refusal(lab, lab.robot('--cmd-topic=wheels'), '--dry-run')
    assert (
        f'/tester cannot connect to our publisher on /cmd_vel: its QoS asks for {demand}.' in reason
    )


@slow
def test_our_own_subscriptions_do_not_pass_for_a_base_that_has_left(lab):
    """With no recorder and no watchdog, the calibrator stays in its last check."""
    lab.robot('--cmd-topic=wheels')
    zeros = []
    base = lab.node.create_subscription(Twist, '/cmd_vel', zeros.append, 1)
    run = lab.start(
        sys.executable, '-m', 'sysid_ros.nodes.calibrator', '--settings={"robot": "floor"}'
    )
    until(lambda: zeros, 'the first zero')
    lab.node.destroy_subscription(base)
    assert run.wait() == 3
    assert 'The base does not connect to our publisher on /cmd_vel' in run.output


@slow
def test_a_second_run_on_the_same_robot_is_refused(lab):
    base = lab.robot()
    waiting(lab)
    assert 'Another calibration is driving /cmd_vel' in refusal(lab, base)


@slow
def test_a_dry_run_beside_an_idle_publisher_prints_the_plan_and_sends_nothing(lab, ros_home):
    base = lab.robot()
    lab.node.create_publisher(Twist, '/cmd_vel', 1)
    run = lab.sysid('calibrate', 'robot:=floor', '--dry-run')
    assert run.wait() == 0, run.output
    assert 'Commands go to /base (Twist) on /cmd_vel' in run.output
    assert 'x up to 0.2 m/s, yaw up to 1 rad/s, starting gently; within 1 m' in run.output
    assert base.commands() == []
    assert not list(ros_home.rglob('bag'))


def graph_fault(lab, expected, **given):
    """Wait until preflight's fault has the text. A whole run would wait 8 s before it refused."""
    settings, graph = complete('calibrate', {'robot': 'floor', **given}), Graph(lab.node)

    def has_fault():
        try:
            resolve_topics(settings, graph)
        except Fault as fault:
            return expected in str(fault)
        return False

    until(has_fault, repr(expected), 60)


def test_the_graph_checks_name_the_remedy(lab):
    lab.fixture('mux')
    lab.robot()
    latching = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    lab.node.create_subscription(Twist, '/latching', lambda _: None, latching)
    graph_fault(
        lab, 'on /wheels, though /odom carries it. Set odom_topic:=/odom.', odom_topic='wheels'
    )
    graph_fault(lab, '(/cmd_vel_joy, /cmd_vel_nav), and applied_topic:=/cmd_vel')
    graph_fault(lab, 'its QoS asks for transient-local durability.', cmd_topic='latching')
    graph_fault(lab, 'heard by /base (Twist). Set cmd_type:=auto.', cmd_type='TwistStamped')


GUARDS = 'deadman_topic:=joy deadman_button:=1 scan_topic:=scan footprint_radius:=0.2'


@pytest.mark.parametrize(
    ('change', 'status', 'text'),
    [
        ({'imu': TwistStamped()}, 0, 'all checks passed'),
        pytest.param({}, 0, 'all checks passed', marks=slow),
        pytest.param({'joy': Joy(buttons=[1])}, 3, '/joy has 1 buttons', marks=slow),
        pytest.param({'scan': LaserScan(ranges=[0.0] * 9)}, 3, '/scan is blind', marks=slow),
        pytest.param({'imu': None}, 3, '/imu has a publisher, but no message', marks=slow),
    ],
)
def test_a_dry_run_checks_the_guards_and_the_reference(lab, change, status, text):
    base = lab.robot()
    good = {'joy': Joy(buttons=[0, 1]), 'scan': LaserScan(ranges=[3.0] * 9), 'imu': Imu()}
    for topic, message in (good | change).items():
        repeat(lab, type(message or good[topic]), topic, lambda message=message: message)
    words = ('robot:=floor', '--dry-run', 'reference_topic:=imu', *GUARDS.split())
    run = lab.sysid('calibrate', *words)
    assert run.wait() == status, run.output
    assert text in run.output
    assert ('all checks passed' in run.output) == (status == 0)
    assert base.commands() == []


@slow
def test_a_dry_run_misses_the_watchdog(lab):
    lab.robot()
    settings = ('--command=calibrate', '--settings={"robot": "floor", "dry_run": true}')
    lab.start(sys.executable, '-m', 'sysid_ros.nodes.recorder', *settings)
    run = lab.start(sys.executable, '-m', 'sysid_ros.nodes.calibrator', *settings)
    assert run.wait() == 3
    assert 'Refused: The watchdog is not ready' in run.output
