"""`read_log`: read files into streams, assemble each log, screen it, and merge the logs."""

import os
from collections.abc import Iterable
from copy import deepcopy
from functools import partial
from typing import TYPE_CHECKING

from sysid_ros.data.log import Log
from sysid_ros.data.streams import Streams
from sysid_ros.errors import InputError
from sysid_ros.logs.merging import merge
from sysid_ros.logs.reader import distinct_files, read_streams
from sysid_ros.logs.records import ReadReport
from sysid_ros.logs.segments import assemble
from sysid_ros.logs.tables.headerless import ColumnNames
from sysid_ros.motion.screening import screen

if TYPE_CHECKING:
    from sysid_ros.motion.calibration import Calibration

__all__ = ['read_log']


def read_log(
    *paths: str | os.PathLike[str],
    cmd_topic: str | None = None,
    odom_topic: str | None = None,
    applied_topic: str | None = None,
    reference_topic: str | None = None,
    time: str | None = None,
    command: str | None = None,
    velocity: str | None = None,
    velocity_source: str | None = None,
    like: 'Calibration | None' = None,
    keep_disturbances: bool | None = None,
    scan_topic: str | None = None,
    imu_topic: str | None = None,
    joints_topic: str | None = None,
    odometry: bool | None = None,
    columns: ColumnNames | None = None,
) -> Log:
    """Read bags and tables as one log, in the order given. The input is never changed.

    Args:
        paths: Each is a bag's folder, its metadata.yaml or one of its files; the folder of a
            calibration run; a table; the output of `ros2 topic echo`; or a log of WPILib. A table
            of commands goes with one of velocities or poses.
        cmd_topic: The topic of the commands. By default the run's own, or the evident one.
        odom_topic: The same for the odometry.
        applied_topic: What reached the base after a mux or a smoother. If given, it is the command.
        reference_topic: A bag's outside measure of the motion. By default the run's own, or none.
        time: A table's column of time, perhaps with its unit: `t [ms]`. By default the evident one.
        command: A table's column of commands, or a product of columns: `a*b`. It becomes axis x.
            In a bag, any number of a message as `TOPIC:FIELD`.
        velocity: Likewise for the measurement, such as `/joint_states:velocity[wheel]`.
        velocity_source: 'twist' or 'pose' of the odometry, or 'auto' for the one that the evidence
            supports. By default the run's own, or 'auto'.
        like: A calibration that the log will be compared with. If it was fitted to the twist, so
            is the log read, unless `velocity_source` is given.
        keep_disturbances: Leave stalls and takeovers in the log, as the monitor needs them. By
            default they are cut out, except within `keeping_disturbances()`.
        scan_topic: A bag's LaserScan topic. By default the run's own, or the evident one.
        imu_topic: The same for an Imu.
        joints_topic: The same for the JointState of the wheels.
        odometry: Fill `Log.sensors`, from which the wheels and sensors are calibrated. A log with
            an outside measure then needs no commands. By default the run's setting, or True.
        columns: The names of a table's columns, such as `'time,cmd_x,vel_x'`, with `_` for one to
            leave out. For several tables, a list with one such entry for each, in order.

    Raises:
        InputError: A log cannot be read, lacks measurements, or has neither commands nor an
            outside measure.
    """
    if velocity_source not in (None, 'auto', 'twist', 'pose'):
        raise InputError(f'velocity_source is {velocity_source!r}. Give auto, twist or pose.')
    report = ReadReport()
    streams: Iterable[Streams] = read_streams(
        *distinct_files(paths, report),
        cmd_topic=cmd_topic,
        odom_topic=odom_topic,
        applied_topic=applied_topic,
        reference_topic=reference_topic,
        time=time,
        command=command,
        velocity=velocity,
        scan_topic=scan_topic,
        imu_topic=imu_topic,
        joints_topic=joints_topic,
        odometry=odometry,
        columns=columns,
    )

    def screened(log: Log) -> Log:
        return screen(log, keep_disturbances=keep_disturbances)

    def build(source: str | None) -> Log:
        # With `map`, one log's streams are freed before the next is read.
        logs = list(map(screened, map(partial(assemble, velocity_source=source), streams)))
        log = merge(logs, deepcopy(report))
        # A log in which the robot never moves shows as a stall only beside the others.
        return screened(log) if len(logs) > 1 else log

    if velocity_source or like is None or not _was_fitted_to_twist(like):
        return build(velocity_source)
    streams = list(streams)
    log = build(None)
    # 'twist' cannot be asked for at once: it refuses odometry that leaves its twist empty.
    chose_pose = any('velocity_source' in one for one in log.origins)
    return build('twist') if chose_pose else log


def _was_fitted_to_twist(calibration: 'Calibration') -> bool:
    from sysid_ros.motion.calibration import Calibration, axes_by_pose

    if not isinstance(calibration, Calibration):
        raise InputError('like is no Calibration. Give what fit or load returns.')
    noises = [axis.noise for axis in calibration.axes.values() if axis.noise]
    return not axes_by_pose(calibration) and all(noise.pose is None for noise in noises)
