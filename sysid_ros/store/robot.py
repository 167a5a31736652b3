"""The store of a robot's calibrations: the current one, the drift baseline and the history.

If a process is killed while it stores a result, the three read as all old or all new, and the next
result puts `baseline.yaml` and `history/` in step with `calibration.yaml`. A run's own file keeps
`revision: 0` if the process is killed before that file gets its revision.
"""

import fcntl
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from sysid_ros.bases import ALL_AXES
from sysid_ros.bases.car import STEER
from sysid_ros.errors import InputError
from sysid_ros.motion.calibration import AxisCalibration, Calibration, now
from sysid_ros.sensors.result import SensorCalibrations
from sysid_ros.store.files import load, save
from sysid_ros.store.folders import cannot_write, check_space, robot_folder
from sysid_ros.verdict import Verdict, worst

_ENDINGS = {False: '.yaml', True: '.simulated.yaml'}
_ENTRY = re.compile(r'(\d{1,18})(\.simulated)?\.yaml')


@dataclass(frozen=True)
class HistoryEntry:
    """One stored revision of a robot's calibration."""

    revision: int
    simulated: bool
    path: Path


class RobotStore:
    """One robot's accepted calibrations. Those on simulated time are kept apart from real ones."""

    def __init__(self, name: str, *, simulated: bool) -> None:
        self._folder = robot_folder(name)
        self._simulated = simulated
        self.path = self._file('calibration', simulated)
        self._baseline = self._file('baseline', simulated)
        self._next_baseline = self._file('.next_baseline', simulated)

    def check_writable(self) -> None:
        """Raise InputError if a result could not be written to the store."""
        with self._locked():
            for folder in (self._folder, self._folder / 'history'):
                check_space(folder)

    def current(self) -> Calibration | None:
        """Return the last good calibration, if there is one."""
        return _read(self.path)

    def baseline(self) -> Calibration | None:
        """Return what drift is measured from: each axis as last driven, else as first learned."""
        try:
            baseline = self._committed_baseline() or _read(self._baseline)
        except InputError as error:
            raise InputError(f'{error} Or let `sysid history --restore N` replace it.') from None
        return baseline or self.current()

    def history(self) -> list[HistoryEntry]:
        """Return the real and the simulated entries, oldest first."""
        entries = {
            int(found[1]): HistoryEntry(int(found[1]), bool(found[2]), path)
            for path in (self._folder / 'history').glob('*.yaml')
            if (found := _ENTRY.fullmatch(path.name))
        }
        for simulated in _ENDINGS:  # a store may be older than its history
            path = self._file('calibration', simulated)
            with suppress(InputError):
                revision = load(path).revision
                entries.setdefault(revision, HistoryEntry(revision, simulated, path))
        return [entries[revision] for revision in sorted(entries)]

    def next_revision(self) -> int:
        """Return the revision that the next accepted result gets. A damaged store is an error."""
        self.current(), self.baseline()
        return 1 + max((entry.revision for entry in self.history()), default=0)

    def accept(self, result: Calibration, *, first: bool = False) -> Calibration | None:
        """Let the axes that did not fail replace their predecessors.

        Return the new current calibration, or None if every axis failed. What the monitor learned
        becomes the baseline only if it is the robot's `first` calibration.
        """
        if not any(axis.accepted for axis in result.axes.values()):
            return None
        with self._locked():
            before = self.current()
            if (
                first
                and before
                and any(not before.axes.get(k, v).monitored for k, v in result.axes.items())
            ):
                return before  # a calibration run was quicker
            current = replace(merged(before, result), revision=self.next_revision())
            driven = {
                name: axis
                for name, axis in result.axes.items()
                if axis.accepted and (first or not axis.monitored)
            }
            return self._commit(current, driven)

    def restore(self, entry: HistoryEntry) -> Calibration:
        """Make an entry current again, under a new revision so that subscribers take it."""
        with self._locked():
            old = load(entry.path)
            for path in (self.path, self._baseline):
                try:
                    _read(path)
                except InputError:
                    path.replace(path.with_suffix('.damaged'))
            log = {**old.log, 'restored_from': entry.revision}
            current = replace(old, revision=self.next_revision(), created=now(), log=log)
            return self._commit(current, {k: v for k, v in old.axes.items() if not v.monitored})

    def _commit(self, current: Calibration, driven: Mapping[str, AxisCalibration]) -> Calibration:
        """Store a calibration, its baseline and its entry in the history, all or none.

        Replacing the current file is the one step that commits. The others wait under temporary
        names. If the process is killed before it renames them, `baseline` and `history` still
        give the new state, and the next commit completes the files.
        """
        if self._committed_baseline():
            try:
                self._next_baseline.replace(self._baseline)
            except OSError as error:
                raise cannot_write(self._folder, error) from None
        before, baseline = self.current(), self.baseline()
        if before and not self._entry(before).exists():
            save(before, self._entry(before))
        axes = {**current.axes, **(baseline.axes if baseline else {}), **driven}
        next_entry = self._folder / 'history' / '.next'
        save(current, next_entry)
        save(merged(None, replace(current, axes=axes)), self._next_baseline)
        save(current, self.path)
        with suppress(OSError):
            self._next_baseline.replace(self._baseline)
            next_entry.replace(self._entry(current))
        return current

    def _committed_baseline(self) -> Calibration | None:
        """Return the baseline that waits under its temporary name, if it is the current one's."""
        with suppress(InputError):
            waiting, current = load(self._next_baseline), load(self.path)
            if (waiting.revision, waiting.created) == (current.revision, current.created):
                return waiting
        return None

    def _entry(self, calibration: Calibration) -> Path:
        return self._file(f'history/{calibration.revision:06d}', self._simulated)

    def _file(self, stem: str, simulated: bool) -> Path:
        return self._folder / (stem + _ENDINGS[simulated])

    @contextmanager
    def _locked(self) -> Iterator[None]:
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            lock = (self._folder / '.lock').open('w')
        except OSError as error:
            raise cannot_write(self._folder, error) from None
        with lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield


def merged(before: Calibration | None, result: Calibration) -> Calibration:
    """Return `result`, with the axes and sections of `before` where it has none that passed."""
    known = dict(before.axes) if before else {}
    base = result.base or (before.base if before else None)
    for new, replaced in (('yaw', STEER), (STEER, 'yaw')):  # two models of the same turning
        if new in result.axes and result.axes[new].accepted:
            known.pop(replaced, None)
    known |= {name: axis for name, axis in result.axes.items() if axis.accepted}
    sections: dict[str, Any] = dict(before.sections) if before else {}
    sections |= {name: one for name, one in result.sections.items() if one.accepted}
    sensors = SensorCalibrations(scan=sections.get('sensors.scan'), imu=sections.get('sensors.imu'))
    return with_axes(
        replace(result, odometry=sections.get('odometry'), sensors=sensors, base=base), known
    )


def with_axes(result: Calibration, known: Mapping[str, AxisCalibration]) -> Calibration:
    """Return `result` with these axes, and with their verdict and reasons."""
    axes = {name: known[name] for name in ALL_AXES if name in known}
    return replace(
        result,
        verdict=worst(axis.verdict for axis in axes.values()) if axes else Verdict.FAIL,
        reasons=tuple(
            f'{name}: {check.detail}'
            for name, axis in axes.items()
            for check in axis.checks
            if check.verdict != Verdict.PASS
        ),
        axes=axes,
    )


def _read(path: Path) -> Calibration | None:
    return load(path) if path.exists() else None
