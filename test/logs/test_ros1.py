"""ROS 1 bags, written by rosbags and by ROS itself."""

import bz2
import os
import struct
import sys
import tracemalloc
from collections import Counter
from dataclasses import replace

import bags
import numpy as np
import pytest

from sysid_ros.errors import InputError
from sysid_ros.logs.bags.bag import is_bag
from sysid_ros.logs.records import Topic

rosbag1 = bags.optional('rosbags.rosbag1')
ROBOT = bags.drive(4.0)
ODOM = Topic('/odom', bags.ODOMETRY)
PACKINGS = [None, 'bz2', 'lz4']


@pytest.fixture(scope='module')
def messages():
    return bags.as_ros1(bags.merged(ROBOT.sent(), ROBOT.seen()))


def speeds(path):
    bag, report = bags.contents(path)
    return bag.stream(ODOM).twist['x'].tolist(), [c.detail for c in report.findings.get('', ())]


def set_field(content, name, value, last=False):
    at = (content.rindex if last else content.index)(name + b'=') + len(name) + 1
    content[at : at + len(value)] = value
    return at + len(value)


@pytest.mark.parametrize('packing', PACKINGS)
def test_every_packing_gives_the_drive(tmp_path, messages, packing):
    file = bags.write_ros1(tmp_path / 'run.bag', messages, packing, 20_000)
    assert is_bag(file)
    for path in (file, tmp_path):
        bag, report = bags.contents(path)
        seen = bag.stream(ODOM)
        assert seen.twist['yaw'].tolist() == ROBOT.velocities[:, 2].tolist()
        assert seen.pose['x'].tolist() == ROBOT.poses[:, 0].tolist()
        assert seen.stamps.tolist() == seen.received.tolist() == list(map(bags.ns, ROBOT.times))
        sent = bag.stream(Topic('/cmd_vel', bags.TWIST))
        assert sent.twist['x'].tolist() == ROBOT.commands[:, 0].tolist()
        assert (report.findings, report.origin['format']) == ({}, 'rosbag1')


def test_messages_keep_their_order_across_a_jump_of_time(tmp_path, messages):
    file = bags.write_ros1(tmp_path / 'run.bag', messages * 2)
    assert speeds(file) == (ROBOT.velocities[:, 0].tolist() * 2, [])


def test_splits_are_joined_and_the_last_may_be_active(tmp_path, messages):
    for name, first in (('run_9.bag', 0), ('run_10.bag', 100), ('run_11.bag.active', 200)):
        bags.write_ros1(tmp_path / name, messages[first : first + 100])
    assert speeds(tmp_path) == (ROBOT.velocities[:, 0].tolist(), [])


@pytest.mark.parametrize('packing', PACKINGS)
def test_the_bag_of_a_killed_recorder_is_read_with_a_warning(tmp_path, messages, packing):
    file = bags.write_ros1(tmp_path / 'run.bag.active', messages, packing, 50_000)
    content = bytearray(file.read_bytes())
    set_field(content, b'index_pos', bytes(8))
    at = set_field(content, b'size', bytes(4), last=True)
    (length,) = struct.unpack_from('<I', content, at)
    file.write_bytes(content[:at] + bytes(4) + content[at + 4 : at + 4 + length])
    found, (warning,) = speeds(file)
    assert found == ROBOT.velocities[:, 0].tolist()
    assert 'cut off' in warning


def test_a_bag_cut_at_any_byte_gives_the_whole_messages_before_it(tmp_path):
    sent = [bags.message('/cmd_vel', bags.TWIST, bags.ns(n), (n + 1, 7, 7)) for n in range(5)]
    sent = bags.as_ros1(sent)
    file = bags.write_ros1(tmp_path / 'run.bag', sent, chunk_bytes=150)
    whole = file.read_bytes()
    ends = [whole.index(one.data) + len(one.data) for one in sent]
    for size in [*range(len(whole) - 1, 4100, -1), *range(120, 7, -1)]:
        os.truncate(file, size)
        bag, report = bags.contents(file)
        assert sum(bag.counts.values()) == sum(end <= size for end in ends), size
        assert 'cut off' in report.findings[''][0].detail


def test_a_message_of_another_layout_is_left_out(tmp_path, messages):
    last = messages[-1]
    odd = [
        replace(last, data=data) for data in (b'', last.data[:-1], last.data + b'x', b'\xff' * 99)
    ]
    bag, _ = bags.contents(bags.write_ros1(tmp_path / 'run.bag', messages + odd))
    assert (bag.counts[ODOM], len(bag.stream(ODOM))) == (204, 200)


def test_a_chunk_expands_no_further_than_it_declares_and_the_limit_allows(tmp_path, messages):
    file = bags.write_ros1(tmp_path / 'run.bag', messages, 'bz2')
    content = bytearray(file.read_bytes())
    at, bomb = content.index(b'BZh'), bz2.compress(bytes(40 << 20), 1)
    content[at : at + len(bomb)] = bomb
    file.write_bytes(content)
    tracemalloc.start()
    try:
        found, (warning,) = speeds(file)
        assert tracemalloc.get_traced_memory()[1] < 8 << 20
    finally:
        tracemalloc.stop()
    assert (found, 'damaged' in warning) == ([], True)
    set_field(content, b'size', b'\xff' * 4)
    file.write_bytes(content)
    with pytest.raises(InputError, match='over the limit of 256 MB'):
        speeds(file)


def test_an_older_format_is_refused_with_the_remedy(tmp_path):
    (tmp_path / 'run.bag').write_bytes(b'#ROSBAG V1.2\n' + bytes(50))
    with pytest.raises(InputError, match='rosbag fix'):
        speeds(tmp_path / 'run.bag')


def test_without_rosbags_the_message_names_what_to_install(tmp_path, messages, monkeypatch):
    file = bags.write_ros1(tmp_path / 'run.bag', messages[:3])
    monkeypatch.setitem(sys.modules, 'rosbags.rosbag1.reader', None)
    with pytest.raises(InputError, match=r"ROS 1 bag.* rosbags .*install 'sysid_ros\[bags\]'"):
        speeds(file)


@pytest.mark.parametrize(
    ('name', 'count'), [('example-bz2', 8647), ('example-lz4', 8647), ('no-messages', 0)]
)
def test_public_samples_yield_what_rosbags_finds(data, name, count):
    file = data / 'formats/ros1_rosbagjs' / f'{name}.bag'
    bag, report = bags.contents(file)
    assert (sum(bag.counts.values()), report.findings) == (count, {})
    with rosbag1.Reader(file) as reader:
        theirs = [(link.topic, link.msgtype, data) for link, _, data in reader.messages()]
    renamed = {'tf/msg/tfMessage': 'tf2_msgs/msg/TFMessage'}
    assert bag.counts == Counter(Topic(one[0], renamed.get(one[1], one[1])) for one in theirs)
    for topic in list(bag.parts):
        sent = [struct.unpack('<6d', one[2]) for one in theirs if one[0] == topic.name]
        np.testing.assert_array_equal(bag.stream(topic).twist['yaw'], np.array(sent)[:, 5])
    assert bags.contents(file, kinds=())[0].counts == bag.counts
