"""Blocked cross-validation: whether one model beats another on data left out of both fits."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from sysid_ros.data.arrays import inverse_gram
from sysid_ros.data.log import Array
from sysid_ros.motion.estimation.objective import AxisFit

_BLOCKS, _FOLDS = 20, 5
SIGNIFICANT = 12.0  # long-run variances; chance gives one effect this about once in 5,000 times
_FAR = 10 * SIGNIFICANT
_STEADY = 3.5  # standard errors of the mean gain of a block
_MATTERS = 0.002  # change of the prediction, as a share of the velocity's standard deviation


@dataclass(frozen=True, eq=False)
class CrossValidatedFit:
    """A fit, with its errors on blocks of time that were left out: 20 blocks, in five folds."""

    fit: AxisFit

    @cached_property
    def costs(self) -> Array:
        """Each block's held-out cost. A fold's fit is one Gauss-Newton step from the whole."""
        fit, jacobian = self.fit, self.fit.jacobian
        blocks = _blocks(fit)
        squares = np.empty(len(blocks))
        for fold in range(_FOLDS):
            seen = blocks % _FOLDS != fold
            known, theta = jacobian[seen], fit.theta.copy()
            step = inverse_gram(known.T @ known) @ (known.T @ fit.residuals[seen])
            reach = fit.scales[fit.free] / 2
            theta[fit.free] -= np.clip(np.nan_to_num(step), -reach, reach)
            squares[~seen] = fit.at(theta).residuals[~seen] ** 2
        return np.bincount(blocks, squares, _BLOCKS).astype(np.float64)

    @property
    def cost(self) -> float:
        return float(self.costs.sum())

    def beats(self, other: 'CrossValidatedFit') -> bool:
        """Return whether this fit is better by more than chance, and by enough to matter.

        It must change the prediction by over 0.2 % of the velocity's standard deviation. It must
        also lower the held-out cost by 12 long-run variances without its best block, or by 3 with
        a mean gain per block of 3.5 standard errors.
        """
        if not self._differs_from(other.fit):
            return False
        gains = (other.costs - self.costs) / self._noise_against(other.fit)
        large = gains.sum() - gains.max() > SIGNIFICANT  # one mishap is no effect
        # What other effects leave unexplained counts as noise above, but not here.
        steady = gains.mean() > _STEADY * gains.std(ddof=1) / math.sqrt(_BLOCKS)
        return bool(large or (steady and gains.sum() > SIGNIFICANT / 4))

    def is_far_ahead_of(self, other: AxisFit) -> bool:
        """Return whether this fit clearly beats another, which need not be cross-validated then.

        Its held-out cost must be far below the other's cost on the data that it was fitted to.
        """
        if not (self.fit.cost < other.cost and self._differs_from(other)):
            return False
        fitted = np.bincount(_blocks(other), other.residuals**2, _BLOCKS)
        gains = (fitted - self.costs) / self._noise_against(other)
        return bool(gains.sum() - gains.max() > _FAR)

    def _differs_from(self, other: AxisFit) -> bool:
        change = (self.fit.predicted - other.predicted) ** 2
        return math.sqrt(change.mean()) > _MATTERS * self.fit.series.std

    def _noise_against(self, other: AxisFit) -> float:
        """Return the long-run variance where the two differ. Odometry is often quiet at rest."""
        fit = self.fit
        weights = (fit.residuals - other.residuals) ** 2
        there = float(weights @ fit.residuals**2 / (weights.sum() or 1.0))
        return fit.long_run_variance * max(1.0, there / fit.variance)


def _blocks(fit: AxisFit) -> NDArray[np.intp]:
    return np.arange(len(fit.series)) * _BLOCKS // len(fit.series)
