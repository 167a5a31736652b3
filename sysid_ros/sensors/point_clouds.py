"""Laser scans as points with surface normals, many scans at a time."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import correlate1d

from sysid_ros.data.sensor_log import Array
from sysid_ros.sensors.dead_reckoning import Mask, Points

BEARINGS = 1024
_HALF_WINDOWS = (1, 2, 4, 8)  # neighbours on each side from which a normal may be taken
_LEAST_NOISE = 0.002  # m
_GRAZING = 0.2  # cosine of the flattest incidence that is trusted
_VAGUEST_NORMAL = 0.35  # rad


@dataclass(frozen=True, eq=False)
class PointClouds:
    """The returns of each scan in a row, in the frame of the sensor at the middle of its sweep.

    Attributes:
        points: Shape (scans, beams).
        normals: Of unit length and facing the sensor; zero for a point that is not to be used.
        variances: Of each point along its normal.
        nearest: For each scan and each of BEARINGS directions, the usable point that is nearest,
            as an index into the flattened arrays.
    """

    points: Points
    normals: Points
    variances: Array
    nearest: NDArray[np.intp]

    @classmethod
    def of(cls, points: Points, noise: Array) -> 'PointClouds':
        """Build them from points, NaN where a beam has no return, and each one's range noise."""
        # The missing beams go last, so that a window spans them.
        order = np.argsort(np.isnan(points), axis=1, kind='stable')
        counts = np.count_nonzero(~np.isnan(points), axis=1)[:, None]
        points, noise = np.take_along_axis(points, order, 1), np.take_along_axis(noise, order, 1)
        places = np.arange(points.shape[1])
        points = np.where(places < counts, points, 1.0)
        noise = np.where(places < counts, np.maximum(noise, _LEAST_NOISE), 1.0)
        normals = _normals(points, noise, np.minimum(places, counts - 1 - places))
        facing = -(normals * points.conj()).real / np.abs(points)
        normals *= np.sign(facing) * (np.abs(facing) > _GRAZING)
        variances = noise**2 * (facing**2 + 0.25)
        return cls(points, normals, variances, _nearest_by_bearing(points, normals != 0))


def bearing_bins(points: Points) -> NDArray[np.intp]:
    """Return which of BEARINGS directions each point lies in."""
    turns = np.angle(points.astype(np.complex64)) * np.float32(BEARINGS / (2 * np.pi))
    return np.asarray((turns + BEARINGS).astype(np.intp) & (BEARINGS - 1))


def range_noise(ranges: Array) -> Array:
    """Return the noise of each range, from the second differences of all at a similar range."""
    some = ranges[:: 1 + len(ranges) // 50]
    bends, middles = np.abs(np.diff(some, 2, axis=1)), some[:, 1:-1]
    known = np.isfinite(bends)
    if np.count_nonzero(known) < 40:
        return np.full(ranges.shape, 0.01)
    groups = np.array_split(np.argsort(middles[known]), 4)
    at = [np.median(middles[known][group]) for group in groups]
    # The lower quartile is safe from edges. Ranges in whole centimetres may make it zero.
    sizes = [bends[known][group] for group in groups]
    noise = [
        max(np.percentile(one, 25) / 0.319, np.sort(one)[: len(one) * 3 // 4].mean() / 0.514)
        for one in sizes
    ]
    return np.asarray(np.interp(ranges, at, noise) / np.sqrt(6))


def _normals(points: Points, noise: Array, room: NDArray[np.intp]) -> Points:
    """Return each point's normal from the widest window round it that is straight, or else zero.

    A window is symmetric, so a point's own noise does not enter its normal.
    """
    normals, squares = np.zeros_like(points), points * points
    sizes = np.abs(squares)
    for half in _HALF_WINDOWS:
        offsets = np.arange(-half, half + 1.0)
        even = np.full(len(offsets), 1 / len(offsets))
        along, mean = correlate1d(points, offsets), correlate1d(points, even)
        length = np.abs(along)
        along /= length + 1e-12
        spread = correlate1d(sizes, even) - np.abs(mean) ** 2
        stretch = (correlate1d(squares, even) - mean * mean) * (along * along).conj()
        straight = (spread - stretch.real) / 2 < (1 + 2 / np.sqrt(half)) * noise**2
        sharp = noise * np.linalg.norm(offsets) < _VAGUEST_NORMAL * length
        np.copyto(normals, 1j * along, where=straight & sharp & (room >= half))
    return normals


def _nearest_by_bearing(points: Points, usable: Mask) -> NDArray[np.intp]:
    owners = np.full((len(points), BEARINGS), -1)
    owners[np.nonzero(usable)[0], bearing_bins(points[usable])] = np.flatnonzero(usable)
    bins = np.arange(BEARINGS)
    before = np.maximum.accumulate(np.where(owners >= 0, bins, -BEARINGS), axis=1)
    after = np.minimum.accumulate(np.where(owners >= 0, bins, 2 * BEARINGS)[:, ::-1], axis=1)[
        :, ::-1
    ]
    # Ties go to alternate sides, so that no direction is favoured.
    chosen = np.where(2 * bins - before - after < bins % 2, before, after)
    nearest = np.take_along_axis(owners, np.clip(chosen, 0, BEARINGS - 1), axis=1)
    return np.where(nearest >= 0, nearest, np.arange(len(points))[:, None] * points.shape[1])
