"""Track which bags belong to `sysid record`, and delete their oldest files.

A bag's marker names its owner, its place and its files, and each file carries a tag from the
marker in its header. A bag that was copied or moved is not in its place, and a file that was put
in has no tag. In any doubt, nothing is deleted.

The marker, `.recording.yaml`, is a stored format with these keys:

- `format`: 1.
- `folder`: the bag's real path when it was made. It must still be there.
- `name`, `simulated`: the owner.
- `sequence`: its place among the owner's recordings, or 0 with `out`.
- `token`: a random number. The sqlite `user_version` of `bag_N.db3` must be (token + N) mod 2**31.
- `topics`: names and types.
- `files`: each file's `number`, its `counts` by topic id, and its `span` in ns.
"""

import fcntl
import os
import stat
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, NamedTuple

from sysid_ros.documents import format_yaml, read_yaml, write_atomically
from sysid_ros.errors import InputError
from sysid_ros.logs.writer import METADATA, StorageFile, write_metadata

__all__ = ['Owner']

FORMAT = 1
MARKER = '.recording.yaml'
DRAFT = '.next.db3'  # a storage file, until it is whole
TAGS = 1 << 31

_LOCK = '.recording.lock'  # held while the bag is written
_POOL_LOCK = '.recordings.lock'  # held by the one recorder that is making room
_TEMPORARY = '[a-z0-9_]' * 8  # how the name ends of a file that `write_atomically` has begun
_BOOKKEEPING = (
    METADATA,
    f'.{METADATA}.{_TEMPORARY}',
    DRAFT,
    f'{DRAFT}-journal',
    f'.{MARKER}.{_TEMPORARY}',
    _LOCK,
    MARKER,
)
_TAG_BYTES = slice(60, 64)  # sqlite's user_version


class Owner(NamedTuple):
    """Whose recording a bag is: the robot's name, and whether its time is simulated."""

    name: str
    simulated: bool


@dataclass
class Recording:
    """A bag of the continuous recorder.

    Attributes:
        folder: Where it was made, with no symlink in the path.
        sequence: Orders an owner's recordings, whatever the computer's clock said. It is 0 for
            one that stands alone, from which no other recorder deletes.
        token: A random number, from which the tags of its files follow.
        parts: Its files, oldest first.
    """

    folder: Path
    owner: Owner
    sequence: int
    token: int
    topics: list[tuple[str, str]] = field(default_factory=list)
    parts: list[StorageFile] = field(default_factory=list)

    def tag(self, part: StorageFile) -> int:
        """Return the number that proves a file to be this part."""
        return (self.token + part.number) % TAGS

    def size(self) -> int:
        """Return the bytes that are ours in the folder."""
        files = [file for part in self.parts for file in self._files(part)]
        return sum(map(_size, [*files, *self._bookkeeping()]))

    def mark(self) -> None:
        """Write the marker file, which lists the bag's owner and files."""
        files = [
            {'number': part.number, 'counts': dict(part.counts), 'span': list(part.span or ())}
            for part in self.parts
        ]
        marker = {
            'format': FORMAT,
            'folder': str(self.folder),
            'name': self.owner.name,
            'simulated': self.owner.simulated,
            'sequence': self.sequence,
            'token': self.token,
            'topics': list(map(list, self.topics)),
            'files': files,
        }
        write_atomically(self.folder / MARKER, format_yaml(marker, fast=True))

    def describe(self) -> None:
        """Write the marker and the bag's metadata."""
        self.mark()
        write_metadata(self.folder, self.topics, self.parts)

    def drop_oldest(self) -> None:
        """Delete the oldest file. The bag is valid at each moment, until its last file goes."""
        expired = self._files(self.parts.pop(0)) if self.parts else []
        self.parts[:] = [part for part in self.parts if os.path.lexists(self.folder / part.name)]
        if self.parts:
            with suppress(InputError):  # a full disk has room for it only afterwards
                write_metadata(self.folder, self.topics, self.parts)
        for file in expired if self.parts else [*expired, *self._bookkeeping()]:
            file.unlink(missing_ok=True)
        if self.parts:
            with suppress(InputError):  # or only after the next file
                self.describe()
            return
        with suppress(OSError):  # it stays if it holds anything else
            self.folder.rmdir()

    def is_live(self) -> bool:
        """Return whether a recorder is writing this bag."""
        try:
            claim(self.folder).close()
        except OSError:
            return True
        return False

    def _files(self, part: StorageFile) -> list[Path]:
        path = self.folder / part.name
        with suppress(OSError):
            if stat.S_ISREG(path.lstat().st_mode):
                with path.open('rb') as file:
                    if file.read(64)[_TAG_BYTES] == self.tag(part).to_bytes(4, 'big'):
                        return [path.with_name(f'{path.name}-journal'), path]
        return []

    def _bookkeeping(self) -> list[Path]:
        return [file for pattern in _BOOKKEEPING for file in self.folder.glob(pattern)]


def read_marker(path: Path) -> Recording | None:
    """Return what a marker says, or None if it is absent, damaged or of a later format."""
    try:
        marker = read_yaml(path)
        if marker['format'] != FORMAT:
            return None
        parts = [
            StorageFile(
                int(file['number']),
                Counter({int(topic): int(count) for topic, count in file['counts'].items()}),
                (int(file['span'][0]), int(file['span'][1])) if file['span'] else None,
            )
            for file in marker['files']
        ]
        return Recording(
            Path(marker['folder']),
            Owner(marker['name'], marker['simulated']),
            int(marker['sequence']),
            int(marker['token']),
            [(str(name), str(kind)) for name, kind in marker['topics']],
            parts,
        )
    except (InputError, LookupError, TypeError, ValueError, AttributeError, OverflowError):
        return None


def claim(folder: Path) -> BinaryIO:
    """Lock a bag against other recorders, until the returned file is closed."""
    lock = (folder / _LOCK).open('ab')
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        lock.close()
        raise
    return lock


@contextmanager
def siblings(own: Recording) -> Iterator[list[Recording]]:
    """Yield the owner's recordings in the run folders beside this one's, oldest first."""
    root = own.folder.parents[1]
    with (root / _POOL_LOCK).open('ab') as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        found = []
        for folder in (run / own.folder.name for run in root.iterdir()):
            in_place = folder != own.folder and os.path.realpath(folder) == str(folder)
            if in_place and os.access(folder, os.W_OK):
                other = read_marker(folder / MARKER)
                if other and other.sequence and (other.folder, other.owner) == (folder, own.owner):
                    found.append(other)
        yield sorted(found, key=lambda other: (other.sequence, other.folder))


def _size(path: Path) -> int:
    try:
        return path.lstat().st_size
    except FileNotFoundError:
        return 0
