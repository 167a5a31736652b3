"""What the checks judge."""

from dataclasses import dataclass

import numpy as np

from sysid_ros.motion.intervals import Intervals
from sysid_ros.motion.moments import Tracked
from sysid_ros.motion.objective import Fit
from sysid_ros.motion.rungs.horizon import rms
from sysid_ros.motion.series import Series
from sysid_ros.motion.structure.selection import Choice
from sysid_ros.motion.validation import Validation
from sysid_ros.verdict import Check, Verdict


@dataclass(frozen=True, eq=False)
class Evidence:
    """A fit, and all that was found out about it.

    Attributes:
        choice: The chosen fit to all the samples, and how its structure came about.
        predictive: The prediction-error fit to them, chosen or not.
        feedback: What `feedback_in` gives.
        spikes: How many samples were left out as spikes.
    """

    choice: Choice
    predictive: Fit
    feedback: float | None
    intervals: Intervals
    recursive: Tracked | None
    validation: Validation | None
    spikes: int
    dt: float
    unit: str

    @property
    def fit(self) -> Fit:
        return self.choice.fit

    @property
    def series(self) -> Series:
        return self.fit.series.smooth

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
