"""Robust least squares for the odometry's and the sensors' errors, over all displacements."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sysid_ros.data.sensor_log import Array
from sysid_ros.sensors.dead_reckoning import CORRECTIONS, OdometrySteps, Trajectory, Values, wrap
from sysid_ros.sensors.displacements import Displacements, sensor_values
from sysid_ros.sensors.noise_model import NoiseModel

PRIOR_WIDENING = 10.0  # a free parameter's prior is this much wider, and only keeps it finite
_MOST_ITERATIONS = 12


@dataclass(frozen=True)
class Prior:
    """What is assumed of a parameter without the data.

    Attributes:
        is_held: The driving cannot show it, so it stays at `value`. Its `deviation` then widens
            the intervals of the others. Fitting it would follow noise, with a narrow interval.
    """

    value: float
    deviation: float
    is_held: bool = False


@dataclass(frozen=True, eq=False)
class SensorProblem:
    """The odometry, each sensor's displacements by its name, and the parameters to be found."""

    odometry: OdometrySteps
    sources: Mapping[str, Displacements]
    priors: Mapping[str, Prior]

    @cached_property
    def times(self) -> Array:
        """The middle of each displacement."""
        return np.concatenate([(one.start + one.end) / 2 for one in self.sources.values()])

    def errors(self, values: Values, path: Trajectory) -> Array:
        """Return the errors of all displacements, shape (n, 3)."""
        return np.concatenate(
            [one.errors(path, sensor_values(values, name)) for name, one in self.sources.items()]
        )

    def jacobian(self, values: Values, path: Trajectory) -> Array:
        """Return how the predictions change with each parameter, shape (n, 3, parameters)."""
        columns, errors = [], self.errors(values, path)
        for key in self.priors:
            # A wide step in time averages the noise out of the odometry's velocity.
            step = 0.02 if key.endswith('time_offset') else 1e-6
            moved = {**values, key: values[key] + step}
            after = self.errors(
                moved, self.odometry.corrected(moved) if key in CORRECTIONS else path
            )
            before = errors
            if key.endswith('time_offset'):
                before, step = self.errors({**values, key: values[key] - step}, path), 2 * step
            columns.append(wrap(before - after) / step)
        return np.stack(columns, axis=-1)


@dataclass(frozen=True, eq=False)
class SensorSolution:
    """The fitted values, with what their intervals and the checks need.

    Attributes:
        weights: Of each displacement: near 1, or near 0 for an outlier.
        informations: Each displacement's part of the normal equations, shape (n, p, p).
        gradients: Its part of their right side, shape (n, p).
    """

    problem: SensorProblem
    values: Values
    noise: NoiseModel
    weights: Array
    informations: Array
    gradients: Array

    @cached_property
    def path(self) -> Trajectory:
        """The corrected odometry."""
        return self.problem.odometry.corrected(self.values)


def solve(problem: SensorProblem, start: Values | None = None) -> SensorSolution:
    """Alternate Gauss-Newton steps with steps of the noise model, from `start` or the priors."""
    priors = problem.priors
    values = {k: p.value if p.is_held else (start or {}).get(k, p.value) for k, p in priors.items()}
    free = np.array([not prior.is_held for prior in priors.values()])
    pull = np.array([1 / (PRIOR_WIDENING * prior.deviation) ** 2 for prior in priors.values()])
    for iteration in range(_MOST_ITERATIONS):
        path = problem.odometry.corrected(values)
        errors, jacobian = problem.errors(values, path), problem.jacobian(values, path)
        if iteration < 2:  # until the first step, the errors are mostly not noise
            noise = NoiseModel.of(problem.sources, path, values, errors)
        noise.adapt(errors, 6 if iteration else 1)
        inverses, weights = noise.weigh(errors)
        weighted = jacobian.transpose(0, 2, 1) @ (weights[:, None, None] * inverses)
        informations, gradients = weighted @ jacobian, (weighted @ errors[..., None])[..., 0]
        matrix = (informations.sum(axis=0) + np.diag(pull))[np.ix_(free, free)]
        away = np.array([prior.value - values[key] for key, prior in priors.items()])
        step = np.zeros(len(priors))
        step[free] = np.linalg.solve(matrix, (gradients.sum(axis=0) + pull * away)[free])
        gradients -= informations @ step
        values = {key: values[key] + one for key, one in zip(priors, step.tolist(), strict=True)}
        if iteration >= 3 and step[free] @ matrix @ step[free] < 0.3:
            break
    return SensorSolution(problem, values, noise, weights, informations, gradients)
