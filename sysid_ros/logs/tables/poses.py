"""Convert the columns of a pose to x and y in metres and a heading in radians."""

import math

import numpy as np

from sysid_ros.data.log import Array
from sysid_ros.data.streams import Stream, complete
from sysid_ros.errors import InputError
from sysid_ros.logs.bags.cdr import yaw_from_quaternion
from sysid_ros.logs.clock import SECOND
from sysid_ros.logs.tables.columns import ColumnGroup, Table
from sysid_ros.logs.tables.steering import HEADING
from sysid_ros.logs.tables.units import ANGLES, LENGTHS
from sysid_ros.text import shortened

_FASTEST_TURN = 15.0  # rad/s; a robot that seems to turn faster has its heading in degrees
_SPAN = 0.2  # s over which the direction of travel is taken


def planar_pose(table: Table, group: ColumnGroup, values: dict[int, Array]) -> dict[str, Array]:
    """Return x, y and yaw from the values by place, or nothing if the group has no pose."""
    if not group.pose:
        return {}
    parts = {key: values[place] for key, place in group.pose.items()}
    pose = {key: parts[key] for key in 'xy'}
    if not group.topic:
        pose = {key: pose[key] * LENGTHS.get(table.units[group.pose[key]], 1.0) for key in pose}
    if 'yaw' in parts:
        return pose | {'yaw': parts['yaw'] * ANGLES.get(table.units[group.pose['yaw']], 1.0)}
    x, y, z, w = (parts.get(f'q{part}', np.zeros(1)) for part in 'xyzw')
    return pose | {'yaw': yaw_from_quaternion(x, y, z, w)}


def check_heading(table: Table, group: ColumnGroup, measured: Stream) -> None:
    """Refuse a heading that states no unit, if the motion shows that it is in degrees."""
    if 'yaw' in group.pose:
        place, parts = group.pose['yaw'], measured.pose
    elif HEADING in group.twist:
        place, parts = group.twist[HEADING].places[0], {'yaw': measured.twist[HEADING]}
    else:
        return
    rows = complete(parts)
    if table.units[place] in ANGLES or np.count_nonzero(rows) < 10:
        return
    heading, times = parts['yaw'][rows], measured.received[rows] / SECOND
    if np.abs(heading).max() < 2.01 * math.pi or (step := np.median(np.diff(times))) <= 0:
        return
    turns = np.abs((np.diff(heading) + 180) % 360 - 180)
    in_degrees = np.quantile(turns, 0.9) > _FASTEST_TURN * step
    if 'x' in parts:
        every = max(1, min(round(_SPAN / step), len(times) // 5))
        travel = np.diff((parts['x'] + 1j * parts['y'])[rows][::every])
        degrees, radians = (_agreement(travel, k * heading[::every]) for k in (math.pi / 180, 1))
        in_degrees = degrees > radians + 0.2 or (in_degrees and radians < 0.5)
    if in_degrees:
        name = shortened(table.names[place])
        raise InputError(
            f'{name} in {table.path} seems to be in degrees. State its unit in the header or with '
            f"--columns, as in '{name} [deg]' or '{name} [rad]'."
        )


def _agreement(travel: Array, heading: Array) -> float:
    """How well a heading gives the line of travel, forward or backward: from 0 to 1."""
    lengths = np.abs(travel)
    aside = np.angle(travel) - heading[:-1]
    return float(np.abs(np.sum(lengths * np.exp(2j * aside))) / (lengths.sum() or 1.0))
