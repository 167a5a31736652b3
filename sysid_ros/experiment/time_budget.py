"""Whether a run had the time to identify and validate each axis that was asked for."""

import math
from collections import defaultdict

from sysid_ros.experiment.script import PARTS
from sysid_ros.settings import Settings

_LEAST = 0.5  # s of commands that count as having driven an axis


class AxisTimeBudget:
    """Adds up the time for which each axis was commanded, in each part of the script."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._seconds: dict[tuple[str, str], float] = defaultdict(float)

    def count(self, part: str, axis: str, seconds: float) -> None:
        """Note that an axis was commanded."""
        self._seconds[part, axis] += seconds

    def shortfall(self) -> str:
        """Say what a finished run has left out, if anything, and what duration would do."""
        missing = []
        for axis in self._settings.axes:
            identified, validated = (self._seconds[part, axis] >= _LEAST for part in PARTS)
            if not validated:
                missing.append(f'{axis} was {"not validated" if identified else "not driven"}')
            elif not identified:
                missing.append(f'{axis} was driven only in the validation')
        if not missing:
            return ''
        duration = self._settings.duration
        enough = max(Settings.duration, 10 * math.ceil(duration / 5))
        return (
            f'A duration of {duration:g} s is too short for this robot: {", ".join(missing)}. '
            f'Run again with duration:={enough:g}.'
        )
