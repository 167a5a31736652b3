"""Read a whole bag: find its storage files, decompress them, and decode the wanted topics."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from sysid_ros.data.streams import Stream
from sysid_ros.documents import read_yaml
from sysid_ros.errors import InputError
from sysid_ros.logs.bags import cdr, mcap, ros1, sqlite
from sysid_ros.logs.bags.cdr_sensors import frames_of
from sysid_ros.logs.bags.compression import ZSTD_MAGIC, CorruptData, decompress, decompress_file
from sysid_ros.logs.records import (
    MAX_MESSAGE,
    Batch,
    Batcher,
    FilePass,
    ReadReport,
    StreamBuffer,
    TimeFilter,
    Topic,
    UnreadableError,
)
from sysid_ros.messages import ODOMETRY, STRING
from sysid_ros.progress import stage
from sysid_ros.text import listing

METADATA = 'metadata.yaml'

_READERS = {mcap.MAGIC: mcap.read, sqlite.MAGIC: sqlite.read, ros1.MAGIC: ros1.read}
_STORAGE = re.compile(r'[^.].*\.((db3|mcap)(\.zstd?)?|bag(\.active)?)$', re.IGNORECASE)
# Since Lyrical, a split is named by its number, the bag's name and the time when it was opened.
_DATED_SPLIT = re.compile(r'(\d+)_(.*)_\d{4}_\d\d_\d\d-\d\d_\d\d_\d\d(\.\w+)')
_FILE_ORDER = 1 << 44  # more than the bytes or the rows of any one file


@dataclass
class Bag:
    """The contents of a bag.

    Attributes:
        path: Where it was read from.
        counts: Messages by topic, for every topic.
        parts: The wanted topics that carry motion, decoded.
        texts: Order and text of the messages of the wanted String topics.
        frames: Those that the first message of each of `parts` names.
        with_covariance: The Odometry topics whose twist was seen with variances other than zero.
    """

    path: Path
    counts: Counter[Topic] = field(default_factory=Counter)
    parts: dict[Topic, StreamBuffer] = field(default_factory=dict)
    texts: dict[Topic, list[tuple[int, bytes]]] = field(default_factory=dict)
    frames: dict[Topic, tuple[str, ...]] = field(default_factory=dict)
    with_covariance: set[Topic] = field(default_factory=set)

    def add(self, batch: Batch) -> None:
        """Decode the next messages of a topic of fixed length, or of strings."""
        topic = batch.topic
        if topic.type == STRING.name:
            self.texts.setdefault(topic, []).extend(
                (order, cdr.decode_string(payload) or b'') for order, _, payload in batch.rows()
            )
            return
        part = cdr.decode(batch)
        if topic not in self.frames and len(part):
            _, _, payload = next(batch[batch.order == part.order[0]].rows())
            self.frames[topic] = frames_of(payload, topic.type)
        if topic.type == ODOMETRY.name and topic not in self.with_covariance and len(part):
            some = batch[np.isin(batch.order, part.order[:: 1 + len(part) // 4])]
            if any(_states_covariance(payload) for _, _, payload in some.rows()):
                self.with_covariance.add(topic)
        if buffer := self.parts.get(topic):
            buffer.add(part)
        else:
            self.parts[topic] = StreamBuffer(part)

    def stream(self, topic: Topic) -> Stream:
        """Take a topic's decoded messages out of the bag. One that was not wanted is read now."""
        if topic not in self.parts and self.counts[topic]:
            read_bag(self.path, topic.__eq__, ReadReport(), take=self.add)
        if topic in self.parts:
            return self.parts.pop(topic).stream()
        none = np.zeros(0, np.int64)
        return cdr.decode(Batch(topic, none, none, b'', none, none))


def _states_covariance(odometry: bytes) -> bool:
    """Whether the twist's x and yaw have a variance. Their 36 doubles end the message."""
    end = len(odometry) - (len(odometry) - 4) % 8
    return any(odometry[end - 36 * 8 :][:8]) and any(odometry[end - 8 : end])


def is_bag(path: Path) -> bool:
    """Whether a path is to be read as a bag, of ROS 2 or of ROS 1."""
    return path.is_dir() or path.name == METADATA or _head(path).startswith((*_READERS, ZSTD_MAGIC))


def read_bag(
    path: Path,
    wants: Callable[[Topic], bool],
    report: ReadReport,
    during: TimeFilter | None = None,
    take: Callable[[Batch], None] | None = None,
) -> Bag:
    """Read a bag's folder, its metadata.yaml, a run's folder or one storage file.

    The wanted messages, or with `during` a part of them, go to `take` or else into the result.
    """
    files, declared = _files(path, report)
    bag, losses = Bag(path), []
    failures: list[Exception] = []
    kind = 'rosbag2'
    for number, file in enumerate(files):
        expander = _BatchExpander(take or bag.add, during, number * _FILE_ORDER, str(file))
        file_pass = FilePass(str(file), wants, expander.take, during=during)
        try:
            with stage(number / len(files), (number + 1) / len(files)):
                kind = 'rosbag1' if _head(file).startswith(ros1.MAGIC) else kind
                _read_file(file, file_pass)
        except FileNotFoundError as error:
            if file.exists() or len(files) == 1:
                raise
            # A recorder is rotating the bag.
            failures.append(error)
            file_pass.losses[:] = ['was deleted during the reading']
        except UnreadableError as error:
            # A recorder that loses power just after a split leaves an empty last file.
            failures.append(error)
            file_pass.losses[:] = ['holds nothing that can be read']
        bag.counts.update(file_pass.counts)
        losses += [f'{file.name} {loss}' for loss in file_pass.losses]
    if len(failures) == len(files):
        raise InputError(str(failures[0]))
    total = sum(bag.counts.values())
    if declared is not None and total < declared:
        report.drop('lost from the bag', declared - total)
        losses.append(f'{declared - total} of the {declared} messages in {METADATA} are missing')
    elif declared is not None and total > declared and not losses:
        losses.append('The recorder did not close the bag, so its last moments may be missing')
    if losses:
        report.warn('bag', f'{listing(losses, 5)}. The {total} whole messages were read.')
    report.origin.update(format=kind, files=len(files), messages=total)
    return bag


def _head(path: Path) -> bytes:
    with path.open('rb') as file:
        return file.read(16)


def _read_file(path: Path, file_pass: FilePass, compressed: bool = False) -> None:
    head = _head(path)
    if head.startswith(ZSTD_MAGIC) and not compressed:
        with TemporaryDirectory(prefix='sysid-') as folder:
            if not decompress_file(path, Path(folder, 'bag')):
                file_pass.losses.append('has damaged compression')
            _read_file(Path(folder, 'bag'), file_pass, compressed=True)
        return
    for magic, read in _READERS.items():
        if head.startswith(magic):
            read(path, file_pass)
            return
    what = 'is no bag that can be read' if head else 'is cut off' if compressed else 'is empty'
    raise UnreadableError(f'{file_pass.origin} {what}. Check that it is the right file, and whole.')


def _files(path: Path, report: ReadReport) -> tuple[list[Path], int | None]:
    """The storage files in order, and the number of messages that the metadata gives."""
    if path.name == METADATA:
        path = path.parent
    elif not path.is_dir():
        return [path], None
    if len(inside := bags_inside(path)) > 1:
        raise InputError(
            f'{path} holds {len(inside)} bags. Name one of {listing(list(map(str, inside)), 5)}, '
            f'or give them all as {path / "*"}.'
        )
    if inside and inside[0] != path / 'bag':
        report.inform('topics', f'The only bag in the folder is read: {inside[0]}.')
    path = inside[0] if inside else path
    metadata = _read_metadata(path / METADATA, report)
    names = metadata.get('relative_file_paths')
    # Only the name counts: before version 4, paths began with the name that the folder had then.
    listed = {str(name).split('/')[-1] for name in names} if isinstance(names, list) else set()
    present = {file.name: file for file in path.iterdir() if file.is_file()}
    # The metadata of a recorder that was killed may lack the later splits.
    series = {_split_series(name) for name in listed & present.keys()}
    files = [present[name] for name in listed & present.keys()]
    files += [f for f in _storage_files(path) if not series or _split_series(f.name) in series]
    if not files:
        raise InputError(
            f'{path} holds no .db3 or .mcap file, and no ROS 1 bag. Name a bag or a table.'
        )
    # A file may lie beside its compressed copy, which may be unfinished.
    unique = {_uncompressed_name(file.name): file for file in sorted(files, reverse=True)}
    # Two recordings of one name differ in their times, but both count their splits from zero.
    counters = [split[1] for name in unique if (split := _DATED_SPLIT.fullmatch(name))]
    repeated = len(set(counters)) < len(counters)
    if series and repeated:
        unique = {name: unique[name] for name in map(_uncompressed_name, listed) if name in unique}
    if not series and (repeated or len({_split_series(name) for name in unique}) > 1):
        raise InputError(
            f'{path} holds files of several bags: {listing(sorted(unique), 5)}. Name one of them.'
        )
    count = metadata.get('message_count')
    ordered = [unique[name] for name in sorted(unique, key=_natural_order)]
    return ordered, count if isinstance(count, int) else None


def bags_inside(folder: Path) -> list[Path]:
    """Return the folders of the bags and runs directly in a folder that is no bag itself."""
    if _storage_files(folder):
        return []
    if (folder / 'bag').is_dir():
        return [folder / 'bag']
    if (folder / METADATA).is_file():
        return []
    files = (file for pattern in ('[!.]*/*', '[!.]*/bag/*') for file in folder.glob(pattern))
    return sorted({file.parent for file in files if _STORAGE.match(file.name) and file.is_file()})


def _storage_files(folder: Path) -> list[Path]:
    return [file for file in folder.iterdir() if _STORAGE.match(file.name) and file.is_file()]


def _read_metadata(path: Path, report: ReadReport) -> dict[str, Any]:
    """The metadata, if it can be read. The storage files hold all that is needed."""
    if not path.is_file():
        return {}
    try:
        document = read_yaml(path)
    except InputError:
        document = None
    metadata = document.get('rosbag2_bagfile_information') if type(document) is dict else None
    if isinstance(metadata, dict):
        return metadata
    report.inform('bag', f'{METADATA} cannot be read, so the storage files were read without it.')
    return {}


def _uncompressed_name(name: str) -> str:
    return re.sub(r'\.(zstd?|active)$', '', name)


def _split_series(name: str) -> str:
    """The name that the splits of one bag share."""
    if split := _DATED_SPLIT.fullmatch(_uncompressed_name(name)):
        return split.expand(r'*_\2\3')
    return re.sub(r'_\d+(?=\.\w+$)', '', _uncompressed_name(name))


def _natural_order(name: str) -> list[str]:
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r'(\d+)', name)]


@dataclass(frozen=True)
class _BatchExpander:
    """Hands on the needed messages of one file, decompressed and with their place in the bag."""

    deliver: Callable[[Batch], None]
    during: TimeFilter | None
    first_order: int
    origin: str

    def take(self, batch: Batch) -> None:
        if self.during:
            batch = batch[self.during(batch.topic, batch.received)]
            if not len(batch.order):
                return
        if self.first_order:
            batch = replace(batch, order=batch.order + self.first_order)
        first = int(batch.starts[0])
        if not batch.buffer.startswith(ZSTD_MAGIC, first, first + int(batch.sizes[0])):
            self.deliver(batch)
            return
        batcher = Batcher(self.deliver)
        for order, received, payload in batch.rows():
            try:
                plain = decompress('zstd', payload, MAX_MESSAGE + 1, self.origin)
            except CorruptData:
                plain = b''
            batcher.add(batch.topic, order, received, plain if len(plain) <= MAX_MESSAGE else b'')
        batcher.flush()
