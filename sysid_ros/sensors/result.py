"""The `odometry` and `sensors` sections of a calibration, and their form in calibration.yaml."""

from collections.abc import Callable
from dataclasses import MISSING, dataclass, fields
from typing import Any, TypeVar, get_args

from sysid_ros.data.estimate import Estimate, read_interval
from sysid_ros.data.fields import DocumentReader, read_check, to_plain
from sysid_ros.data.sensor_log import Mounting
from sysid_ros.verdict import Check, Verdict

T = TypeVar('T')


@dataclass(frozen=True, kw_only=True)
class CheckedSection:
    """A part of a calibration with a verdict of its own. If it failed, it has no estimates.

    An estimate that the data do not determine has open ends. One that does not apply is None.
    """

    verdict: Verdict
    created: str
    checks: tuple[Check, ...] = ()

    @property
    def accepted(self) -> bool:
        """Whether the values may be used: the verdict is `pass` or `warn`."""
        return self.verdict != Verdict.FAIL


@dataclass(frozen=True, kw_only=True)
class OdometryCalibration(CheckedSection):
    """The true motion of a wheeled base, compared with its odometry.

    Attributes:
        base: The kind of drive that was fitted. Any that moves sideways counts as `mecanum`.
        sources: The topics or columns of the outside measures that were used. A car's section
            may have none, and then only its steering's values.
        leans_on_wheels: Every one of them itself depends on the odometry.
        speed_ratio: The true distance over the odometry's. The three ratios are None if the log
            has only wheel angles, and the driver's sizes were not given.
        turn_ratio: The true angle turned on the spot, over the odometry's.
        veer: The turn to the left that the odometry misses, in rad per metre that it reports.
        side_ratio: As `speed_ratio`, for a mecanum base's travel to the left.
        side_veer: As `veer`, per metre to the left.
        xy_coupling: The unseen travel to the left per metre ahead, and ahead per metre to the left.
        arc_turn_ratio: As `turn_ratio`, for a skid base on arcs of `arc_radius` m.
        arc_separation: Its effective separation there. `separation` is that on the spot.
        left_radius: In m, as are `right_radius`, `separation`, `radius` and `wheelbase`.
        steering_offset: The true steering angle less a car's commanded one or a tricycle's logged
            one, in rad.
        curvature_ratio: A car's true curvature over the one that its commands ask for.
        understeer: The extra steering that it needs, in rad per m/s² of lateral acceleration.
        from_wheel_angles: The sizes were fitted to logged wheel angles. Otherwise they are the
            ratios applied to the sizes that were given.
        gyro_heading: The odometry's heading does not come from the logged wheels, so
            `turn_ratio` and `veer` say nothing about them.
        twist_variance_x: Of one reported speed, in (m/s)², once the ratios are corrected. It
            includes slip, as the white noise that would drift as fast.
        twist_variance_yaw: The same for the rate of turn, in (rad/s)².
        distance_noise: Growth of the position's variance, in m² per metre driven.
        spin_noise: The same, in m² per radian turned.
        turn_noise: Growth of the heading's variance, in rad² per radian turned.
        heading_noise: The same, in rad² per metre driven.
        drift_before: RMS position error in m after `drift_seconds` of held-out driving, with the
            odometry as it stands.
        drift_after: The same with a correction that was fitted to the rest of the log.
        heading_drift_before: With `heading_drift_after`, the same for the heading, in rad.
    """

    base: str = 'differential'
    sources: tuple[str, ...] = ()
    leans_on_wheels: bool = False
    speed_ratio: Estimate | None = None
    turn_ratio: Estimate | None = None
    veer: Estimate | None = None
    side_ratio: Estimate | None = None
    side_veer: Estimate | None = None
    xy_coupling: Estimate | None = None
    arc_turn_ratio: Estimate | None = None
    arc_separation: Estimate | None = None
    arc_radius: float | None = None
    left_radius: Estimate | None = None
    right_radius: Estimate | None = None
    separation: Estimate | None = None
    radius: Estimate | None = None
    wheelbase: Estimate | None = None
    steering_offset: Estimate | None = None
    curvature_ratio: Estimate | None = None
    understeer: Estimate | None = None
    from_wheel_angles: bool = False
    gyro_heading: bool = False
    twist_variance_x: Estimate | None = None
    twist_variance_yaw: Estimate | None = None
    distance_noise: float | None = None
    spin_noise: float | None = None
    turn_noise: float | None = None
    heading_noise: float | None = None
    drift_before: float | None = None
    drift_after: float | None = None
    heading_drift_before: float | None = None
    heading_drift_after: float | None = None
    drift_seconds: float | None = None


@dataclass(frozen=True, kw_only=True)
class SensorCalibration(CheckedSection):
    """What every sensor's result has.

    Attributes:
        frame: The `frame_id` of its messages.
        base_frame: The odometry's `child_frame_id`.
        time_offset: The seconds to add to its stamps to line them up with the odometry's.
        logged: Its transform in the log, if that has one.
    """

    topic: str
    frame: str = ''
    base_frame: str = ''
    time_offset: Estimate | None = None
    upside_down: bool = False
    logged: Mounting | None = None


@dataclass(frozen=True, kw_only=True)
class ScanCalibration(SensorCalibration):
    """The pose and the timing of a 2D lidar.

    Attributes:
        x: With `y`, its position in the base's frame, in m.
        yaw: The direction of its x axis in that frame. Upside down, its roll is π as well.
        error_before: The median distance in m between held-out scans, placed by the odometry, the
            logged transform and the stamps as they stand.
        error_after: The same with a calibration that was fitted to the rest of the log.
    """

    x: Estimate | None = None
    y: Estimate | None = None
    yaw: Estimate | None = None
    error_before: float | None = None
    error_after: float | None = None


@dataclass(frozen=True, kw_only=True)
class ImuCalibration(SensorCalibration):
    """A gyro's errors: reading = `gyro_scale` * true rate + `gyro_bias`, about its own `axis`.

    Attributes:
        axis: The IMU's axis that is vertical. With `upside_down` it points down.
        gyro_noise: The standard deviation of one reading, in rad/s.
    """

    axis: str = 'z'
    gyro_bias: Estimate | None = None
    gyro_scale: Estimate | None = None
    gyro_noise: Estimate | None = None


@dataclass(frozen=True, kw_only=True)
class SensorCalibrations:
    """The sensors that were calibrated. It is false if there is none."""

    scan: ScanCalibration | None = None
    imu: ImuCalibration | None = None

    def __bool__(self) -> bool:
        return bool(self.scan or self.imu)


def section_document(section: Any) -> dict[str, Any]:
    """Return a section as plain values, without the keys that do not apply."""
    values = {one.name: getattr(section, one.name) for one in fields(section)}
    return {
        key: section_document(value) if isinstance(value, CheckedSection) else to_plain(value)
        for key, value in values.items()
        if value is not None
    }


def section_reader(kind: type[T]) -> Callable[[DocumentReader, str], T]:
    """Return the reader of a section, which takes each field by its annotated type."""

    def read(parent: DocumentReader, key: str) -> T:
        part = parent.section(key)
        return kind(
            **{
                one.name: _reader(one.type)(part, one.name)
                for one in fields(kind)  # type: ignore[arg-type]
                if part.has(one.name) or one.default is MISSING
            }
        )

    return read


def _reader(kind: Any) -> Callable[[DocumentReader, str], Any]:
    if type(None) in get_args(kind):
        kind = get_args(kind)[0]
    return _READERS.get(kind) or section_reader(kind)


def _read_pose(parent: DocumentReader, key: str) -> tuple[float, ...]:
    pose = tuple(parent.entries(key, DocumentReader.number))
    if len(pose) != 6:
        raise parent.damaged(key, 'is not x, y, z, roll, pitch and yaw')
    return pose


_READERS: dict[Any, Callable[[DocumentReader, str], Any]] = {
    Verdict: DocumentReader.verdict,
    Estimate: read_interval,
    str: lambda part, key: part.date(key) if key == 'created' else part.text(key),
    float: DocumentReader.size,
    bool: lambda part, key: part.values[key] is True,
    tuple[Check, ...]: lambda part, key: tuple(part.entries(key, read_check)),
    tuple[str, ...]: lambda part, key: tuple(part.entries(key, DocumentReader.text)),
    tuple[float, ...]: _read_pose,
}
