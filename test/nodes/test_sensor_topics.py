"""Which sensors a run records, and that none of them holds it up."""

import os
import re
import signal
import time
from collections import defaultdict

import bags
import numpy as np
import pytest
from lab import until

import sysid_ros
from sysid_ros.settings import complete, gather

pytest.importorskip('rclpy', reason='rclpy is not installed')
from floor import assert_aborted, repeat, start_driving, waiting
from nav_msgs.msg import Odometry
from rclpy.qos import qos_profile_sensor_data
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import Imu, JointState, LaserScan

from sysid_ros.nodes.common.graph import Endpoint
from sysid_ros.nodes.common.messages import is_installed, latched, message_class, stamp_ns
from sysid_ros.nodes.common.sensor_topics import belongs

slow = pytest.mark.slow
TF = 'tf2_msgs/msg/TFMessage'
needs_tf = pytest.mark.skipif(not is_installed(TF), reason='tf2_msgs is not installed')
WALL = LaserScan(range_min=0.05, range_max=9.0, ranges=[0.1] * 360)


def recorded(run):
    """Return the decoded messages of a run's bag, by topic."""
    found = defaultdict(list)
    for one in bags.read_back(run / 'bag'):
        found[one.topic].append(deserialize_message(one.data, message_class(one.type)))
    return dict(found)


def finish(recorder):
    recorder.process.send_signal(signal.SIGINT)
    assert recorder.wait() == 0, recorder.output


@pytest.mark.parametrize(
    ('given', 'topic', 'node_in', 'ours'),
    [
        ({}, '/scan', '/', True),
        ({}, '/imu/data', '/imu', True),
        ({}, '/tf', '/', True),
        ({}, '/r1/scan', '/r1', False),
        ({}, '/r2/lidar/scan', '/', False),
        ({}, '/r10/scan', '/', True),
        ({}, '/r1/tf', '/r1', False),
        ({'odom_topic': '/r1/odom'}, '/r1/scan', '/r1', True),
        ({'namespace': 'r1'}, '/r1/front/scan', '/', True),
        ({'namespace': 'r1'}, '/r1/tf_static', '/r1', True),
        ({'namespace': 'r1'}, '/scan', '/r1', False),
        ({'namespace': 'r1'}, '/r10/scan', '/r10', False),
        ({'namespace': 'r1'}, '/tf', '/r1', True),
        ({'namespace': 'r1'}, '/tf', '/r10', False),
        ({'robot': 'sim'}, '/sim/scan', '/sim/sysid', True),
        ({'robot': 'sim'}, '/sim/scan', '/sim', False),
        ({'robot': 'sim'}, '/sim/sim/scan', '/sim/sim/sysid', False),
        ({'robot': 'gazebo'}, '/tf', '/', False),
    ],
)
def test_a_sensor_is_told_from_another_robots(given, topic, node_in, ours):
    settings = complete('record', gather('record', given))
    odometries = ['/odom', '/odometry/filtered', '/r1/odom', '/r2/wheels/odom']
    publisher = Endpoint('driver', node_in, '', True, (), '')
    assert belongs(settings, topic, [publisher], odometries) == ours


def test_record_finds_the_sensors_and_says_how_long_the_disk_lasts(lab, tmp_path):
    repeat(lab, Odometry, '/odom', Odometry)
    repeat(lab, JointState, '/joint_states', JointState)
    scans = lab.node.create_publisher(LaserScan, '/lidar/scan', qos_profile_sensor_data)
    lab.node.create_timer(0.05, lambda: scans.publish(WALL))
    lab.node.create_publisher(Odometry, '/r2/odom', 1)
    repeat(lab, LaserScan, '/r2/scan', LaserScan)
    recorder = lab.sysid('record', '--max-disk=500MB', '--out', tmp_path / 'run')
    recorder.says('hours.')
    late = repeat(lab, Imu, '/imu', Imu)
    until(late.get_subscription_count, 'the recorder to find the IMU')
    time.sleep(0.5)
    finish(recorder)
    bag = recorded(tmp_path / 'run')
    assert set(bag) == {'/odom', '/joint_states', '/lidar/scan', '/imu'}
    assert bag['/lidar/scan'][0].ranges == WALL.ranges
    ((hourly, hours),) = re.findall(r'(\d+) MB an hour.* last (\S+) hours', recorder.output)
    size = (tmp_path / 'run' / 'bag' / 'bag_0.db3').stat().st_size
    assert float(hourly) == pytest.approx(size / len(bag['/odom']) * 20 * 3600 / 1e6, rel=0.3)
    assert float(hours) == pytest.approx(500 / float(hourly), rel=0.05)
    assert 'Next: sysid fit' in recorder.stdout  # though it has no commands


@slow
@pytest.mark.parametrize(
    ('word', 'topics'),
    [('odometry:=false', {'/odom'}), ('scan_topic:=rear', {'/odom', '/rear', '/imu'})],
)
def test_settings_choose_what_is_recorded(lab, tmp_path, word, topics):
    kinds = {'/odom': Odometry, '/scan': LaserScan, '/rear': LaserScan, '/imu': Imu}
    for topic, kind in kinds.items():
        repeat(lab, kind, topic, kind)
    recorder = lab.sysid('record', word, '--out', tmp_path / 'run')
    recorder.says('hours.')
    finish(recorder)
    assert set(recorded(tmp_path / 'run')) == topics
    assert ('--scan-topic /rear' in recorder.stdout) == ('/rear' in topics)


@slow
def test_a_sensor_is_left_once_it_proves_to_be_another_robots(lab, tmp_path):
    repeat(lab, Odometry, '/odom', Odometry)
    scan = repeat(lab, LaserScan, '/r2/scan', LaserScan)
    recorder = lab.sysid('record', '--out', tmp_path / 'run')
    until(scan.get_subscription_count, 'the recorder')
    lab.node.create_publisher(Odometry, '/r2/odom', 1)
    until(lambda: not scan.get_subscription_count(), 'the recorder to leave', timeout=20)
    finish(recorder)


@slow
@needs_tf
@pytest.mark.parametrize('importable', [True, False])
def test_transforms_are_recorded_if_their_type_is_installed(lab, tmp_path, importable):
    kind = message_class(TF)
    if not importable:
        (tmp_path / 'tf2_msgs.py').touch()
        lab.environment['PYTHONPATH'] = f'{tmp_path}{os.pathsep}{lab.environment["PYTHONPATH"]}'
    repeat(lab, Odometry, '/r1/odom', Odometry)
    for topic in ('/r1/tf', '/tf'):
        repeat(lab, kind, topic, kind)
    for _ in range(2):
        lab.node.create_publisher(kind, '/r1/tf_static', latched()).publish(kind())
    recorder = lab.sysid('record', 'namespace:=r1', '--out', tmp_path / 'run')
    recorder.says('hours.')
    finish(recorder)
    bag = recorded(tmp_path / 'run')
    assert set(bag) - {'/r1/odom'} == ({'/r1/tf', '/r1/tf_static'} if importable else set())
    assert len(bag.get('/r1/tf_static', ())) == 2 * importable
    assert recorder.output.count('Transforms are not recorded') == (not importable)


@slow
@pytest.mark.parametrize('words', [(), ('scan_topic:=scan', 'imu_topic:=imu')])
def test_no_sensor_holds_up_a_run_and_a_scan_alone_does_not_stop_it(lab, words):
    repeat(lab, LaserScan, '/scan', lambda: WALL)  # with no stamp
    lab.node.create_publisher(Imu, '/imu', 1)
    base = lab.robot()
    run = waiting(lab, 'duration:=10', 'axes:=x', *words)
    assert 'It also records /scan and /imu.' in run.output
    assert 'The scan does not stop the robot' in run.output
    start_driving(lab, run, base)
    repeat(lab, JointState, '/joint_states', JointState)
    assert run.wait() in (0, 1), run.output
    sensors = set(recorded(lab.folder / 'run')) - {'/odom', '/cmd_vel', '/sysid/events'}
    assert sensors == {'/scan', '/joint_states'}


@slow
def test_a_named_sensor_that_is_absent_is_refused(lab):
    base = lab.robot()
    repeat(lab, Imu, '/imu/data', Imu)
    run = lab.sysid('calibrate', 'robot:=floor', 'imu_topic:=imu')
    assert_aborted(run, 'Nobody publishes Imu on /imu, though /imu/data carries it')
    assert base.commands() == []


@slow
def test_the_robot_in_its_room_is_recorded_whole_and_no_real_sensor_is(lab, tmp_path):
    for topic in ('/scan', '/sim/real_scan'):
        repeat(lab, LaserScan, topic, lambda: WALL)
    words = ('sim_room:=true', 'duration:=20', 'sim_lidar_time_offset:=-0.9')
    run = lab.sysid('calibrate', *words, '--out', tmp_path / 'run')
    assert run.wait() == 0, run.output
    assert 'It also records /sim/scan, /sim/imu' in run.output
    bag = recorded(tmp_path / 'run')
    names = ['cmd_vel', 'odom', 'sysid/events', 'scan', 'imu', 'joint_states']
    assert set(bag) == {f'/sim/{name}' for name in names + ['tf_static'] * is_installed(TF)}

    def stamps(name):
        return np.array([stamp_ns(one.header.stamp) for one in bag[f'/sim/{name}']])

    steps, scans = np.unique(stamps('odom')), stamps('scan')
    assert list(stamps('imu')) == list(stamps('joint_states')) == list(steps)
    assert scans / 1e9 == pytest.approx(1.9 + 0.1 * np.arange(len(scans)))
    assert scans[-1] - 0.9e9 >= steps[-1] - 0.2e9
    scan = bag['/sim/scan'][-1]
    assert (len(scan.ranges), scan.time_increment) == (360, pytest.approx(1 / 3600))
    assert scan.range_min < min(scan.ranges) < max(scan.ranges) < scan.range_max
    left, right = bag['/sim/joint_states'][-1].position
    turn = bag['/sim/odom'][-1].pose.pose.orientation
    assert np.exp(1j * (right - left) * 0.05 / 0.3) == pytest.approx(complex(turn.w, turn.z) ** 2)
    for static in bag.get('/sim/tf_static', ()):
        laser = static.transforms[0]
        assert (laser.child_frame_id, laser.transform.translation.x) == (scan.header.frame_id, 0.1)

    # Events have no stamp, so they show the recorder's clock, which the late scans must not move.
    events = [one for one in bags.read_back(tmp_path / 'run' / 'bag') if 'events' in one.topic]
    assert max(one.received for one in events) <= steps[-1]
    assert sysid_ros.load(tmp_path / 'run').axes['x'].steady_gain.value == pytest.approx(0.95, 0.02)
