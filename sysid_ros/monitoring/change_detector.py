"""Recursive least squares with forgetting over blocks, and the test for a change.

The test allows for the calibration's own interval, and its standard error is at least the scatter
among the blocks. After a change, all that came before it is forgotten at once.
"""

from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from sysid_ros.data.log import Array
from sysid_ros.monitoring.baseline import CONTRAST, ORIGIN, RIDGE, Baseline, NormalEquations
from sysid_ros.monitoring.blocks import DataBlock

KEPT = 150  # informative blocks
LEAST_CHANGE = np.array((0.05, 0.10))  # of the steady gain and of the response time
_WINDOWS = np.array((4, 5, 6, 8, 11, 16, 24, 40, 75, KEPT))  # blocks
_SIGMAS = 5.0
_MEMORY = 30  # blocks over which the noise and the scatter are averaged
_OUTLYING = 6.0  # times the usual scatter; a block beyond that may be a change


@dataclass(frozen=True, eq=False)
class ParameterShift:
    """The model that some blocks give, as an offset `x` from the baseline.

    Attributes:
        std: The standard errors of `relative`.
    """

    x: Array
    std: Array
    count: int

    @property
    def relative(self) -> Array:
        """The changes of the steady gain and of the response time."""
        return np.asarray(CONTRAST @ self.x)

    def margin(self, least: Array, known_to: Array, sigmas: float = _SIGMAS) -> Array:
        """Return a positive margin for each change that is certain and likely exceeds `least`.

        `known_to` are the standard errors of the model that it is a change from.
        """
        certain = np.hypot(sigmas * self.std, 3 * known_to)
        large = least + 2 * np.hypot(self.std, known_to)
        return np.asarray(np.abs(self.relative) - np.maximum(certain, large))


class ChangeDetector:
    """Follows the model of one axis about a baseline, from its informative blocks.

    It never forgets more than a block brings, so its covariance cannot grow.

    Attributes:
        model: The estimate, which is the point `x` near the baseline.
        kept: The normal equations of the latest blocks.
        variance: The usual noise of a sample, which has been as low as `least_variance`.
        scatter: How many times wider than their noise explains the blocks' estimates vary.
    """

    def __init__(self, baseline: Baseline, forgetting: float) -> None:
        self.baseline = baseline
        self.kept: deque[NormalEquations] = deque(maxlen=KEPT)
        self.variance, self.least_variance = 0.0, baseline.residual_std**2
        self.scatter = np.full(2, 20.0 if baseline.autocorrelated else 1.5)
        self._forgetting = forgetting
        self._seen = 0
        # The arrays of `kept`, newest first, so that no test for a change has to stack them.
        self._grams, self._moments = np.empty((KEPT, 3, 3)), np.empty((KEPT, 3))
        self.forget(0)

    @property
    def std(self) -> Array:
        """The relative standard errors of the steady gain and of the response time."""
        return np.asarray(np.sqrt(_variances(self._gram + RIDGE) * self.scatter))

    def forget(self, keep: int) -> None:
        """Start again from the baseline and the oldest `keep` blocks."""
        older = list(self.kept)[:keep]
        self.kept.clear()
        prior = CONTRAST / np.maximum(self.baseline.std, 0.005)[:, None]
        self.x, self._gram, self._moment = ORIGIN, prior.T @ prior, ORIGIN
        self.model = self.baseline.model
        for equations in older:
            self._add(equations)

    def learn(self, equations: NormalEquations) -> None:
        """Take an informative block."""
        self._seen += 1
        rate = 1 / min(self._seen, _MEMORY)
        self.variance += rate * (
            min(equations.variance, 4 * self.variance or np.inf) - self.variance
        )
        self.least_variance = min(self.least_variance, self.variance)
        covariance = np.linalg.inv(equations.gram + RIDGE)
        innovation = (CONTRAST @ covariance @ (equations.moment - equations.gram @ self.x)) ** 2
        innovation /= np.diag(CONTRAST @ covariance @ CONTRAST.T) + _variances(self._gram + RIDGE)
        innovation = np.minimum(innovation, _OUTLYING * self.scatter)
        rate = 1 / min(self._seen + 10, _MEMORY)
        self.scatter = np.maximum(self.scatter + rate * (innovation - self.scatter), 1.0)
        self._add(equations)

    def changed(self) -> ParameterShift | None:
        """Return the shift that the latest blocks give, if it is significant and large."""
        if len(self.kept) < _WINDOWS[0]:
            return None
        grams, moments = self._grams[: len(self.kept)], self._moments[: len(self.kept)]
        counts = _WINDOWS[len(grams) >= _WINDOWS]
        totals = np.cumsum(moments, axis=0)
        covariances = np.linalg.inv(np.cumsum(grams, axis=0) + RIDGE)
        points = np.einsum('kij,kj->ki', covariances, totals)
        large = (np.abs(points[counts - 1] @ CONTRAST.T) > LEAST_CHANGE).any(axis=1)
        for count in counts[large]:
            shift = self._shift(grams[:count], moments[:count])
            if shift.margin(LEAST_CHANGE, self.baseline.std).max() > 0:
                # The change began where it explains the most. That block may be partly older.
                gains = np.einsum('ki,ki->k', points, totals)
                later = max(int(np.argmax(gains)), 2)
                return self._shift(grams[:later], moments[:later])
        return None

    def fitted(
        self, blocks: Sequence[DataBlock], baseline: Baseline, x: Array = ORIGIN
    ) -> ParameterShift:
        """Return the model near any baseline that fits the blocks best, starting at `x`."""
        pairs = [(block, series) for block in blocks if (series := baseline.series(block))]
        for _ in range(6):
            equations = (
                baseline.linearise(block, series, x, self.variance) for block, series in pairs
            )
            shift = self._shift(*_stacked(equations))
            before, x = x, baseline.physical(shift.x)
            if np.abs(CONTRAST @ (x - before)).max() < 0.03:
                break
        return ParameterShift(x, shift.std, len(pairs))

    def shift_from(self, baseline: Baseline) -> ParameterShift:
        """Return the model near another baseline that fits the kept blocks best."""
        if baseline.model == self.baseline.model:
            return self._shift(*_stacked(self.kept))
        return self.fitted([equations.block for equations in self.kept], baseline)

    def _shift(self, grams: Array, moments: Array) -> ParameterShift:
        """Solve the blocks' normal equations together, for the offset and its standard errors.

        Blocks that disagree widen the standard errors, so a few odd ones make no change.
        """
        covariance = np.linalg.inv(grams.sum(axis=0) + RIDGE)
        x = covariance @ moments.sum(axis=0)
        # The jackknife: how far the estimate moves as each block is left out.
        others = grams.sum(axis=0) - grams + RIDGE
        influences = np.linalg.solve(others, (moments - grams @ x)[..., None])[..., 0] @ CONTRAST.T
        between = (influences**2).sum(axis=0) * (1 - 1 / len(grams))
        within = np.diag(CONTRAST @ covariance @ CONTRAST.T) * self.scatter
        return ParameterShift(x, np.sqrt(np.maximum(between, within)), len(grams))

    def _add(self, equations: NormalEquations) -> None:
        self.kept.append(equations)
        self._grams[1:], self._moments[1:] = self._grams[:-1], self._moments[:-1]
        self._grams[0], self._moments[0] = equations.gram, equations.moment
        brought = _variances(self._gram + RIDGE) / _variances(equations.gram + 1e-3 * RIDGE)
        keep = max(
            self._forgetting ** (equations.block.end - equations.block.start), 1 - brought.min()
        )
        self._gram, self._moment = (
            keep * self._gram + equations.gram,
            keep * self._moment + equations.moment,
        )
        self.x = self.baseline.physical(np.linalg.solve(self._gram + RIDGE, self._moment))
        self.model = self.baseline.at(self.x)


def _variances(gram: Array) -> Array:
    return np.asarray((CONTRAST * np.linalg.solve(gram, CONTRAST.T).T).sum(axis=1))


def _stacked(equations: Iterable[NormalEquations]) -> tuple[Array, Array]:
    listed = list(equations)
    return np.array([one.gram for one in listed]), np.array([one.moment for one in listed])
