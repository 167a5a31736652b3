"""Read rosbag2's sqlite3 files, of every schema, without creating any file beside them."""

import shutil
import sqlite3
from array import array
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from sysid_ros.errors import InputError
from sysid_ros.logs.bags import sqlite_pages, sqlite_recovery
from sysid_ros.logs.bags.compression import no_space_error
from sysid_ros.logs.records import Batch, FilePass, Topic, refuse_oversized

MAGIC = b'SQLite format 3\0'

_DAMAGE = (sqlite3.DatabaseError, UnicodeDecodeError)

_ROWS_AT_ONCE = 2000
_COLUMNS = ['id', 'topic_id', 'timestamp', 'data']

# One pass serves all topics. A payload that is not wanted is never loaded, and a long one comes
# as NULL and is fetched by itself, so that a page of rows is always small.
_ROWS = """
SELECT rowid, topic_id, timestamp,
    CASE WHEN topic_id NOT IN ({wanted}) THEN x''
    WHEN typeof(data) = 'blob' AND length(data) <= 4096 THEN data END
FROM messages WHERE rowid > ? ORDER BY rowid
"""


def read(path: Path, file_pass: FilePass) -> None:
    """Count the messages of a sqlite3 file, and hand over the wanted ones."""
    with _with_journal_applied(path, file_pass.origin) as readable:
        last_row = 0
        if not sqlite_recovery.is_cut(readable):
            with suppress(*_DAMAGE):
                for row in _query(readable, file_pass):
                    last_row = row
                return
        file_pass.counts.clear()
        sqlite_recovery.read(readable, file_pass, last_row)


@contextmanager
def _with_journal_applied(path: Path, origin: str) -> Iterator[Path]:
    """Yield the file, or a copy with the journal or write-ahead log of a killed writer applied."""
    real = path.resolve()
    sides = [real.with_name(real.name + suffix) for suffix in ('-journal', '-wal')]
    if not any(map(_has_data, sides)):
        yield real
        return
    with TemporaryDirectory(prefix='sysid-') as folder:
        copy = Path(folder, real.name)
        try:
            for part in (real, *sides):
                with suppress(FileNotFoundError):
                    shutil.copyfile(part, copy.with_name(part.name))
        except OSError as error:
            raise no_space_error(origin, error) from None
        # If this fails, the copy is damaged, and is recovered like any other such file.
        with suppress(*_DAMAGE), closing(sqlite3.connect(copy)) as database:
            database.execute('PRAGMA journal_mode = DELETE')
        yield copy


def _has_data(path: Path) -> bool:
    try:
        return path.stat().st_size > 0
    except FileNotFoundError:
        return False


def _query(path: Path, file_pass: FilePass) -> Iterator[int]:
    """Read the file, and yield the last row that has been handed over from time to time."""
    # Merely read-only, sqlite would still make side files for a database in WAL mode.
    with closing(sqlite3.connect(f'{path.as_uri()}?mode=ro&immutable=1', uri=True)) as database:
        topics = _topics(database, file_pass.origin)
        file_pass.counts.update(dict.fromkeys(topics.values(), 0))
        wanted = {topic_id: topic for topic_id, topic in topics.items() if file_pass.wants(topic)}
        last = -(1 << 63)
        with suppress(sqlite_pages.UnsupportedPages):
            for row in sqlite_pages.read(path, _root(database), topics, file_pass):
                yield (last := row)
            return
        cursor = database.execute(_ROWS.format(wanted=','.join(map(str, wanted))), (last,))
        while rows := cursor.fetchmany(_ROWS_AT_ONCE):
            *numbers, payloads = zip(*rows, strict=True)
            try:
                order, ids, received = (np.frombuffer(array('q', n), np.int64) for n in numbers)
                for topic_id, count in Counter(numbers[1]).items():
                    file_pass.counts[topics[topic_id]] += count
            except (TypeError, KeyError):
                raise sqlite3.DatabaseError from None
            if None in payloads:
                yield from _one_by_one(database, rows, wanted, file_pass)
                continue
            buffer = b''.join(payloads)
            sizes = np.fromiter(map(len, payloads), np.int64, len(payloads))
            starts = np.cumsum(sizes) - sizes
            for topic in set(wanted.values()):
                own = np.equal.outer([i for i in wanted if wanted[i] == topic], ids).any(axis=0)
                if own.any():
                    file_pass.take(
                        Batch(topic, order[own], received[own], buffer, starts[own], sizes[own])
                    )
            yield rows[-1][0]


def _root(database: sqlite3.Connection) -> int:
    """The first page of the messages, if they have the usual columns."""
    columns = [column[1] for column in database.execute('PRAGMA table_info(messages)')]
    (root,) = database.execute(
        "SELECT rootpage FROM sqlite_master WHERE type = 'table' AND name = 'messages'"
    ).fetchone()
    if columns != _COLUMNS or not isinstance(root, int) or root < 2:
        raise sqlite_pages.UnsupportedPages
    return root


def _topics(database: sqlite3.Connection, origin: str) -> dict[int, Topic]:
    tables = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
    if not {'topics', 'messages'} <= {name for (name,) in tables}:
        raise InputError(
            f'{origin} is a sqlite3 database, but not a bag. Check that it is the right file.'
        )
    rows = database.execute(
        "SELECT id, name, type, serialization_format FROM topics WHERE typeof(id) = 'integer'"
    )
    return {row[0]: Topic.of(*map(str, row[1:])) for row in rows}


def _one_by_one(
    database: sqlite3.Connection, rows: list[Any], wanted: dict[int, Topic], file_pass: FilePass
) -> Iterator[int]:
    def fetch(what: str, row: int) -> Any:
        query = f"SELECT {what} FROM messages WHERE rowid = ? AND typeof(data) = 'blob'"
        found = database.execute(query, (row,)).fetchone()
        if found is None:
            raise sqlite3.DatabaseError
        return found[0]

    for row, topic_id, received, short in rows:
        if topic_id in wanted:
            if short is None:
                refuse_oversized(fetch('length(data)', row), file_pass.origin)
            payload = fetch('data', row) if short is None else short
            file_pass.take(Batch.join(wanted[topic_id], [(row, received, payload)]))
        yield row
