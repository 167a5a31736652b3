"""What an exporter is given, and what it returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from sysid_ros.export.merge_file import MergeFile
from sysid_ros.export.parameter_file import ParameterFile
from sysid_ros.export.text import Note
from sysid_ros.motion.calibration import AxisCalibration, Calibration


@dataclass(frozen=True)
class Request:
    """The input of an export. Only an exporter that `merges` gets more than the calibration.

    Attributes:
        distro: The ROS 2 release, one of DISTROS.
        merge_file: The file to merge into, if one was given.
        lower_braking: Whether a braking limit may be lowered.
        compensated: The controller's commands go through the compensator.
        steering: A car's accepted axis steer, which only an exporter for `any_base` has in `axes`.
    """

    calibration: Calibration
    distro: str = ''
    merge_file: MergeFile | None = None
    lower_braking: bool = False
    compensated: bool = False
    steering: AxisCalibration | None = None

    @cached_property
    def user_file(self) -> ParameterFile | None:
        """The file to merge into, read as a ROS parameter file."""
        file = self.merge_file
        return ParameterFile(file.text, file.origin) if file else None


@dataclass(frozen=True)
class Export:
    """An exported file, and what to tell the user about it.

    Attributes:
        text: The whole file.
        summary: A few lines on what was set and why. They are always printed.
        notes: The caveats. A warning is always printed, and the others with `--explain`.
        is_empty: The file sets or changes nothing.
        next_step: The arguments of the `sysid` command that uses the saved file, if there is one.
            THIS_FILE in them stands for its path.
    """

    text: str
    summary: Sequence[str]
    notes: Sequence[Note] = ()
    is_empty: bool = False
    next_step: Sequence[str] = ()
