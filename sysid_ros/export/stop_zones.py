"""Compares the stop zones of Nav2's collision monitor with the robot's stopping distance."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import yaml

from sysid_ros.export.parameter_file import ParameterFile
from sysid_ros.export.text import Note, Value, is_number, quoted, warning
from sysid_ros.motion.calibration import AxisCalibration
from sysid_ros.motion.stopping import longest_stopping_distance


class StopZone(NamedTuple):
    """A zone of the collision monitor, the parameter of its size, and how far ahead it reaches."""

    name: str
    key: str
    reach: float


def stop_zone_notes(
    axis: AxisCalibration, user_file: ParameterFile, top_speeds: Iterable[float]
) -> Iterator[Note]:
    """Yield a warning for a monitor whose longest stop zone ends before the robot would."""
    speed = max((one for one in top_speeds if one < math.inf), default=0.0)
    nodes = [user_file.in_force(route) for route in user_file.nodes]
    front = front_of(nodes)
    for zone in filter(None, map(longest_zone, nodes if speed else ())):
        if zone.reach - front < (stop := longest_stopping_distance(axis, speed)) < math.inf:
            edge = "the robot's front" if front else 'its centre'
            yield warning(
                f'The stop zone {quoted(zone.name)} is tighter than this robot can meet: it ends '
                f'{zone.reach - front:.2f} m ahead of {edge}, and a stop from {speed:.3g} m/s '
                f'takes {math.ceil(100 * stop) / 100:.2f} m. Lengthen it, or slow down before it.'
            )


def front_of(nodes: Sequence[Mapping[str, Any]]) -> float:
    """Return how far the robot reaches ahead of its centre, by the costmaps, or else 0."""
    return max((_reach(n, 'footprint') or _reach(n, 'robot_radius') for n in nodes), default=0.0)


def longest_zone(node: Mapping[str, Any]) -> StopZone | None:
    """Return the stop zone of a collision monitor that reaches farthest, if it has one."""
    return max(_zones(node, 'stop'), key=lambda zone: zone.reach, default=None)


def slowdown(node: Mapping[str, Any], reach: float) -> float:
    """Return the share of its speed that a monitor leaves the robot, by zones that reach so far."""
    zones = (zone for zone in _zones(node, 'slowdown') if zone.reach >= reach)
    ratios = (node.get(f'{zone.name}.slowdown_ratio', 0.5) for zone in zones)
    return min((one for one in ratios if is_number(one) and 0 < one < 1), default=1.0)


def _zones(node: Mapping[str, Any], action: str) -> Iterator[StopZone]:
    """Yield the zones of fixed size that are in use, have this action, and lie ahead."""
    for name, _, last in (key.rpartition('.') for key, value in node.items() if value == action):
        key = f'{name}.radius' if node.get(f'{name}.type') == 'circle' else f'{name}.points'
        is_listed = not isinstance(listed := node.get('polygons'), list) or name in listed
        is_used = last == 'action_type' and is_listed and node.get(f'{name}.enabled') is not False
        if is_used and (reach := _reach(node, key)) > 0:
            yield StopZone(name, key, reach)


def lengthened(reach: float, node: Mapping[str, Any]) -> dict[str, Value]:
    """Return a monitor's longest stop zone with its front moved out to `reach`, if it is short."""
    zone, reach = longest_zone(node), math.ceil(100 * reach) / 100
    if not zone or zone.reach >= reach:
        return {}
    if is_number(old := node[zone.key]):
        return {zone.key: reach}
    points = _points(old)
    points[points[:, 0] > zone.reach / 2, 0] += reach - zone.reach
    points = points.round(3)
    return {zone.key: str(points.tolist()) if isinstance(old, str) else points.ravel().tolist()}


def _reach(node: Mapping[str, Any], key: str) -> float:
    """Return how far ahead a radius or a polygon reaches, or 0 if it is not given as one."""
    value = node.get(key)
    if is_number(value):
        return float(value)  # type: ignore[arg-type]
    with suppress(TypeError, ValueError, yaml.YAMLError):
        return float(_points(value)[:, 0].max())
    return 0.0


def _points(value: Any) -> np.ndarray:
    """Humble has a flat list of x and y, and later releases a text of pairs."""
    return np.array(yaml.safe_load(value) if isinstance(value, str) else value, float).reshape(
        -1, 2
    )
