"""A rosbag2 writer whose bags open on Humble and on every later ROS 2."""

import os
import sqlite3
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sysid_ros.documents import format_yaml, write_atomically
from sysid_ros.errors import InputError

__all__ = ['BagWriter']

METADATA = 'metadata.yaml'
Row = tuple[int, int, bytes]  # a topic's id, the receive time in ns, and the message

_BAG_PARTS = (METADATA, '*.db3', '*.db3-*', '*.mcap', '*.zstd')

# The journal undoes a commit that a kill interrupts. Waiting for the disk at each commit would
# hold up the recorder, and so falsify receive times: the file is synced once, when it is closed.
_MODE = 'PRAGMA journal_mode = DELETE; PRAGMA synchronous = OFF;'
SCHEMA = """
BEGIN;
CREATE TABLE topics(
    id INTEGER PRIMARY KEY, name TEXT NOT NULL, type TEXT NOT NULL,
    serialization_format TEXT NOT NULL, offered_qos_profiles TEXT NOT NULL);
CREATE TABLE messages(
    id INTEGER PRIMARY KEY, topic_id INTEGER NOT NULL, timestamp INTEGER NOT NULL,
    data BLOB NOT NULL);
CREATE INDEX timestamp_idx ON messages (timestamp ASC);
COMMIT;
"""
ADD_TOPIC = "INSERT INTO topics VALUES (?, ?, ?, 'cdr', '')"
_ADD_MESSAGE = 'INSERT INTO messages (topic_id, timestamp, data) VALUES (?, ?, ?)'


@dataclass
class StorageFile:
    """One storage file of a bag.

    Attributes:
        counts: Its messages, by topic id.
        span: Their earliest and latest time, if it has any.
    """

    number: int
    counts: Counter[int] = field(default_factory=Counter)
    span: tuple[int, int] | None = None

    @property
    def name(self) -> str:
        """The file's name."""
        return f'bag_{self.number}.db3'


class BagWriter:
    """Writes a bag (sqlite3, metadata version 5) into a folder that holds none yet.

    What has been flushed survives a kill of the process and a full disk. After a failed write the
    bag takes nothing more, so that it never has a hole: `flush` repeats the error, and `close`
    keeps what it can. Use a writer from one thread at a time.
    """

    _KEPT = 'first'

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self._folder = Path(folder)
        self._topics: dict[tuple[str, str], int] = {}
        self._parts: list[StorageFile] = []
        self._pending: list[Row] = []
        self._latched: set[int] = set()
        self._earlier_bytes = 0
        self._failure: str | None = None
        self._closed = False
        self._database = self._create()

    @property
    def count(self) -> int:
        """Messages written so far, flushed or not. Those lost to a failed flush do not count."""
        return sum(part.counts.total() for part in self._parts) + len(self._pending)

    @property
    def written(self) -> int:
        """Bytes that have gone to the disk, also those that were deleted since."""
        return self._earlier_bytes + self._file_size()

    def add_topic(self, name: str, type_name: str, *, latched: bool = False) -> int:
        """Declare a topic, of a type such as `nav_msgs/msg/Odometry`, and return its id.

        A bag of several files repeats the messages of a `latched` topic in each.
        """
        key = (name, type_name)
        if key not in self._topics:
            topic_id = len(self._topics) + 1
            self._commit(ADD_TOPIC, [(topic_id, name, type_name)])
            self._topics[key] = topic_id
            if latched:
                self._latched.add(topic_id)
            self._write_metadata()
        return self._topics[key]

    def write(self, topic_id: int, receive_ns: int, data: bytes) -> None:
        """Buffer one serialised message until the next `flush`."""
        if self._closed:
            raise ValueError('The bag is closed.')
        if not 1 <= topic_id <= len(self._topics):
            raise ValueError(f'No topic has the id {topic_id}.')
        if self._failure is None:
            self._pending.append((topic_id, receive_ns, data))

    def flush(self) -> None:
        """Commit the buffered messages, all or none."""
        if self._failure is not None:
            raise InputError(self._failure)
        rows, self._pending = self._pending, []
        if rows:
            self._store(rows)

    def close(self) -> None:
        """Flush, and complete the metadata. Raises only an error that was not raised before."""
        if self._closed:
            return
        self._closed = True
        try:
            if self._failure is None:
                self.flush()
                self._sync()
                self._write_metadata()
        finally:
            self._database.close()
            if self._failure is not None:
                with suppress(InputError):
                    self._write_metadata()

    def __enter__(self) -> 'BagWriter':
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _make_folder(self) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        if any(any(self._folder.glob(pattern)) for pattern in _BAG_PARTS):
            raise InputError(f'{self._folder} already holds a bag. Choose another folder.')

    def _create(self) -> sqlite3.Connection:
        self._parts.append(StorageFile(0))
        path = self._folder / self._parts[0].name
        database = None
        try:
            self._make_folder()
            path.touch(exist_ok=False)  # of two writers that race, one loses here
        except OSError as error:
            raise self._fail(error) from None
        try:
            database = connect(path)
            database.executescript(SCHEMA)
            self._write_metadata()
        except (sqlite3.OperationalError, InputError) as error:
            if database is not None:
                database.close()
            path.unlink()  # so that the folder can be used once there is room
            raise (error if isinstance(error, InputError) else self._fail(error)) from None
        return database

    def _store(self, rows: list[Row]) -> None:
        self._commit(_ADD_MESSAGE, rows)
        part = self._parts[-1]
        part.counts.update(row[0] for row in rows)
        first = part.span is None
        times = [int(row[1]) for row in rows] + list(part.span or ())
        part.span = (min(times), max(times))
        if first:
            # `ros2 bag play` needs the starting time, also of a bag that is never closed.
            self._write_metadata()

    def _commit(self, statement: str, rows: list[Row] | list[tuple[int, str, str]]) -> None:
        if self._failure is not None:
            raise InputError(self._failure)
        try:
            with self._database:
                self._database.executemany(statement, rows)
        except sqlite3.OperationalError as error:
            raise self._fail(error) from None

    def _file_size(self) -> int:
        try:
            return (self._folder / self._parts[-1].name).stat().st_size
        except OSError as error:
            raise self._fail(error) from None

    def _sync(self) -> None:
        try:
            sync(self._folder / self._parts[-1].name)
        except OSError as error:
            raise self._fail(error) from None

    def _fail(self, error: Exception) -> InputError:
        cause = getattr(error, 'strerror', None) or error
        kept = f' Its {self._KEPT} {self.count} messages are kept.' if self.count else ''
        self._failure = (
            f'Cannot write the bag in {self._folder}: {cause}.{kept} '
            'If the disk is full, free some space; or choose another folder.'
        )
        return InputError(self._failure)

    def _write_metadata(self) -> None:
        try:
            self._describe()
        except InputError as error:
            self._failure = self._failure or str(error)
            raise

    def _describe(self) -> None:
        write_metadata(self._folder, self._topics, self._parts)


def connect(path: Path) -> sqlite3.Connection:
    """Open a storage file for writing."""
    database = sqlite3.connect(path, check_same_thread=False)
    database.executescript(_MODE)
    return database


def sync(path: Path) -> None:
    """Wait until a file is on the disk."""
    with path.open('rb') as file:
        os.fsync(file.fileno())


def write_metadata(
    folder: Path, topics: Iterable[tuple[str, str]], parts: Sequence[StorageFile]
) -> None:
    """Write a bag's metadata.yaml. `topics` are names with their types, with ids from 1."""
    end = max((part.span[1] for part in parts if part.span), default=0)

    def extent(some: Sequence[StorageFile]) -> dict[str, Any]:
        times = [time for part in some for time in part.span or ()] or [end]
        return {
            'starting_time': {'nanoseconds_since_epoch': min(times)},
            'duration': {'nanoseconds': max(times) - min(times)},
            'message_count': sum(part.counts.total() for part in some),
        }

    described = [
        {
            'topic_metadata': {
                'name': name,
                'type': type_name,
                'serialization_format': 'cdr',
                'offered_qos_profiles': '',  # Humble cannot parse the list of version 9
            },
            'message_count': sum(part.counts[topic_id] for part in parts),
        }
        for topic_id, (name, type_name) in enumerate(topics, 1)
    ]
    information = {
        'version': 5,
        'storage_identifier': 'sqlite3',
        **extent(parts),
        'topics_with_message_count': described,
        'compression_format': '',
        'compression_mode': '',
        'relative_file_paths': [part.name for part in parts],
        'files': [{'path': part.name, **extent([part])} for part in parts],
    }
    text = format_yaml({'rosbag2_bagfile_information': information}, fast=True)
    write_atomically(folder / METADATA, text)
