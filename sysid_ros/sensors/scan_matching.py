"""Point-to-line ICP for many pairs of scans at once, which says what each pair cannot measure.

In a corridor or a round room, noise in the normals looks like information about the direction in
which nothing changes. That noise differs between the two scans, and true structure does not. So a
direction counts as measured only where the two scans' mean normals give several times the
information that their differences give. That direction is itself a little off, so a motion along it
would seem to show in the others. Such a motion counts as unmeasured too.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sysid_ros.data.sensor_log import Array
from sysid_ros.sensors.dead_reckoning import Mask, Points
from sysid_ros.sensors.displacements import UNSEEN
from sysid_ros.sensors.point_clouds import BEARINGS, PointClouds, bearing_bins

Pairs = NDArray[np.intp]  # the rows of the first and of the second scans, shape (2, n)

_COHERENCE = 6.0  # least ratio of the two informations
_SHARED_TILT = 0.03  # rad by which both scans' normals may be wrong alike
_FEWEST_POINTS = 15
_FARTHEST = 0.1  # m that a point counts as if it is further off its line, or has none
_BATCH = 64  # pairs, whose arrays stay in the processor's cache


@dataclass(frozen=True, eq=False)
class _Correspondences:
    """Each point of the second scans, with the point of the first that lies in its direction."""

    distances: Array
    middles: Points
    normals: Points
    tilts: Points
    variances: Array
    kept: Mask

    @classmethod
    def of(
        cls, clouds: PointClouds, pairs: Pairs, motion: Array, reach: float
    ) -> '_Correspondences':
        first, second = pairs
        turn, step = np.exp(1j * motion[:, 2:]), motion[:, :1] + 1j * motion[:, 1:2]
        points, normals = clouds.points[second] * turn + step, clouds.normals[second] * turn
        partners = clouds.nearest.take(first[:, None] * BEARINGS + bearing_bins(points))
        apart = points - clouds.points.take(partners)
        tilts = (normals - clouds.normals.take(partners)) / 2
        normals -= tilts
        kept = np.abs(normals) > 0.95  # both have a normal, and they agree to 36°
        kept &= np.abs(apart) < reach + 0.04 * np.abs(points)
        variances = clouds.variances[second] + clouds.variances.take(partners)
        distances = (apart * normals.conj()).real
        return cls(distances, points - apart / 2 - step, normals, tilts, variances, kept)

    def jacobian(self, normals: Points) -> Array:
        """Return how each distance changes with x, y and turn, shape (pairs, 3, beams)."""
        return np.stack([normals.real, normals.imag, (normals * self.middles.conj()).imag], axis=1)


def match(
    clouds: PointClouds, pairs: Pairs, guess: Array, tolerances: Sequence[float]
) -> tuple[Array, Array, Array]:
    """Return each pair's motion, its covariance, and UNSEEN along what the pair does not show.

    `tolerances` gives, for each iteration, how far the scans may still lie apart, in m.
    """
    motion, noise, unseen = guess.copy(), *np.zeros((2, len(guess), 3, 3))
    for first in range(0, len(guess), _BATCH):
        rows = slice(first, first + _BATCH)
        for tolerance in tolerances:
            found = _Correspondences.of(clouds, pairs[:, rows], motion[rows], 0.1 + 3 * tolerance)
            gradient, noise[rows], unseen[rows] = _normal_equations(found, motion[rows], tolerance)
            motion[rows] -= (noise[rows] @ gradient)[..., 0]
    return motion, noise, unseen


def _normal_equations(
    found: _Correspondences, motion: Array, tolerance: float
) -> tuple[Array, Array, Array]:
    variances = found.variances + tolerance**2
    weights = found.kept / (1 + (found.distances**2 / (12 * variances)) ** 2)
    enough = weights.sum(axis=1, keepdims=True) >= _FEWEST_POINTS
    weights = (weights * enough / variances)[:, None]

    def information(jacobian: Array) -> Array:
        return np.asarray((weights * jacobian) @ jacobian.transpose(0, 2, 1))

    jacobian = found.jacobian(found.normals)
    false = information(found.jacobian(found.tilts))
    false += _SHARED_TILT**2 * information(found.jacobian(1j * found.normals)) + 1e-3 * np.eye(3)
    whiten = np.linalg.inv(np.linalg.cholesky(false))
    ratios, axes = np.linalg.eigh(whiten @ information(jacobian) @ whiten.transpose(0, 2, 1))
    axes, seen = whiten.transpose(0, 2, 1) @ axes, (ratios > _COHERENCE)[:, None]
    noise = (axes * seen / np.maximum(ratios, _COHERENCE)[:, None]) @ axes.transpose(0, 2, 1)
    blind = axes * ~seen / np.linalg.norm(axes, axis=1, keepdims=True)
    onward = _onward(motion)[..., None]
    parts = np.linalg.solve(axes, onward)[..., 0] ** 2
    is_hidden = (parts * ratios * seen[:, 0]).sum(axis=1) < parts.sum(axis=1)
    blind = np.concatenate([blind, onward * is_hidden[:, None, None]], axis=2)
    gradient = (weights * jacobian) @ found.distances[..., None]
    return gradient, noise, UNSEEN * blind @ blind.transpose(0, 2, 1)


def _onward(motion: Array) -> Array:
    """Return the unit vector along which each motion would go on, at a steady curvature."""
    half = motion[:, 2] / 2
    step = (motion[:, 0] + 1j * motion[:, 1]) * np.exp(1j * half) / np.sinc(half / np.pi)
    onward = np.column_stack([step.real, step.imag, motion[:, 2]])
    return np.asarray(onward / (np.linalg.norm(onward, axis=1, keepdims=True) + 1e-12))


def distances(clouds: PointClouds, pairs: Pairs, motion: Array) -> Array:
    """Return how far each usable point lies from its pair's other scan at this motion, in m."""
    found = _Correspondences.of(clouds, pairs, motion, 0.5)
    apart = np.where(found.kept, np.minimum(np.abs(found.distances), _FARTHEST), _FARTHEST)
    return np.asarray(apart[clouds.normals[pairs[1]] != 0])


def rotation_by_correlation(points: Points, pairs: Pairs) -> Array:
    """Return the turn, within a radian, that lines up each pair's ranges best. NaN is no return."""
    bins, known = BEARINGS // 4, ~np.isnan(points)
    profiles = np.full((len(points), bins), np.nan)
    profiles[np.nonzero(known)[0], bearing_bins(points[known]) // 4] = np.log(np.abs(points[known]))
    counts = np.maximum(np.isfinite(profiles).sum(axis=1, keepdims=True), 1)
    spectra = np.fft.rfft(np.nan_to_num(profiles - np.nansum(profiles, 1, keepdims=True) / counts))
    likeness = np.fft.irfft(spectra[pairs[0]] * spectra[pairs[1]].conj(), bins)
    turns = np.fft.fftfreq(bins, 1 / (2 * np.pi))
    return np.asarray(turns[np.argmax(np.where(np.abs(turns) < 1, likeness, -np.inf), axis=1)])
