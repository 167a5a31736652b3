"""The input of the diagnoses: a log, its fit, and the user's parameter files."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from sysid_ros.data.log import Array, Log
from sysid_ros.export.measured import passed
from sysid_ros.export.merge_file import MergeFile
from sysid_ros.export.parameter_file import ParameterFile
from sysid_ros.motion.calibration import AxisCalibration, Calibration
from sysid_ros.motion.fitting import FitWithEvidence
from sysid_ros.sensors.result import CheckedSection
from sysid_ros.verdict import Check, Verdict

_GOOD_FIT = 75.0  # percent


@dataclass(frozen=True)
class UserFiles:
    """The files of `--params`.

    Attributes:
        descriptions: The URDF and xacro files.
        distro: The ROS 2 release whose parameter names apply.
    """

    parameters: Mapping[MergeFile, ParameterFile]
    descriptions: Sequence[MergeFile]
    distro: str

    @classmethod
    def read(cls, paths: Iterable[str], distro: str) -> 'UserFiles':
        """Read and parse the files, or raise an InputError."""
        files = [MergeFile.read(Path(one).expanduser()) for one in dict.fromkeys(paths)]
        xml = [one for one in files if one.text.lstrip('\ufeff \t\r\n').startswith('<')]
        parsed = {one: ParameterFile(one.text, one.origin) for one in files if one not in xml}
        return cls(parsed, xml, distro)

    def __bool__(self) -> bool:
        return bool(self.parameters or self.descriptions)

    def nodes(self) -> Iterator[Mapping[str, Any]]:
        """Yield the parameters of each node."""
        for file in self.parameters.values():
            yield from map(file.in_force, file.nodes)


@dataclass(frozen=True, eq=False)
class Case:
    """One robot, as its logs and its files show it.

    Attributes:
        whole: The log with the stalls and takeovers that the fit leaves out.
        reread: Reads the logs again with another `velocity_source`.
    """

    fitted: FitWithEvidence
    whole: Log
    files: UserFiles
    reread: Callable[[str], Log]

    @property
    def calibration(self) -> Calibration:
        return self.fitted.calibration

    @cached_property
    def axes(self) -> dict[str, AxisCalibration]:
        """The axes that have a model."""
        return passed(self.calibration)

    def facts(self, key: str) -> list[Any]:
        """Return what the reader noted under this key of `origin`, for each log that has it."""
        shared, *own = self.whole.origins
        values = (one.get(key, shared.get(key)) for one in own or [shared])
        return [value for value in values if value is not None]

    @property
    def is_driven(self) -> bool:
        """Whether the log has enough commands other than zero to judge them by."""
        moving = (np.diff(t)[np.abs(c).max(axis=0)[:-1] > 0] for t, c in self.sent_commands())
        return sum(float(one.sum()) for one in moving) > 3

    @property
    def has_poor_model(self) -> bool:
        """Whether an axis is modelled so poorly that its effects may stand for something else."""
        return any((one.fit_percent or 0.0) < _GOOD_FIT for one in self.calibration.axes.values())

    @property
    def has_messages(self) -> bool:
        """Whether each command is a message as it was sent, unlike a row of a table."""
        return bool(self.facts('messages') and self.whole.segments)

    def sent_commands(self) -> Iterator[tuple[Array, Array]]:
        """Yield each segment's command times and levels by axis, without the zeros of timeouts."""
        timeouts = np.array(self.facts('command_timeout'))
        axes = {axis for part in self.whole.segments for axis in part.commands}
        for part in self.whole.segments:
            intervals = np.diff(part.command_times, prepend=-np.inf)
            levels = np.array([part.commands.get(a, 0 * part.command_times) for a in axes])
            is_timed = (np.abs(intervals[:, None] - timeouts) < 1e-7).any(axis=1)
            kept = ~is_timed | levels.any(axis=0)
            yield part.command_times[kept], levels[:, kept]


def warned(section: CheckedSection | AxisCalibration | None, *names: str) -> Check | None:
    """Return the first check of these names that does not pass."""
    checks = section.checks if section else ()
    return next((c for c in checks if c.name in names and c.verdict != Verdict.PASS), None)


def has_check(section: CheckedSection | AxisCalibration | None, name: str) -> bool:
    """Return whether a check of this name was made."""
    return section is not None and any(check.name == name for check in section.checks)
