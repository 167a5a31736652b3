"""Recursive least squares with forgetting over blocks, and the test for a change."""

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
    """The model that some blocks give, as a point near the reference.

    Attributes:
        doubt: The standard errors of `relative`.
    """

    x: Array
    doubt: Array
    count: int

    @property
    def relative(self) -> Array:
        """The changes of the steady gain and of the response time."""
        return np.asarray(CONTRAST @ self.x)

    def beyond(self, least: Array, known_to: Array, sigmas: float = _SIGMAS) -> Array:
        """Return a positive margin for each change that is certain and likely exceeds `least`.

        `known_to` are the standard errors of the model that it is a change from.
        """
        certain = np.hypot(sigmas * self.doubt, 3 * known_to)
        large = least + 2 * np.hypot(self.doubt, known_to)
        return np.asarray(np.abs(self.relative) - np.maximum(certain, large))


class ChangeDetector:
    """Follows the model of one axis about a reference, from its informative blocks.

    It never forgets more than a block brings, so its covariance cannot grow.

    Attributes:
        model: The estimate, which is the point `x` near the reference.
        kept: The sums of the latest blocks.
        variance: The usual noise of a sample, which has been as low as `least_variance`.
        scatter: How many times wider than their noise explains the blocks' estimates vary.
    """

    def __init__(self, reference: Baseline, forgetting: float) -> None:
        self.reference = reference
        self.kept: deque[NormalEquations] = deque(maxlen=KEPT)
        self.variance, self.least_variance = 0.0, reference.error**2
        self.scatter = np.full(2, 20.0 if reference.coloured else 1.5)
        self._forgetting = forgetting
        self._seen = 0
        self.forget(0)

    @property
    def doubt(self) -> Array:
        """The relative standard errors of the steady gain and of the response time."""
        return np.asarray(np.sqrt(_variances(self._gram + RIDGE) * self.scatter))

    def forget(self, keep: int) -> None:
        """Start again from the reference and the oldest `keep` blocks."""
        older = list(self.kept)[:keep]
        self.kept.clear()
        known = CONTRAST / np.maximum(self.reference.doubt, 0.005)[:, None]
        self.x, self._gram, self._moment = ORIGIN, known.T @ known, ORIGIN
        self.model = self.reference.model
        for sums in older:
            self._add(sums)

    def learn(self, sums: NormalEquations) -> None:
        """Take an informative block."""
        self._seen += 1
        rate = 1 / min(self._seen, _MEMORY)
        self.variance += rate * (min(sums.variance, 4 * self.variance or np.inf) - self.variance)
        self.least_variance = min(self.least_variance, self.variance)
        spread = np.linalg.inv(sums.gram + RIDGE)
        surprise = (CONTRAST @ spread @ (sums.moment - sums.gram @ self.x)) ** 2
        surprise /= np.diag(CONTRAST @ spread @ CONTRAST.T) + _variances(self._gram + RIDGE)
        surprise = np.minimum(surprise, _OUTLYING * self.scatter)
        rate = 1 / min(self._seen + 10, _MEMORY)
        self.scatter = np.maximum(self.scatter + rate * (surprise - self.scatter), 1.0)
        self._add(sums)

    def changed(self) -> ParameterShift | None:
        """Return what the latest blocks give, if that is surely not the reference."""
        if len(self.kept) < _WINDOWS[0]:
            return None
        grams, moments = _stacked(reversed(self.kept))
        counts = _WINDOWS[len(grams) >= _WINDOWS]
        totals = np.cumsum(moments, axis=0)
        spreads = np.linalg.inv(np.cumsum(grams, axis=0) + RIDGE)
        points = np.einsum('kij,kj->ki', spreads, totals)
        large = (np.abs(points[counts - 1] @ CONTRAST.T) > LEAST_CHANGE).any(axis=1)
        for count in counts[large]:
            shift = self._shift(grams[:count], moments[:count])
            if shift.beyond(LEAST_CHANGE, self.reference.doubt).max() > 0:
                # The change began where it explains the most. That block may be partly older.
                gains = np.einsum('ki,ki->k', points, totals)
                later = max(int(np.argmax(gains)), 2)
                return self._shift(grams[:later], moments[:later])
        return None

    def fitted(
        self, blocks: Sequence[DataBlock], reference: Baseline, x: Array = ORIGIN
    ) -> ParameterShift:
        """Return the model near any reference that fits the blocks best, starting at `x`."""
        pairs = [(block, series) for block in blocks if (series := reference.series(block))]
        for _ in range(6):
            sums = (reference.sums(block, series, x, self.variance) for block, series in pairs)
            shift = self._shift(*_stacked(sums))
            before, x = x, reference.physical(shift.x)
            if np.abs(CONTRAST @ (x - before)).max() < 0.03:
                break
        return ParameterShift(x, shift.doubt, len(pairs))

    def shift_from(self, reference: Baseline) -> ParameterShift:
        """Return the model near another reference that fits the kept blocks best."""
        if reference.model == self.reference.model:
            return self._shift(*_stacked(self.kept))
        return self.fitted([sums.block for sums in self.kept], reference)

    def _shift(self, grams: Array, moments: Array) -> ParameterShift:
        """Blocks that disagree widen the doubt, so a few odd ones make no change."""
        spread = np.linalg.inv(grams.sum(axis=0) + RIDGE)
        x = spread @ moments.sum(axis=0)
        # The jackknife: how far the estimate moves as each block is left out.
        others = grams.sum(axis=0) - grams + RIDGE
        pulls = np.linalg.solve(others, (moments - grams @ x)[..., None])[..., 0] @ CONTRAST.T
        between = (pulls**2).sum(axis=0) * (1 - 1 / len(grams))
        within = np.diag(CONTRAST @ spread @ CONTRAST.T) * self.scatter
        return ParameterShift(x, np.sqrt(np.maximum(between, within)), len(grams))

    def _add(self, sums: NormalEquations) -> None:
        self.kept.append(sums)
        brought = _variances(self._gram + RIDGE) / _variances(sums.gram + 1e-3 * RIDGE)
        keep = max(self._forgetting ** (sums.block.end - sums.block.start), 1 - brought.min())
        self._gram, self._moment = keep * self._gram + sums.gram, keep * self._moment + sums.moment
        self.x = self.reference.physical(np.linalg.solve(self._gram + RIDGE, self._moment))
        self.model = self.reference.at(self.x)


def _variances(gram: Array) -> Array:
    return np.asarray((CONTRAST * np.linalg.solve(gram, CONTRAST.T).T).sum(axis=1))


def _stacked(sums: Iterable[NormalEquations]) -> tuple[Array, Array]:
    listed = list(sums)
    return np.array([one.gram for one in listed]), np.array([one.moment for one in listed])
