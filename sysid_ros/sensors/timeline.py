"""Lay several stretches of sensor data one after another in time, as one log with gaps."""

from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any, TypeVar

import numpy as np

from sysid_ros.data.sensor_log import SensorLog, Track
from sysid_ros.verdict import Check, Verdict

T = TypeVar('T', bound=Track)

_TRACKS = ('odometry', 'joints', 'scans', 'gyro', 'reference')
_PAUSE = 10.0  # s, longer than any time offset or pair of scans
_FEWEST_SAMPLES = 5


def join(logs: Sequence[SensorLog]) -> SensorLog:
    """Return one log. Of each kind of track, it has those that share the name of the first."""
    placed: dict[str, list[Any]] = {name: [] for name in _TRACKS}
    free = 0.0
    for log in logs:
        tracks = {name: getattr(log, name) for name in _TRACKS}
        tracks = {k: one for k, one in tracks.items() if one and len(one.times) >= _FEWEST_SAMPLES}
        shift = free - min((track.times[0] for track in tracks.values()), default=0.0)
        for name, track in tracks.items():
            free = max(free, track.times[-1] + shift + _PAUSE)
            if not placed[name] or track.name == placed[name][0].name:
                placed[name].append(replace(track, times=track.times + shift))
    findings = [check for log in logs for check in log.findings]
    if len({scans.mounting for scans in placed['scans']} - {None}) > 1:
        detail = "The lidar's transform differs between the logs. Fit those of one set-up together."
        findings.append(Check('logs', Verdict.WARN, detail))
    return SensorLog(
        **{name: _join_tracks(parts) if parts else None for name, parts in placed.items()},
        base_frame=logs[0].base_frame,
        findings=tuple(dict.fromkeys(findings)),
    )


def _join_tracks(parts: Sequence[T]) -> T:
    values = {one.name: [getattr(part, one.name) for part in parts] for one in fields(parts[0])}
    return replace(parts[0], **{name: _concatenate(own) for name, own in values.items()})


def _concatenate(values: Sequence[Any]) -> Any:
    """Join arrays, padded with NaN, or the arrays that mappings share. Else take the first."""
    first = values[0]
    if isinstance(first, dict):
        shared = (key for key in first if all(key in one for one in values))
        return {key: _concatenate([one[key] for one in values]) for key in shared}
    if not isinstance(first, np.ndarray) or len(values) == 1:
        return first
    if any(one is None for one in values):
        return None
    if first.ndim == 2:
        width = max(one.shape[1] for one in values)
        pads = [((0, 0), (0, width - one.shape[1])) for one in values]
        values = [
            np.pad(a, pad, constant_values=np.nan) for a, pad in zip(values, pads, strict=True)
        ]
    return np.concatenate(values)
