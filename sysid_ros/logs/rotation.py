"""A bag that can be written for ever: it is split into files, and the oldest are deleted."""

import math
import os
import random
import shutil
import sqlite3
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from sysid_ros.errors import InputError
from sysid_ros.logs.recordings import DRAFT, TAGS, Owner, Recording, claim, siblings
from sysid_ros.logs.writer import ADD_TOPIC, SCHEMA, BagWriter, Row, StorageFile, connect, sync

__all__ = ['RotatingWriter']

_LEAST_CAP = 1_000_000  # bytes, as all sizes here
_FILE = 200_000_000  # the most in one file, unless that would make over _MOST_FILES
_FEWEST_FILES, _MOST_FILES = 10, 250
_SCRATCH = 64_000  # for sqlite's journal and new pages, and for metadata while it is replaced
_MOST_STANDING = 100  # latched messages that each file repeats
_DISK_SHARE = 0.9  # of the space that our files and the free disk have together


class RotatingWriter(BagWriter):
    """A BagWriter whose files stay under `cap` bytes, and leave a small disk some room.

    If `pooled`, the cap also covers the owner's pooled bags in the neighbouring run folders, and
    those go first. One that is still being written is left to its own writer. `tell` gets a
    sentence when deleting begins, and when the disk is too small for the cap.
    """

    _KEPT = 'newest'

    def __init__(
        self,
        folder: str | os.PathLike[str],
        *,
        cap: int,
        owner: Owner,
        pooled: bool = False,
        tell: Callable[[str], object] = lambda _: None,
    ) -> None:
        if cap < _LEAST_CAP:
            raise InputError(f'No bag fits in {cap} bytes. Set max_disk to 1MB or more.')
        self._cap, self._pooled, self._announce = cap, pooled, tell
        self._announced: set[str] = set()
        self._file_limit = self._most_held = 0
        self._standing: dict[tuple[int, bytes], int] = {}  # with the growth of each
        self._held = ExitStack()
        token = random.SystemRandom().randrange(1, TAGS)
        self._own = Recording(Path(os.path.realpath(folder)), owner, 0, token)
        super().__init__(folder)

    def close(self) -> None:
        """Finish the bag, which other recorders may then delete from."""
        with self._held:
            super().close()

    def _create(self) -> sqlite3.Connection:
        self._own.parts = self._parts
        try:
            self._make_folder()
            # A run's folder that leads elsewhere has no place among its neighbours.
            self._pooled &= not (self._folder.parent.is_symlink() or self._folder.is_symlink())
            self._held.enter_context(claim(self._folder))
        except OSError as error:
            raise self._fail(error) from None
        try:
            return self._next_file(0)
        except InputError:
            with self._held, suppress(OSError):
                self._own.drop_oldest()  # so that the folder can be used once there is room
            raise

    def _describe(self) -> None:
        self._own.topics = list(self._topics)
        self._own.describe()

    def _store(self, rows: list[Row]) -> None:
        while rows:
            if not (count := self._rows_that_fit(rows)):
                self._sync()
                self._database.close()
                self._earlier_bytes = self.written
                repeated = [(topic, rows[0][1], data) for topic, data in self._standing]
                rows, count = repeated + rows, len(repeated) + 1
                self._database = self._next_file(sum(map(_growth, rows[:count])) + _SCRATCH)
            super()._store(rows[:count])
            self._remember(rows[:count])
            rows = rows[count:]

    def _remember(self, rows: list[Row]) -> None:
        """Keep the newest different messages of latched topics, for half a file at most."""
        for row in rows:
            if row[0] in self._latched:
                self._standing.pop((row[0], row[2]), None)
                self._standing[row[0], row[2]] = _growth(row)
                while (
                    len(self._standing) > _MOST_STANDING
                    or sum(self._standing.values()) > self._file_limit // 2
                ):
                    del self._standing[next(iter(self._standing))]

    def _rows_that_fit(self, rows: list[Row]) -> int:
        """How many of the rows are sure to fit in the present file, and on the disk."""
        try:
            room = min(self._file_limit - self._file_size(), _free(self._folder) - _SCRATCH)
        except OSError as error:
            raise self._fail(error) from None
        for count, row in enumerate(rows):
            room -= _growth(row)
            if room < 0:
                return count
        return len(rows)

    def _next_file(self, least: int) -> sqlite3.Connection:
        own = self._own
        part = StorageFile(own.parts[-1].number + 1 if own.parts else 0)
        while os.path.lexists(own.folder / part.name):
            part.number += 1
        try:
            with ExitStack() as lock:
                others = lock.enter_context(siblings(own)) if self._pooled else []
                if self._pooled and not own.parts:
                    own.sequence = 1 + max((other.sequence for other in others), default=0)
                self._make_room(others, least)
                self._add(part)
            return connect(own.folder / part.name)
        except (OSError, sqlite3.OperationalError) as error:
            raise self._fail(error) from None
        except InputError as error:
            self._failure = self._failure or str(error)
            raise

    def _add(self, part: StorageFile) -> None:
        """Make a file. Whenever we are killed, it is either absent or whole and marked as ours."""
        own, draft = self._own, self._own.folder / DRAFT
        with closing(connect(draft)) as database, database:
            database.executescript(f'PRAGMA user_version = {own.tag(part)};{SCHEMA}')
            database.executemany(ADD_TOPIC, [(n, *key) for key, n in self._topics.items()])
        sync(draft)
        own.parts.append(part)
        try:
            own.mark()
            draft.rename(own.folder / part.name)
        except (OSError, InputError):
            own.parts.pop()
            raise
        self._write_metadata()

    def _make_room(self, others: list[Recording], least: int) -> None:
        """Delete until a new file of at least `least` bytes can grow to its limit."""
        own = self._own
        live = [other for other in others if other.is_live()]
        ended = [other for other in others if other not in live]
        held = sum(one.size() for one in (own, *others))
        cap = self._effective_cap(held)
        self._file_limit = max(min(cap // _FEWEST_FILES, _FILE), cap // _MOST_FILES)
        needed = max(self._file_limit, least) + _SCRATCH + cap // 100
        if needed > cap // 2:
            raise InputError(
                f'One message takes too much of the {_megabytes(cap)} for bags. Raise max_disk.'
            )
        excess = held + needed + len(live) * self._file_limit - cap
        # Recorders that run at once each keep an equal share, whichever came first.
        share = cap // (len(live) + 1) - needed
        while excess > 0 and (ended or (len(own.parts) > 1 and own.size() > share)):
            oldest = ended[0] if ended else own
            before = oldest.size()
            oldest.drop_oldest()
            excess -= before - oldest.size()
            if not oldest.parts:
                with suppress(OSError):  # the run's folder stays if it holds anything else
                    ended.pop(0).folder.parent.rmdir()
            self._announce_once(
                'deleting',
                f'The recordings have filled their {_megabytes(cap)}, so the oldest files are '
                f'deleted from now on, first in {oldest.folder}.',
            )

    def _effective_cap(self, held: int) -> int:
        """Return the cap, or less if the disk has less."""
        self._most_held = min(max(self._most_held, held), self._cap)
        space = (held + _free(self._folder)) * _DISK_SHARE
        if space >= self._cap:
            return self._cap
        # Whatever is filling the disk would also take all that we freed.
        if space < max(_LEAST_CAP, self._most_held / 2):
            raise OSError('No space left on the disk')
        self._announce_once(
            'small',
            f'The disk has room for only {_megabytes(space)} of bags, which is under max_disk.',
        )
        return int(space)

    def _announce_once(self, kind: str, text: str) -> None:
        if kind not in self._announced:
            self._announced.add(kind)
            self._announce(text)


def _growth(row: Row) -> int:
    """The most bytes that a row adds: sqlite's pages may be half empty, and it is indexed."""
    return 2 * len(row[2]) + 100


def _free(folder: Path) -> float:
    usage = shutil.disk_usage(folder)
    return usage.free if usage.total else math.inf  # some file systems do not tell


def _megabytes(size: float) -> str:
    return f'{size / 1e6:.0f} MB'
