"""Detect commands outside the range of the data that a model was fitted to."""

from collections.abc import Sequence

import numpy as np

from sysid_ros.bases import ALL_AXES
from sysid_ros.data.log import Array
from sysid_ros.monitoring.blocks import DataBlock
from sysid_ros.motion.calibration import AxisCalibration

_LARGER, _SMALLER = 1.3, 0.5


def has_range_changed(axis: str, earlier: Sequence[DataBlock], later: Sequence[DataBlock]) -> bool:
    """Tell whether the later commands, or their steps, are far larger or smaller than before."""
    if not earlier:
        return False
    old, new = _sizes(axis, earlier), _sizes(axis, later)
    larger = new.max(axis=0) > _LARGER * old.max(axis=0)
    return bool(larger.any() or new[:, 0].max() < _SMALLER * old[:, 0].mean())


def is_extrapolating(
    axis: str, result: AxisCalibration | None, blocks: Sequence[DataBlock]
) -> bool:
    """Tell whether most of the blocks have commands beyond those of a calibration."""
    if not (result and result.envelope):
        return False
    tested, index = result.envelope.command, ALL_AXES.index(axis)
    beyond = [tested.excludes(block.commands[:, index] / _LARGER).any() for block in blocks]
    return bool(sum(beyond) > len(blocks) / 2)


def _sizes(axis: str, blocks: Sequence[DataBlock]) -> Array:
    """Return the largest command and the largest step of each block."""
    levels = (block.commands[:, ALL_AXES.index(axis)] for block in blocks)
    return np.array([(np.abs(a).max(), np.abs(np.diff(a)).max(initial=0.0)) for a in levels])
