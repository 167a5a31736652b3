"""Confidence intervals that allow for the dependence of neighbouring displacements.

The log is cut into blocks of equal motion, and a value's variance is taken from how the blocks
disagree (the cluster-robust estimator CR2). If few blocks carry the information, Student's t has
few degrees of freedom. The parameters that were held, and the priors, add their own uncertainty.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy.special import stdtrit

from sysid_ros.data.estimate import Estimate
from sysid_ros.data.sensor_log import Array
from sysid_ros.sensors.dead_reckoning import OdometrySteps, Values
from sysid_ros.sensors.estimation import PRIOR_WIDENING, SensorProblem, SensorSolution

BLOCKS = 16
_LEAST_SHARE = 0.1  # of the variance that independent displacements would give


def _block_of(odometry: OdometrySteps, times: Array) -> Array:
    """Return where these times lie in the drive's motion, from 0 to BLOCKS."""
    return BLOCKS * odometry.progress(times) / odometry.progress(odometry.times[-1:])


def _seen_share(problem: SensorProblem) -> float:
    """Return the share of a random walk's variance that shows between the blocks.

    A displacement that reaches into the next block shares noise with it. Windows that are w blocks
    long hide w / 3.
    """
    lengths = (
        np.diff(_block_of(problem.odometry, np.array([one.start, one.end])), axis=0).mean()
        for one in problem.sources.values()
    )
    return 1 - min(float(max(lengths)), 1.5) / 3


class BlockIntervals:
    """Gives the interval of any function of a solution's values."""

    def __init__(self, solution: SensorSolution) -> None:
        self._values, priors = solution.values, solution.problem.priors
        self._keys = list(priors)
        self._free = free = np.array([not prior.is_held for prior in priors.values()])
        self._deviations = np.array([prior.deviation for prior in priors.values()])
        blocks = _block_of(solution.problem.odometry, solution.problem.times).astype(int)
        members = np.minimum(blocks, BLOCKS - 1) == np.arange(BLOCKS)[:, None]
        informations = np.tensordot(members, solution.informations, 1)[:, free]
        self._to_held = informations.sum(axis=0)[:, ~free]
        informations = informations[:, :, free]
        self._pull = 1 / (PRIOR_WIDENING * self._deviations[free]) ** 2
        total = informations.sum(axis=0) + np.diag(self._pull)
        self._whiten = np.linalg.inv(np.linalg.cholesky(total))
        self._leverages = self._whiten @ informations @ self._whiten.T
        shares, axes = np.linalg.eigh(self._leverages)
        self._inflate = (axes / np.sqrt(np.maximum(1 - shares, 1e-4))[:, None]) @ axes.transpose(
            0, 2, 1
        )
        gradients = (members @ solution.gradients)[:, free] @ self._whiten.T
        gradients /= math.sqrt(_seen_share(solution.problem))
        self._shifts = (self._inflate @ gradients[..., None])[..., 0]

    def of(self, function: Callable[[Values], float], widest: float = math.inf) -> Estimate:
        """Return the function's value and interval, open beyond a half-width of `widest`."""
        value = float(function(self._values))
        slopes = np.array(
            [
                (function({**self._values, key: self._values[key] + 1e-7}) - value) / 1e-7
                for key in self._keys
            ]
        )
        whitened = self._whiten @ slopes[self._free]
        solved = self._whiten.T @ whitened
        through_held = (slopes[~self._free] - solved @ self._to_held) * self._deviations[
            ~self._free
        ]
        assumed = solved**2 @ self._pull + through_held @ through_held
        shares = self._leverages @ whitened @ whitened
        variance = max(np.sum((self._shifts @ whitened) ** 2), _LEAST_SHARE * shares.sum())
        half = math.sqrt(
            stdtrit(self._freedom(whitened), 0.975) ** 2 * variance + 1.96**2 * assumed
        )
        half = half if half <= widest else math.inf
        return Estimate(value, value - half, value + half)

    def _freedom(self, whitened: Array) -> float:
        """Return Satterthwaite's degrees of freedom, as Bell and McCaffrey apply them to CR2."""
        inflated = self._inflate @ whitened
        spread = (self._leverages @ inflated[..., None])[..., 0]
        matrix = np.diag((inflated * spread).sum(axis=1)) - spread @ spread.T
        return max(1.0, float(np.trace(matrix) ** 2 / max(np.sum(matrix**2), 1e-300)))
