"""Compares the stop zones of Nav2's collision monitor with the robot's stopping distance."""

import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import yaml

from sysid_ros.export.parameter_file import ParameterFile
from sysid_ros.export.text import Note, is_number, quoted, warning
from sysid_ros.motion.calibration import AxisCalibration
from sysid_ros.motion.stopping import longest_stopping_distance


def stop_zone_notes(
    axis: AxisCalibration, user_file: ParameterFile, top_speeds: Iterable[float]
) -> Iterator[Note]:
    """Yield a warning for a monitor whose longest stop zone ends before the robot would."""
    speed = max((one for one in top_speeds if one < math.inf), default=0.0)
    nodes = [user_file.in_force(route) for route in user_file.nodes]
    front = max(_reach(node, 'footprint') or _reach(node, 'robot_radius') for node in nodes)
    for node in nodes if speed else ():
        names = [
            k.rpartition('.')[0]
            for k, v in node.items()
            if k.endswith('.action_type') and v == 'stop'
        ]
        reaches = {
            name: _reach(
                node, f'{name}.radius' if node.get(f'{name}.type') == 'circle' else f'{name}.points'
            )
            for name in names
            if node.get(f'{name}.enabled') is not False
        }
        name = max(reaches, key=reaches.__getitem__, default='')
        stop = longest_stopping_distance(axis, speed)
        if reaches.get(name) and reaches[name] - front < stop < math.inf:
            edge = "the robot's front" if front else 'its centre'
            yield warning(
                f'The stop zone {quoted(name)} is tighter than this robot can meet: it ends '
                f'{reaches[name] - front:.2f} m ahead of {edge}, and a stop from {speed:.3g} m/s '
                f'takes {math.ceil(100 * stop) / 100:.2f} m. Lengthen it, or slow down before it.'
            )


def _reach(node: Mapping[str, Any], key: str) -> float:
    """Return how far ahead a radius or a polygon reaches, or 0 if it is not given as one."""
    value = node.get(key)
    if is_number(value):
        return float(value)  # type: ignore[arg-type]
    # Humble has a flat list of x and y, and later releases a text of pairs.
    with suppress(TypeError, ValueError, yaml.YAMLError):
        points = np.array(yaml.safe_load(value) if isinstance(value, str) else value, float)
        return float(points.reshape(-1, 2)[:, 0].max())
    return 0.0
