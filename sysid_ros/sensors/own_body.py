"""Removal of a lidar's returns from the robot itself, which would match as a room at rest."""

from dataclasses import replace

import numpy as np

from sysid_ros.data.sensor_log import ScanTrack
from sysid_ros.sensors.dead_reckoning import OdometrySteps

_BEARINGS = 360
_SCANS = 100
_FARTHEST = 1.0  # m
_STEADY = 0.04  # m between the quartiles of a direction's range


def without_own_body(track: ScanTrack, odometry: OdometrySteps) -> ScanTrack:
    """Return the scans without the near returns that keep their place while the robot moves."""
    progress = odometry.progress(track.times)
    rows = np.searchsorted(progress, np.linspace(progress[0], progress[-1], _SCANS))
    beams = np.arange(track.ranges.shape[1])
    angles = track.angle_min[:, None] + track.angle_increment[:, None] * beams
    bearings = np.rint(angles * (_BEARINGS / (2 * np.pi))).astype(np.intp) % _BEARINGS
    table, known = np.full((_SCANS, _BEARINGS), np.inf), np.isfinite(track.ranges[rows])
    table[np.nonzero(known)[0], bearings[rows][known]] = track.ranges[rows][known]
    counts = np.isfinite(table).sum(axis=0)
    quartiles = (counts * np.array([[0.25], [0.5], [0.75]])).astype(np.intp)
    low, usual, high = np.take_along_axis(np.sort(table, axis=0), quartiles, axis=0)
    is_body = (counts >= _SCANS / 5) & (usual < _FARTHEST) & (high < low + _STEADY)
    if not is_body.any():
        return track
    reach = np.where(is_body, usual + 2 * _STEADY, 0.0)
    reach = np.max([np.roll(reach, shift) for shift in (-1, 0, 1)], axis=0)  # with its edges
    ranges = np.where(track.ranges < reach[bearings], np.float32('nan'), track.ranges)
    return replace(track, ranges=ranges)
