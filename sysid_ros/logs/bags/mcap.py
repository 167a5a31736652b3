"""Read MCAP files front to back, so that one that was never closed reads as well.

A closed file names its channels in a summary at the end. Then the index behind each chunk says
where the wanted messages are, and a chunk that has none is never loaded.

rosbags could read them, but it has only a pip key in rosdep, and refuses a bag that was cut off.
"""

import struct
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from io import BufferedReader
from pathlib import Path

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
# Chunks are decoded in groups of this size, since much of the cost is per batch.
_GROUP_BYTES, _GROUP_CHUNKS = 4 << 20, 256
_MAX_DEFINITION = 1 << 16  # the names come first in a schema or a channel; the rest is not needed


def read(path: Path, file_pass: FilePass) -> None:
    """Count the messages of an MCAP file, and hand over the wanted ones."""
    with path.open('rb') as file:
        _McapReader(file, path.stat().st_size, file_pass).read()


@dataclass(frozen=True)
class _Chunk:
    """Where a loaded chunk's records lie in the buffer, and its times and offsets by channel."""

    start: int
    end: int
    index: dict[int, Integers]


class _McapReader:
    def __init__(self, file: BufferedReader, size: int, file_pass: FilePass) -> None:
        self._file, self._size, self._file_pass = file, size, file_pass
        self._schemas = {0: ''}
        self._topics: dict[int, Topic] = {}
        self._wanted: set[int] = set()
        self._counts: dict[int, int] = {}
        self._batcher = Batcher(file_pass.take)
        self._order = 0  # bytes passed so far, with chunks expanded
        self._damaged = 0
        self._buffer = bytearray()
        self._chunks: list[_Chunk] = []  # those in the buffer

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
        self._hand_over()
        self._batcher.flush()
        for channel, topic in self._topics.items():
            self._file_pass.counts[topic] += self._counts.get(channel, 0)
        if self._damaged:
            self._file_pass.losses.append(f'has {self._damaged} damaged chunks or records')
        if not finished:
            self._file_pass.losses.append(f'is cut off or damaged after byte {at} of {self._size}')

    def _seek(self, start: int, length: int) -> int:
        """Go to some bytes, and return how many of them the file has."""
        length = max(0, min(length, self._size - start))
        refuse_oversized(length, self._file_pass.origin)
        self._file.seek(min(start, self._size))
        return length

    def _bytes(self, start: int, length: int) -> bytes:
        return self._file.read(self._seek(start, length))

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
        self._hand_over()
        channel, received = _MESSAGE_HEAD.unpack(self._bytes(start, _MESSAGE_HEAD.size))
        if self._count(channel, length):
            payload = self._bytes(start + _MESSAGE_HEAD.size, length - _MESSAGE_HEAD.size)
            self._batcher.add(self._topics[channel], self._order, received, payload)
        self._order += 1

    def _chunk(self, start: int, length: int, indexed: bool) -> None:
        index = self._index(start + length) if indexed else {}
        if not index:
            self._hand_over()
            self._walk(bytes(self._load(start, length)))
            return
        needs = self._file_pass.needs_any
        if not any(needs(self._topics[c], index[c][0]) for c in self._wanted.intersection(index)):
            self._count_indexed(index)
            return
        records = self._load(start, length)
        self._chunks.append(_Chunk(self._filled, self._filled + len(records), index))

    def _count_indexed(self, index: dict[int, Integers]) -> None:
        for channel, entries in index.items():
            self._counts[channel] = self._counts.get(channel, 0) + entries.shape[1]

    @property
    def _filled(self) -> int:
        return self._chunks[-1].end if self._chunks else 0

    def _hand_over(self) -> None:
        """Hand over the messages of the loaded chunks. One whose index is wrong is walked."""
        chunks, self._chunks = self._chunks, []
        if not chunks or self._take_indexed(chunks):
            return
        for chunk in chunks:
            try:
                if not self._take_indexed([chunk]):
                    self._walk(bytes(self._buffer[chunk.start : chunk.end]))
            except (CorruptData, struct.error):
                self._damaged += 1

    def _take_indexed(self, chunks: list[_Chunk]) -> bool:
        """Hand over the messages that the chunks' indices name, if those are right."""
        batches = self._gather(chunks)
        if batches is None:
            return False
        self._batcher.flush()
        for batch in batches:
            self._file_pass.take(batch)
        self._order += chunks[-1].end - chunks[0].start
        for chunk in chunks:
            self._count_indexed(chunk.index)
        return True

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

    def _load(self, start: int, length: int) -> memoryview:
        """Put a chunk's records in the buffer; of one that is cut off, as much as can be had."""
        size, crc, name_size = _CHUNK_HEAD.unpack(self._bytes(start, _CHUNK_HEAD.size))
        head = _CHUNK_HEAD.size + name_size + 8
        if name_size > 32 or head > length:
            raise CorruptData
        name, stored = struct.unpack(
            f'<{name_size}sQ', self._bytes(start + _CHUNK_HEAD.size, name_size + 8)
        )
        stored, origin = min(stored, length - head), self._file_pass.origin
        if name:
            packed = self._bytes(start + head, stored)
            refuse_oversized(size, origin)
            expanded = decompress(name.decode(errors='replace'), packed, size, origin)
            records = self._room(len(expanded))
            records[:] = expanded
        else:
            records = self._room(self._seek(start + head, stored))
            records = records[: self._file.readinto(records)]
        whole = start + length <= self._size
        if whole and (len(records) != size or (crc and zlib.crc32(records) != crc)):
            raise CorruptData
        return records

    def _room(self, size: int) -> memoryview:
        """The part of the buffer that follows the loaded chunks. They leave if it is too small."""
        if self._filled + size > len(self._buffer) or len(self._chunks) >= _GROUP_CHUNKS:
            self._hand_over()
            if size > len(self._buffer):
                self._buffer = bytearray(max(size, _GROUP_BYTES))
        return memoryview(self._buffer)[self._filled : self._filled + size]

    def _gather(self, chunks: list[_Chunk]) -> list[Batch] | None:
        """Batches of the wanted messages, or None if an index does not match the records."""
        records = self._buffer
        by_topic: dict[Topic, list[int]] = {}  # a topic has a channel for each publisher
        for channel in self._wanted & {channel for chunk in chunks for channel in chunk.index}:
            by_topic.setdefault(self._topics[channel], []).append(channel)
        batches = []
        for topic, channels in by_topic.items():
            parts = [(one, one.index[c][1]) for one in chunks for c in channels if c in one.index]
            counts = [len(part) for _, part in parts]
            firsts, ends = np.repeat([(one.start, one.end) for one, _ in parts], counts, axis=0).T
            offsets = np.concatenate([part for _, part in parts])
            if np.count_nonzero((offsets < 0) | (offsets > ends - firsts - _INDEXED.itemsize)):
                return None
            offsets += firsts
            if np.count_nonzero(offsets[1:] < offsets[:-1]):
                offsets.sort()  # within each chunk, so `ends` still holds
            heads = at_every_byte(records, f'V{_INDEXED.itemsize}')[offsets].view(_INDEXED)
            starts, sizes = offsets + _INDEXED.itemsize, heads['length'] - _MESSAGE_HEAD.size
            valid = heads['channel'] == channels[0]
            for channel in channels[1:]:
                valid |= heads['channel'] == channel
            # As unsigned, a negative size is too large.
            valid &= sizes.view(np.uint64) <= (ends - starts).view(np.uint64)
            if np.count_nonzero(valid & (heads['opcode'] == _MESSAGE)) < len(valid):
                return None
            order, received = offsets + (self._order - chunks[0].start), heads['received'].copy()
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
