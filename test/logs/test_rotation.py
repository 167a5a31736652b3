"""Continuous recording: the cap, what may be deleted, and what is left."""

import gc
import os
import pickle
import shutil
import signal
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import bags
import numpy as np
import pytest
import yaml
from bags import slow

from sysid_ros import read_log
from sysid_ros.errors import InputError
from sysid_ros.logs.bags.bag import read_bag
from sysid_ros.logs.recordings import MARKER, Owner, Recording, read_marker
from sysid_ros.logs.records import ReadReport
from sysid_ros.logs.rotation import RotatingWriter
from sysid_ros.logs.writer import BagWriter, StorageFile

CAP = 1_000_000
OWNER = Owner('robot', False)
ROBOT = bags.drive(duration=60)
SAMPLE = Path(__file__).parent / 'samples' / 'recording_1.yaml'

# It kills itself at the given change of a name on the disk, counted from the 2000th message.
RECORDER = """
import os, pickle, signal, sys
from sysid_ros.errors import InputError
from sysid_ros.logs.recordings import Owner
from sysid_ros.logs.rotation import RotatingWriter
folder, cap, steps, hog = sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), sys.argv[4:]
number = 0
def die(event, _):
    global steps
    if event in ('os.rename', 'os.remove') and number >= 2000 and not (steps := steps - 1):
        os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(die)
try:
    owner = Owner('robot', False)
    with RotatingWriter(folder, cap=cap, owner=owner, pooled=steps > 0, tell=print) as writer:
        for number, (topic, kind, received, data) in enumerate(pickle.load(sys.stdin.buffer), 1):
            writer.write(writer.add_topic(topic, kind), received, data)
            if number % 50 == 0:
                if hog and number in range(*map(int, hog)):
                    os.system(f'cat /dev/zero >> {folder}/../hog 2> /dev/null')
                writer.flush()
                print(number, flush=True)
except InputError as error:
    sys.exit(str(error))
"""


@pytest.fixture(scope='module')
def messages():
    return bags.merged(ROBOT.sent(), ROBOT.seen())


def feed(writer, messages, check=lambda: None):
    for number, one in enumerate(messages, 1):
        writer.write(writer.add_topic(one.topic, one.type), one.received, one.data)
        if number % 50 == 0:
            writer.flush()
            check()


def start(run, **options):
    return RotatingWriter(run / 'bag', **{'cap': CAP, 'owner': OWNER, 'pooled': True, **options})


def record(run, messages, **options):
    with start(run, **options) as writer:
        feed(writer, messages)
    return run / 'bag'


def record_apart(messages, *arguments, prefix=()):
    return subprocess.run(
        [*prefix, sys.executable, '-B', '-c', RECORDER, *map(str, arguments)],
        env={**os.environ, 'PYTHONPATH': os.pathsep.join(sys.path)},
        input=pickle.dumps([(m.topic, m.type, m.received, m.data) for m in messages]),
        capture_output=True,
        check=False,
    )


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob('*') if file.is_file()}


def size(folder):
    return sum(file.stat().st_size for file in folder.rglob('*') if file.is_file())


def ending(folder, messages):
    """Check that a closed bag holds the last of the messages, and return how many."""
    kept = bags.read_back(folder)
    assert kept == messages[-len(kept) :]
    information = yaml.safe_load((folder / 'metadata.yaml').read_text()).popitem()[1]
    assert information['message_count'] == len(kept)
    assert information['starting_time']['nanoseconds_since_epoch'] == kept[0].received
    assert information['duration']['nanoseconds'] == kept[-1].received - kept[0].received
    assert {
        entry['topic_metadata']['name']: entry['message_count']
        for entry in information['topics_with_message_count']
    } == Counter(one.topic for one in kept)
    return len(kept)


def test_a_short_recording_is_the_bag_of_the_plain_writer(tmp_path, messages):
    folder = record(tmp_path / 'run', messages[:500], cap=2 * 10**9)
    with BagWriter(tmp_path / 'plain') as plain:
        feed(plain, messages[:500])
    assert ending(folder, messages[:500]) == 500
    assert (folder / 'metadata.yaml').read_text() == (tmp_path / 'plain/metadata.yaml').read_text()


def test_a_long_recording_stays_under_the_cap_and_keeps_the_newest(tmp_path, messages):
    sizes, notices = [], []
    with start(tmp_path / 'run', tell=notices.append) as writer:
        feed(writer, messages, lambda: sizes.append(size(tmp_path)))
    assert 0.7 * CAP < min(sizes[len(sizes) // 2 :]) <= max(sizes) <= CAP
    assert len(notices) == 1
    kept = ending(tmp_path / 'run' / 'bag', messages)
    log = read_log(tmp_path / 'run')
    assert (log.origin['messages'], log.findings) == (kept, {})
    (segment,) = log.segments
    np.testing.assert_array_equal(
        segment.velocities['x'], ROBOT.velocities[-len(segment.times) :, 0]
    )


@pytest.mark.parametrize('length', [2050, *slow(0, 5000, 150_000)])
def test_the_cap_holds_for_one_huge_flush_of_any_message_size(tmp_path, length):
    with start(tmp_path / 'run') as writer:
        topic = writer.add_topic('/text', bags.STRING)
        for number in range(2 * CAP // (length + 40)):
            writer.write(topic, bags.ns(number), bytes(length))
    assert 0.4 * CAP < size(tmp_path) <= CAP


def test_a_topic_that_appears_late_is_in_the_bag(tmp_path, messages):
    late = [one for n, one in enumerate(messages[:900]) if n > 600 or one.type == bags.ODOMETRY]
    assert ending(record(tmp_path / 'run', late), late) == len(late)


def test_a_cap_that_holds_no_file_or_no_message_is_refused(tmp_path, messages):
    with pytest.raises(InputError, match='Set max_disk to 1MB'):
        start(tmp_path / 'run', cap=50_000)
    assert not contents(tmp_path)
    with start(tmp_path / 'run') as writer:
        feed(writer, messages[:100])
        writer.write(1, bags.ns(99), bytes(CAP))
        with pytest.raises(InputError, match='Raise max_disk'):
            writer.flush()
    assert ending(tmp_path / 'run' / 'bag', messages[:100]) == 100


def test_restarts_share_the_cap_and_the_oldest_goes_first_whatever_its_date(tmp_path, messages):
    day = messages[:450]
    for name in 'dcba':
        with start(tmp_path / name) as writer:
            feed(writer, day)
        assert size(tmp_path) <= CAP
    kept = {run.parent.name: ending(run, day) for run in tmp_path.glob('*/bag')}
    assert kept['a'] == kept['b'] == len(day) > kept['c'] > 0
    assert not (tmp_path / 'd').exists()


def test_nothing_is_deleted_but_its_own(tmp_path, messages):
    root, few = tmp_path / 'robot', messages[:60]
    with BagWriter(root / 'calibration' / 'bag') as writer:
        feed(writer, few)
    record(root / 'other_robot', few, owner=Owner('other', False))
    record(root / 'named', few, pooled=False)
    record(root / 'simulated', few, owner=Owner('robot', True))
    record(root / 'renamed', few).parent.rename(root / 'keep')
    record(root / 'linked_run', few).parent.rename(tmp_path / 'run')
    (root / 'linked_run').symlink_to(tmp_path / 'run')
    record(root / 'linked_bag', few).rename(tmp_path / 'bag')
    (root / 'linked_bag' / 'bag').symlink_to(tmp_path / 'bag')
    later = record(root / 'later', few) / MARKER
    later.write_text(later.read_text().replace('format: 1', 'format: 2'))
    (record(root / 'damaged', few) / MARKER).write_text('[format, 1]')
    (root / 'calibration.yaml').write_text('mine')
    safe = contents(tmp_path)

    ours = record(root / 'ours', messages[:600])
    shutil.copytree(ours.parent, root / 'copy')
    shutil.copy(ours / 'bag_0.db3', ours / 'bag_99.db3')
    shutil.copy(root / 'calibration' / 'bag' / 'bag_0.db3', ours / 'bag_1.db3')
    (ours / 'bag_2.db3').rename(tmp_path / 'moved.db3')
    (ours / 'bag_2.db3').symlink_to(tmp_path / 'moved.db3')
    (ours / 'notes.txt').write_text('mine')
    (ours.parent / 'report.html').write_text('mine')
    safe |= contents(root / 'copy')
    safe |= {file: file.read_bytes() for file in (tmp_path / 'moved.db3', ours / '../report.html')}

    record(root / 'new', messages[:1800])
    assert {file: file.read_bytes() for file in safe} == safe
    assert {file.name for file in ours.iterdir()} == {
        'bag_1.db3',
        'bag_2.db3',
        'bag_99.db3',
        'notes.txt',
    }


def test_a_bag_that_stands_alone_deletes_from_no_other(tmp_path, messages):
    before = contents(record(tmp_path / 'first', messages[:300]))
    record(tmp_path / 'second', messages[:1800], pooled=False)
    assert contents(tmp_path / 'first') == before


def test_a_file_of_the_users_with_the_next_name_is_not_replaced(tmp_path, messages):
    with start(tmp_path / 'run') as writer:
        (tmp_path / 'run/bag/bag_1.db3').write_text('mine')
        feed(writer, messages[:1800])
    assert (tmp_path / 'run/bag/bag_1.db3').read_text() == 'mine'


def test_live_recorders_leave_each_other_alone_and_share_the_cap(tmp_path, messages):
    with start(tmp_path / 'first') as first:
        feed(first, messages[:2000])
        before = contents(tmp_path / 'first')
        with start(tmp_path / 'second') as second:
            feed(second, messages[:2000])
            assert contents(tmp_path / 'first') == before
            with pytest.raises(InputError, match='already holds a bag'):
                start(tmp_path / 'first')
            for writer in (first, second):
                feed(writer, messages[2000:2500])
    assert size(tmp_path) <= CAP
    assert min(size(tmp_path / 'first'), size(tmp_path / 'second')) > CAP / 4


@pytest.mark.parametrize('step', [6, *slow(1, 2, 3, 4, 5, 7, 8, 9)])
def test_a_kill_in_a_rotation_leaves_a_bag_that_is_read_whole(tmp_path, messages, step):
    killed = record_apart(messages[:2500], tmp_path / 'run' / 'bag', CAP, step)
    assert killed.returncode == -signal.SIGKILL
    flushed = int([word for word in killed.stdout.split() if word.isdigit()][-1])
    kept = bags.read_back(tmp_path / 'run' / 'bag')
    first = messages.index(kept[0])
    assert kept == messages[first : first + len(kept)]
    assert first + len(kept) >= flushed
    log = read_log(tmp_path / 'run')
    assert log.origin['messages'] >= len(kept) > 1000
    assert (len(log.segments), log.dropped.get('lost from the bag')) == (1, None)
    # The next recorder can delete all of it.
    with start(tmp_path / 'next') as writer:
        for number in range(30):
            writer.write(writer.add_topic('/text', bags.STRING), number, bytes(40_000))
    assert not (tmp_path / 'run').exists()


def test_a_reader_that_rotation_overtakes_gets_the_rest_and_says_so(tmp_path, messages):
    later, report = messages[1500:1900], ReadReport()

    def wants(_):
        feed(writer, later)
        later.clear()
        return True

    with start(tmp_path / 'run') as writer:
        feed(writer, messages[:1500])
        bag = read_bag(tmp_path / 'run', wants, report)
    assert sum(bag.counts.values()) > 700
    assert 'was deleted during the reading' in str(report.findings)


def test_memory_and_open_files_stay_flat(tmp_path):
    held = []
    with start(tmp_path / 'run') as writer:
        topic = writer.add_topic('/text', bags.STRING)
        for files in (15, 40):
            for number in range(files):
                writer.write(topic, number, bytes(60_000))
                writer.flush()
            gc.collect()
            sys._clear_type_cache()  # it keeps the names of attributes alive
            held.append((sys.getallocatedblocks(), len([*Path('/proc/self/fd').iterdir()])))
    assert held[1][0] - held[0][0] < 40  # under one object for each file
    assert held[1][1] == held[0][1]


@pytest.mark.parametrize(
    ('hog', 'status'),
    [pytest.param((), 0, marks=pytest.mark.slow), ((3000, 3001), 0), ((3000, 9999), 1)],
    ids=['small', 'filled once', 'filled again and again'],
)
def test_a_full_disk_costs_the_oldest_files_but_not_all(tmp_path, messages, hog, status):
    disk, kept = tmp_path / 'disk', tmp_path / 'kept'
    disk.mkdir()
    isolated = ('unshare', '--map-root-user', '--mount', 'sh', '-c')
    mount = f'mount -t tmpfs -o size=2m none {disk}'
    if not shutil.which('unshare') or subprocess.run([*isolated, mount], check=False).returncode:
        pytest.skip('this user may not mount a file system of its own')
    shell = f'{mount}; "$@"; status=$?; cp -r {disk}/bag {kept}; exit $status'
    done = record_apart(messages, disk / 'bag', 10**9, 0, *hog, prefix=(*isolated, shell, 'sh'))
    assert done.returncode == status, done.stderr
    assert b'The disk has room for only 2 MB' in done.stdout
    assert size(kept) > 700_000
    if status:
        (line,) = done.stderr.decode().splitlines()
        assert f'Its newest {len(bags.read_back(kept))} messages are kept. If the disk is' in line
    else:
        ending(kept, messages)


def test_the_marker_of_format_1_is_read():
    assert read_marker(SAMPLE) == Recording(
        Path('/home/ros/.ros/sysid/robot/2026-12-25_10-00-00/bag'),
        OWNER,
        sequence=3,
        token=1234567,
        topics=[('/odom', bags.ODOMETRY), ('/cmd_vel', bags.TWIST)],
        parts=[StorageFile(4, Counter({1: 50, 2: 20}), (bags.ns(0), bags.ns(1))), StorageFile(5)],
    )


def test_copies_of_its_bookkeeping_stay_and_its_own_drafts_go(tmp_path, messages):
    old = record(tmp_path / 'old', messages[:60])
    mine = {old / name for name in ('.metadata.yaml.swp', f'{MARKER}.bak', f'{MARKER}.2026-1-1')}
    for file in mine:
        file.write_text('mine')
    for name in ('metadata.yaml', MARKER):  # as a kill leaves them
        os.close(tempfile.mkstemp(dir=old, prefix=f'.{name}.')[0])
    read_marker(old / MARKER).drop_oldest()
    assert set(old.iterdir()) == mine


def test_a_latched_message_outlasts_the_file_that_it_came_in(tmp_path, messages):
    with RotatingWriter(tmp_path / 'bag', cap=CAP, owner=OWNER) as writer:
        static = writer.add_topic('/tf_static', 'tf2_msgs/msg/TFMessage', latched=True)
        for data in (b'lidar', b'gyro', b'lidar'):
            writer.write(static, messages[0].received, data)
        feed(writer, messages)
        written = writer.written
    files = list((tmp_path / 'bag').glob('*.db3'))
    assert 'bag_0.db3' not in [file.name for file in files]
    kept = Counter(one.data for one in bags.read_back(tmp_path / 'bag') if 'tf' in one.topic)
    assert kept == {b'lidar': len(files), b'gyro': len(files)}
    assert 1 < written / sum(len(one.data) for one in messages) < 1.5
