"""Read ROS 1 bags. rosbags parses their records, and converts their messages to CDR.

The records are visited front to back. The `Reader` of rosbags would refuse a bag without its index,
sort across a jump of time, and decompress without a limit.
"""

import io
import struct
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from sysid_ros.errors import InputError
from sysid_ros.logs.bags.compression import CorruptData, decompress, import_extra
from sysid_ros.logs.records import (
    MAX_MESSAGE,
    MAX_RECORD,
    Batcher,
    FilePass,
    Topic,
    UnreadableError,
    refuse_oversized,
)
from sysid_ros.messages import ACKERMANN, ACKERMANN_STAMPED, TF_MESSAGE
from sysid_ros.text import shortened

MAGIC = b'#ROSBAG '

_VERSION = b'#ROSBAG V2.0\n'
_MESSAGE, _BAG, _INDEX, _CHUNK, _CHUNK_INFO, _CONNECTION = 2, 3, 4, 5, 6, 7
_MAX_HEADER = 1 << 16


class _Record(NamedTuple):
    opcode: int
    fields: Any  # a Header of rosbags
    start: int  # of the data
    end: int


def read(path: Path, file_pass: FilePass) -> None:
    """Count the messages of a ROS 1 bag, and hand over the wanted ones as CDR."""
    with path.open('rb') as file:
        version = file.read(len(_VERSION))
        if not _VERSION.startswith(version):
            raise UnreadableError(
                f'{file_pass.origin} is a ROS 1 bag of another format than 2.0. Update it with '
                'rosbag fix.'
            )
        _Ros1Reader(file, path.stat().st_size, file_pass).read()


class _Ros1Reader:
    def __init__(self, file: BinaryIO, size: int, file_pass: FilePass) -> None:
        self._file, self._size, self._file_pass = file, size, file_pass
        self._rosbags = import_extra('rosbags.rosbag1.reader', f'{file_pass.origin} is a ROS 1 bag')
        self._faults = (CorruptData, self._rosbags.ReaderError, UnicodeDecodeError)
        self._topics: dict[int, Topic] = {}
        self._wanted: set[int] = set()
        self._counts: Counter[int] = Counter()
        self._batcher = Batcher(file_pass.take)
        self._order = self._damaged = 0

    def read(self) -> None:
        at, indexed, finished = len(_VERSION), False, False
        for record in self._records(self._file, at, self._size):
            whole = record.end <= self._size
            try:
                if record.opcode == _CHUNK:
                    if not self._chunk(record, indexed and whole):
                        break
                elif whole and record.opcode == _BAG and at == len(_VERSION):
                    indexed = self._read_summary(record)
                elif whole:
                    self._take(self._file, record)
            except self._faults:
                self._damaged += whole
            if whole:
                at = record.end
                finished = indexed and at == self._size
        self._batcher.flush()
        for connection, topic in self._topics.items():
            self._file_pass.counts[topic] += self._counts[connection]
        if self._damaged:
            self._file_pass.losses.append(f'has {self._damaged} damaged chunks or records')
        if at < self._size or at == len(_VERSION):
            self._file_pass.losses.append(f'is cut off or damaged after byte {at} of {self._size}')
        elif not finished:
            self._file_pass.losses.append(
                'has no whole index, so it is cut off or was never closed'
            )

    def _records(self, file: BinaryIO, at: int, size: int) -> Iterator[_Record]:
        """Yield each record up to the first unreadable one. The last may reach past `size`."""
        while at + 8 <= size:
            file.seek(at)
            start = at + 8 + int.from_bytes(file.read(4), 'little')
            if start > min(size, at + _MAX_HEADER):
                return
            file.seek(at)
            try:
                fields = self._rosbags.Header.read(file)
                opcode = fields.get_uint8('op')
            except self._faults:
                return
            at = start + int.from_bytes(file.read(4), 'little')
            yield _Record(opcode, fields, start, at)

    def _bytes(self, file: BinaryIO, start: int, end: int) -> bytes:
        refuse_oversized(end - start, self._file_pass.origin)
        file.seek(start)
        return file.read(end - start)

    def _read_summary(self, bag: _Record) -> bool:
        """Learn the connections from the index, and return whether all of it is there."""
        if bag.fields.get('encryptor'):
            raise InputError(
                f'{self._file_pass.origin} is encrypted. Run rosbag decrypt on it first.'
            )
        found: Counter[int] = Counter()
        first = bag.fields.get_uint64('index_pos')
        with suppress(*self._faults):
            for record in self._records(self._file, first or self._size, self._size):
                if record.end > self._size or record.opcode not in (_CONNECTION, _CHUNK_INFO):
                    break
                self._take(self._file, record)
                found[record.opcode] += 1
        declared = [bag.fields.get_uint32(name) for name in ('conn_count', 'chunk_count')]
        return first > 0 and [found[_CONNECTION], found[_CHUNK_INFO]] == declared

    def _chunk(self, chunk: _Record, indexed: bool) -> bool:
        """Read a chunk, and return whether records may follow it."""
        counts = self._index(chunk.end) if indexed else None
        if counts and counts.keys() <= self._topics.keys() - self._wanted:
            self._counts.update(counts)
            return True
        method, size = chunk.fields.get_string('compression'), chunk.fields.get_uint32('size')
        # The sizes of the last chunk stay zero if the recorder is killed. Its data follows still.
        unfinished = chunk.start == chunk.end and not size
        if unfinished and (method == 'none' or indexed):
            return True
        end = self._size if unfinished else min(chunk.end, self._size)
        records = self._bytes(self._file, chunk.start, end)
        if method in ('bz2', 'lz4'):
            refuse_oversized(size, self._file_pass.origin)
            records = decompress(method, records, size or MAX_RECORD, self._file_pass.origin)
        elif method != 'none':
            raise InputError(
                f'{self._file_pass.origin} is compressed with {shortened(method, 20)!r}, and '
                'only bz2 and lz4 are read. If it is not damaged, run rosbag decompress on it.'
            )
        at, file = 0, io.BytesIO(records)
        for record in self._records(file, 0, len(records)):
            if record.end <= len(records):
                at = record.end
                self._take(file, record)
        if not unfinished and not at == size == len(records):
            raise CorruptData
        return not unfinished

    def _index(self, at: int) -> dict[int, int] | None:
        """The number of a chunk's messages by connection, if its index is sound."""
        counts: dict[int, int] = {}
        with suppress(*self._faults):
            for record in self._records(self._file, at, self._size):
                if record.opcode != _INDEX:
                    return counts
                count = counts[record.fields.get_uint32('conn')] = record.fields.get_uint32('count')
                if record.end - record.start != 12 * count:
                    break
        return None

    def _take(self, file: BinaryIO, record: _Record) -> None:
        if record.opcode not in (_MESSAGE, _CONNECTION):
            return
        connection = record.fields.get_uint32('conn')
        if record.opcode == _CONNECTION:
            # Its data is laid out as a header is, length included.
            data = io.BytesIO(self._bytes(file, record.start - 4, record.end))
            kind = self._rosbags.Header.read(data).get_string('type')
            kind = TF_MESSAGE.name if kind == 'tf/tfMessage' else kind  # its name before tf2
            topic = Topic.of(record.fields.get_string('topic'), kind, '')
            if self._file_pass.wants(self._topics.setdefault(connection, topic)):
                self._wanted.add(connection)
            return
        if connection not in self._topics:
            self._damaged += 1
            return
        received = record.fields.get_time('time')
        self._counts[connection] += 1
        self._order += 1
        topic, payload = self._topics[connection], b''
        if connection in self._wanted and self._file_pass.needs_any(topic, [received]):
            if record.end - record.start <= MAX_MESSAGE:
                payload = _as_cdr(self._bytes(file, record.start, record.end), topic.type)
            self._batcher.add(topic, self._order, received, payload)


def _as_cdr(payload: bytes, kind: str) -> bytes:
    """The message as ROS 2 would send it, or nothing if it lacks the layout of its type."""
    types, refusal = _converter()
    try:
        return bytes(types.ros1_to_cdr(payload, kind))
    except (refusal, AssertionError, IndexError, ValueError, struct.error):
        return b''


@cache
def _converter() -> tuple[Any, type[Exception]]:
    from rosbags.serde import SerdeError
    from rosbags.typesys import Stores, get_types_from_msg, get_typestore

    store = get_typestore(Stores.ROS2_HUMBLE)
    drive = '\n'.join(f'float32 {name}' for name in ACKERMANN.floats)
    stamped = 'std_msgs/Header header\nAckermannDrive drive'
    for kind, definition in ((ACKERMANN, drive), (ACKERMANN_STAMPED, stamped)):
        store.register(get_types_from_msg(definition, kind.name))
    return store, SerdeError
