"""Seeded properties of the bag readers: whatever the bytes, messages or one clear line."""

import os
import struct
import tracemalloc
from importlib.util import find_spec

import bags
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sysid_ros import read_log
from sysid_ros.errors import InputError
from sysid_ros.logs.bags import cdr
from sysid_ros.logs.records import Batch, Topic

pytestmark = pytest.mark.filterwarnings('error')
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=40)

KINDS = [bags.TWIST, bags.TWIST_STAMPED, bags.POSE_STAMPED, bags.ODOMETRY, bags.IMU]
ODOM = Topic('/odom', bags.ODOMETRY)
ROBOT = bags.drive(2.0, rate=10)
FORMS = [
    *(f'mcap {packing}' for packing in ('', 'storage', 'file', 'message', 'loose', 'lz4')),
    *(f'sqlite3 {packing}' for packing in ('', 'file', 'message')),
    *(f'ros1 {packing}' for packing in ('', 'bz2', 'lz4')),
]


def written(tmp_path, form):
    storage, packing = form.split(' ')
    messages, file = bags.merged(ROBOT.sent(), ROBOT.seen()), tmp_path / 'run'
    if storage == 'ros1':
        return bags.write_ros1(file, bags.as_ros1(messages), packing, 6000)
    if packing in ('loose', 'lz4'):
        chunks = (15, 'lz4') if packing == 'lz4' else ()
        file.write_bytes(bags.plain_mcap(messages, *chunks)[0])
        return file
    return bags.storage_file(bags.write_with_rosbags(file, messages, storage, packing))


def mutated(whole, random):
    """Flip bytes, plant extreme lengths, and move, repeat or drop stretches."""
    content, filled = bytearray(whole), np.flatnonzero(np.frombuffer(whole, np.uint8))
    for _ in range(random.choice([1, 1, 3, 20])):
        at, size = int(random.choice(filled)), int(random.choice([1, 4, 8, 100, 4096]))
        kind = random.integers(5)
        if kind == 0:
            content[at : at + 1] = random.bytes(1)
        elif kind == 1:
            number = 2 ** int(random.choice([0, 7, 16, 27, 28, 31, 32, 63, 64])) - 1
            planted = struct.pack('<Q', number)[: random.choice([4, 8])]
            content[at : at + len(planted)] = planted
        elif kind == 2:
            piece = whole[random.choice(filled) :][:size]
            content[at : at + len(piece) * random.integers(2)] = piece
        elif kind == 3:
            del content[at : at + size]
        else:
            content[at : at + size] = bytes(size)
    return bytes(content)


@seeded
@given(
    st.sampled_from(KINDS),
    st.lists(st.floats(-1e9, 1e9), min_size=3, max_size=3),
    st.integers(0, 2**31 * 10**9 - 1),
    st.text(max_size=20),
    st.booleans(),
)
def test_any_message_decodes_to_its_values(kind, values, stamp, frame, big):
    one = bags.message('/a', kind, 5, values, (*values[:2], 1), stamp, frame, big)
    stream = cdr.decode(Batch.join(Topic('/a', kind), [(0, 5, one.data)]))
    expected = dict(zip(('x', 'y', 'yaw'), values, strict=True), z=0)
    assert stream.stamps.tolist() == [stamp * (kind != bags.TWIST)]
    assert all(column.tolist() == [expected[axis]] for axis, column in stream.twist.items())
    expected['yaw'] = pytest.approx(1)
    assert all(column.tolist() == [expected[axis]] for axis, column in stream.pose.items())


@pytest.mark.parametrize('kind', KINDS)
@pytest.mark.parametrize('trials', [200, pytest.param(50_000, marks=pytest.mark.slow)])
def test_a_damaged_payload_never_spoils_its_neighbours(kind, trials):
    random, topic = np.random.default_rng(3), Topic('/a', kind)
    sound = bags.message('/a', kind, 0, (1, 2, 3), (4, 5, 1), bags.ns(1)).data
    payloads = [sound if row % 2 else mutated(sound, random) for row in range(trials)]
    stream = cdr.decode(Batch.join(topic, [(n, n, data) for n, data in enumerate(payloads)]))
    alone, neighbours = (
        cdr.decode(Batch.join(topic, [(0, 0, sound)])),
        stream[stream.order % 2 == 1],
    )
    assert len(neighbours) == trials // 2
    for own, expected in ((neighbours.twist, alone.twist), (neighbours.pose, alone.pose)):
        assert all((own[axis] == expected[axis]).all() for axis in expected)
    assert not np.isinf([*stream.twist.values(), *stream.pose.values()]).any()


@seeded
@given(st.lists(st.booleans(), min_size=1, max_size=20), st.integers(0, 8), st.booleans())
def test_any_chunking_of_an_mcap_gives_the_same_messages(tmp_path_factory, mix, per_chunk, packed):
    sent, seen = ROBOT.sent(), ROBOT.seen()
    messages = [(seen if odometry else sent)[row] for row, odometry in enumerate(mix)]
    method = 'zstd' if packed and find_spec('zstandard') else ''
    file = tmp_path_factory.getbasetemp() / 'chunked.mcap'
    file.write_bytes(bags.plain_mcap(messages, per_chunk, method)[0])
    bag, report = bags.contents(file)
    assert (sum(bag.counts.values()), report.findings) == (len(mix), {})
    assert bag.stream(ODOM).twist['x'].tolist() == ROBOT.velocities[np.flatnonzero(mix), 0].tolist()


@pytest.mark.parametrize('form', FORMS)
@pytest.mark.parametrize('cuts', [25, pytest.param(None, marks=pytest.mark.slow)])
def test_a_bag_cut_at_any_byte_gives_its_beginning_or_one_line(tmp_path, form, cuts):
    file = written(tmp_path, form)
    whole, true = file.stat().st_size, ROBOT.velocities[:, 0].tolist()
    for size in range(whole, -1, -(whole // (cuts or whole))):
        os.truncate(file, size)
        try:
            bag, report = bags.contents(file)
        except InputError as error:
            line = str(error)
            assert size < whole
            assert line.isprintable()
            assert str(file) in line
            continue
        speeds = bag.stream(ODOM).twist['x'].tolist()
        assert speeds == true[: len(speeds)], size
        assert sum(bag.counts.values()) == 60 or report.findings[''][0].verdict == 'warn', size


@pytest.mark.parametrize('form', FORMS)
@pytest.mark.parametrize('trials', [4, pytest.param(500, marks=pytest.mark.slow)])
def test_a_mutated_bag_gives_a_log_or_one_line_in_little_memory(tmp_path, form, trials):
    file, random, lines = written(tmp_path, form), np.random.default_rng(4), []
    whole = file.read_bytes()
    assert len(read_log(file).segments[0].times) == 20
    tracemalloc.start()
    try:
        for _ in range(trials):
            file.write_bytes(mutated(whole, random))
            try:
                segments = read_log(file).segments
            except InputError as error:
                lines.append(str(error))
                continue
            assert all((np.diff(part.times) > 0).all() for part in segments)
        assert tracemalloc.get_traced_memory()[1] < 32 << 20
    finally:
        tracemalloc.stop()
    assert all(line.isprintable() for line in lines)


@pytest.mark.parametrize('form', FORMS)
def test_a_read_only_bag_is_read_and_left_as_it_is(tmp_path, form):
    file = written(tmp_path, form)

    def state():
        return {path: path.stat().st_mtime_ns for path in (tmp_path, *tmp_path.rglob('*'))}

    before = state(), file.read_bytes()
    file.chmod(0o444)
    file.parent.chmod(0o555)
    try:
        assert read_log(file).origin['messages'] == 60
    finally:
        file.parent.chmod(0o755)
    assert (state(), file.read_bytes()) == before
