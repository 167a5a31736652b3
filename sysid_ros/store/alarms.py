"""The minute of data round each alarm, as a table that `sysid fit` and `sysid monitor` read."""

import re
import time
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

from sysid_ros.bases.planar import AXES
from sysid_ros.data.log import Array
from sysid_ros.documents import format_yaml, write_atomically
from sysid_ros.monitoring.events import Alarm
from sysid_ros.store.folders import cannot_write

FORMAT = 1
ALARMS = 'alarms'
_FILES = ('alarm.yaml', 'data.csv')
_EACH_WAY = 30.0  # s
_OURS = re.compile(r'\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d_(\d+)_[a-z-]+_(x|y|yaw)_(.*)')


class AlarmRecorder:
    """Keeps the latest data, and saves them once the half minute after an alarm is in.

    Attributes:
        saved: How many alarms are on the disk.
    """

    def __init__(self, folder: Path, cap: int, name: str) -> None:
        self._folder, self._cap, self._name = folder, cap, name
        self._parts: list[tuple[Array, Array]] = []
        self.saved = 0
        self._open: list[tuple[Alarm, Path]] = []
        self._count, self._owner = 0, quote(name, safe='')[-150:]  # robots may share a folder

    def take(self, commands: Array, measurements: Array) -> None:
        """Take new rows of time, x, y and yaw, before the monitor does. May raise InputError."""
        newest = _end(self._parts[-1]) if self._parts else -np.inf
        try:
            self._save_until(newest - _EACH_WAY)
        finally:
            oldest = min([newest - 10.0, *(alarm.time for alarm, _ in self._open)]) - _EACH_WAY
            while self._parts and _end(self._parts[0]) < oldest:
                del self._parts[0]
            if len(commands) or len(measurements):
                self._parts.append((commands, measurements))

    def begin(self, alarm: Alarm) -> Path:
        """Return the folder that the alarm's data will be in."""
        self._count += 1
        kind = alarm.kind.replace(' ', '-')
        name = f'{time.strftime("%Y-%m-%d_%H-%M-%S")}_{self._count:04d}_{kind}_{alarm.axis}'
        name += f'_{self._owner}'
        self._open.append((alarm, self._folder / name))
        return self._folder / name

    def close(self) -> None:
        """Save what there is for the alarms that still wait, and forget the data."""
        try:
            self._save_until(np.inf)
        finally:
            self._parts, self._open = [], []

    def _save_until(self, latest: float) -> None:
        while self._open and self._open[0][0].time <= latest:
            alarm, folder = self._open.pop(0)
            sent, seen = (np.concatenate(column) for column in zip(*self._parts, strict=True))
            start = max(alarm.time - _EACH_WAY, seen[0, 0])
            told: dict[str, Any] = alarm.to_dict()
            for key in ('time', 'since'):
                told[key] = round(float(told[key] - start), 3)
            table = _table(sent, seen, start, alarm.time + _EACH_WAY)
            self._make_room(len(table))
            document = {'format': FORMAT, 'name': self._name, 'start': float(start), **told}
            _write_folder(folder, format_yaml(document), table)
            self.saved += 1

    def _make_room(self, needed: int) -> None:
        """Delete the oldest alarms. A folder that was renamed or added to is the user's."""
        for folder in sorted(self._folder.glob('*'), reverse=True):
            with suppress(OSError):
                files = list(folder.iterdir())
                found = _OURS.fullmatch(folder.name.removeprefix('.'))
                unfinished = folder.name.startswith('.')  # these sort last, and so go first
                untouched = unfinished or all(one.name in _FILES for one in files)
                ours = found and found[3] == self._owner and untouched
                if ours and not folder.is_symlink():
                    needed += sum(one.lstat().st_size for one in files)
                    if needed > self._cap:
                        for one in files:
                            one.unlink()
                        folder.rmdir()


def _write_folder(folder: Path, *texts: str) -> None:
    """Write an alarm's files under a hidden name, so its folder appears whole or not at all."""
    hidden = folder.with_name(f'.{folder.name}')
    for name, text in zip(_FILES, texts, strict=True):
        write_atomically(hidden / name, text)
    try:
        hidden.rename(folder)
    except OSError as error:
        raise cannot_write(folder.parent, error, 'out') from None


def _end(part: tuple[Array, Array]) -> float:
    return float(max(rows[-1, 0] for rows in part if len(rows)))


def _table(sent: Array, seen: Array, start: float, end: float) -> str:
    """Return the plain table: a row for each measurement, and one for each command between."""
    sent = sent[np.isfinite(sent).all(axis=1)]
    sent = sent[np.argsort(sent[:, 0], kind='stable')]
    sent_at, seen_at = (np.round(rows[:, 0] - start, 6) for rows in (sent, seen))
    times = np.union1d(sent_at, seen_at)
    times = times[(times >= 0) & (times <= end - start)]
    commands = np.vstack((np.zeros(3), sent[:, 1:]))[np.searchsorted(sent_at, times, 'right')]
    velocities = np.full((len(times), 3), np.nan)
    inside = np.isin(seen_at, times)
    velocities[np.searchsorted(times, seen_at[inside])] = seen[inside, 1:]
    lines = ['time,' + ','.join(f'cmd_{axis},vel_{axis}' for axis in AXES)]
    for at, row in zip(times, np.dstack((commands, velocities)).reshape(-1, 6), strict=True):
        lines.append(f'{at:.6f},' + ','.join(f'{v:.6g}' if np.isfinite(v) else '' for v in row))
    return '\n'.join(lines) + '\n'
