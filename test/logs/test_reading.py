"""Choosing topics, and the lines that bad input gets."""

import os
import sqlite3
from contextlib import closing

import bags
import pytest

from sysid_ros import read_log
from sysid_ros.errors import InputError
from sysid_ros.workflows.fleet.job import Job
from sysid_ros.workflows.fleet.result_cache import fingerprint

ROBOT = bags.drive(1.0, rate=10)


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
        (b'PK\3\4', 'Save the sheet as CSV'),
        (b'SQLite format 3\0', 'cut off or damaged'),
        (b'\x89MCAP0\r\n', 'cut off or damaged'),
        (b'\x28\xb5\x2f\xfd\0', 'cut off'),
        (b'x' * (2 << 20), 'has a line of over'),
    ],
    ids=range(8),
)
def test_a_foreign_file_gets_one_line(tmp_path, content, said):
    if content.startswith(b'\x28\xb5'):
        bags.optional('zstandard')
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


def test_a_folder_stands_for_its_only_bag(tmp_path):
    inner = bag_of(tmp_path, '/cmd_vel /odom').rename(tmp_path / 'monday')
    assert read_log(tmp_path).origin['start_ns'] == read_log(inner).origin['start_ns']
    before = fingerprint(Job(str(tmp_path)))
    (inner / 'metadata.yaml').write_text('changed: true')
    assert fingerprint(Job(str(tmp_path))) != before
    other = bag_of(tmp_path, '/cmd_vel /odom').rename(tmp_path / 'tuesday')
    assert f'holds 2 bags. Name one of {inner}, {other}' in refusal(tmp_path)
