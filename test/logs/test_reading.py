"""Choosing topics, tables, and the lines that bad input gets."""

import os
import sqlite3
from contextlib import closing

import bags
import numpy as np
import pytest

from sysid_ros.errors import InputError
from sysid_ros.logs import read_log

ROBOT = bags.drive(1.0, rate=10)
TABLE = 'time,cmd_x,vel_x\n10.0,1,0\n10.1,1,0.5\n10.2,-1,0.75\n10.3,-1,0.25\n'


def bag_of(tmp_path, names):
    """Topics with `odom` in their name are odometry, `~` marks TwistStamped and `!` silence."""
    streams, silent = [], []
    for name in names.split():
        if name.endswith('!'):
            silent.append((name[:-1], bags.ODOMETRY if 'odom' in name else bags.TWIST))
        elif 'odom' in name:
            streams.append(ROBOT.seen(name))
        else:
            kind = bags.TWIST_STAMPED if name.endswith('~') else bags.TWIST
            streams.append(ROBOT.sent(name.rstrip('~'), kind))
    return bags.write(tmp_path / 'bag', bags.merged(*streams), silent=silent)


def refusal(*paths, **options):
    with pytest.raises(InputError) as caught:
        read_log(*paths, **options)
    assert str(caught.value).isprintable()
    return str(caught.value)


@pytest.mark.parametrize(
    ('names', 'options', 'chosen'),
    [
        ('/drive /wheel_odom', {}, '/drive /wheel_odom'),
        ('/cmd_vel~ /cmd_vel_nav /odom /odometry/filtered', {}, '/cmd_vel /odom'),
        ('/base/cmd~ /gps/vel~ /odom', {}, '/base/cmd /odom'),
        ('/cmd_vel! /cmd_vel_nav /odom', {}, '/cmd_vel_nav /odom'),
        ('/cmd_vel /camera/odom /odom', {}, '/cmd_vel /odom'),
        ('/a/cmd_vel /a/odom /b/cmd_vel /b/odom', {'odom_topic': 'b/odom'}, '/b/cmd_vel /b/odom'),
        ('/a/cmd_vel /a/base/odom /b/odom', {}, '/a/cmd_vel /a/base/odom'),
        (
            '/a/cmd_vel /a/out /a/odom',
            {'cmd_topic': 'cmd_vel', 'applied_topic': 'out'},
            '/a/out /a/odom',
        ),
        ('/cmd_vel /mocap~', {'odom_topic': '/mocap'}, '/cmd_vel /mocap'),
    ],
)
def test_topics_are_chosen_where_it_is_clear(tmp_path, names, options, chosen):
    origin = read_log(bag_of(tmp_path, names), **options).origin
    assert [origin['cmd_topic'], origin['odom_topic']] == chosen.split()


@pytest.mark.parametrize(
    ('names', 'options', 'said'),
    [
        (
            '/a/cmd_vel /a/odom /b/cmd_vel /b/odom',
            {},
            '/a/cmd_vel, /b/cmd_vel. Choose one with --cmd-topic',
        ),
        ('/cmd_vel /a/odom /b/odom', {}, '/a/odom, /b/odom. Choose one with --odom-topic'),
        ('/gps/vel~ /odom', {}, 'no command topic'),
        ('/cmd_vel', {}, '--odom-topic). Its topics are /cmd_vel (geometry_msgs/msg/Twist, 20)'),
        ('/cmd_vel /odom!', {}, 'no messages on /odom'),
        ('/cmd_vel /odom', {'cmd_topic': '/cmd'}, 'has no topic /cmd. Its topics are /cmd_vel'),
        ('/cmd_vel /odom', {'applied_topic': '/odom'}, 'Give --applied-topic a topic of Twist'),
        ('/cmd_vel /cmd_vel~ /odom', {}, 'several types on /cmd_vel'),
        ('/cmd_vel /odom', {'time': 't'}, 'is a bag, so --time does not apply'),
    ],
)
def test_unclear_or_missing_topics_are_listed(tmp_path, names, options, said):
    assert said in refusal(bag_of(tmp_path, names), **options)


@pytest.mark.parametrize(
    ('content', 'said'),
    [
        (b'', 'is empty'),
        (b'\x89PNG\r\n\x1a\n\0\0\0\rIHDR', 'neither a rosbag2'),
        (b'Dear reader,\nthis is a letter.\n', 'neither a rosbag2'),
        (b'#ROSBAG V2.0\n', 'ROS 1 bag'),
        (b'SQLite format 3\0', 'cut off or damaged'),
        (b'\x89MCAP0\r\n', 'cut off or damaged'),
        (b'\x28\xb5\x2f\xfd\0', 'cut off'),
        (b'x' * (2 << 20), 'has a line of over'),
    ],
    ids=range(8),
)
def test_a_foreign_file_gets_one_line(tmp_path, content, said):
    (tmp_path / 'run.mcap').write_bytes(content)
    line = refusal(tmp_path / 'run.mcap')
    assert said in line
    assert str(tmp_path / 'run.mcap') in line


def test_paths_that_are_no_log_get_one_line(tmp_path):
    assert 'No such file' in refusal(tmp_path / 'absent')
    assert 'holds no .db3 or .mcap file' in refusal(tmp_path)
    assert 'No log was given' in refusal()
    os.mkfifo(tmp_path / 'pipe')
    assert 'is a pipe' in refusal(tmp_path / 'pipe')
    with closing(sqlite3.connect(tmp_path / 'shop.db3')) as database:
        database.execute('CREATE TABLE wares (name)')
    assert 'but not a bag' in refusal(tmp_path / 'shop.db3')
    inner = bag_of(tmp_path / 'runs', '/cmd_vel /odom').rename(tmp_path / 'runs' / 'monday')
    assert f'Name one of {inner}' in refusal(inner.parent)


def table(tmp_path, content):
    (tmp_path / 'log.csv').write_bytes(content if isinstance(content, bytes) else content.encode())
    return tmp_path / 'log.csv'


@pytest.mark.parametrize(
    ('content', 'options'),
    [
        (TABLE, {}),
        ('\ufeff' + TABLE.replace('\n', '\r\n'), {}),
        (TABLE.upper().replace(',', ', ').replace('\n', '\n\n'), {}),
        (TABLE.replace('\n', ',"a, b"\n').rstrip(), {}),
        (TABLE.replace('10.1,1', '10.1,1.0e0').replace('10.', '1800000000.'), {}),
        (
            TABLE.replace('time,cmd_x,vel_x', 't,u,v'),
            {'time': 't', 'command': 'u', 'velocity': 'v'},
        ),
    ],
)
def test_a_plain_table_is_read(tmp_path, content, options):
    log = read_log(table(tmp_path, content), **options)
    (segment,) = log.segments
    assert log.axes == ('x',)
    np.testing.assert_allclose(segment.times, [0, 0.1, 0.2, 0.3], atol=1e-6)
    np.testing.assert_array_equal(segment.command_times, segment.times)
    assert segment.commands['x'].tolist() == [1, 1, -1, -1]
    assert segment.velocities['x'].tolist() == [0, 0.5, 0.75, 0.25]
    assert (log.dropped, log.findings) == ({}, {})


@pytest.mark.parametrize(
    ('content', 'said'),
    [
        (TABLE.replace(',', ';').replace('.', ','), 'semicolons'),
        (TABLE.replace(',', '\t'), 'tabs'),
        (TABLE.encode('utf-16'), 'UTF-16'),
        (TABLE.replace('.', ','), 'line 2: 4 cells under 3 names'),
        (TABLE.replace('0.5', '"0,5"'), "line 3: vel_x is '0,5'"),
        (TABLE.replace('0.5', '0_5'), "vel_x is '0_5'"),
        (TABLE.replace('0.5', '"0.5'), 'unexpected end of data'),
        (TABLE.replace('10.1,1,', '10.1,'), 'line 3: 2 cells'),
        ('My robot\n' + TABLE, 'first line names its columns'),
        (TABLE.partition('\n')[2], 'has no column time'),
        (TABLE.replace('cmd_x', 'u'), 'names time, u, vel_x. Choose with --command'),
        (TABLE.replace('\n', ',0\n').replace('vel_x,0', 'vel_x,vel_x'), '2 columns named vel_x'),
        (TABLE.replace('10.', '2026-12-25 10:00:0'), 'time in seconds'),
        (TABLE.replace('10.', '100'), 'not in seconds'),
        ('time,cmd_x,vel_x\n0.5,1,0\n20.4,1,1\n40.6,1,1\n', 'steps of 20.1'),
        ('time,cmd_x,vel_x\n0.5,1,0\n0.5,1,1\n', 'never changes'),
        ('time,cmd_x,vel_x\n0.5,1,\n0.6,1,\n', 'vel_x of'),
        ('time,cmd_x,vel_x\n', '0 rows'),
        ('time,cmd_x,vel_x\n' + ''.join(f'{9 - n / 10},1,1\n' for n in range(50)), 'backward'),
        ('time,cmd_x,vel_x\n' + ''.join(f'{9 - n / 50},1,1\n' for n in range(50)), 'out of order'),
    ],
    ids=range(20),
)
def test_other_forms_of_table_are_refused_with_the_cause(tmp_path, content, said):
    assert said in refusal(table(tmp_path, content))


def test_gaps_in_a_table_are_held_missing_or_counted(tmp_path):
    rows = ['time,cmd_x,vel_x,cmd_yaw,vel_yaw,cmd_y', '0,1,0,2,0,0', '.1,,1,3,nan,0', ',1,1,1,1,0']
    log = read_log(table(tmp_path, '\n'.join([*rows, '.2,4,,5,,0', '.3,,2,,2,0', '.4,1'])))
    (segment,) = log.segments
    assert segment.commands['x'].tolist() == [1, 1, 4]
    assert segment.times.tolist() == [0, 0.1, 0.3]
    np.testing.assert_array_equal(segment.velocities['yaw'], [0, np.nan, 2])
    assert log.dropped == {'cut off': 1, 'no time': 1, 'no velocity': 1, 'non-finite velocity': 1}
    assert 'needs both cmd_y and vel_y' in bags.details(log)[0][1]


def test_a_table_is_split_where_its_time_starts_again(tmp_path):
    log = read_log(table(tmp_path, TABLE + TABLE.partition('\n')[2]))
    assert [segment.commands['x'].tolist() for segment in log.segments] == [[1, 1, -1, -1]] * 2


def test_topic_options_do_not_apply_to_a_table(tmp_path):
    assert '--odom-topic does not apply' in refusal(table(tmp_path, TABLE), odom_topic='/odom')


def test_the_warthog_table_equals_what_numpy_reads(data):
    path = data / 'robots/clearpath/warthog.csv'
    columns = np.genfromtxt(path, delimiter=',', names=True)
    (segment,) = read_log(path).segments
    np.testing.assert_allclose(segment.times, columns['time'], atol=1e-9)
    for axis in ('x', 'yaw'):
        np.testing.assert_array_equal(segment.commands[axis], columns[f'cmd_{axis}'])
        np.testing.assert_array_equal(segment.velocities[axis], columns[f'vel_{axis}'])
