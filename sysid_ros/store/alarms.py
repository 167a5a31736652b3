"""Saves the minute of data round each alarm, as a table that `sysid fit` and `monitor` read."""

import re
import time
from contextlib import suppress
from itertools import compress
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

from sysid_ros.bases import ALL_AXES, base_of
from sysid_ros.data.log import Array
from sysid_ros.documents import format_yaml, write_atomically
from sysid_ros.monitoring.events import Alarm
from sysid_ros.store.folders import cannot_write

FORMAT = 1
ALARMS = 'alarms'
_FILES = ('alarm.yaml', 'data.csv')
_EACH_WAY = 30.0  # s
_ALARM_FOLDER = re.compile(r'\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d_(\d+)_[a-z-]+_(x|y|yaw)_(.*)')


class AlarmRecorder:
    """Buffers the latest data, and saves them once the half minute after an alarm is in.

    Attributes:
        saved: How many alarms are on the disk.
    """

    def __init__(self, folder: Path, cap: int, name: str) -> None:
        self._folder, self._cap, self._name = folder, cap, name
        self._parts: list[tuple[Array, Array]] = []
        self.saved = 0
        self._pending: list[tuple[Alarm, Path]] = []
        self._count, self._owner = 0, quote(name, safe='')[-150:]  # robots may share a folder

    def take(self, commands: Array, measurements: Array) -> None:
        """Buffer rows of time, x, y and yaw, before the monitor sees them. May raise InputError."""
        newest = _end(self._parts[-1]) if self._parts else -np.inf
        try:
            self._save_until(newest - _EACH_WAY)
        finally:
            oldest = min([newest - 10.0, *(alarm.time for alarm, _ in self._pending)]) - _EACH_WAY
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
        self._pending.append((alarm, self._folder / name))
        return self._folder / name

    def close(self) -> None:
        """Save what there is for the alarms that still wait, and forget the data."""
        try:
            self._save_until(np.inf)
        finally:
            self._parts, self._pending = [], []

    def _save_until(self, latest: float) -> None:
        while self._pending and self._pending[0][0].time <= latest:
            alarm, folder = self._pending.pop(0)
            command_rows, measured_rows = (
                np.concatenate(column) for column in zip(*self._parts, strict=True)
            )
            start = max(alarm.time - _EACH_WAY, measured_rows[0, 0])
            fields: dict[str, Any] = alarm.to_dict()
            for key in ('time', 'since'):
                fields[key] = round(float(fields[key] - start), 3)
            table = _table(command_rows, measured_rows, start, alarm.time + _EACH_WAY)
            self._make_room(len(table))
            document = {'format': FORMAT, 'name': self._name, 'start': float(start), **fields}
            _write_folder(folder, format_yaml(document), table)
            self.saved += 1

    def _make_room(self, needed: int) -> None:
        """Delete the oldest alarms. A folder that was renamed or added to is the user's."""
        for folder in sorted(self._folder.glob('*'), reverse=True):
            with suppress(OSError):
                files = list(folder.iterdir())
                found = _ALARM_FOLDER.fullmatch(folder.name.removeprefix('.'))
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


def _table(command_rows: Array, measured_rows: Array, start: float, end: float) -> str:
    """Return the plain table: a row for each measurement, and one for each command between."""
    command_rows = command_rows[np.isfinite(command_rows).all(axis=1)]
    command_rows = command_rows[np.argsort(command_rows[:, 0], kind='stable')]
    command_times, measured_times = (
        np.round(rows[:, 0] - start, 6) for rows in (command_rows, measured_rows)
    )
    times = np.union1d(command_times, measured_times)
    times = times[(times >= 0) & (times <= end - start)]
    commands = np.vstack((np.zeros(len(ALL_AXES)), command_rows[:, 1:]))[
        np.searchsorted(command_times, times, 'right')
    ]
    velocities = np.full((len(times), len(ALL_AXES)), np.nan)
    inside = np.isin(measured_times, times)
    velocities[np.searchsorted(times, measured_times[inside])] = measured_rows[inside, 1:]
    axes = base_of(compress(ALL_AXES, map(np.any, commands.T))).axis_names
    pairs = np.dstack((commands, velocities))[:, [ALL_AXES.index(axis) for axis in axes]]
    lines = ['time,' + ','.join(f'cmd_{axis},vel_{axis}' for axis in axes)]
    for at, row in zip(times, pairs.reshape(-1, 2 * len(axes)), strict=True):
        lines.append(f'{at:.6f},' + ','.join(f'{v:.6g}' if np.isfinite(v) else '' for v in row))
    return '\n'.join(lines) + '\n'
