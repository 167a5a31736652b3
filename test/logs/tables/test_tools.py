"""The tables that ROS's tools write, in one file or two."""

import bags
import numpy as np
import pytest
from sheets import (
    FORWARD,
    TURN,
    bagpy,
    drive,
    plotjuggler,
    refusal,
    ros2_echo,
    rostopic,
    save,
    text,
)

from sysid_ros import read_log


def check_arc(log, scale=0.9):
    (segment,) = log.segments
    np.testing.assert_allclose(segment.times, np.arange(80) * 0.05, atol=1e-6)
    np.testing.assert_allclose(segment.command_times, segment.times, atol=1e-6)
    for axis, values in (('x', FORWARD), ('yaw', TURN)):
        np.testing.assert_array_equal(segment.commands[axis], values)
        np.testing.assert_allclose(segment.velocities[axis][1:], scale * values[1:], atol=1e-4)
    assert all(check.verdict == 'pass' for checks in log.findings.values() for check in checks)
    assert set(log.dropped) <= {'non-finite velocity'}  # a pose gives none at its first sample


GID = ("{'implementation_identifier': 'rmw_fastrtps_cpp'", " 'data': b'\\x01,\"\\x00'}")
TOOLS = {
    'rostopic': rostopic,
    'bagpy': bagpy,
    'two times': lambda kind: ros2_echo(kind, lambda ns: (ns - 9, ns)),
    'no receive time': lambda kind: ros2_echo(kind, lambda ns: (ns, 0)),
    'sequence numbers': lambda kind: ros2_echo(kind, lambda ns: (ns - 9, ns, 5, None)),
    'a publisher id': lambda kind: ros2_echo(kind, lambda ns: (ns - 9, ns, 5, 5, *GID)),
    "the shell's date": lambda kind: ros2_echo(kind, lambda ns: (f'{ns / 1e9:.6f}',)),
}


@pytest.mark.parametrize('tool', TOOLS)
@pytest.mark.parametrize(
    ('command', 'measured'), [('Twist', 'Odometry'), ('TwistStamped', 'PoseStamped')]
)
def test_a_pair_is_read_in_either_order_whatever_its_names(tmp_path, tool, command, measured):
    pair = [save(tmp_path, TOOLS[tool](kind), f'{len(kind)}.csv') for kind in (command, measured)]
    for paths in (pair, pair[::-1]):
        check_arc(read_log(*paths), 0.9 if measured == 'Odometry' else 1)


def test_stamps_are_the_time_where_there_is_no_other(tmp_path):
    notice = 'WARNING: topic [/odom] does not appear to be published yet\n'
    lost = 'A message was lost!!!\n\ttotal count change:1\n\ttotal count: 1---\n'
    odometry = ros2_echo('Odometry').replace('\n', '\n' + lost, 1)
    for content in (
        odometry,
        odometry.replace(',0.0' * 36 + '\n', ',<array type: double[36]>\n').replace(
            ',0.0' * 36, ',<array type: double[36]>'
        ),
    ):
        sent = save(tmp_path, ros2_echo('TwistStamped'), 'a.csv')
        log = read_log(sent, save(tmp_path, notice + content, 'b.csv'))
        check_arc(log)
        assert 'Header stamps are the only time' in str(bags.details(log))


def test_commands_without_any_time_say_how_to_record_them(tmp_path):
    odometry = save(tmp_path, ros2_echo('Odometry'), 'odom.csv')
    unstamped = text((0, 0, '', speed, 0.0, 0.0, 0.0, 0.0, 0.0) for speed in FORWARD)
    for content in (ros2_echo('Twist'), unstamped):
        line = refusal(save(tmp_path, content, 'cmd.csv'), odometry)
        assert 'no time' in line
        assert '--include-message-info' in line


def test_odometry_is_timed_by_its_stamps_and_not_by_late_arrival(tmp_path):
    late = ros2_echo('Odometry', lambda ns: (0, ns + 20_000_000 * (ns // 50_000_000 % 2)))
    log = read_log(save(tmp_path, rostopic('Twist'), 'a.csv'), save(tmp_path, late, 'b.csv'))
    assert log.origin['clock'] == 'stamps'
    np.testing.assert_allclose(np.diff(log.segments[0].times), 0.05, atol=1e-6)


def test_bagpy_odometry_without_its_angular_velocity_gets_it_from_the_pose(tmp_path):
    lines = [line.split(',') for line in rostopic('Odometry').splitlines()[1:]]
    header = (
        'Time,header.seq,header.frame_id,child_frame_id,pose.x,pose.y,pose.z,orientation.x,'
        'orientation.y,orientation.z,orientation.w,linear.x,linear.y,linear.z,angular.x,angular.y,'
        'angular.z\n'
    )
    content = header + text([int(row[0]) / 1e9, 1, *row[2:11], *row[47:50]] for row in lines)
    log = read_log(save(tmp_path, bagpy('Twist'), 'a.csv'), save(tmp_path, content, 'b.csv'))
    np.testing.assert_allclose(log.segments[0].velocities['x'], 0.9 * FORWARD)
    np.testing.assert_allclose(log.segments[0].velocities['yaw'][1:], TURN[1:])


def test_two_twists_are_told_apart_by_name_or_by_option(tmp_path):
    slower = bagpy('Twist').replace(',0.4,', ',0.35,')
    sent, seen = save(tmp_path, bagpy('Twist'), 'a.csv'), save(tmp_path, slower, 'b.csv')
    assert '--cmd-topic=a' in refusal(sent, seen)
    assert 'holds one twist' in refusal(sent)
    named, columns = save(tmp_path, bagpy('Twist'), 'cmd.csv'), {'command': 'linear.x'}
    for first, options in (
        (named, {}),
        (named, columns),
        (named, columns | {'velocity': 'linear.x'}),
        (sent, {'cmd_topic': 'a'}),
        (sent, {'odom_topic': 'b.csv'}),
        (sent, columns | {'velocity': 'linear.x', 'cmd_topic': 'a'}),
    ):
        (segment,) = read_log(seen, first, **options).segments
        assert (segment.commands['x'].max(), segment.velocities['x'].max()) == (0.4, 0.35)


def test_plotjuggler_topics_are_chosen_or_listed(tmp_path):
    path = save(
        tmp_path,
        plotjuggler(cmd_vel='Twist', cmd_vel_nav='Twist', odom='Odometry', mocap='PoseStamped'),
    )
    log = read_log(path)
    check_arc(log)
    assert (log.origin['cmd_topic'], log.origin['odom_topic']) == ('/cmd_vel', '/odom')
    check_arc(read_log(path, odom_topic='/mocap'), 1)
    assert read_log(path, applied_topic='cmd_vel_nav').origin['cmd_topic'] == '/cmd_vel_nav'
    assert 'one of /cmd_vel, /cmd_vel_nav' in refusal(path, cmd_topic='/joy')
    turning = read_log(path, command='/cmd_vel/angular/z', velocity='/odom/twist/twist/angular/z')
    np.testing.assert_allclose(turning.segments[0].velocities['x'], 0.9 * TURN)
    path = save(tmp_path, plotjuggler(a_cmd='Twist', b_cmd='Twist', odom='Odometry'))
    assert '/a_cmd, /b_cmd. Choose one with --cmd-topic' in refusal(path)
    check_arc(read_log(save(tmp_path, plotjuggler(drive='Twist', wheels='Odometry'))))


def test_commands_sent_on_change_take_their_unit_from_the_velocities(tmp_path):
    times, _, velocities = drive(0, 500)
    seen = save(tmp_path, text([('t', 'speed'), *zip(times / 1000, velocities, strict=True)]))
    for scale in (1, 1000):
        sent = save(
            tmp_path, text([('t', 'cmd'), *((3 * n * scale, n) for n in range(4))]), 'u.csv'
        )
        assert read_log(seen, sent).segments[0].command_times.tolist() == [0, 3, 6, 9]


def test_halves_that_do_not_belong_together_are_refused(tmp_path):
    seen = save(tmp_path, rostopic('Odometry'), 'odom.csv')
    assert 'or give the table of the commands beside it' in refusal(seen)
    sent = save(tmp_path, 'time,cmd_x\n0.0,1\n0.1,2\n', 'cmd.csv')
    assert 'Give those of one drive, timed by one clock' in refusal(sent, seen)


def test_the_cpm_pair_equals_what_numpy_reads(data):
    paths = [data / f'robots/cpm_car/vehicle{name}.csv' for name in ('State', 'Command')]
    throttle = 'data.direct_control.motor_throttle'
    assert throttle in refusal(*paths)
    (segment,) = read_log(*paths, time='Timestamp', command=throttle, velocity='speed').segments
    seen, sent = (np.loadtxt(path, delimiter=',', skiprows=1) for path in paths)
    waits = (seen[:, 0] - sent[0, 0]) / 1e9 - segment.times
    in_bursts = np.diff(seen[:, 0], append=np.inf) < 6e6
    assert waits.min() > -1e-6
    np.testing.assert_allclose(waits[~in_bursts], 0, atol=1e-6)
    np.testing.assert_array_equal(segment.velocities['x'], seen[:, 9])
    np.testing.assert_array_equal(segment.commands['x'], sent[:, 4])


def test_the_dart_runs_equal_what_numpy_reads(data):
    paths = sorted((data / 'robots/dart_car').glob('*.csv'))
    log = read_log(*paths, command='throttle*safety_value', velocity='vel encoder')
    assert len(log.segments) == 13
    for path, segment in zip(paths, log.segments, strict=True):
        columns = np.loadtxt(path, delimiter=',', skiprows=1)
        np.testing.assert_array_equal(segment.commands['x'], columns[:, 7] * columns[:, 8])
        np.testing.assert_array_equal(segment.velocities['x'], columns[:, 6])


def test_the_cat_vehicle_pair_needs_no_options(data):
    sent, seen = (
        data / f'robots/cat_vehicle/-catvehicle-{name}.csv' for name in ('cmd_vel', 'vel')
    )
    log = read_log(seen, sent)
    commands = np.loadtxt(sent, delimiter=',', skiprows=1)[:, 1]
    # The car ignores the first half of its commands.
    np.testing.assert_array_equal(log.segments[-1].commands['x'][-100:], commands[-100:])
    assert sum(len(segment.times) for segment in log.segments) + sum(log.dropped.values()) == 1120
    assert 'yaw' not in log.axes
