"""The last good calibration of each robot."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from sysid_ros.axes import AXES
from sysid_ros.errors import InputError
from sysid_ros.motion.calibration import Calibration
from sysid_ros.store.files import load, save
from sysid_ros.store.folders import CALIBRATION, robot_folder
from sysid_ros.verdict import Verdict, worst

_FILES = {False: CALIBRATION, True: 'calibration.simulated.yaml'}


class RobotStore:
    """One name's accepted results. Those on simulated time are kept apart from the real ones."""

    def __init__(self, name: str, *, simulated: bool) -> None:
        self._folder = robot_folder(name)
        self._simulated = simulated
        self.path = self._folder / _FILES[simulated]

    def current(self) -> Calibration | None:
        """Return the last good calibration, if there is one."""
        return self._read(self._simulated)

    def next_revision(self) -> int:
        """Return the revision that the next accepted result gets."""
        stored = (self._read(simulated) for simulated in _FILES)
        return 1 + max((one.revision for one in stored if one), default=0)

    def accept(self, result: Calibration) -> Calibration | None:
        """Let the axes that did not fail replace their predecessors.

        Return the new current calibration, or None if every axis failed.
        """
        good = {name: axis for name, axis in result.axes.items() if axis.accepted}
        if not good:
            return None
        with self._locked():
            before = self.current()
            merged = {**(before.axes if before else {}), **good}
            axes = {name: merged[name] for name in AXES if name in merged}
            current = replace(
                result,
                revision=self.next_revision(),
                verdict=worst(axis.verdict for axis in axes.values()),
                reasons=tuple(
                    f'{name}: {check.detail}'
                    for name, axis in axes.items()
                    for check in axis.checks
                    if check.verdict != Verdict.PASS
                ),
                axes=axes,
            )
            save(current, self.path)
        return current

    def _read(self, simulated: bool) -> Calibration | None:
        path = self._folder / _FILES[simulated]
        return load(path) if path.exists() else None

    @contextmanager
    def _locked(self) -> Iterator[None]:
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            lock = (self._folder / '.lock').open('w')
        except OSError as error:
            raise InputError(
                f'Cannot write in {self._folder}: {error.strerror}. Free some space, or set '
                'ROS_HOME to a folder that you can write.'
            ) from None
        with lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield
