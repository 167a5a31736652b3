"""Pose tracks: the odometry, a reference, and the pose that a localiser's transform implies."""

import re
from dataclasses import replace
from typing import Literal

import numpy as np

from sysid_ros.bases.planar import AXES
from sysid_ros.data.log import Array
from sysid_ros.data.sensor_log import PoseTrack
from sysid_ros.data.streams import Stream
from sysid_ros.logs.bags.cdr import yaw_from_quaternion
from sysid_ros.logs.records import SensorSamples, Topic
from sysid_ros.logs.sensors.timeline import TimedValues
from sysid_ros.messages import POSE_WITH_COVARIANCE

_FILTER_WORDS = re.compile('filtered|[eu]kf|fused|combined', re.IGNORECASE)
_LOCALISER_WORDS = re.compile(
    'mcl|slam|locali[sz]|rtabmap|cartographer|tracked_pose', re.IGNORECASE
)


def motion_samples(stream: Stream, frame: str = '') -> SensorSamples:
    """Return rows of x, y and yaw, with the velocities of those after them, and NaN for none."""
    absent = np.full(len(stream), np.nan)
    columns = [part.get(axis, absent) for part in (stream.pose, stream.twist) for axis in AXES]
    return SensorSamples(stream.order, stream.received, stream.stamps, np.array(columns).T, frame)


def integral(times: Array, rates: Array) -> Array:
    """Integrate from zero by the trapezoidal rule."""
    return np.append(0.0, np.cumsum((rates[1:] + rates[:-1]) / 2 * np.diff(times)))[: len(times)]


def odometry_track(name: str, timed: TimedValues) -> PoseTrack:
    """Return the poses of `motion_samples`. Without one that changes, the twist is integrated."""
    times, poses, twists = timed.times, timed.values[:, :3], timed.values[:, 3::2]
    posed, twisted = np.isfinite(poses).all(axis=1), np.isfinite(twists).all(axis=1)
    moves = bool(((poses != poses[np.argmax(posed)]).any(axis=1) & posed).any())
    has_twist = twisted.mean() > 0.5 and (not moves or bool(twists[twisted].any()))
    integrated = has_twist and not moves
    kept = twisted if integrated else posed & twisted if has_twist else posed
    if not kept.all():
        times, poses, twists = times[kept], poses[kept], twists[kept]
    if integrated:
        yaw = integral(times, twists[:, 1])
        world = (twists[:, 0] + 1j * np.nan_to_num(timed.values[kept, 4])) * np.exp(1j * yaw)
        poses = np.column_stack([integral(times, world.real), integral(times, world.imag), yaw])
    return PoseTrack(
        name=name,
        times=times,
        shift=timed.shift,
        frame=timed.frame,
        poses=poses,
        twists=twists if has_twist else None,
    )


def reference_track(topic: Topic, timed: TimedValues) -> PoseTrack:
    """Return a reference's poses, as `odometry_track` does, without those that only repeat."""
    track = odometry_track(topic.name, timed)
    return without_repeats(replace(track, twists=None, leans=_leaning(topic)))


def without_repeats(track: PoseTrack) -> PoseTrack:
    """Leave out each pose that equals the one before, as from a tracker that lost its markers."""
    kept = np.diff(track.poses, axis=0, prepend=np.nan).any(axis=1)
    return replace(track, times=track.times[kept], poses=track.poses[kept])


def _leaning(topic: Topic) -> Literal['', 'localiser', 'filter']:
    # slam_toolbox calls its topic just `pose`.
    is_slam = topic.type == POSE_WITH_COVARIANCE.name and topic.name.split('/')[-1] == 'pose'
    if _FILTER_WORDS.search(topic.name):
        return 'filter'
    return 'localiser' if is_slam or _LOCALISER_WORDS.search(topic.name) else ''


def localised_track(name: str, transform: TimedValues, odometry: PoseTrack) -> PoseTrack:
    """Return the base's pose in the map at each moment when the map to odom transform changes."""
    yaw = yaw_from_quaternion(*transform.values[:, 3:].T)
    planar = np.column_stack([transform.values[:, :2], yaw])
    finite = np.isfinite(planar).all(axis=1)
    times, planar = transform.times[finite], planar[finite]
    kept = np.diff(planar, axis=0, prepend=planar[:1]).any(axis=1)
    kept &= (times >= odometry.times[0]) & (times <= odometry.times[-1])
    times, planar = times[kept], planar[kept]
    columns = (*odometry.poses.T[:2], np.unwrap(odometry.poses[:, 2]))
    x, y, heading = (np.interp(times, odometry.times, column) for column in columns)
    turned = (x + 1j * y) * np.exp(1j * planar[:, 2])
    poses = planar + np.column_stack([turned.real, turned.imag, heading])
    return PoseTrack(name=name, times=times, frame=transform.frame, poses=poses, leans='localiser')
