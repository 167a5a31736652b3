"""What the checks judge."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sysid_ros.data.log import Log
from sysid_ros.motion.checks.timing_errors import TimingError, timing_errors
from sysid_ros.motion.estimation.intervals import Intervals
from sysid_ros.motion.estimation.objective import AxisFit
from sysid_ros.motion.estimation.series import Series
from sysid_ros.motion.estimation.weighted_sums import Tracked
from sysid_ros.motion.structure.selection import SelectedStructure
from sysid_ros.motion.validation.holdout import HoldoutData
from sysid_ros.motion.validation.horizon import rms
from sysid_ros.motion.validation.parameter_drift import ParameterDrift, drifts
from sysid_ros.motion.validation.residuals import Residuals
from sysid_ros.verdict import Check, Verdict


@dataclass(frozen=True, eq=False)
class Evidence:
    """A fit, and all that was found out about it.

    Attributes:
        choice: The chosen fit to all the samples, and how its structure came about.
        predictive: The prediction-error fit to them, chosen or not.
        feedback: What `feedback_in` gives.
        intervals: What noise leaves unknown. `widened` adds the rest.
        spikes: How many samples were left out as spikes.
    """

    choice: SelectedStructure
    predictive: AxisFit
    feedback: float | None
    intervals: Intervals
    recursive: Tracked | None
    validation: HoldoutData | None
    spikes: int
    dt: float
    unit: str
    log: Log | None = None

    @property
    def fit(self) -> AxisFit:
        return self.choice.fit

    @property
    def series(self) -> Series:
        return self.fit.series.smooth

    @cached_property
    def residuals(self) -> Residuals:
        return Residuals(self.fit)

    @cached_property
    def drifts(self) -> list[ParameterDrift]:
        return drifts(self.residuals, self.intervals)

    @cached_property
    def timing_errors(self) -> list[TimingError]:
        return list(timing_errors(self.log, self.residuals, self.intervals)) if self.log else []

    def widened(self, found: Intervals) -> Intervals:
        """Return the intervals, widened for drift and for errors of timing."""
        for one in self.drifts:
            found = found.holding(one.intervals)
        for error in self.timing_errors:
            found = found.holding(error.intervals)
        return found

    def release(self) -> None:
        """Free the residuals' derivatives, which are large."""
        self.__dict__.pop('residuals', None)

    @property
    def residual_std(self) -> float:
        return rms(self.series.errors(self.intervals.model))

    @property
    def correlation(self) -> float:
        """Σva / √(Σv² Σa²), with the command delayed."""
        v, a = self.series.values, self.series.commands(self.intervals.model.delay)
        return float(v @ a / (np.linalg.norm(v) * np.linalg.norm(a) or 1.0))

    @property
    def condition(self) -> float:
        size = abs(self.correlation)
        return (1 + size) / max(1 - size, 1e-12)


def check(name: str, finding: str, warn: bool = False, remedy: str = '') -> Check:
    if warn:
        return Check(name, Verdict.WARN, f'{finding}. {remedy}')
    return Check(name, Verdict.PASS, f'{finding}.')
