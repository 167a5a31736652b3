"""Read MCAP files front to back, so that one that was never closed reads as well.

A closed file names its channels in a summary at the end. Then the index behind each chunk says
where the wanted messages are, and a chunk that has none is never loaded.

rosbags could read them, but it has only a pip key in rosdep, and refuses a bag that was cut off.
"""

import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np

from sysid_ros.data.streams import Integers
from sysid_ros.logs.bags.compression import CorruptData, decompress
from sysid_ros.logs.records import Batch, Batcher, FilePass, Topic, at_every_byte, refuse_oversized
from sysid_ros.progress import reached

MAGIC = b'\x89MCAP0\r\n'

_FOOTER, _SCHEMA, _CHANNEL, _MESSAGE, _CHUNK, _INDEX, _DATA_END = 2, 3, 4, 5, 6, 7, 15
_RECORD = struct.Struct('<BQ')  # opcode, length
_MESSAGE_HEAD = struct.Struct('<H4xq8x')  # channel, log time
_CHUNK_HEAD = struct.Struct('<16xQII')  # size and CRC once expanded, length of the method's name
_FOOTER_SIZE = _RECORD.size + 20 + len(MAGIC)
_INDEXED = np.dtype(
    {
        'names': ['opcode', 'length', 'channel', 'received'],
        'formats': ['u1', '<i8', '<u2', '<i8'],
        'offsets': [0, 1, 9, 15],
        'itemsize': _RECORD.size + _MESSAGE_HEAD.size,
    }
)
_MAX_DEFINITION = 1 << 16  # the names come first in a schema or a channel; the rest is not needed


def read(path: Path, file_pass: FilePass) -> None:
    """Count the messages of an MCAP file, and hand over the wanted ones."""
    with path.open('rb') as file:
        _McapReader(file, path.stat().st_size, file_pass).read()


class _McapReader:
    def __init__(self, file: BinaryIO, size: int, file_pass: FilePass) -> None:
        self._file, self._size, self._file_pass = file, size, file_pass
        self._schemas = {0: ''}
        self._topics: dict[int, Topic] = {}
        self._wanted: set[int] = set()
        self._counts: dict[int, int] = {}
        self._batcher = Batcher(file_pass.take)
        self._order = 0  # bytes passed so far, with chunks expanded
        self._damaged = 0

    def read(self) -> None:
        indexed = self._read_summary()
        at, finished = len(MAGIC), False
        for opcode, start, length in self._records(at):
            whole = start + length <= self._size
            try:
                if opcode == _CHUNK:
                    self._chunk(start, length, indexed and whole)
                    reached(start / self._size)
                elif whole and opcode == _MESSAGE:
                    self._loose_message(start, length)
                elif whole and opcode in (_SCHEMA, _CHANNEL):
                    self._define(opcode, self._bytes(start, min(length, _MAX_DEFINITION)))
            except (CorruptData, struct.error):
                self._damaged += whole
            if whole:
                at = start + length
                finished |= opcode in (_DATA_END, _FOOTER)
        self._batcher.flush()
        for channel, topic in self._topics.items():
            self._file_pass.counts[topic] += self._counts.get(channel, 0)
        if self._damaged:
            self._file_pass.losses.append(f'has {self._damaged} damaged chunks or records')
        if not finished:
            self._file_pass.losses.append(f'is cut off or damaged after byte {at} of {self._size}')

    def _bytes(self, start: int, length: int) -> bytes:
        length = max(0, min(length, self._size - start))
        refuse_oversized(length, self._file_pass.origin)
        self._file.seek(min(start, self._size))
        return self._file.read(length)

    def _records(self, at: int) -> Iterator[tuple[int, int, int]]:
        """Yield opcode, start and length of each record. The last may reach past the file's end."""
        while at + _RECORD.size <= self._size:
            opcode, length = _RECORD.unpack(self._bytes(at, _RECORD.size))
            if opcode == 0:  # a power cut can leave zeros
                return
            yield opcode, at + _RECORD.size, length
            if opcode == _FOOTER:
                return
            at += _RECORD.size + length

    def _read_summary(self) -> bool:
        """Learn the channels from the summary, and return whether there is a sound one."""
        footer = self._bytes(max(0, self._size - _FOOTER_SIZE), _FOOTER_SIZE)
        if len(footer) < _FOOTER_SIZE or footer[0] != _FOOTER or not footer.endswith(MAGIC):
            return False
        (summary,) = struct.unpack_from('<Q', footer, _RECORD.size)
        try:
            for opcode, start, length in self._records(summary or self._size):
                if opcode in (_SCHEMA, _CHANNEL):
                    self._define(opcode, self._bytes(start, min(length, _MAX_DEFINITION)))
        except (CorruptData, struct.error):
            return False
        return bool(self._topics)

    def _define(self, opcode: int, content: bytes) -> None:
        if opcode == _SCHEMA:
            (schema,) = struct.unpack_from('<H', content)
            self._schemas[schema] = _string(content, 2)[0]
            return
        channel, schema = struct.unpack_from('<HH', content)
        if schema not in self._schemas:
            raise CorruptData
        name, after = _string(content, 4)
        encoding = _string(content, after)[0]
        topic = self._topics.setdefault(channel, Topic.of(name, self._schemas[schema], encoding))
        if self._file_pass.wants(topic):
            self._wanted.add(channel)

    def _count(self, channel: int, length: int) -> bool:
        """Count a message, and return whether it is wanted."""
        if channel not in self._topics or length < _MESSAGE_HEAD.size:
            self._damaged += 1
            return False
        self._counts[channel] = self._counts.get(channel, 0) + 1
        return channel in self._wanted

    def _loose_message(self, start: int, length: int) -> None:
        channel, received = _MESSAGE_HEAD.unpack(self._bytes(start, _MESSAGE_HEAD.size))
        if self._count(channel, length):
            payload = self._bytes(start + _MESSAGE_HEAD.size, length - _MESSAGE_HEAD.size)
            self._batcher.add(self._topics[channel], self._order, received, payload)
        self._order += 1

    def _chunk(self, start: int, length: int, indexed: bool) -> None:
        index = self._index(start + length) if indexed else {}
        if not index:
            self._walk(self._load(start, length))
            return
        needs = self._file_pass.needs_any
        if any(needs(self._topics[c], index[c][0]) for c in self._wanted.intersection(index)):
            records = self._load(start, length)
            batches = self._gather(records, index)
            if batches is None:
                self._walk(records)
                return
            self._batcher.flush()
            for batch in batches:
                self._file_pass.take(batch)
            self._order += len(records)
        for channel, (_, offsets) in index.items():
            self._counts[channel] = self._counts.get(channel, 0) + len(offsets)

    def _index(self, at: int) -> dict[int, Integers]:
        """Times and offsets of a chunk's messages by channel, unless the index is absent or odd."""
        index = {}
        for opcode, start, length in self._records(at):
            if opcode != _INDEX:
                break
            content = self._bytes(start, length)
            channel, size = int.from_bytes(content[:2], 'little'), content[2:6]
            entries, odd = divmod(int.from_bytes(size, 'little'), 16)
            if odd or len(content) < 6 + 16 * entries or channel not in self._topics:
                return {}
            if entries:
                index[channel] = np.frombuffer(content, '<i8', 2 * entries, 6).reshape(-1, 2).T
        return index

    def _load(self, start: int, length: int) -> bytes:
        """The records of a chunk; of one that is cut off, as many bytes as can be had."""
        size, crc, name_size = _CHUNK_HEAD.unpack(self._bytes(start, _CHUNK_HEAD.size))
        head = _CHUNK_HEAD.size + name_size + 8
        if name_size > 32 or head > length:
            raise CorruptData
        name, stored = struct.unpack(
            f'<{name_size}sQ', self._bytes(start + _CHUNK_HEAD.size, name_size + 8)
        )
        records = self._bytes(start + head, min(stored, length - head))
        if name:
            refuse_oversized(size, self._file_pass.origin)
            records = decompress(
                name.decode(errors='replace'), records, size, self._file_pass.origin
            )
        whole = start + length <= self._size
        if whole and (len(records) != size or (crc and zlib.crc32(records) != crc)):
            raise CorruptData
        return records

    def _gather(self, records: bytes, index: dict[int, Integers]) -> list[Batch] | None:
        """Batches of the wanted messages, or None if the index does not match the records."""
        places = len(records) - _INDEXED.itemsize + 1
        by_topic: dict[Topic, list[int]] = {}  # a topic has a channel for each publisher
        for channel in self._wanted.intersection(index):
            by_topic.setdefault(self._topics[channel], []).append(channel)
        batches = []
        for topic, channels in by_topic.items():
            offsets = np.concatenate([index[channel][1] for channel in channels])
            if np.count_nonzero(offsets[1:] < offsets[:-1]):
                offsets.sort()
            if offsets[0] < 0 or offsets[-1] >= places:
                return None
            heads = at_every_byte(records, f'V{_INDEXED.itemsize}')[offsets].view(_INDEXED)
            starts, sizes = offsets + _INDEXED.itemsize, heads['length'] - _MESSAGE_HEAD.size
            valid = heads['channel'] == channels[0]
            for channel in channels[1:]:
                valid |= heads['channel'] == channel
            # As unsigned, a negative size is too large.
            valid &= sizes.view(np.uint64) <= (len(records) - starts).view(np.uint64)
            if np.count_nonzero(valid & (heads['opcode'] == _MESSAGE)) < len(valid):
                return None
            order, received = offsets + self._order, heads['received'].copy()
            batches.append(Batch(topic, order, received, records, starts, sizes))
        return batches

    def _walk(self, records: bytes) -> None:
        at, first = 0, self._order
        self._order += len(records)
        while at < len(records):
            opcode, length = _RECORD.unpack_from(records, at)
            start = at + _RECORD.size
            at = start + length
            if opcode == 0 or at > len(records):
                raise CorruptData
            if opcode == _MESSAGE:
                channel, received = _MESSAGE_HEAD.unpack_from(records, start)
                if self._count(channel, length):
                    payload = records[start + _MESSAGE_HEAD.size : at]
                    self._batcher.add(self._topics[channel], first + start, received, payload)
            elif opcode in (_SCHEMA, _CHANNEL):
                self._define(opcode, records[start:at])


def _string(content: bytes, at: int) -> tuple[str, int]:
    end = at + 4 + struct.unpack_from('<I', content, at)[0]
    if end > len(content):
        raise CorruptData
    return content[at + 4 : end].decode(errors='replace'), end
