"""A section of the report: one axis, or several that were fitted as one."""

import re
from dataclasses import dataclass
from functools import cached_property

from sysid_ros.bases import SOLE_AXES, UNITS
from sysid_ros.data.log import Array, Log
from sysid_ros.motion.calibration import AxisCalibration
from sysid_ros.motion.checks import Evidence
from sysid_ros.motion.fitting import FitWithEvidence
from sysid_ros.motion.model import AxisModel
from sysid_ros.text import join_words
from sysid_ros.verdict import Check, Verdict, worst

_TWIST = re.compile(r'cmd_(v?[xy]|yaw|steer|v|wz?|omega)\b|linear|angular', re.I)


@dataclass(frozen=True, eq=False)
class Section:
    """The result and the evidence of one fit. A failed one may have no evidence."""

    axes: tuple[str, ...]
    fitted: FitWithEvidence

    @property
    def name(self) -> str:
        return join_words(self.axes)

    @property
    def result(self) -> AxisCalibration:
        return self.fitted.calibration.axes[self.axes[0]]

    @property
    def evidence(self) -> Evidence | None:
        return self.fitted.evidence.get(self.axes[0])

    @property
    def checks(self) -> list[Check]:
        results = self.fitted.calibration.axes
        return list(dict.fromkeys(check for axis in self.axes for check in results[axis].checks))

    @property
    def verdict(self) -> Verdict:
        return worst(self.fitted.calibration.axes[axis].verdict for axis in self.axes)

    @property
    def unit(self) -> str:
        return ' or '.join(dict.fromkeys(UNITS[axis] for axis in self.axes))

    @property
    def command_unit(self) -> str:
        return self.unit if has_speed_commands(self.fitted.log) else 'as logged'

    @property
    def model(self) -> AxisModel:
        """The published model, or else the one that was rejected. It needs evidence."""
        assert self.evidence
        return self.result.model if self.result.accepted else self.evidence.intervals.model

    @cached_property
    def errors(self) -> Array:
        """The residuals of that model's free run over `evidence.series`."""
        assert self.evidence
        return self.evidence.series.errors(self.model)


def sections_of(fitted: FitWithEvidence) -> list[Section]:
    """Return a section for each fit, in the order of their axes."""
    groups: dict[object, list[str]] = {}
    for axis in fitted.calibration.axes:
        groups.setdefault(fitted.evidence.get(axis, axis), []).append(axis)
    return [Section(tuple(axes), fitted) for axes in groups.values()]


def has_speed_commands(log: Log) -> bool:
    """Return whether the commands are known to be in the velocity's unit, unlike a throttle."""
    names = (pair[0] for one in log.origins for pair in one.get('columns', {}).values())
    return set(log.axes).isdisjoint(SOLE_AXES) and all(_TWIST.search(name) for name in names)
