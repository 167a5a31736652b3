"""Recover the rows of a damaged sqlite3 bag straight from its pages.

A table is a tree, and a file that is cut off may have lost inner pages that lead to sound leaves.
So every leaf page is visited, and rows are known by their shape: a message is (id, integer,
integer, blob), a topic (id, text, text, text, ...). See https://www.sqlite.org/fileformat2.html.
"""

import os
import struct
from array import array
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from sysid_ros.errors import InputError
from sysid_ros.logs.records import Batcher, FilePass, Topic, UnreadableError, refuse_oversized
from sysid_ros.progress import reached

_HEADER = 100
INNER, LEAF = 5, 13  # the first byte of a table's pages
_INTEGER_SIZES = {1: 1, 2: 2, 3: 3, 4: 4, 5: 6, 6: 8, 8: 0, 9: 0}
_FAULTS = (IndexError, ValueError, struct.error)


class Row(NamedTuple):
    """A table row as a b-tree leaf page stores it."""

    id: int
    local: bytes  # the part of the record that lies in the leaf
    size: int
    overflow: int  # the page on which the rest begins


def is_cut(path: Path) -> bool:
    """Whether the file ends inside a page, which sqlite would fill with zeros in silence."""
    with path.open('rb') as file:
        pages = Pages(file)
        return not pages.page_size or bool(pages.file_size % pages.page_size)


def read(path: Path, file_pass: FilePass, delivered: int) -> None:
    """Read what is left. Rows up to `delivered`, which the caller has already, are only counted."""
    with path.open('rb') as file:
        pages = Pages(file)
        topics = _topics(pages)
        if not topics:
            raise UnreadableError(
                f'{file_pass.origin} is cut off or damaged, and its list of topics is lost. '
                'Copy it from the robot again, or record again.'
            )
        file_pass.counts.update(dict.fromkeys(topics.values(), 0))
        wanted = set(filter(file_pass.wants, file_pass.counts))
        batcher, last = Batcher(file_pass.take), 0
        numbers = _message_pages(pages)
        for done, page in enumerate(numbers):
            reached(done / len(numbers))
            for row in pages.rows(page):
                try:
                    _, topic_id, received, _ = _columns(row.local)
                    if row.id <= last or not isinstance(received, int):
                        continue
                    topic = topics[topic_id]
                    needed = topic in wanted and row.id > delivered
                    if needed:
                        refuse_oversized(row.size, file_pass.origin)
                    record = pages.record(row, keep=needed)
                    payload = _columns(record)[3]
                except InputError:
                    raise
                except (KeyError, *_FAULTS):
                    continue
                if isinstance(payload, bytes):
                    last = row.id
                    file_pass.counts[topic] += 1
                    if needed:
                        batcher.add(topic, row.id, received, payload)
        batcher.flush()
    file_pass.losses.append('is cut off or damaged')


def _topics(pages: 'Pages') -> dict[object, Topic]:
    topics: dict[object, Topic] = {}
    for _, entry in pages.table(1):
        if entry[:2] == ['table', 'topics'] and len(entry) > 3 and isinstance(entry[3], int):
            for topic_id, columns in pages.table(entry[3]):
                texts = [column for column in columns[1:4] if isinstance(column, str)]
                if len(texts) == 3:
                    topics[topic_id] = Topic.of(*texts)
    return topics


def _message_pages(pages: 'Pages') -> list[int]:
    """The leaves that hold messages, in the order of their rows."""
    numbers, first_ids = array('q'), array('q')
    for number in range(2, pages.file_size // pages.page_size + 1):
        for row in pages.rows(number):
            try:
                shape = [type(column) for column in _columns(row.local)]
            except _FAULTS:
                continue
            if shape == [type(None), int, int, bytes] and row.id < 1 << 40:
                numbers.append(number)
                first_ids.append(row.id)
            break
    return [numbers[place] for place in np.argsort(first_ids, kind='stable')]


class Pages:
    """Random access to the pages, cells and records of a sqlite3 file."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.file_size = os.fstat(file.fileno()).st_size
        header = file.read(_HEADER).ljust(_HEADER, b'\0')
        size = int.from_bytes(header[16:18], 'big')
        size = 1 << 16 if size == 1 else size
        self.page_size = size if size >= 512 and size.bit_count() == 1 else 0
        self.usable = self.page_size - header[20]

    def _page(self, number: int) -> bytes:
        """A whole page, or nothing. Rows fill a page from its end, so part of one is of no use."""
        if not self.page_size or not 0 < number <= self.file_size // self.page_size:
            return b''
        self._file.seek((number - 1) * self.page_size)
        return self._file.read(self.usable)

    def cells(self, number: int, kind: int) -> tuple[bytes, tuple[int, ...]]:
        """A page, and if it is of that kind, where its cells begin."""
        page, at = self._page(number), _HEADER * (number == 1)
        if not page or page[at] != kind:
            return page, ()
        count = int.from_bytes(page[at + 3 : at + 5], 'big')
        at += 8 if kind == LEAF else 12
        if at + 2 * count > len(page):
            return page, ()
        # An inner page keeps its last child in its header, just before the list of the others.
        return page, struct.unpack_from(f'>{count}H', page, at) + (at - 4,) * (kind == INNER)

    def local_size(self, size: int) -> int:
        """How much of a record of that size lies in its leaf."""
        most, least = self.usable - 35, (self.usable - 12) * 32 // 255 - 23
        local = size if size <= most else least + (size - least) % (self.usable - 4)
        return local if local <= most else least

    def rows(self, number: int) -> Iterator[Row]:
        """The rows of a page, if it is a leaf."""
        page, cells = self.cells(number, LEAF)
        for cell in cells:
            try:
                size, at = _varint(page, cell)
                row_id, at = _varint(page, at)
            except IndexError:
                continue
            local = self.local_size(size)
            end = at + local
            if end + 4 * (local < size) <= len(page) and size <= self.file_size:
                yield Row(row_id, page[at:end], size, int.from_bytes(page[end : end + 4], 'big'))

    def record(self, row: Row, keep: bool = True) -> bytes:
        """The whole record, or its start if not `keep`. Raises ValueError if a part is lost."""
        parts, missing, number = [row.local], row.size - len(row.local), row.overflow
        while missing > 0:
            page = self._page(number)
            if not page:
                raise ValueError
            if keep:
                parts.append(page[4 : 4 + missing])
            number, missing = int.from_bytes(page[:4], 'big'), missing - (len(page) - 4)
        return b''.join(parts)

    def table(self, root: int) -> Iterator[tuple[int, list[object]]]:
        """Id and columns of the rows that can be reached from a table's root page."""
        waiting, seen = [root], set()
        while waiting:
            number = waiting.pop()
            if number in seen:
                continue
            seen.add(number)
            page, cells = self.cells(number, INNER)
            waiting += [int.from_bytes(page[cell : cell + 4], 'big') for cell in cells]
            for row in self.rows(number):
                try:
                    yield row.id, _columns(self.record(row))
                except _FAULTS:
                    continue


def _columns(record: bytes) -> list[object]:
    """The values of a record. Text and blobs are as long as the record reaches."""
    body, at = _varint(record, 0)
    end = body
    columns: list[object] = []
    while at < end:
        kind, at = _varint(record, at)
        size = _INTEGER_SIZES.get(kind, 8 if kind == 7 else max(0, (kind - 12) // 2))
        value = record[body : body + size]
        body += size
        if kind in _INTEGER_SIZES:
            columns.append(int.from_bytes(value, 'big', signed=True) if size else kind - 8)
        elif kind >= 12:
            columns.append(value.decode(errors='replace') if kind % 2 else value)
        else:
            columns.append(None)
    return columns


def _varint(data: bytes, at: int) -> tuple[int, int]:
    value = 0
    for place in range(at, at + 8):
        value = value << 7 | data[place] & 0x7F
        if data[place] < 0x80:
            return value, place + 1
    return value << 8 | data[at + 8], at + 9
