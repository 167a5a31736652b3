"""Reading in steps: streams by role with or without commands, then a log, then its screening."""

import bags
import numpy as np
import pytest
from sheets import TABLE, refusal, ros2_echo, save

from sysid_ros import InputError, fit, logs, messages, read_log
from sysid_ros.logs import reader
from sysid_ros.messages import MessageType, Role, types_for
from sysid_ros.motion.screening import keeping_disturbances

ROBOT = bags.drive(20.0, rate=10)


def test_a_bag_without_commands_gives_its_odometry_and_reference_but_no_log(tmp_path):
    path = bags.write(tmp_path / 'bag', bags.merged(ROBOT.seen(), ROBOT.seen('/imu', bags.IMU)))
    (streams,) = logs.read_streams(path, reference_topic='imu')
    assert set(streams.by_role) == {Role.ODOMETRY, Role.REFERENCE}
    odometry, imu = streams.require(Role.ODOMETRY), streams.require(Role.REFERENCE)
    assert odometry.stamps.tolist() == [bags.ns(time) for time in ROBOT.times]
    np.testing.assert_array_equal(odometry.pose['x'], ROBOT.poses[:, 0])
    np.testing.assert_array_equal(imu.twist['yaw'], ROBOT.velocities[:, 2])
    with pytest.raises(InputError, match=r'no command topic \(Twist or TwistStamped or Ack'):
        logs.assemble(streams)
    with pytest.raises(InputError, match='bag has no scan topic'):
        streams.require(Role.SCAN)


@pytest.mark.parametrize(
    ('content', 'speeds'),
    [(TABLE.replace('cmd_x', 'other'), [0, 0.5, 0.75]), (ros2_echo('Odometry'), [0.18] * 3)],
    ids=['plain', 'echo'],
)
def test_a_table_without_commands_gives_its_odometry_but_no_log(tmp_path, content, speeds):
    path = save(tmp_path, content)
    (streams,) = logs.read_streams(path)
    assert list(streams.by_role) == [Role.ODOMETRY]
    assert streams.require(Role.ODOMETRY).twist['x'][:3] == pytest.approx(speeds)
    assert 'has no evident commands' in refusal(path)


def test_logs_come_in_the_order_given_and_assembling_leaves_their_streams_alone(tmp_path):
    twice = bags.merged(ROBOT.sent(), ROBOT.seen(), ROBOT.seen()[:5])
    paths = bags.write(tmp_path / 'bag', twice), save(tmp_path, TABLE)
    bag, table = logs.read_streams(*paths)
    assert [one.origin['path'] for one in (bag, table)] == list(map(str, paths))
    assert [logs.assemble(bag).dropped for _ in range(2)] == [{'duplicate': 5}] * 2
    assert 'clock' not in bag.origin


def test_a_stall_is_cut_out_only_by_read_log_and_only_unless_it_is_to_be_kept(tmp_path):
    twists = ROBOT.velocities * ((ROBOT.times < 8) | (ROBOT.times > 13))[:, None]
    seen = ROBOT.seen(kind=bags.TWIST_STAMPED, twists=twists)
    path = bags.write(tmp_path / 'bag', bags.merged(ROBOT.sent(), seen))
    assert logs.assemble(*logs.read_streams(path)).dropped == {}
    assert read_log(path, keep_disturbances=True).dropped == {}
    with keeping_disturbances():
        assert read_log(path).dropped == {}
        assert 'stall' in read_log(path, keep_disturbances=False).dropped
    assert 'stall' in read_log(path).dropped


def test_a_log_is_read_once_and_by_the_twist_if_its_calibration_was(tmp_path, monkeypatch):
    healthy, scaled = (
        bags.write(tmp_path / name, bags.merged(ROBOT.sent(), ROBOT.seen(twists=twists)))
        for name, twists in (('healthy', ROBOT.velocities), ('scaled', ROBOT.velocities / 20))
    )
    calibration = fit(read_log(healthy), axes=['x'], structure='first-order')
    assert 'x' in read_log(scaled).segments[0].positions
    reads, read = [], reader.read_bag_streams
    monkeypatch.setattr(reader, 'read_bag_streams', lambda *a: reads.append(a) or read(*a))
    (segment,) = read_log(scaled, like=calibration).segments
    assert (segment.positions, len(reads)) == ({}, 1)
    assert read_log(scaled, like=calibration, velocity_source='pose').segments[0].positions
    assert 'like is no Calibration' in refusal(scaled, like='calibration.yaml')


@pytest.mark.parametrize('storage', ['mcap', 'sqlite3'])
def test_a_type_of_fixed_length_is_read_once_it_is_listed(tmp_path, monkeypatch, storage):
    trial = MessageType(
        'trial_msgs/msg/Speeds',
        in_logs=(Role.ODOMETRY,),
        frames=('frame_id',),
        doubles=('turn', 'wheels[0]', 'wheels[1]', 'forward'),
        twist={'x': 'forward', 'yaw': 'turn'},
    )
    rows = [
        (bags.ns(t), (v[2], 7, 8, v[0])) for t, v in zip(ROBOT.times, ROBOT.velocities, strict=True)
    ]
    seen = [
        bags.Message('/speeds', trial.name, at, bags.pack_cdr(values, ['base'], at))
        for at, values in rows
    ]
    path = bags.write(tmp_path / 'bag', bags.merged(ROBOT.sent(), seen), storage)
    assert 'no odometry topic' in refusal(path)
    monkeypatch.setattr(messages, 'TYPES', (*messages.TYPES, trial))
    (segment,) = read_log(path).segments
    np.testing.assert_array_equal(segment.velocities['x'], ROBOT.velocities[:, 0])
    np.testing.assert_array_equal(segment.velocities['yaw'], ROBOT.velocities[:, 2])


@pytest.mark.parametrize('role', [Role.COMMAND, Role.ODOMETRY, Role.REFERENCE, Role.EVENTS])
def test_whatever_a_node_records_can_be_read(role):
    assert set() < set(types_for(role, live=True)) <= set(types_for(role))
