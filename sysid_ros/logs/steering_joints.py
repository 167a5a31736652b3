"""Tell from a bag's topics which drive its robot has, and read a car's steering joints."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import replace

import numpy as np

from sysid_ros.bases.car import STEER
from sysid_ros.bases.drives import ACKERMANN, drive_by_name
from sysid_ros.data.log import Array
from sysid_ros.data.streams import Stream
from sysid_ros.logs.bags.bag import Bag, read_bag
from sysid_ros.logs.bags.cdr_fields import decode_fields
from sysid_ros.logs.records import Batch, ReadReport, SensorSamples, Topic
from sysid_ros.text import join_words

_LONGEST_GAP = 0.25  # s between two joint states, over which nothing is interpolated


class _NoSteeringError(Exception):
    """The first messages name no steering joint, so the rest of the bag need not be read."""


def with_steering_joints(
    bag: Bag, commands: Stream, odometry: Stream, joints: Topic | None, report: ReadReport
) -> Stream:
    """Return the odometry, with a car's steering angle if it was logged. Note `base` if it shows.

    Two steering joints show a car. A tricycle has one, and a base with more can move sideways.
    """
    base = ACKERMANN if STEER in commands.twist else drive_by_name((commands.name, odometry.name))
    may_be_car = base == ACKERMANN or (not base and _never_spins(commands))
    found = _read(bag, joints) if joints and may_be_car else {}
    base = base or (ACKERMANN if len(found) == 2 else None)
    if base:
        report.origin['base'] = base
    if base != ACKERMANN or not 0 < len(found) < 3:
        return odometry
    angles = [_at_times_of(odometry, samples) for samples in found.values()]
    if not all(np.isfinite(one).mean() > 0.5 and np.nanstd(one) > 0 for one in angles):
        return odometry
    report.origin['steering_joints'] = list(found)
    report.inform('topics', f'The steering angle is that of {join_words(found)}.', STEER)
    return replace(odometry, twist={**odometry.twist, STEER: _centre_angle(angles[0], angles[-1])})


def _never_spins(commands: Stream) -> bool:
    none = np.zeros(len(commands))
    x, y, yaw = (commands.twist.get(axis, none) != 0 for axis in ('x', 'y', 'yaw'))
    return bool(not y.any() and np.count_nonzero(yaw & ~x) < 0.2 * np.count_nonzero(yaw))


def _read(bag: Bag, topic: Topic) -> dict[str, SensorSamples]:
    parts: dict[str, list[SensorSamples]] = defaultdict(list)

    def take(batch: Batch) -> None:
        for field, samples in decode_fields(batch):
            kind, _, name = field.rstrip(']').partition('[')
            # A steering wheel turns many times as far as the road wheels.
            if kind == 'position' and 'steer' in name.lower() and 'steering_wheel' not in name:
                parts[name].append(samples)
        if not parts:
            raise _NoSteeringError

    with suppress(_NoSteeringError):
        read_bag(bag.path, topic.__eq__, ReadReport(), take=take)
    return {name: SensorSamples.join(own) for name, own in sorted(parts.items())}


def _at_times_of(odometry: Stream, joint: SensorSamples) -> Array:
    """Interpolate a joint by the stamps if both are on one clock, or else by the receive times."""
    lags = [np.median(one.received - one.stamps) for one in (odometry, joint)]
    by_stamps = odometry.stamps.all() and joint.stamps.all() and abs(lags[0] - lags[1]) < 0.5e9
    wanted, known = (one.stamps if by_stamps else one.received for one in (odometry, joint))
    wanted, known = (wanted - known[0]) / 1e9, (known - known[0]) / 1e9
    if len(known) < 2 or (np.diff(known) < -_LONGEST_GAP).any():  # time jumps back
        return np.full(len(odometry), np.nan)
    known = np.maximum.accumulate(known)
    gaps = np.diff(known)[np.clip(np.searchsorted(known, wanted) - 1, 0, len(known) - 2)]
    angles = np.interp(wanted, known, joint.values[:, 0], np.nan, np.nan)
    return np.where((gaps < _LONGEST_GAP) & (np.abs(angles) < np.pi / 2), angles, np.nan)


def _centre_angle(left: Array, right: Array) -> Array:
    """Return the angle of a wheel midway between two: its cotangent is the mean of theirs."""
    one, two = np.tan(left), np.tan(right)
    with np.errstate(all='ignore'):
        return np.where(one * two > 0, np.arctan(2 * one * two / (one + two)), (left + right) / 2)
