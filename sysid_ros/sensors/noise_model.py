"""The covariance of each displacement's error, as a sum of terms whose sizes the data give.

The odometry's error is a random walk, in four terms that all sensors share. Each sensor adds noise
of its own: what it states, a constant for position and for heading, and jitter of its stamps.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from sysid_ros.data.sensor_log import Array
from sysid_ros.sensors.dead_reckoning import Points, Trajectory, Values
from sysid_ros.sensors.displacements import (
    HEADING,
    POSITION,
    Displacements,
    relative_motion,
    sensor_pose,
    sensor_values,
)

GROWTH = ('distance_noise', 'spin_noise', 'turn_noise', 'heading_noise')
_LEAST = 2e-5**2 * np.eye(3)  # m² and rad²; without it, a log free of noise has no solution
_OUTLIER = 25.0  # the squared Mahalanobis distance at which a displacement has half its weight


@dataclass(eq=False)
class NoiseModel:
    """The covariances `fixed + Σ sizes[j] * terms[j]` of all sensors' displacements, in order.

    Attributes:
        terms: Shape (terms, displacements, 3, 3). The first four are those of GROWTH.
    """

    fixed: Array
    terms: Array
    sizes: Array

    @classmethod
    def of(
        cls, sources: Mapping[str, Displacements], path: Trajectory, values: Values, errors: Array
    ) -> 'NoiseModel':
        """Build the terms, each with the least size that alone explains a sensor's errors."""
        terms, first = np.zeros((4 + 4 * len(sources), len(errors), 3, 3)), 0
        for number, (name, found) in enumerate(sources.items(), 1):
            sensor, rows = sensor_values(values, name), slice(first, first + len(found))
            terms[:4, rows] = _growth(found, path, sensor)
            own = (found.noise, POSITION, HEADING, _jitter(found, path, sensor))
            terms[4 * number : 4 * number + 4, rows] = np.broadcast_arrays(*own)
            first = rows.stop
        fixed = np.concatenate([found.unseen for found in sources.values()]) + _LEAST
        onto_seen = np.linalg.inv(np.eye(3) + fixed)
        seen = np.diagonal(onto_seen, axis1=1, axis2=2) > 0.1
        owner = np.repeat(np.arange(len(sources)), [len(found) for found in sources.values()])
        squares, sizes = (onto_seen @ errors[..., None])[..., 0] ** 2, []
        for diagonal in np.einsum('nij,tnji->tni', onto_seen, terms @ onto_seen):
            shown = seen & (diagonal > 0.1 * diagonal.mean(axis=0) + 1e-12)
            owns = (shown & (owner == number)[:, None] for number in range(len(sources)))
            bounds = (np.median(squares[own] / diagonal[own]) for own in owns if own.any())
            sizes.append(min(bounds, default=0.0))
        return cls(fixed, terms, np.array(sizes))

    def weigh(self, errors: Array) -> tuple[Array, Array]:
        """Return the inverse covariances, and weights that fall to zero for outliers."""
        inverses = np.linalg.inv(self.fixed + np.tensordot(self.sizes, self.terms, 1))
        distances = np.einsum('ni,nij,nj->n', errors, inverses, errors)
        return np.asarray(inverses), 1 / (1 + (distances / _OUTLIER) ** 2)

    def adapt(self, errors: Array, rounds: int) -> None:
        """Move the sizes toward their maximum likelihood, by a fixed-point iteration."""
        flat = self.terms.reshape(len(self.terms), -1)
        for _ in range(rounds):
            inverses, weights = self.weigh(errors)
            scaled = inverses @ errors[..., None]
            observed, expected = (
                flat @ (weights[:, None, None] * one).ravel()
                for one in (scaled * scaled.transpose(0, 2, 1), inverses)
            )
            self.sizes *= np.clip(observed / np.maximum(expected, 1e-300), 0.1, 10)


def _growth(found: Displacements, path: Trajectory, sensor: Values) -> Array:
    """Return the covariance that one unit of each of GROWTH gives, shape (4, n, 3, 3)."""
    start, end = found.start + sensor['time_offset'], found.end + sensor['time_offset']
    facing = np.exp(-1j * sensor_pose(path, sensor, found.start)[1])
    last = sensor_pose(path, sensor, found.end)[0]
    places = (path.positions[1:] + path.positions[:-1]) / 2

    def total(steps: Array | Points) -> Points:
        running = np.append(0, np.cumsum(steps))
        return np.asarray(path.sample(running, end) - path.sample(running, start), complex)

    def of_heading(steps: Array) -> Array:
        # A turn by one radian at the place p moves the end by i * (last - p).
        size, first, second = (total(steps * places**power) for power in range(3))
        norms = total(steps * np.abs(places) ** 2)
        mean = 1j * (last * size - first) * facing
        square = -(last**2 * size - 2 * last * first + second) * facing**2
        norm = (np.abs(last) ** 2 * size - 2 * last.conj() * first + norms).real + 1e-5 * size.real
        rows = (
            ((norm + square.real) / 2, square.imag / 2, mean.real),
            (square.imag / 2, (norm - square.real) / 2, mean.imag),
            (mean.real, mean.imag, size.real),
        )
        return np.moveaxis(np.array(rows), -1, 0)

    driven, turned = np.abs(np.diff(path.positions)), np.abs(np.diff(path.headings))
    of_position = [total(steps).real[:, None, None] * POSITION for steps in (driven, turned)]
    return np.array([*of_position, of_heading(turned), of_heading(driven)])


def _jitter(found: Displacements, path: Trajectory, sensor: Values) -> Array:
    """Return the covariance that an error of one second in each of the two times would give."""
    covariance, half = np.zeros((len(found), 3, 3)), 0.05
    for early, late in ((half, 0.0), (0.0, half)):
        before, after = (
            relative_motion(
                sensor_pose(path, sensor, found.start + side * early),
                sensor_pose(path, sensor, found.end + side * late),
            )
            for side in (-1, 1)
        )
        rates = (after - before) / (2 * half)
        covariance += rates[:, :, None] * rates[:, None, :]
    return covariance
