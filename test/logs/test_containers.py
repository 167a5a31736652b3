"""MCAP, sqlite3 and CDR, against rosbags and the public samples."""

import os
import shutil
import sqlite3
import struct
import subprocess
import sys
import tracemalloc
from contextlib import closing, suppress
from operator import attrgetter

import bags
import numpy as np
import pytest

from sysid_ros import read_log
from sysid_ros.errors import InputError
from sysid_ros.logs.bags import cdr, compression
from sysid_ros.logs.records import Batch, Topic
from sysid_ros.messages import message_type

FORMS = [
    ('mcap', None),
    ('mcap', 'storage'),
    ('mcap', 'file'),
    ('mcap', 'message'),
    ('sqlite3', None),
    ('sqlite3', 'file'),
    ('sqlite3', 'message'),
]
# Each storage, and each way of compressing.
FEW_FORMS = [
    form if number in (0, 1, 2, 4, 6) else pytest.param(*form, marks=pytest.mark.slow)
    for number, form in enumerate(FORMS)
]
ODOM = Topic('/odom', bags.ODOMETRY)


@pytest.fixture(scope='module')
def robot():
    return bags.drive(6.0)


@pytest.fixture(scope='module')
def messages(robot):
    return bags.merged(robot.sent(), robot.seen())


def assert_is_the_drive(log, robot):
    (segment,) = log.segments
    np.testing.assert_allclose(segment.times, robot.times, atol=1e-8)
    np.testing.assert_allclose(segment.command_times, robot.command_times, atol=1e-8)
    for column, axis in enumerate(('x', 'y', 'yaw')):
        np.testing.assert_array_equal(segment.velocities[axis], robot.velocities[:, column])
        np.testing.assert_array_equal(segment.commands[axis], robot.commands[:, column])


def snapshot(folder):
    return {file.name: (file.read_bytes(), file.stat().st_mtime_ns) for file in folder.iterdir()}


@pytest.mark.parametrize(('storage', 'packing'), FORMS)
def test_every_form_of_bag_gives_the_drive(tmp_path, robot, messages, storage, packing):
    bags.write_with_rosbags(tmp_path / 'run' / 'bag', messages, storage, packing)
    folder = (tmp_path / 'run').rename(tmp_path / 'a #?% run') / 'bag'
    before = snapshot(folder), folder.stat().st_mtime_ns
    for path in (folder, folder / 'metadata.yaml', bags.storage_file(folder), str(folder.parent)):
        log = read_log(path)
        assert_is_the_drive(log, robot)
        assert (log.dropped, log.findings) == ({}, {})
    assert (snapshot(folder), folder.stat().st_mtime_ns) == before


@pytest.mark.parametrize('storage', ['mcap', 'sqlite3'])
def test_format_is_told_by_content_not_by_name(tmp_path, robot, messages, storage):
    file = bags.storage_file(bags.write(tmp_path / 'bag', messages, storage, version=8))
    assert_is_the_drive(read_log(file.rename(tmp_path / 'run.csv')), robot)


@pytest.mark.parametrize('metadata', ['', 'a: [', '- 1', 'rosbag2_bagfile_information: 3'])
def test_unreadable_metadata_is_done_without(tmp_path, robot, messages, metadata):
    folder = bags.write(tmp_path / 'bag', messages)
    (folder / 'metadata.yaml').write_text(metadata)
    log = read_log(folder)
    assert_is_the_drive(log, robot)
    assert 'metadata.yaml cannot be read' in bags.details(log)[0][1]


@pytest.mark.parametrize(('per_chunk', 'method'), [(0, ''), (7, ''), (50, 'lz4'), (50, 'zstd')])
def test_mcap_without_index_is_walked(tmp_path, robot, messages, per_chunk, method):
    file = tmp_path / 'run.mcap'
    file.write_bytes(bags.plain_mcap(messages, per_chunk, method)[0])
    assert_is_the_drive(read_log(file), robot)
    assert bags.read_with_rosbags(file) == messages


def split(tmp_path, messages, count, storage):
    folder = tmp_path / 'split'
    folder.mkdir()
    for number, rows in enumerate(np.array_split(np.arange(len(messages)), count)):
        part = bags.write(tmp_path / str(number), [messages[row] for row in rows], storage)
        file = bags.storage_file(part)
        file.rename(folder / f'run_{number}{file.suffix}')
    return folder


@pytest.mark.parametrize('storage', ['mcap', 'sqlite3'])
def test_splits_are_read_in_numeric_order(tmp_path, robot, messages, storage):
    assert_is_the_drive(read_log(split(tmp_path, messages, 12, storage)), robot)


def dated_splits(tmp_path, messages, count, storage='mcap'):
    """Splits with Lyrical's names. Their local time goes back, as when summer time ends."""
    folder = split(tmp_path, messages, count, storage)
    for number in range(count):
        (file,) = folder.glob(f'run_{number}.*')
        file.rename(
            folder / f'{number}_run_2_2026_10_25-02_{(55 + number) % 60:02}_07{file.suffix}'
        )
    return folder


@pytest.mark.parametrize('storage', ['mcap', 'sqlite3'])
@pytest.mark.parametrize('packed', [False, True])
def test_splits_named_as_in_lyrical_need_no_metadata(tmp_path, robot, messages, storage, packed):
    folder = dated_splits(tmp_path, messages, 12, storage)
    # A recorder that is killed has not yet compressed its last split.
    for file in set(folder.iterdir()) - set(folder.glob('11_*')) if packed else ():
        file.with_name(f'{file.name}.zstd').write_bytes(bags.compress('zstd', file.read_bytes()))
        file.unlink()
    assert_is_the_drive(read_log(folder), robot)


def test_later_splits_named_as_in_lyrical_are_read_though_not_listed(tmp_path, robot, messages):
    folder = dated_splits(tmp_path, messages, 3)
    listed = f'relative_file_paths: [{min(folder.iterdir()).name}]'
    (folder / 'metadata.yaml').write_text(f'rosbag2_bagfile_information: {{{listed}}}')
    assert_is_the_drive(read_log(folder), robot)


@pytest.mark.parametrize('other', ['0_run_2', '2_walk'])
def test_two_recordings_named_as_in_lyrical_are_not_joined(tmp_path, robot, messages, other):
    folder = dated_splits(tmp_path, messages, 2)
    files = sorted(folder.iterdir())
    shutil.copy(files[0], folder / f'{other}_2026_10_26-09_00_00.mcap')
    with pytest.raises(InputError, match='several bags'):
        read_log(folder)
    listed = f'relative_file_paths: [{files[0].name}, {files[1].name}]'
    (folder / 'metadata.yaml').write_text(f'rosbag2_bagfile_information: {{{listed}}}')
    assert_is_the_drive(read_log(folder), robot)


def test_an_empty_last_split_is_reported(tmp_path, robot, messages):
    folder = split(tmp_path, messages, 2, 'mcap')
    (folder / 'run_2.mcap').touch()
    log = read_log(folder)
    assert_is_the_drive(log, robot)
    assert bags.details(log) == [
        ('warn', 'run_2.mcap holds nothing that can be read. The 420 whole messages were read.')
    ]


def test_a_lost_split_is_counted_and_breaks_the_log(tmp_path, messages):
    folder = split(tmp_path, messages, 3, 'mcap')
    (folder / 'run_1.mcap').unlink()
    (folder / 'metadata.yaml').write_text('rosbag2_bagfile_information: {message_count: 420}')
    log = read_log(folder)
    assert log.dropped == {'lost from the bag': 140}
    assert [segment.command_times[0] for segment in log.segments] == pytest.approx([0, 4])


def test_unrelated_files_in_a_folder_are_not_joined(tmp_path, messages):
    folder = split(tmp_path, messages, 2, 'mcap')
    (folder / 'run_1.mcap').rename(folder / 'other.mcap')
    with pytest.raises(InputError, match=r'several bags: other\.mcap, run_0\.mcap'):
        read_log(folder)


@pytest.mark.parametrize('big', [False, True])
@pytest.mark.parametrize(
    'kind', [bags.TWIST, bags.TWIST_STAMPED, bags.POSE_STAMPED, bags.ODOMETRY, bags.IMU]
)
def test_layouts_decode_at_every_alignment_in_both_byte_orders(kind, big):
    values = np.random.default_rng(1).uniform(-3, 3, (18, 6))
    stamps = [bags.ns(row * 0.37) for row in range(18)]
    rows = [
        (n, n, bags.message('/a', kind, n, v[:3], v[3:], stamps[n], 'f' * n, big and n != 3).data)
        for n, v in enumerate(values)
    ]
    stream = cdr.decode(Batch.join(Topic('/a', kind), rows))
    assert stream.stamps.tolist() == ([0] * 18 if kind == bags.TWIST else stamps)
    axes = ['x', 'y', 'yaw']
    assert list(stream.twist) == {bags.POSE_STAMPED: [], bags.IMU: ['yaw']}.get(kind, [*axes, 'z'])
    assert not np.any(stream.twist.pop('z', 0))
    assert list(stream.pose) == ([] if 'Twist' in kind else ['yaw'] if kind == bags.IMU else axes)
    for axis, column in stream.twist.items():
        np.testing.assert_array_equal(column, values[:, axes.index(axis)])
    for axis, column in stream.pose.items():
        np.testing.assert_allclose(column, values[:, 3 + axes.index(axis)], atol=1e-12)
    assert cdr.decode_string(bags.text('/a', 0, 'grün', big).data) == 'grün'.encode()


@pytest.mark.parametrize('big', [False, True])
@pytest.mark.parametrize(
    'kind', [bags.TWIST, bags.TWIST_STAMPED, bags.POSE_STAMPED, bags.ODOMETRY, bags.IMU]
)
def test_rosbags_finds_each_field_where_the_table_of_types_and_our_packer_put_it(kind, big):
    defined = message_type(kind)
    frames = ['map', 'base_link'][: len(defined.frames)]
    values = np.arange(len(defined.doubles)) + 0.5
    data = bags.pack_cdr(values, frames, bags.ns(1.25) if frames else None, big)
    found = bags.store().deserialize_cdr(data, kind)
    assert bytes(bags.store().serialize_cdr(found, kind, little_endian=not big)) == data
    for name, value in zip(defined.doubles, values, strict=True):
        path, _, index = name.rstrip(']').partition('[')
        field = attrgetter(path)(found)
        assert (field[int(index)] if index else field) == value, name


def test_payloads_of_the_wrong_length_are_left_out():
    whole = bags.message('/odom', bags.ODOMETRY, 0, twist=(1, 2, 3)).data
    payloads = [whole[:size] for size in range(len(whole))] + [whole + bytes(8), whole]
    stream = cdr.decode(Batch.join(ODOM, [(n, n, data) for n, data in enumerate(payloads)]))
    assert stream.order.tolist() == [len(payloads) - 1]
    assert stream.twist['yaw'].tolist() == [3]


def test_malformed_messages_are_counted_and_a_wrong_type_is_refused(tmp_path, robot):
    broken = [bags.Message('/odom', bags.ODOMETRY, bags.ns(1), b'\0\1\0\0short')]
    log = read_log(bags.write(tmp_path / 'a', bags.merged(robot.sent(), robot.seen(), broken)))
    assert log.dropped == {'malformed': 1}
    stamped = robot.sent(kind=bags.TWIST_STAMPED)
    lying = [bags.Message(one.topic, bags.TWIST, one.received, one.data) for one in stamped]
    with pytest.raises(InputError, match='None of the 120 messages on /cmd_vel'):
        read_log(bags.write(tmp_path / 'b', bags.merged(lying, robot.seen())))


@pytest.mark.parametrize('per_chunk', [0, 2, *bags.slow(4)])
@pytest.mark.parametrize('count', [3, *bags.slow(10)])
def test_mcap_cut_at_any_byte_gives_the_whole_messages_before_it(tmp_path, robot, count, per_chunk):
    whole, ends = bags.plain_mcap(robot.sent()[:count], per_chunk)
    file = tmp_path / 'cut.mcap'
    for size in range(8, ends[-1] + 1):
        file.write_bytes(whole[:size])
        bag, report = bags.contents(file)
        assert sum(bag.counts.values()) == sum(end <= size for end in ends), size
        assert 'cut off' in report.findings[''][0].detail


@pytest.mark.parametrize(('storage', 'packing'), FEW_FORMS)
def test_a_cut_bag_gives_a_true_beginning_and_says_so(tmp_path, storage, packing):
    robot = bags.drive(60.0)
    messages = bags.merged(robot.sent(), robot.seen())
    folder = bags.write_with_rosbags(tmp_path / 'bag', messages, storage, packing)
    file = bags.storage_file(folder)
    size = file.stat().st_size
    for share in (0.8, 0.6, 0.3):
        os.truncate(file, int(share * size))
        log = read_log(folder)
        speeds = log.segments[0].velocities['x']
        assert share - 0.15 < len(speeds) / len(robot.times) < 1
        np.testing.assert_array_equal(speeds, robot.velocities[: len(speeds), 0])
        assert bags.details(log)[0][0] == 'warn'
        assert 'cut off' in bags.details(log)[0][1]
        assert log.dropped['lost from the bag'] == 4200 - log.origin['messages']


def test_sqlite_cut_keeps_every_row_of_its_whole_pages(tmp_path, robot):
    long = [bags.text('/notes', bags.ns(second), 'n' * 9000) for second in range(6)]
    sent = bags.merged(robot.sent(), robot.seen(), long)
    file = bags.storage_file(bags.write(tmp_path / 'bag', sent, 'sqlite3'))
    whole = file.read_bytes()
    payloads = [one.data for one in sent if one.type == bags.ODOMETRY]
    for size in range(len(whole) - 1, 50_000, -9973):
        file.write_bytes(whole[:size])
        pages = whole[: size - size % 4096]
        bag, _ = bags.contents(file)
        assert len(bag.stream(ODOM)) == bag.counts[ODOM] == sum(data in pages for data in payloads)


def test_sqlite_with_a_lost_root_page_is_recovered_whole(tmp_path, robot, messages):
    file = bags.storage_file(bags.write(tmp_path / 'bag', messages, 'sqlite3'))
    with closing(sqlite3.connect(file)) as database:
        query = "SELECT rootpage FROM sqlite_master WHERE name = 'messages'"
        (root,) = database.execute(query).fetchone()
    with file.open('r+b') as opened:
        opened.seek((root - 1) * 4096)
        opened.write(bytes(4096))
    assert_is_the_drive(read_log(file), robot)


def test_sqlite_damaged_midway_loses_only_that_page(tmp_path):
    robot = bags.drive(60.0)
    seen = robot.seen()
    file = bags.storage_file(
        bags.write(tmp_path / 'bag', bags.merged(robot.sent(), seen), 'sqlite3')
    )
    damaged = bytearray(file.read_bytes())
    page = damaged.index(seen[2000].data) // 4096 * 4096
    damaged[page : page + 4096] = bytes(4096)
    file.write_bytes(damaged)
    log = read_log(file)
    left = [one.data in damaged[page - 40960 : page + 40960] for one in seen[1980:2020]]
    expected = robot.velocities[[True] * 1980 + left + [True] * 980, 0]
    np.testing.assert_array_equal(log.segments[0].velocities['x'], expected)
    assert log.dropped == {}
    assert 'damaged' in bags.details(log)[0][1]


def test_rows_that_are_only_in_a_write_ahead_log_are_read(tmp_path, robot, messages):
    file = bags.storage_file(bags.write(tmp_path / 'bag', messages[:100], 'sqlite3'))
    with closing(sqlite3.connect(file)) as database:
        database.execute('PRAGMA journal_mode = WAL')
        ids = dict(database.execute('SELECT name, id FROM topics'))
        rows = [(ids[one.topic], one.received, one.data) for one in messages[100:]]
        with database:
            database.executemany('INSERT INTO messages VALUES (NULL, ?, ?, ?)', rows)
        killed = shutil.copytree(file.parent, tmp_path / 'killed')
    for folder in (killed, file.parent):
        before = snapshot(folder)
        assert_is_the_drive(read_log(folder), robot)
        assert snapshot(folder) == before


def test_a_chunk_that_fails_its_checksum_is_left_out(tmp_path, messages):
    whole, ends = bags.plain_mcap(messages, 70)
    damaged = bytearray(whole)
    damaged[ends[200] - 5] ^= 1
    (tmp_path / 'run.mcap').write_bytes(damaged)
    log = read_log(tmp_path / 'run.mcap')
    assert log.origin['messages'] == 350
    assert len(log.segments) == 2
    assert 'damaged' in bags.details(log)[0][1]


@pytest.mark.parametrize(('storage', 'packing'), FEW_FORMS)
@pytest.mark.parametrize('trials', [25, pytest.param(1500, marks=pytest.mark.slow)])
@pytest.mark.filterwarnings('error')
def test_damaged_bags_give_a_log_or_one_line(tmp_path, storage, packing, trials):
    robot = bags.drive(2.0, rate=10)
    run = [bags.event('start', 0), bags.event('end', 2, outcome='done')]
    sent = bags.merged(run, robot.sent(), robot.seen())
    file = bags.storage_file(bags.write_with_rosbags(tmp_path / 'bag', sent, storage, packing))
    whole, random, refusals = (
        np.frombuffer(file.read_bytes(), np.uint8),
        np.random.default_rng(2),
        [],
    )
    filled = np.flatnonzero(whole)
    for _ in range(trials):
        damaged = whole.copy()
        places = random.choice(filled, random.choice([1, 5, 50]))
        damaged[places] = random.choice([0, 255, *random.integers(256, size=2)], len(places))
        file.write_bytes(damaged[: random.choice([None, None, random.integers(len(whole))])])
        try:
            segments = read_log(file).segments
        except InputError as error:
            refusals.append(str(error))
            continue
        for segment in segments:
            assert (np.diff(segment.times) > 0).all()
            assert (np.diff(segment.command_times) > 0).all()
    assert all(line.isprintable() for line in refusals)


def test_a_chunk_that_expands_past_the_limit_is_refused(tmp_path, messages):
    whole = bytearray(bags.plain_mcap(messages, 500, 'zstd')[0])
    struct.pack_into('<Q', whole, whole.index(b'zstd') - 16, 1 << 40)
    (tmp_path / 'run.mcap').write_bytes(whole)
    with pytest.raises(InputError, match='over the limit of 256 MB'):
        read_log(tmp_path / 'run.mcap')


def test_a_file_that_expands_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(compression, 'FREE_FILE_BYTES', 2 << 20)
    (tmp_path / 'run.mcap.zstd').write_bytes(bags.compress('zstd', bytes(16 << 20)))
    with pytest.raises(InputError, match='expands to more than 2 MB'):
        read_log(tmp_path / 'run.mcap.zstd')


@pytest.mark.parametrize('storage', ['mcap', 'sqlite3'])
def test_large_topics_that_are_not_needed_stay_out_of_memory(tmp_path, robot, messages, storage):
    picture = bytes(1 << 20)
    camera = [
        bags.Message('/camera', 'sensor_msgs/msg/Image', bags.ns(n / 8), picture) for n in range(40)
    ]
    folder = bags.write_with_rosbags(tmp_path / 'bag', bags.merged(messages, camera), storage)
    tracemalloc.start()
    try:
        log = read_log(bags.storage_file(folder))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert_is_the_drive(log, robot)
    assert peak < 8 << 20


def test_only_compressed_bags_need_an_extra(tmp_path, messages):
    folders = [bags.write(tmp_path / str(n), messages, *form) for n, form in enumerate(FORMS)]
    program = """
import sys
sys.modules.update(dict.fromkeys(['rosbags', 'rclpy', 'zstandard', 'lz4']))
from sysid_ros import read_log
for path in sys.argv[1:]:
    try:
        print(read_log(path).origin['messages'])
    except ValueError as error:
        print(error)
"""
    environment = {**os.environ, 'PYTHONPATH': os.pathsep.join(sys.path)}
    output = subprocess.check_output([sys.executable, '-c', program, *folders], env=environment)
    for (_, packing), line in zip(FORMS, output.decode().splitlines(), strict=True):
        assert "pip install 'sysid_ros[bags]'" in line if packing else line == '420'


SAMPLES = {
    **{
        f'rosbag2/{storage}/{name}': count
        for storage in ('sqlite3', 'mcap')
        for name, count in (('wbag', 6074), ('cdr_test', 7), ('talker', 20), ('convert_a', 150))
    },
    'rosbag2/old/v1': 7,
    'rosbag2/old/v3': 7,
    'rosbag2/old/v4_zstd_message': 1127,
    'rosbag2/old/v4_zstd_file': 0,
    'rosbag2/empty_bag': 0,
    'bagel_zstd/db3_zstd': 6,
    'bagel_zstd/mcap_zstd': 6,
    'mcap_conformance/NoData.mcap': 0,
    'mcap_conformance/OneMessage.mcap': 1,
    **{
        f'mcap_conformance/TenMessages{features}.mcap': 10
        for features in ('', '-ch', '-st', '-ch-chx-mx-rch-rsh-st-sum')
    },
}


@pytest.mark.parametrize(('name', 'count'), SAMPLES.items())
def test_public_samples_yield_their_counts(data, name, count):
    if 'zstd' in name or name.startswith('rosbag2/mcap'):
        bags.optional('zstandard')
    bag, report = bags.contents(data / 'formats' / name)
    assert sum(bag.counts.values()) == count
    assert report.findings == {}
    with pytest.raises(InputError, match=r'no command topic .* no odometry topic') as refusal:
        read_log(data / 'formats' / name)
    assert all(topic.name in str(refusal.value) for topic in bag.counts)


@pytest.mark.parametrize('storage', ['sqlite3', 'mcap'])
@pytest.mark.parametrize(
    'name', ['wbag', 'reindex_test_bags/multiple_files', 'bag_with_topics_and_service_events']
)
def test_public_samples_hold_what_rosbags_finds_in_their_files(data, storage, name):
    folder = data / 'formats/rosbag2' / storage / name
    files = sorted(file for file in folder.iterdir() if file.suffix != '.yaml')
    theirs = [one for file in files for one in bags.read_with_rosbags(file)]
    bag, _ = bags.contents(folder, [bags.STRING])
    assert sum(bag.counts.values()) == len(theirs) > 0
    assert sorted(text for texts in bag.texts.values() for _, text in texts) == sorted(
        bags.store().deserialize_cdr(one.data, one.type).data.encode()
        for one in theirs
        if one.type == bags.STRING
    )


def test_public_messages_that_are_compressed_one_by_one_are_expanded(data):
    bags.optional('zstandard')
    bag, _ = bags.contents(data / 'formats/rosbag2/old/v4_zstd_message', [bags.STRING])
    texts = bag.texts[Topic('/topic', bags.STRING)]
    assert len(texts) == 369
    assert all(text.startswith(b'Hello') for _, text in texts)


def test_turtlebot3_values_equal_those_of_rosbags(data):
    (folder,) = (data / 'robots/turtlebot3').glob('rosbag2_*')
    theirs = {'/odom': [], '/cmd_vel': [], '/imu': []}
    for one in bags.read_with_rosbags(folder):
        with suppress(KeyError):
            theirs[one.topic].append(
                (one.received, bags.store().deserialize_cdr(one.data, one.type))
            )
    log = read_log(folder)
    (segment,) = log.segments
    start = log.origin['start_ns']
    assert segment.velocities['x'].tolist() == [m.twist.twist.linear.x for _, m in theirs['/odom']]
    assert segment.velocities['yaw'].tolist() == [
        m.twist.twist.angular.z for _, m in theirs['/odom']
    ]
    sent = [
        (at, m.twist) for at, m in theirs['/cmd_vel'] if (at - start) / 1e9 <= segment.times[-1]
    ]
    assert len(sent) >= 633
    assert segment.commands['x'].tolist() == [twist.linear.x for _, twist in sent]
    assert segment.commands['yaw'].tolist() == [twist.angular.z for _, twist in sent]
    assert segment.command_times.tolist() == [(at - start) / 1e9 for at, _ in sent]
    waits = np.array([(at - start) / 1e9 for at, _ in theirs['/odom']]) - segment.times
    assert 0 < np.median(waits) < 0.01
    assert log.origin['clock_offset'] == pytest.approx(0.77, abs=0.01)
    assert (log.dropped, log.findings) == ({}, {})
    imu = bags.contents(folder, [bags.IMU])[0].stream(Topic('/imu', bags.IMU))
    assert imu.twist['yaw'].tolist() == [m.angular_velocity.z for _, m in theirs['/imu']]
