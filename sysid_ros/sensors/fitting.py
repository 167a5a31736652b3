"""From a log's sensors to the `odometry` and `sensors` sections of a calibration."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from operator import itemgetter
from typing import Any, TypeVar

import numpy as np

from sysid_ros.bases.drives import ACKERMANN, DIFFERENTIAL, MECANUM, SKID
from sysid_ros.data.estimate import Estimate, half_width
from sysid_ros.data.sensor_log import GyroTrack, ScanTrack, SensorLog, Track
from sysid_ros.errors import InputError
from sysid_ros.progress import stage
from sysid_ros.sensors.dead_reckoning import OdometrySteps, wrap
from sysid_ros.sensors.excitation import Excitation, drive_priors
from sysid_ros.sensors.gyro import gyro_errors
from sysid_ros.sensors.holdout import SensorHoldout
from sysid_ros.sensors.joint_fit import JointFit, fit_jointly
from sysid_ros.sensors.measures import Measures
from sysid_ros.sensors.odometry_checks import RATIOS, SIDEWAYS, odometry_checks
from sysid_ros.sensors.odometry_noise import growth_rates, twist_variances
from sysid_ros.sensors.result import (
    CheckedSection,
    ImuCalibration,
    OdometryCalibration,
    ScanCalibration,
    SensorCalibrations,
)
from sysid_ros.sensors.sensor_checks import imu_checks, scan_checks
from sysid_ros.sensors.timeline import join
from sysid_ros.sensors.wheel_angles import WheelAngles, check_counting, find_wheels
from sysid_ros.sensors.wheel_geometry import DriverSizes, Geometry
from sysid_ros.verdict import Check, Verdict, worst

S = TypeVar('S', bound=CheckedSection)

_WIDEST = 0.05  # half-width beyond which an interval is open: a share, or m, rad, rad/m or s
_LONGEST_PERIOD = 0.6  # s between samples of the wheels, beyond which the sizes are biased
_TOO_SHORT = Check('measure', Verdict.WARN, 'The sensors have too few samples. Record for longer.')


@dataclass(frozen=True, eq=False)
class SensorsFit:
    """The sections of a calibration, and the held-out fit that the report draws."""

    odometry: OdometryCalibration | None = None
    sensors: SensorCalibrations = field(default_factory=SensorCalibrations)
    holdout: SensorHoldout | None = None


def fit_sensors(logs: Sequence[SensorLog], sizes: DriverSizes, created: str) -> SensorsFit:
    """Calibrate the wheels and sensors. A log that cannot support that gives the verdict `fail`."""
    if not logs:
        return SensorsFit()
    blank = OdometryCalibration(verdict=Verdict.FAIL, created=created)
    try:
        with np.errstate(all='ignore'):
            return _fit(join(logs), sizes, blank)
    except np.linalg.LinAlgError:
        detail = 'The fit found no solution. Check the odometry and the sensors for wild values.'
        return SensorsFit(_judged(blank, [Check('measure', Verdict.FAIL, detail)]))


def _fit(log: SensorLog, sizes: DriverSizes, blank: OdometryCalibration) -> SensorsFit:
    if not (log.scans or log.gyro or log.reference):
        causes = [one for one in log.findings if one.verdict == Verdict.WARN] or [_TOO_SHORT]
        return SensorsFit(_judged(blank, _as_failures(causes)))
    if (timed := log.odometry or log.joints) and _is_sparse(timed):
        detail = f'{timed.name} comes too slowly to follow the wheels. Log it at 5 Hz or more.'
        return SensorsFit(_judged(blank, [Check('rate', Verdict.FAIL, detail)]))
    odometry, geometry, wheels = _odometry(log, sizes)
    shown = odometry and Excitation.of(odometry)
    if not (odometry and shown and (shown.drives or shown.turns)):
        detail = 'The robot hardly moves. Drive straights and spins, for half a minute or more.'
        return SensorsFit(_judged(blank, [*log.findings, Check('motion', Verdict.FAIL, detail)]))
    base = geometry.base if geometry else sizes.base or DIFFERENTIAL
    base = MECANUM if odometry.is_holonomic else base
    with stage(0.0, 0.9):
        measures = Measures.of(log, odometry)
        fit = fit_jointly(measures, odometry, drive_priors(base, geometry, odometry, measures))
    faults = {
        name: Check('measure', Verdict.WARN, f'{measures.topics[name]} {fault}')
        for name, fault in measures.faults.items()
    }
    is_driver_known = bool(log.odometry or sizes.geometry(base))
    holdout = SensorHoldout.of(fit, is_driver_known) if fit else None
    sensors = _sensors(log, fit, holdout, faults, blank.created)
    if not fit:
        return SensorsFit(_judged(blank, _as_failures([*faults.values(), *log.findings])), sensors)

    fitted = fit.solution.values
    ratios = {key: _estimate(fit, name) for key, name in RATIOS.items()}
    ratios |= {key: _estimate(fit, name) for key, name in SIDEWAYS.items() if name in fitted}
    on_arcs = _on_arcs(fit) if 'widening' in fitted else {}
    noisy = fit.for_noise()
    values: dict[str, Any] = growth_rates(noisy, shown) | (holdout.drift() if holdout else {})
    values |= (ratios | on_arcs) if is_driver_known else {}
    if on_arcs:  # the true radius, as the odometry's is far off
        shrunk = fitted['speed'] / on_arcs['arc_turn_ratio'].value
        values['arc_radius'] = abs(odometry.arc_turns[1] * shrunk)
    if timed:
        values |= twist_variances(noisy, timed.times, log.odometry.twists if log.odometry else None)
    if geometry:
        by_wheels = fit.refitted(wheels.odometry(geometry)) if wheels and log.odometry else fit
        values |= _sizes(by_wheels, geometry)
    result = replace(
        blank,
        base=base,
        sources=tuple(measures.topics[name] for name in measures.guesses),
        leans_on_wheels=bool(
            log.reference and log.reference.leans and 'reference' in measures.guesses
        ),
        from_wheel_angles=bool(wheels),
        gyro_heading=bool(wheels and wheels.gyro_heading),
        **values,
    )
    checks = [*odometry_checks(fit, result, ratios), *faults.values(), *log.findings]
    if all(math.isinf(half_width(one)) for one in ratios.values()):
        failures = _as_failures(one for one in checks if one.name in ('coverage', 'measure'))
        return SensorsFit(replace(blank, sources=result.sources, checks=tuple(failures)), sensors)
    return SensorsFit(_judged(result, checks), sensors, holdout)


def _as_failures(checks: Iterable[Check]) -> list[Check]:
    """Return the checks with each warning as the cause of a failure."""
    return [replace(c, verdict=Verdict.FAIL) if c.verdict == Verdict.WARN else c for c in checks]


def _judged(section: S, checks: Iterable[Check]) -> S:
    checks = tuple(checks)
    return replace(section, checks=checks, verdict=worst(one.verdict for one in checks))


def _is_sparse(track: Track) -> bool:
    return bool(np.median(np.diff(track.times)) > _LONGEST_PERIOD)


def _odometry(
    log: SensorLog, sizes: DriverSizes
) -> tuple[OdometrySteps | None, Geometry | None, WheelAngles | None]:
    """Return the odometry, the sizes that it rests on if those are known, and the wheel angles."""
    if log.odometry:
        odometry = OdometrySteps.of_poses(log.odometry)
        if odometry.is_holonomic or sizes.base in (ACKERMANN, MECANUM):
            return odometry, None, None
        joints = log.joints if log.joints and not _is_sparse(log.joints) else None
        if joints and (found := find_wheels(joints, odometry, sizes.base)):
            return odometry, *found
        return odometry, sizes.geometry(sizes.base), None
    if not log.joints:
        return None, None, None
    wheels = WheelAngles.named(log.joints)
    wheels = (
        replace(wheels, base=SKID) if (sizes.base, wheels.base) == (SKID, DIFFERENTIAL) else wheels
    )
    if sizes.base not in (None, wheels.base):
        raise InputError(
            f'base is {sizes.base}, but {log.joints.name} are the wheels of a {wheels.base} base. '
            'Leave base out, or give the other columns.'
        )
    if log.reference:
        check_counting(wheels, log.reference, log.joints.name)
    geometry = sizes.geometry(wheels.base)
    if not geometry:
        geometry = Geometry(wheels.base, 0.05, 0.3)
        for guess in list(Measures.of(log, wheels.odometry(geometry)).guesses.values())[:1]:
            length = geometry.length * guess.speed / abs(guess.turn)
            geometry = Geometry(wheels.base, geometry.radius * guess.speed, length)
    return wheels.odometry(geometry), geometry, wheels


def _on_arcs(fit: JointFit) -> dict[str, Any]:
    ratio = fit.intervals.of(lambda found: found['turn'] + found['widening'], _WIDEST)
    return {'arc_turn_ratio': ratio}


def _estimate(fit: JointFit, key: str, shift: float = 0.0) -> Estimate:
    is_held = fit.solution.problem.priors[key].is_held
    found = fit.intervals.of(itemgetter(key), 0.0 if is_held else _WIDEST)
    return Estimate(found.value + shift, found.low + shift, found.high + shift)


def _sizes(fit: JointFit, geometry: Geometry) -> dict[str, Estimate]:
    return {
        key: fit.intervals.of(
            size, _WIDEST * (1 if 'offset' in key else abs(size(fit.solution.values)))
        )
        for key, size in geometry.true_sizes('widening' in fit.solution.values).items()
    }


def _sensors(
    log: SensorLog,
    fit: JointFit | None,
    holdout: SensorHoldout | None,
    faults: dict[str, Check],
    created: str,
) -> SensorCalibrations:
    def common(name: str, track: ScanTrack | GyroTrack) -> dict[str, Any]:
        checks = (replace(faults[name], verdict=Verdict.FAIL),) if name in faults else ()
        offset = _estimate(fit, f'{name}.time_offset', track.shift) if fit and not checks else None
        return {
            'verdict': Verdict.FAIL,
            'created': created,
            'checks': checks,
            'topic': track.name,
            'frame': track.frame,
            'base_frame': log.base_frame,
            'logged': track.mounting,
            'time_offset': offset,
        }

    scan = ScanCalibration(**common('scan', log.scans)) if log.scans else None
    if fit and scan and not scan.checks and (lidar := fit.measures.lidar):
        # The yaw is stated within half a turn of the transform's, so that the two compare.
        yaw, near = fit.solution.values['scan.yaw'], scan.logged.pose[5] if scan.logged else 0.0
        shifts = {'x': 0.0, 'y': 0.0, 'yaw': near + float(wrap(np.array(yaw - near))) - yaw}
        values: dict[str, Any] = {k: _estimate(fit, f'scan.{k}', one) for k, one in shifts.items()}
        values |= holdout.scan_errors() if holdout else {}
        scan = replace(scan, upside_down=lidar.upside_down, **values)
        scan = _judged(scan, scan_checks(scan, lidar))
    imu = None
    if gyro := log.gyro:
        imu = ImuCalibration(**common('gyro', gyro), axis=gyro.axis, upside_down=gyro.up < 0)
    if fit and imu and not imu.checks:
        errors: dict[str, Any] = gyro_errors(fit)
        imu = _judged(replace(imu, **errors), imu_checks(replace(imu, **errors)))
    return SensorCalibrations(scan=scan, imu=imu)
