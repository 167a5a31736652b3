"""Put a reference sensor's stream on the log's clock, and cut it into the log's segments.

Nothing here changes what the log says of the odometry: a fault becomes the reference's own.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from sysid_ros.data.log import Array, Reference, Segment
from sysid_ros.data.streams import Mask, Stream, complete
from sysid_ros.logs import clock
from sysid_ros.logs.clock import SECOND
from sysid_ros.logs.odometry import body_velocities
from sysid_ros.logs.pose_path import travel
from sysid_ros.logs.records import ReadReport

_GROUPS = (('x', 'y'), ('yaw',))  # each comes from the twist or from the pose as a whole


def stamp_reference(stream: Stream, simulated: bool) -> Stream:
    """Return the messages that have a time, with that time in `received`.

    The sensor has its own clock, whose offset is found just as the odometry's is.
    """
    if not len(stream):
        return stream
    exact = clock.sim_times(stream)
    if simulated and np.median(np.abs(exact - stream.received)) < SECOND:
        stream = replace(stream, received=exact)[clock.inlier_mask(exact)]
        timing = clock.as_received(stream, ReadReport())
    else:
        timing = clock.align(stream, ReadReport())
    return replace(stream[timing.kept], received=timing.times)


def split_reference(stream: Stream, segments: Sequence[Segment]) -> Reference:
    """Cut a stream, timed in ns from the log's start, into the stretches that `segments` cover."""
    times = stream.received / SECOND
    parts = (part for source in _sources(stream, times) for part in _cut(*source, segments))
    axes = tuple({**stream.twist, **stream.pose})
    return Reference(stream.name, axes, tuple(parts))


def _sources(
    stream: Stream, times: Array
) -> Iterator[tuple[Array, dict[str, Array], dict[str, Array]]]:
    """Yield times, velocities and positions for each group of axes that the stream has."""
    twist = stream.twist
    if twist and 'x' in stream.pose:
        twist = body_velocities(stream, times, {}, ReadReport()).velocities
    for group in _GROUPS:
        own = {axis: twist[axis] for axis in group if axis in twist}
        filled = sum(np.count_nonzero(np.nan_to_num(values)) for values in own.values())
        if filled > 0.01 * len(times) or (own and group[0] not in stream.pose):
            # A sensor with noise repeats itself only when it has stalled. One without may do so.
            changed = _changed(own)
            kept = changed | (2 * np.count_nonzero(changed) < len(times))
            yield times[kept], {axis: values[kept] for axis, values in own.items()}, {}
        elif group[0] in stream.pose:
            # Motion capture holds the last pose while it has lost the markers.
            kept = complete(stream.pose) & _changed(stream.pose)
            if np.count_nonzero(kept) < 3:
                still = np.where(complete(stream.pose), 0.0, np.nan)
                yield times, dict.fromkeys(group, still), {}
                continue
            pose = {axis: values[kept] for axis, values in stream.pose.items()}
            velocities, positions = travel(times[kept], pose)
            yield times[kept], {a: velocities[a] for a in group}, {a: positions[a] for a in group}


def _changed(columns: dict[str, Array]) -> Mask:
    """True for the rows that differ from the one before."""
    return np.asarray((np.diff(list(columns.values()), prepend=np.nan) != 0).any(axis=0))


def _cut(
    times: Array,
    velocities: dict[str, Array],
    positions: dict[str, Array],
    segments: Sequence[Segment],
) -> Iterator[Segment]:
    for segment in segments:
        first = int(np.searchsorted(times, segment.times[0]))
        rows = slice(first, int(np.searchsorted(times, segment.times[-1], side='right')))
        if rows.stop - rows.start < 2:
            continue
        own = {axis: values[rows].copy() for axis, values in velocities.items()}
        for axis in positions:
            own[axis][0] = np.nan
        moved = {axis: values[rows] for axis, values in positions.items()}
        yield replace(segment, times=times[rows], velocities=own, positions=moved)
