"""Types that the file readers share: topics, batches of serialised messages, and their report."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, SupportsInt

import numpy as np
from numpy.typing import NDArray

from sysid_ros.data.streams import Integers, Mask, Stream, Streams
from sysid_ros.errors import InputError
from sysid_ros.text import shortened
from sysid_ros.verdict import Check, Verdict

MAX_RECORD = 256 << 20  # bytes of one message or chunk that is read, also once decompressed
MAX_MESSAGE = 1 << 20  # bytes of a message that is expanded or converted by itself
BATCH_BYTES = 1 << 20  # small enough to stay in the processor's cache
MAX_VALUE = 1e12  # no robot's speed or position is larger, and squares of it cannot overflow
_LONG_ROWS, _SPARE_ROWS = 1 << 14, 1 << 22


class UnreadableError(InputError):
    """Nothing can be read from a file. The other files of its bag may still be sound."""


def refuse_oversized(size: int, origin: object) -> None:
    """Raise if a record of `size` bytes is over the limit."""
    if size > MAX_RECORD:
        raise InputError(
            f'{origin} has a record of {size >> 20} MB, over the limit of {MAX_RECORD >> 20} MB. '
            'If it is not damaged, copy the command and odometry topics out with ros2 bag convert.'
        )


def at_every_byte(buffer: bytes | bytearray, kind: str) -> NDArray[Any]:
    """An array whose item i begins at byte i of the buffer. Nothing is copied."""
    item = _item(kind)
    return np.ndarray((len(buffer) - item.itemsize + 1,), item, buffer, 0, (1,))


@lru_cache
def _item(kind: str) -> Any:
    return np.dtype(kind)


@dataclass(frozen=True, order=True)
class Topic:
    """A topic of a bag, with its type as `package/msg/Name`."""

    name: str
    type: str

    @classmethod
    def of(cls, name: str, type_name: str, encoding: str) -> 'Topic':
        """Name a topic, also from the `package/Name` of the oldest bags."""
        if type_name.count('/') == 1:
            type_name = type_name.replace('/', '/msg/')
        if encoding not in ('cdr', ''):  # then it is not the type that we know, whatever its name
            type_name += f' as {encoding}'
        return cls(shortened(name), shortened(type_name))


@dataclass(frozen=True, eq=False)
class Batch:
    """Serialised messages of one topic: message i is `buffer[starts[i]:][:sizes[i]]`.

    `order` rises with the place in the file, across topics. `received` is in ns. The buffer may be
    used again once the batch has been taken.
    """

    topic: Topic
    order: Integers
    received: Integers
    buffer: bytes | bytearray
    starts: Integers
    sizes: Integers

    @classmethod
    def join(cls, topic: Topic, rows: Sequence[tuple[int, int, bytes]]) -> 'Batch':
        """Build a batch from rows of order, receive time and payload."""
        order, received, payloads = zip(*rows, strict=True)
        sizes = np.fromiter(map(len, payloads), np.int64, len(rows))
        return cls(
            topic,
            np.array(order, np.int64),
            np.array(received, np.int64),
            b''.join(payloads),
            np.cumsum(sizes) - sizes,
            sizes,
        )

    def __getitem__(self, rows: Mask) -> 'Batch':
        order, received = self.order[rows], self.received[rows]
        return Batch(self.topic, order, received, self.buffer, self.starts[rows], self.sizes[rows])

    def rows(self) -> Iterator[tuple[int, int, bytes]]:
        """Yield order, receive time and payload, message by message."""
        columns = (self.order, self.received, self.starts, self.sizes)
        for order, received, start, size in zip(*(c.tolist() for c in columns), strict=True):
            yield order, received, bytes(self.buffer[start : start + size])


@dataclass(frozen=True, eq=False)
class SensorSamples:
    """Decoded messages of one frame, with a row of `values` each. The rest is as in a `Stream`."""

    order: Integers
    received: Integers
    stamps: Integers
    values: NDArray[Any]
    frame: str = ''
    names: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.order)

    def __getitem__(self, rows: Mask | Integers | slice) -> 'SensorSamples':
        if not isinstance(rows, slice) and rows.dtype == bool and rows.all():
            return self
        columns = (self.order, self.received, self.stamps, self.values)
        order, received, stamps, values = (column[rows] for column in columns)
        return SensorSamples(order, received, stamps, values, self.frame, self.names)

    @classmethod
    def join(cls, parts: Sequence['SensorSamples']) -> 'SensorSamples':
        """Merge parts in the order of their file. Shorter rows are padded with NaN."""
        width, first = max(part.values.shape[1] for part in parts), parts[0]
        values, at = np.full((sum(map(len, parts)), width), np.nan, first.values.dtype), 0
        for part in parts:
            values[at : at + len(part), : part.values.shape[1]] = part.values
            at += len(part)
        order, received, stamps = np.hstack([(p.order, p.received, p.stamps) for p in parts])
        joined = cls(order, received, stamps, values, first.frame, first.names)
        return joined[np.argsort(order, kind='stable')]


class Batcher:
    """Gathers single messages into batches, and hands each to `take`."""

    def __init__(self, take: Callable[[Batch], None]) -> None:
        self._take = take
        self._rows: dict[Topic, list[tuple[int, int, bytes]]] = {}
        self._bytes = 0

    def add(self, topic: Topic, order: int, received: int, payload: bytes) -> None:
        """Add a message."""
        self._rows.setdefault(topic, []).append((order, received, payload))
        self._bytes += len(payload) + 100  # what the row itself weighs
        if self._bytes > BATCH_BYTES:
            self.flush()

    def flush(self) -> None:
        """Hand over what has been gathered."""
        gathered, self._rows, self._bytes = self._rows, {}, 0
        for topic, rows in gathered.items():
            self._take(Batch.join(topic, rows))


TimeFilter = Callable[[Topic, Integers], Mask]  # which messages are needed, by receive time in ns


@dataclass(frozen=True, eq=False)
class FilePass:
    """One pass over a storage file: which topics to deliver, and the counts and losses found.

    Attributes:
        origin: The file as the user knows it, for messages.
        wants: Whether the messages of a topic are needed. Others are only counted.
        take: Gets the wanted messages, each topic's in the order of the file.
        counts: Messages by topic, also for topics that have none.
        losses: What was cut off or damaged, each as a clause that follows the file's name.
        during: If given, a reader may pass over the messages that it leaves out.
    """

    origin: str
    wants: Callable[[Topic], bool]
    take: Callable[[Batch], None]
    counts: Counter[Topic] = field(default_factory=Counter)
    losses: list[str] = field(default_factory=list)
    during: TimeFilter | None = None

    def needs_any(self, topic: Topic, received: Integers | Sequence[int]) -> bool:
        """Whether any of a wanted topic's messages with these receive times is needed."""
        return not self.during or bool(self.during(topic, np.asarray(received)).any())


class StreamBuffer:
    """A stream that grows in place, so that a long one is not held twice.

    The room to spare is generous, since memory costs nothing until it is written to.
    """

    def __init__(self, first: Stream) -> None:
        self._first, self._count = first, len(first)
        self._columns = _columns(first)

    def add(self, part: Stream) -> None:
        """Append the next messages of the same topic."""
        start, stop = self._count, self._count + len(part)
        if stop > len(self._columns[0]):
            room = 4 * stop if stop < _LONG_ROWS else max(2 * stop, _SPARE_ROWS)
            for place, old in enumerate(self._columns):
                self._columns[place] = np.empty(room, old.dtype)
                self._columns[place][:start] = old[:start]
        for column, new in zip(self._columns, _columns(part), strict=True):
            column[start:stop] = new
        self._count = stop

    def stream(self) -> Stream:
        """Return all the messages."""
        first, (order, received, stamps, *rest) = (
            self._first,
            (c[: self._count] for c in self._columns),
        )
        twist = dict(zip(first.twist, rest, strict=False))
        pose = dict(zip(first.pose, rest[len(twist) :], strict=True))
        return Stream(first.name, order, received, stamps, twist, pose)


def _columns(part: Stream) -> list[NDArray[Any]]:
    return [part.order, part.received, part.stamps, *part.twist.values(), *part.pose.values()]


@dataclass
class ReadReport:
    """Collects dropped samples, findings and origin while a log is read."""

    dropped: Counter[str] = field(default_factory=Counter)
    findings: dict[str, list[Check]] = field(default_factory=dict)
    origin: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def continuing(cls, streams: Streams) -> 'ReadReport':
        """Return a report that begins with a copy of what reading `streams` found."""
        findings = {axis: list(checks) for axis, checks in streams.findings.items()}
        return cls(Counter(streams.dropped), findings, dict(streams.origin))

    def attached_to(self, streams: Streams) -> Streams:
        """Return the streams with this report's counts, findings and origin."""
        return replace(streams, dropped=self.dropped, findings=self.findings, origin=self.origin)

    def drop(self, reason: str, count: SupportsInt) -> None:
        """Count samples that were left out."""
        if int(count):
            self.dropped[reason] += int(count)

    def keep(self, kept: Mask, reason: str) -> Mask:
        """Count the samples that a mask leaves out, and return the mask."""
        self.drop(reason, len(kept) - np.count_nonzero(kept))
        return kept

    def inform(self, name: str, detail: str, axis: str = '') -> None:
        """Add a finding that passes: information that does no harm to the result."""
        self._add(axis, Check(name, Verdict.PASS, detail))

    def warn(self, name: str, detail: str, axis: str = '') -> None:
        """Add a finding that warns: something that may harm the result."""
        self._add(axis, Check(name, Verdict.WARN, detail))

    def _add(self, axis: str, check: Check) -> None:
        if check not in self.findings.setdefault(axis, []):
            self.findings[axis].append(check)
