"""Tracks of scans, a gyro and joint angles, from their timed samples."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from sysid_ros.data.log import Array
from sysid_ros.data.sensor_log import GyroTrack, JointTrack, Mounting, ScanTrack
from sysid_ros.logs.records import SensorSamples
from sysid_ros.logs.sensors.poses import integral
from sysid_ros.logs.sensors.timeline import TimedValues

_GRAVITY = ((8.0, 11.5), (0.8, 1.2))  # in m/s², or in g as some drivers give it


def scan_track(name: str, timed: TimedValues, mounting: Mounting | None) -> ScanTrack:
    """Return the scans that have their angles and at least one return."""
    geometry, ranges = timed.values[:, :3].astype(float), timed.values[:, 3:]
    kept = np.isfinite(geometry).all(axis=1) & (geometry[:, 1] != 0) & ~np.isnan(ranges).all(axis=1)
    return ScanTrack(
        name=name,
        times=timed.times[kept],
        shift=timed.shift,
        frame=timed.frame,
        ranges=ranges[kept].astype(np.float32, copy=False),
        angle_min=geometry[kept, 0],
        angle_increment=geometry[kept, 1],
        time_increment=geometry[kept, 2],
        mounting=mounting,
    )


def gyro_track(name: str, timed: TimedValues, mounting: Mounting | None) -> GyroTrack:
    """Return the rate about the vertical. It is empty if that never changes."""
    vertical = _vertical(timed.values[:, 3:], mounting)
    direction = np.array([0.0, 0.0, 1.0]) if vertical is None else vertical
    axis = int(np.argmax(np.abs(direction)))
    sign = 1 if direction[axis] > 0 else -1
    # A gyro of one axis may leave the others NaN.
    kept = np.isfinite(timed.values[:, axis])
    rates = np.nan_to_num(timed.values[:, :3]) @ direction * sign
    kept &= np.diff(rates[kept]).any()
    return GyroTrack(
        name=name,
        times=timed.times[kept],
        shift=timed.shift,
        frame=timed.frame,
        rates=rates[kept],
        axis='xyz'[axis],
        up=0 if vertical is None else sign,
        mounting=mounting,
    )


def _vertical(accelerations: Array, mounting: Mounting | None) -> Array | None:
    """The unit vector that points up, in the sensor's frame."""
    if mounting:
        roll, pitch = mounting.pose[3:5]
        level = math.cos(pitch)
        return np.array([-math.sin(pitch), level * math.sin(roll), level * math.cos(roll)])
    known = accelerations[np.isfinite(accelerations).all(axis=1)]
    mean = known.sum(axis=0) / max(len(known), 1)
    size = float(np.linalg.norm(mean))
    return mean / size if any(low < size < high for low, high in _GRAVITY) else None


def by_joint(groups: Sequence[SensorSamples]) -> dict[str, SensorSamples]:
    """Return each joint's rows of position and velocity, from messages with any sets of names.

    Of the sets that have a joint, those in which it never moves give way to the others:
    joint_state_publisher repeats zeros on the topic of the real driver.
    """
    sets: dict[tuple[str, ...], list[SensorSamples]] = {}
    for group in groups:
        sets.setdefault(group.names, []).append(group)
    parts: dict[str, list[SensorSamples]] = {}
    for names, own in sets.items():
        joined = SensorSamples.join(own)
        for place, name in enumerate(names):
            values = joined.values[:, place :: len(names)]
            parts.setdefault(name, []).append(replace(joined, values=values))
    return {
        name: SensorSamples.join([part for part in own if _varies(part.values)] or own)
        for name, own in parts.items()
    }


def _varies(values: Array) -> bool:
    return bool(len(values) and (np.fmax.reduce(values) > np.fmin.reduce(values)).any())


def joint_track(name: str, joints: Mapping[str, TimedValues]) -> JointTrack | None:
    """Return the angles at the times of a wheel. Joints from other messages are interpolated."""
    series = {
        joint: own for joint, timed in joints.items() if len((own := _angles(timed)).times) > 1
    }
    if not series:
        return None

    def rank(joint: str) -> tuple[bool, bool, int]:
        return _varies(series[joint].values), 'wheel' in joint.lower(), len(series[joint].times)

    lead = series[max(series, key=rank)]
    angles = {
        joint: own.values
        if np.array_equal(own.times, lead.times)
        else np.interp(lead.times, own.times, np.unwrap(own.values))
        for joint, own in series.items()
    }
    return JointTrack(
        name=name, times=lead.times, shift=lead.shift, frame=lead.frame, angles=angles
    )


def _angles(timed: TimedValues) -> TimedValues:
    """A joint's finite positions or, if only its velocity shows motion, the integral of that."""
    positions, velocities = timed.values.T
    if _varies(positions) or not np.nan_to_num(velocities).any():
        kept = np.isfinite(positions)
        return replace(timed, times=timed.times[kept], values=positions[kept])
    kept = np.isfinite(velocities)
    times = timed.times[kept]
    return replace(timed, times=times, values=integral(times, velocities[kept]))
