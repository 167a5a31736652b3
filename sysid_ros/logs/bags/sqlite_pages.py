"""Read an intact sqlite3 bag from its b-tree leaf pages, thousands of rows at a time.

Through `SELECT`, `read_log` takes three times as long, and misses its speed target. Whatever is out
of the ordinary raises `UnsupportedPages`, and is left to sqlite.
"""

from collections.abc import Iterator, Mapping
from io import BufferedReader
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sysid_ros.data.streams import Integers
from sysid_ros.logs.bags.sqlite_recovery import INNER, LEAF, Pages, Row
from sysid_ros.logs.records import Batch, FilePass, Topic, at_every_byte
from sysid_ros.progress import reached

_AT_ONCE = 1 << 21  # bytes
_SLACK = 64  # bytes after the last page, so that no cell's start is read past the buffer
_DEEPEST = 20
_INTEGER_SIZES = np.array([-1, 1, 2, 3, 4, 6, 8, -1, 0, 0, *[-1] * 246])  # by serial type


class UnsupportedPages(Exception):
    """The file's pages have a form that only sqlite itself should read."""


def read(path: Path, root: int, topics: Mapping[int, Topic], file_pass: FilePass) -> Iterator[int]:
    """Read the table at page `root`, and yield the last row handed over from time to time."""
    with path.open('rb') as file:
        pages = Pages(file)
        _require(pages.page_size and pages.usable == pages.page_size)
        leaves, size, last = _leaf_pages(pages, root), pages.page_size, 0
        most = _AT_ONCE // size
        buffer = bytearray(min(most, len(leaves)) * size + _SLACK)
        for first in range(0, len(leaves), most):
            numbers = leaves[first : first + most]
            _load(file, numbers, size, memoryview(buffer))
            last = _deliver_rows(pages, buffer, len(numbers), last, topics, file_pass)
            reached((first + most) / len(leaves))
            yield last


def _require(usual: object) -> None:
    if not usual:
        raise UnsupportedPages


def _leaf_pages(pages: Pages, root: int) -> Integers:
    """The numbers of a table's leaves, in order. All are equally deep."""
    level, count = [root], pages.file_size // pages.page_size
    for _ in range(_DEEPEST):
        if pages.cells(level[0], LEAF)[1]:
            return np.array(level, np.int64)
        children = []
        for number in level:
            page, cells = pages.cells(number, INNER)
            _require(cells and max(cells) + 4 <= len(page))
            children += at_every_byte(page, '>u4')[list(cells)].tolist()
            _require(len(children) <= count)
        _require(min(children) > 1 and max(children) <= count)
        level = children
    raise UnsupportedPages


def _load(file: BufferedReader, numbers: Integers, size: int, into: memoryview) -> None:
    starts = [0, *(np.flatnonzero(np.diff(numbers) != 1) + 1).tolist()]
    for start, stop in zip(starts, [*starts[1:], len(numbers)], strict=True):
        file.seek((int(numbers[start]) - 1) * size)
        _require(file.readinto(into[start * size : stop * size]) == (stop - start) * size)


def _deliver_rows(
    pages: Pages,
    buffer: bytearray,
    count: int,
    last: int,
    topics: Mapping[int, Topic],
    file_pass: FilePass,
) -> int:
    """Check every row of the pages in the buffer before any is passed on. Return the last id."""
    data, size = np.frombuffer(buffer, np.uint8), pages.page_size
    at, ends = _cells(buffer, count, size)
    lengths, at = _varints(data, at)
    ids, record = _varints(data, at)
    _require(ids[0] > last and (ids[1:] > ids[:-1]).all())
    # A record is the length of its header, four serial types, and then the values.
    topic_type, time_type = data[record + 2], data[record + 3]
    blob_type, body = _varints(data, record + 4)
    topic_ids, at = _integers(buffer, body, topic_type)
    received, starts = _integers(buffer, at, time_type)
    sizes = (blob_type >> 1) - 6
    valid = (data[record] == body - record) & (data[record + 1] == 0) & (blob_type & 1 == 0)
    valid &= (sizes >= 0) & (starts + sizes == record + lengths)
    spilled = lengths > size - 35
    _require(valid.all() and (np.where(spilled, starts, starts + sizes) <= ends).all())

    _require(topic_ids.min() >= 0 and topic_ids.max() < 1 << 16)
    counts = np.bincount(topic_ids)
    by_topic: dict[Topic, NDArray[np.bool_]] = {}
    for topic_id in np.flatnonzero(counts).tolist():
        _require(topic_id in topics)
        if file_pass.wants(topic := topics[topic_id]):
            by_topic[topic] = (topic_ids == topic_id) | by_topic.get(topic, False)
    batches = []
    for topic, own in by_topic.items():
        rows = np.flatnonzero(own)
        if not file_pass.needs_any(topic, received[rows]):
            continue
        batch = Batch(topic, ids[rows], received[rows], buffer, starts[rows], sizes[rows])
        if spilled[rows].any():
            _require(batch.sizes.sum() <= 8 * _AT_ONCE)
            batch = _with_overflow(pages, batch, record[rows])
        batches.append(batch)
    for topic_id in np.flatnonzero(counts).tolist():
        file_pass.counts[topics[topic_id]] += int(counts[topic_id])
    for batch in batches:
        file_pass.take(batch)
    return int(ids[-1])


def _cells(buffer: bytearray, count: int, size: int) -> tuple[Integers, Integers]:
    """Where each row begins, and where its page ends."""
    words, bases = at_every_byte(buffer, '>u2'), np.arange(count) * size
    counts = words[bases + 3].astype(np.int64)
    _require((words[bases] >> 8 == LEAF).all() and counts.min() > 0 and counts.max() < size // 6)
    firsts = np.cumsum(counts) - counts
    offsets = words[2 * np.arange(counts.sum()) + np.repeat(bases + 8 - 2 * firsts, counts)]
    _require(
        offsets.max() < size and (np.minimum.reduceat(offsets, firsts) >= 8 + 2 * counts).all()
    )
    bases = np.repeat(bases, counts)
    return bases + offsets, bases + size


def _varints(data: NDArray[np.uint8], at: Integers) -> tuple[Integers, Integers]:
    """The numbers of up to five bytes that begin there, and the places after them."""
    byte = data[at]
    values, more, at = (byte & 0x7F).astype(np.int64), byte > 0x7F, at + 1
    for _ in range(5):
        if not more.any():
            return values, at
        byte = data[at]
        longer = values << 7 | byte & 0x7F
        values = longer if more.all() else np.where(more, longer, values)
        at += more
        more &= byte > 0x7F
    raise UnsupportedPages


def _integers(buffer: bytearray, at: Integers, types: NDArray[Any]) -> tuple[Integers, Integers]:
    """The integers of those serial types that begin there, and the places after them."""
    sizes = _INTEGER_SIZES.take(types)
    _require(sizes.min() >= 0)
    if sizes.max() <= 1:
        values = np.frombuffer(buffer, np.int8)[at].astype(np.int64)
        return np.where(sizes > 0, values, types & 1), at + sizes
    values = at_every_byte(buffer, 'V8')[at].view('>i8').astype(np.int64)
    if sizes.min() < 8:
        values = np.where(sizes > 0, values >> (64 - 8 * sizes & 63), types & 1)
    return values, at + sizes


def _with_overflow(pages: Pages, batch: Batch, records: Integers) -> Batch:
    """The batch, with the parts of its long messages that lie on other pages."""
    rows = []
    for (row, received, payload), record, start, size in zip(
        batch.rows(), records.tolist(), batch.starts.tolist(), batch.sizes.tolist(), strict=True
    ):
        length, whole = start + size - record, payload
        if (local := pages.local_size(length)) < length:
            _require(record % pages.page_size + local + 4 <= pages.page_size)
            kept = bytes(batch.buffer[record : record + local + 4])
            try:
                found = pages.record(Row(row, kept[:-4], length, int.from_bytes(kept[-4:], 'big')))
            except ValueError:
                raise UnsupportedPages from None
            whole = found[start - record :]
        rows.append((row, received, whole))
    return Batch.join(batch.topic, rows)
