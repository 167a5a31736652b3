"""The input of the checks: an axis's fit, its intervals, residuals and held-out scores."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sysid_ros.data.log import Log
from sysid_ros.motion.estimation.intervals import Intervals
from sysid_ros.motion.estimation.objective import AxisFit
from sysid_ros.motion.estimation.series import Series
from sysid_ros.motion.estimation.weighted_sums import Tracked
from sysid_ros.motion.structure.selection import SelectedStructure
from sysid_ros.motion.validation.holdout import HoldoutData
from sysid_ros.motion.validation.horizon import rms
from sysid_ros.motion.validation.parameter_drift import ParameterDrift, drifts
from sysid_ros.motion.validation.residuals import Residuals
from sysid_ros.motion.validation.timing_errors import TimingError, timing_errors


@dataclass(frozen=True, eq=False)
class Evidence:
    """An axis's fit, with all that the checks need to judge it.

    Attributes:
        choice: The chosen fit to all the samples, and how its structure came about.
        predictive: The prediction-error fit to them, chosen or not.
        feedback: The share of each command's innovation that the velocity explains, if significant.
        intervals: The fitted `model`, and what noise leaves unknown of it. `widened` adds the rest.
        recursive: The live estimate at the end of the log, if there is one.
        validation: The held-out samples and their model, if the log is long enough.
        spikes: How many samples were left out as spikes.
        dt: The step at which gain and drag are stated, in s. That of the samples is `series.step`.
        unit: The unit of the axis's velocity.
        log: The log that was fitted, with every axis.
        published: The intervals to be published, if they are not those of the refined fit.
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
    published: Intervals | None = None

    def publishing(self, intervals: Intervals) -> 'Evidence':
        """Return a copy with `published` set, which keeps what has been computed so far."""
        copy = replace(self, published=intervals)
        vars(copy).update(vars(self) | vars(copy))
        return copy

    @property
    def fit(self) -> AxisFit:
        return self.choice.fit

    @property
    def series(self) -> Series:
        """The samples of the fit, as velocities."""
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
            found = found.union(one.intervals)
        for error in self.timing_errors:
            found = found.union(error.intervals)
        return found

    def release(self) -> None:
        """Free the residuals' derivatives, which are large."""
        self.__dict__.pop('residuals', None)

    @cached_property
    def residual_std(self) -> float:
        """The root mean square error of a free run over all samples."""
        return rms(self.series.errors(self.intervals.model))

    @property
    def correlation(self) -> float:
        """The correlation Σva / √(Σv² Σa²) of the velocity and the delayed command."""
        v, a = self.series.values, self.series.commands(self.intervals.model.delay)
        return float(v @ a / (np.linalg.norm(v) * np.linalg.norm(a) or 1.0))

    @property
    def condition(self) -> float:
        """The condition number of the scaled moment matrix of velocity and command."""
        size = abs(self.correlation)
        return (1 + size) / max(1 - size, 1e-12)
