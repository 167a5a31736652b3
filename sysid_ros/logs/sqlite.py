"""rosbag2's sqlite3 files, of every schema, read without leaving a trace beside them."""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from sysid_ros.errors import InputError
from sysid_ros.logs import salvage
from sysid_ros.logs.compression import no_room
from sysid_ros.logs.records import BATCH_BYTES, Batch, Scan, Topic, refuse_oversized

MAGIC = b'SQLite format 3\0'

_DAMAGE = (sqlite3.DatabaseError, UnicodeDecodeError)

# Goes through every page of the table but the long payloads, and so finds damage before any
# message has been handed over.
_SURVEY = """
SELECT topic_id, count(*), max(length(data)),
    min(typeof(timestamp) = 'integer' AND typeof(data) = 'blob')
FROM messages GROUP BY topic_id
"""


def read(path: Path, scan: Scan) -> None:
    """Count the messages of a sqlite3 file, and hand over the wanted ones."""
    with _recovered(path, scan.origin) as readable:
        handed: dict[Topic, int] = {}
        try:
            if not salvage.is_cut(readable):
                _query(readable, scan, handed)
                return
        except _DAMAGE:
            scan.counts.clear()
        salvage.read(readable, scan, handed)


@contextmanager
def _recovered(path: Path, origin: str) -> Iterator[Path]:
    """Yield the file, or a copy with the journal or write-ahead log of a killed writer applied."""
    real = path.resolve()
    sides = [real.with_name(real.name + suffix) for suffix in ('-journal', '-wal')]
    if not any(map(_holds_data, sides)):
        yield real
        return
    with TemporaryDirectory(prefix='sysid-') as folder:
        copy = Path(folder, real.name)
        try:
            for part in (real, *sides):
                with suppress(FileNotFoundError):
                    shutil.copyfile(part, copy.with_name(part.name))
        except OSError as error:
            raise no_room(origin, error) from None
        # If this fails, the copy is damaged, and is salvaged like any other such file.
        with suppress(*_DAMAGE), closing(sqlite3.connect(copy)) as database:
            database.execute('PRAGMA journal_mode = DELETE')
        yield copy


def _holds_data(path: Path) -> bool:
    try:
        return path.stat().st_size > 0
    except FileNotFoundError:
        return False


def _query(path: Path, scan: Scan, handed: dict[Topic, int]) -> None:
    # Merely read-only, sqlite would still make side files for a database in WAL mode.
    with closing(sqlite3.connect(f'{path.as_uri()}?mode=ro&immutable=1', uri=True)) as database:
        tables = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
        if not {'topics', 'messages'} <= {name for (name,) in tables}:
            raise InputError(
                f'{scan.origin} is a sqlite3 database, but not a bag. '
                'Check that it is the right file.'
            )
        rows = database.execute('SELECT id, name, type, serialization_format FROM topics')
        topics = {row[0]: Topic.of(*map(str, row[1:])) for row in rows}
        ids: dict[Topic, list[int]] = {topic: [] for topic in topics.values()}
        largest = dict.fromkeys(ids, 1)
        scan.counts.update(dict.fromkeys(ids, 0))
        for topic_id, count, size, sound in database.execute(_SURVEY).fetchall():
            if not sound or topic_id not in topics:
                raise sqlite3.DatabaseError
            topic = topics[topic_id]
            scan.counts[topic] += count
            ids[topic].append(topic_id)
            largest[topic] = max(largest[topic], size)
        for topic in filter(scan.wants, ids):
            refuse_oversized(largest[topic], scan.origin)
            cursor = database.execute(
                'SELECT rowid, timestamp, data FROM messages '
                f'WHERE topic_id IN ({",".join("?" * len(ids[topic]))}) ORDER BY rowid',
                ids[topic],
            )
            while batch := cursor.fetchmany(1 + BATCH_BYTES // (largest[topic] + 100)):
                scan.take(Batch.join(topic, batch))
                handed[topic] = batch[-1][0]
