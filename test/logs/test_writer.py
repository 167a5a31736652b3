"""The bag writer: read back by rosbags, killed, and on a full disk."""

import os
import pickle
import signal
import subprocess
import sys

import bags
import numpy as np
import pytest
import yaml

from sysid_ros import read_log
from sysid_ros.errors import InputError
from sysid_ros.logs.writer import BagWriter

ROBOT = bags.drive()

# Flushes every 50 messages, and prints the count each time.
RECORDER = """
import pickle, resource, signal, sys
from sysid_ros.errors import InputError
from sysid_ros.logs import events
from sysid_ros.logs.writer import BagWriter
assert not {'numpy', 'scipy'} & set(sys.modules)
folder, limit, ending = sys.argv[1:]
messages = pickle.load(sys.stdin.buffer)
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (int(limit), int(limit)))
if ending == 'die in a commit':
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
try:
    with BagWriter(folder) as writer:
        for topic, kind, received, data in messages:
            writer.write(writer.add_topic(topic, kind), received, data)
            if writer.count % 50 == 0:
                writer.flush()
                print(writer.count, flush=True)
        if ending == 'wait':
            signal.pause()
except InputError as error:
    sys.exit(str(error))
"""


@pytest.fixture(scope='module')
def messages():
    return bags.merged(ROBOT.sent(), ROBOT.seen())


def record(folder, messages, limit=1 << 30, ending='close'):
    process = subprocess.Popen(
        [sys.executable, '-B', '-c', RECORDER, folder, str(limit), ending],
        env={**os.environ, 'PYTHONPATH': os.pathsep.join(sys.path)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    )
    with process.stdin:
        pickle.dump(
            [(one.topic, one.type, one.received, one.data) for one in messages], process.stdin
        )
    return process


def names(folder):
    return sorted(file.name for file in folder.iterdir())


def read_beginning(folder):
    """Check that a bag holds the beginning of the drive, and return how many messages."""
    before = {file: file.read_bytes() for file in folder.iterdir()}
    log = read_log(folder)
    (segment,) = log.segments
    np.testing.assert_array_equal(
        segment.velocities['x'], ROBOT.velocities[: len(segment.times), 0]
    )
    assert {file: file.read_bytes() for file in folder.iterdir()} == before
    assert 'damaged' not in str(log.findings)
    return log.origin['messages']


def test_rosbags_reads_back_every_message(tmp_path, messages):
    writer = BagWriter(tmp_path / 'new' / 'bag')
    assert names(tmp_path / 'new' / 'bag') == ['bag_0.db3', 'metadata.yaml']
    for one in messages:
        writer.write(writer.add_topic(one.topic, one.type), one.received, one.data)
    assert writer.count == len(messages)
    writer.close()
    writer.close()
    assert names(tmp_path / 'new' / 'bag') == ['bag_0.db3', 'metadata.yaml']
    assert bags.read_with_rosbags(tmp_path / 'new' / 'bag') == messages
    assert read_log(tmp_path / 'new').findings == {}


def test_metadata_has_every_field_that_humble_and_jazzy_require(tmp_path):
    with BagWriter(tmp_path) as writer:
        topic = writer.add_topic('/a: [b', bags.STRING)
        for received in (30, 10, 20):
            writer.write(topic, received, b'')
            writer.flush()
    extent = {
        'starting_time': {'nanoseconds_since_epoch': 10},
        'duration': {'nanoseconds': 20},
        'message_count': 3,
    }
    described = {'type': bags.STRING, 'serialization_format': 'cdr', 'offered_qos_profiles': ''}
    assert yaml.safe_load((tmp_path / 'metadata.yaml').read_text()) == {
        'rosbag2_bagfile_information': {
            'version': 5,
            'storage_identifier': 'sqlite3',
            **extent,
            'topics_with_message_count': [
                {'topic_metadata': {'name': '/a: [b', **described}, 'message_count': 3}
            ],
            'compression_format': '',
            'compression_mode': '',
            'relative_file_paths': ['bag_0.db3'],
            'files': [{'path': 'bag_0.db3', **extent}],
        }
    }


@pytest.mark.parametrize('name', ['metadata.yaml', 'old_0.db3', 'old_0.mcap'])
def test_a_folder_that_holds_a_bag_is_refused(tmp_path, name):
    (tmp_path / name).write_text('precious')
    with pytest.raises(InputError, match='already holds a bag'):
        BagWriter(tmp_path)
    with pytest.raises(InputError, match='Cannot write the bag'):
        BagWriter(tmp_path / name)
    assert names(tmp_path) == [name]


@pytest.mark.parametrize('flushes', [2, 11, 28])
def test_what_was_flushed_survives_a_kill(tmp_path, messages, flushes):
    with record(tmp_path / 'bag', messages, ending='wait') as process:
        for _ in range(flushes):
            process.stdout.readline()
        process.kill()
    assert read_beginning(tmp_path / 'bag') >= 50 * flushes


@pytest.mark.parametrize('limit', [200_000, 401_408])
def test_a_death_in_the_middle_of_a_commit_loses_only_that_commit(tmp_path, messages, limit):
    # The kernel kills the process at the write that passes the limit, with no clean-up.
    with record(tmp_path / 'bag', messages, limit, 'die in a commit') as process:
        flushed = int(process.stdout.readlines()[-1])
    assert process.returncode == -signal.SIGXFSZ
    assert 'bag_0.db3-journal' in names(tmp_path / 'bag')
    assert read_beginning(tmp_path / 'bag') == flushed


def test_a_full_disk_gives_one_line_and_keeps_what_was_flushed(tmp_path, messages):
    with record(tmp_path / 'bag', messages, 300_000) as process:
        flushed = int(process.stdout.readlines()[-1])
        (line,) = process.stderr.read().decode().splitlines()
    assert f'Its first {flushed} messages are kept. If the disk is full' in line
    assert names(tmp_path / 'bag') == ['bag_0.db3', 'metadata.yaml']
    assert read_beginning(tmp_path / 'bag') == flushed
    assert bags.read_back(tmp_path / 'bag') == messages[:flushed]


def test_a_disk_that_is_full_from_the_start_leaves_the_folder_free(tmp_path, messages):
    with record(tmp_path / 'bag', messages, 100) as process:
        (line,) = process.stderr.read().decode().splitlines()
    assert 'Cannot write the bag' in line
    assert names(tmp_path / 'bag') == []
