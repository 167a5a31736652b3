"""Odometry, wheel angles and outside measures of one stretch of driving, on one clock."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from sysid_ros.verdict import Check

Array = NDArray[np.float64]


@dataclass(frozen=True)
class Mounting:
    """A sensor's logged transform. Each pose is x, y, z, roll, pitch and yaw, as in a URDF.

    Attributes:
        pose: In the base's frame.
        parent: The frame that the sensor's own joint hangs from.
        origin: In that frame.
    """

    pose: tuple[float, ...]
    parent: str
    origin: tuple[float, ...]

    @property
    def upside_down(self) -> bool:
        """Whether the sensor's z points down."""
        return math.cos(self.pose[3]) * math.cos(self.pose[4]) < 0


@dataclass(frozen=True, eq=False, kw_only=True)
class Track:
    """The samples of one topic. All values are finite, unless a subclass says otherwise.

    Attributes:
        name: The topic, or the columns of a table.
        times: Seconds on the clock of the odometry's stamps, rising strictly, shape (n,).
        shift: The seconds that were added to the stamps because they are on another clock.
        frame: The header's `frame_id`, without a leading slash.
    """

    name: str
    times: Array
    shift: float = 0.0
    frame: str = ''


@dataclass(frozen=True, eq=False, kw_only=True)
class PoseTrack(Track):
    """Planar poses in a fixed frame.

    Attributes:
        poses: x, y and yaw, shape (n, 3). The yaw may wrap.
        twists: Of the odometry, if it has them: the reported x and yaw rate, shape (n, 2).
        leans: How a reference depends on the wheels. A `localiser`, such as AMCL, predicts with
            them between its corrections. A `filter`, such as an EKF, takes its speed from them.
    """

    poses: Array
    twists: Array | None = None
    leans: Literal['', 'localiser', 'filter'] = ''


@dataclass(frozen=True, eq=False, kw_only=True)
class JointTrack(Track):
    """Joint angles in rad, by name, each of shape (n,). They may wrap."""

    angles: Mapping[str, Array]


@dataclass(frozen=True, eq=False, kw_only=True)
class GyroTrack(Track):
    """The rate of turn about the vertical.

    Attributes:
        rates: As logged, shape (n,), with the sign of the sensor's own `axis`.
        axis: The sensor's axis that is nearest to the vertical.
        up: 1 if that axis points up, and -1 if down: by the transform, else by gravity. Else 0.
    """

    rates: Array
    axis: str = 'z'
    up: int = 0
    mounting: Mounting | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class ScanTrack(Track):
    """2D laser scans. `times` are those of each scan's first beam.

    Attributes:
        ranges: Shape (n, beams). NaN where there is no return, and after a shorter scan's end.
        angle_min: Shape (n,), as are `angle_increment` and `time_increment`.
    """

    ranges: NDArray[np.float32]
    angle_min: Array
    angle_increment: Array
    time_increment: Array
    mounting: Mounting | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class SensorLog:
    """One stretch of a log, within which time never jumps back. It may have gaps.

    It has `odometry` or `joints`, and at least one outside measure or finding. Times count from
    any moment near its start.

    Attributes:
        base_frame: The odometry's `child_frame_id`.
        findings: What the reader has to say about the sensors.
    """

    odometry: PoseTrack | None = None
    joints: JointTrack | None = None
    scans: ScanTrack | None = None
    gyro: GyroTrack | None = None
    reference: PoseTrack | None = None
    base_frame: str = ''
    findings: tuple[Check, ...] = field(default=())
