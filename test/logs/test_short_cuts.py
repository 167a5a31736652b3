"""The fast paths for long bags give the same results as the general ones."""

import sqlite3
import struct
from contextlib import closing

import bags
import numpy as np
import pytest

from sysid_ros.data.streams import Stream
from sysid_ros.logs.bags import cdr, mcap, sqlite, sqlite_pages
from sysid_ros.logs.odometry import body_velocities
from sysid_ros.logs.records import Batch, FilePass, ReadReport, StreamBuffer, Topic


def database(path, page_size, change=''):
    """Messages of every length, with ids and times of every width. Returns those of /a and /b."""
    rng = np.random.default_rng(0)
    times = [0, 1, -1, *(sign * 5**power for power in range(27) for sign in (1, -1))]
    sizes = [*rng.integers(0, 300, 2000), *range(page_size - 60, page_size - 20), 3 * page_size]
    rows = [
        (row**2 + 1, (0, 1, 7, 300)[row % 4], times[row % len(times)], rng.bytes(size))
        for row, size in enumerate(rng.permutation(sizes))
    ]
    with closing(sqlite3.connect(path)) as file:
        file.executescript(f"""
            PRAGMA page_size = {page_size};
            CREATE TABLE topics(id INTEGER PRIMARY KEY, name, type, serialization_format);
            CREATE TABLE messages(id INTEGER PRIMARY KEY, topic_id, timestamp, data BLOB);
            INSERT INTO topics VALUES
                (0, '/a', 't', 'cdr'), (1, '/b', 't', 'cdr'), (7, '/c', 't', 'cdr'),
                (300, '/a', 't', 'cdr');
        """)
        file.executemany('INSERT INTO messages VALUES (?, ?, ?, ?)', rows)
        file.executescript(change)
        file.commit()
        query = 'SELECT id, timestamp, data FROM messages WHERE topic_id != 7 ORDER BY id'
        return file.execute(query).fetchall(), file.execute(
            'SELECT count() FROM messages'
        ).fetchone()[0]


@pytest.mark.parametrize(
    ('page_size', 'change', 'usual'),
    [
        (512, '', True),
        (65536, '', True),
        (4096, 'DELETE FROM messages WHERE id % 3 = 0 OR id BETWEEN 10000 AND 900000', True),
        (4096, 'ALTER TABLE messages ADD COLUMN extra', False),
        (4096, "INSERT INTO messages VALUES (1 << 39, 1, 5, x'01')", False),
    ],
)
def test_leaf_pages_hold_the_rows_that_sqlite_gives(
    tmp_path, monkeypatch, page_size, change, usual
):
    expected, count = database(tmp_path / 'bag.db3', page_size, change)
    monkeypatch.setattr(sqlite_pages, '_AT_ONCE', max(1 << 16, 4 * page_size))
    if usual:
        monkeypatch.setattr(sqlite, '_ROWS', 'sqlite is not to be asked')
    found = []
    file_pass = FilePass(
        'bag', lambda topic: topic.name != '/c', lambda batch: found.extend(batch.rows())
    )
    sqlite.read(tmp_path / 'bag.db3', file_pass)
    assert (sorted(found), sum(file_pass.counts.values()), file_pass.losses) == (
        expected,
        count,
        [],
    )


def test_messages_of_one_size_need_not_be_laid_out_alike():
    def payload(x, frame):
        return bags.message('/a', bags.TWIST_STAMPED, 1, (x, 0, 0), frame=frame).data

    # Padding at its end makes the first as long as the second.
    payloads = [payload(1.0, 'a') + bytes(8), payload(2.0, 'a longer')]
    assert len(payloads[0]) == len(payloads[1])
    batch = Batch.join(Topic('/a', bags.TWIST_STAMPED), [(0, 0, one) for one in payloads[::-1]])
    assert cdr.decode(batch).twist['x'].tolist() == [2.0]


def test_a_stream_buffer_keeps_every_row_as_it_grows():
    rows = np.arange(50_000)
    whole = Stream('a', rows, rows + 1, rows + 2, {'x': rows / 2}, {'x': rows / 3, 'y': rows / 4})
    buffer = StreamBuffer(whole[:0])
    for first in range(0, len(rows), 700):
        buffer.add(whole[first : first + 700])
    np.testing.assert_equal(vars(buffer.stream()), vars(whole))


@pytest.mark.parametrize(
    ('fault', 'said'),
    [('none', None), ('sign', 'wrong sign'), ('world', 'world frame'), ('lag', 'behind its pose'),
     ('empty', 'its pose is used')],
)  # fmt: skip
def test_a_minute_of_motion_in_an_idle_hour_shows_the_odometry_s_fault(fault, said):
    rng, times = np.random.default_rng(0), np.arange(180_000) / 50
    driven = (times > 2000) & (times < 2060)
    speed, turn = driven * (0.5 + 0.3 * np.sin(2 * times)), driven * 0.4 * np.sin(times / 3)
    yaw = 1 + np.cumsum(turn) / 50
    place = np.cumsum(speed * np.exp(1j * yaw)) / 50
    seen = {
        'sign': -speed,
        'world': speed * np.exp(1j * yaw),
        'lag': np.roll(speed, 10),
    }.get(fault, speed) + rng.normal(0, 0.005, len(times))
    twist = {'x': seen.real * (fault != 'empty'), 'y': seen.imag, 'yaw': turn}
    pose = {'x': place.real, 'y': place.imag, 'yaw': yaw}
    rows, report = np.arange(len(times)), ReadReport()
    commands = {'x': lambda at: np.interp(at, times, speed)}
    body_velocities(Stream('/odom', rows, rows, rows, twist, pose), times, commands, report)
    details = [check.detail for check in report.findings.get('x', [])]
    assert [said in detail for detail in details] == [True] * bool(said)


@pytest.mark.parametrize('wrong', [None, 0, 3, 9])
def test_chunks_are_read_in_groups_as_they_are_alone(tmp_path, monkeypatch, wrong):
    rng = np.random.default_rng(0)
    names = rng.choice(['/a', '/b', '/c'], 100).tolist()
    messages = [bags.message(name, bags.TWIST, row, (row, 0, 0)) for row, name in enumerate(names)]
    stored = bytearray(bags._indexed_mcap(messages, {(name, bags.TWIST) for name in names}, 10))
    if wrong is not None:  # then an index points past its chunk, into the next
        row = next(row for row in range(10 * wrong, 100) if names[row] != '/c')
        size = len(bags._message_record(1, messages[0]))
        entry = struct.pack('<QQ', messages[row].received, row % 10 * size)
        struct.pack_into('<Q', stored, stored.rindex(entry) + 8, 10 * size)
    (tmp_path / 'bag.mcap').write_bytes(stored)

    def read():
        found = []
        file_pass = FilePass('bag', lambda one: one.name != '/c', lambda b: found.extend(b.rows()))
        mcap.read(tmp_path / 'bag.mcap', file_pass)
        return sorted(found), file_pass.counts, file_pass.losses

    rows, counts, losses = together = read()
    wanted = [(one.received, one.data) for one in messages if one.topic != '/c']
    assert ([row[1:] for row in rows], sum(counts.values()), losses) == (wanted, 100, [])
    for size in (1, 3000):
        monkeypatch.setattr(mcap, '_GROUP_BYTES', size)
        assert read() == together
