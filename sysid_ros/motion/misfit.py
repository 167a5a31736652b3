"""Diagnosis of why a stored model predicts a new log poorly, as a sentence with the remedy."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sysid_ros.bases import describe_combinations
from sysid_ros.motion.calibration import AxisCalibration
from sysid_ros.motion.combinations import Combinations
from sysid_ros.motion.compare import Change
from sysid_ros.motion.estimation.intervals import Intervals
from sysid_ros.motion.estimation.objective import AxisFit
from sysid_ros.motion.estimation.series import Mask, Series
from sysid_ros.motion.validation.holdout import HoldoutData

LEAST_COVERAGE = 0.85  # of the 95 % band
MUCH_EXTRAPOLATED = 0.1  # share of untested commands that may explain what a log shows
SIGNIFICANT_DISTANCE = 1.5  # 95 % half-widths, which chance exceeds once in 300 times
_SETTLED = 3.0  # response times
_NOTICEABLE = 0.01  # of a steady gain or a response time


@dataclass(frozen=True, eq=False)
class Misfit:
    """A stored calibration, its errors on a new log, and a refit to that log.

    Attributes:
        fit: Of the stored structure, to the new log.
        found: The intervals of that fit.
    """

    old: AxisCalibration
    holdout: HoldoutData
    fit: AxisFit
    found: Intervals
    combinations: Combinations

    @cached_property
    def coverage(self) -> float:
        """The share of the samples within the stored model's 95 % prediction band."""
        return float(self._inside.mean())

    @cached_property
    def untested(self) -> list[str]:
        """The log's combinations of axes that the calibration is not known to have tested."""
        driven = self.combinations.tested(self.fit.series)
        known = self.old.combinations or [name for name in driven if '+' not in name]
        return [name for name in driven if name not in known]

    @cached_property
    def of_combinations(self) -> str:
        """A sentence on the combinations of axes on which the model errs, or ''."""
        missed = self.coverage < LEAST_COVERAGE
        gains = self.combinations.gains(self.fit) if self.untested or missed else None
        if gains and (gains.matters or (missed and gains.significant)):
            both = 'one value cannot fit both. Use the figure for the way that you drive.'
            remedy = self._never_tested() if self.untested else both
            return f'In this log the steady gain is {gains}, and {remedy}'
        if self.untested and missed and self._explains(self._affected(self.holdout.unseen)):
            return self.blame_untested()
        return ''

    def tested_part(self) -> Series:
        """Return the samples that no untested combination bears on."""
        return self.fit.series.select(~self._affected(self.fit.series))

    def blame_untested(self) -> str:
        """Say that the log departs from the model only on the untested combinations."""
        where = describe_combinations(self.untested)
        return f'The log shows that only {where}, and {self._never_tested()}'

    def cause(self) -> str:
        """Name the likeliest cause of errors that are larger than at the calibration.

        It is the first of these that applies:

        1. A combination of axes. The steady gain differs between the log's combinations, or the
           log drives one that the calibration never tested and the band holds elsewhere.
        2. Untested commands: a tenth of them lie outside the tested range.
        3. A small change: the steady gain or response time has surely moved, by over 1 %.
        4. Noise, disturbances or a missing effect.
        """
        if self.of_combinations:
            return self.of_combinations
        holdout, unit = self.holdout, self.old.unit
        if holdout.extrapolated_share >= MUCH_EXTRAPOLATED:
            return (
                f'{holdout.extrapolated_share:.0%} of the commands lie outside the tested range. '
                'Calibrate over the range that you drive.'
            )
        for key in ('steady_gain', 'response_time'):
            change = Change('', key, getattr(self.old, key), self.found.estimate(key))
            if change.distance > SIGNIFICANT_DISTANCE and abs(change.relative or 0.0) > _NOTICEABLE:
                return (
                    f'The {key.replace("_", " ")} has moved by {change.relative:+.1%}, too little '
                    'to fail. Calibrate again if you rely on the band.'
                )
        return (
            f'The error is {holdout.held_out.free_run:.2g} {unit} and was '
            f'{holdout.training_fit.free_run:.2g}, from noise, disturbances or an effect that the '
            'model lacks. Calibrate in these conditions, or allow a margin.'
        )

    @cached_property
    def _inside(self) -> Mask:
        return np.asarray(np.abs(self.holdout.prediction_errors.errors) <= self.holdout.band)

    def _affected(self, series: Series) -> Mask:
        lasting = _SETTLED * self.old.response_time.value
        return self.combinations.during(series, self.untested, lasting)

    def _never_tested(self) -> str:
        never = 'was never tested' if self.old.combinations else 'records no test'
        return (
            f'the calibration {never} {describe_combinations(self.untested)}. Calibrate again, on '
            'driving that includes this.'
        )

    def _explains(self, part: Mask) -> bool:
        """Whether the band holds while the axis is commanded outside a part, if it ever is."""
        rest = ~part & (self.holdout.unseen.commands() != 0)
        return bool(
            rest.sum() < MUCH_EXTRAPOLATED * part.sum()
            or self._inside[rest].mean() >= LEAST_COVERAGE
        )
