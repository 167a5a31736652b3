"""Calibrations with chosen values, and the export command run on them."""

import math

import yaml

from sysid_ros.bases import UNITS
from sysid_ros.cli.main import main
from sysid_ros.data.sensor_log import Mounting
from sysid_ros.effects import EFFECTS, describe
from sysid_ros.motion.calibration import AxisCalibration, Calibration, Envelope, Estimate, Range
from sysid_ros.sensors.result import (
    ImuCalibration,
    OdometryCalibration,
    ScanCalibration,
    SensorCalibrations,
)
from sysid_ros.store.files import save
from sysid_ros.verdict import Verdict, worst

CREATED = '2026-12-25T10:00:00Z'
FAILED = AxisCalibration(verdict=Verdict.FAIL, dt=0.25, created=CREATED, unit='m/s')


def about(value, spread=0.01):
    return Estimate(value, *sorted((value * (1 - spread), value * (1 + spread))))


def axis(gain=1.0, lag=0.3, delay=0.1, *, sent=(-1, 1), unseen=(), spread=0.01, **effects):
    """Effects are named with underscores. Those `unseen` have an interval that is open above."""
    numbers = {
        EFFECTS[name.replace('_', '-')].key: Estimate(v, v, math.inf)
        if name in unseen
        else about(v, spread)
        for name, v in effects.items()
    }
    return AxisCalibration(
        verdict=Verdict.PASS,
        dt=0.25,
        created=CREATED,
        unit=UNITS['x'],
        steady_gain=about(gain, spread),
        time_constant=about(lag, spread),
        delay=about(delay, spread),
        response_time=about(lag + delay, spread),
        structure=describe(name.replace('_', '-') for name in effects),
        envelope=Envelope(Range(*sent), Range(gain * sent[0], gain * sent[1]), Range(-0.7, 0.6)),
        full_command=1.0 if 'curve' in effects else None,
        **numbers,
    ).at(0.25)


def robot(name='rover', wheel_factors=None, **axes):
    return Calibration(
        name=name,
        created=CREATED,
        verdict=worst(one.verdict for one in axes.values()),
        dt=0.25,
        axes=axes,
        wheel_factors={key: about(value) for key, value in (wheel_factors or {}).items()},
    )


def near(value, half=0.001):
    return Estimate(value, value - half, value + half)


def undetermined(value):
    return Estimate(value, -math.inf, math.inf)


def odometry(speed=1.0, turn=1.0, veer=0.0, **more):
    """A ratio may be a number, an estimate or None."""
    ratios = {'speed_ratio': speed, 'turn_ratio': turn, 'veer': veer}
    values = {key: near(v) if isinstance(v, float) else v for key, v in ratios.items()}
    values |= {'twist_variance_x': about(1e-4, 0.2), 'twist_variance_yaw': about(1e-3, 0.2)}
    values |= {f'{name}_noise': 1e-5 for name in ('distance', 'spin', 'turn', 'heading')}
    return OdometryCalibration(**{'verdict': Verdict.PASS, 'created': CREATED} | values | more)


def lidar(**more):
    pose = (0.1, 0.0, 0.2, 0.0, 0.0, 0.0)
    values = {'topic': '/scan', 'frame': 'laser', 'base_frame': 'base_link'}
    values |= {'x': near(0.12), 'y': near(-0.01), 'yaw': near(0.03)}
    values |= {'logged': Mounting(pose, 'base_link', pose), 'time_offset': near(-0.08)}
    return ScanCalibration(**{'verdict': Verdict.PASS, 'created': CREATED} | values | more)


def imu(**more):
    values = {'topic': '/imu', 'frame': 'imu_link', 'base_frame': 'base_footprint'}
    values |= {'gyro_bias': near(0.0, 2e-4), 'gyro_scale': near(1.0), 'gyro_noise': about(0.01)}
    return ImuCalibration(**{'verdict': Verdict.PASS, 'created': CREATED} | values | more)


def sensed(odometry=None, scan=None, imu=None, **axes):
    """A calibration with these sections, and no axes unless they are given."""
    return Calibration(
        created=CREATED,
        verdict=Verdict.PASS,
        dt=0.25,
        axes=axes,
        log={'origin': {'odom_topic': '/base/odom'}},
        odometry=odometry,
        sensors=SensorCalibrations(scan=scan, imu=imu),
    )


def parameters(node, **values):
    lines = ''.join(f'    {key}: {value}\n' for key, value in values.items())
    return f'{node}:\n  ros__parameters:\n{lines}'


# Known exactly, so that what is exported are these round numbers.
LIMITED = robot(
    x=axis(speed_limit=0.3, accel_ramp=0.5, brake_ramp=0.8, deadband=0.002, spread=0),
    yaw=axis(delay=0.05, speed_limit=0.9, accel_ramp=1.5, brake_ramp=1.5, deadband=0.01, spread=0),
)


def export(folder, calibration, target, *words, status=0):
    """Run the command with --out, and return the file."""
    count = len(list(folder.iterdir()))
    source, out = folder / f'calibration_{count}.yaml', folder / f'export_{count}'
    save(calibration, source)
    assert main(['export', str(source), f'--to={target}', f'--out={out}', *words]) == status
    return out


def merge(folder, calibration, target, distro, text, *words, status=0):
    mine = folder / 'mine.yaml'
    mine.write_bytes(text.encode())
    words = (f'--distro={distro}', f'--merge={mine}', *words)
    out = export(folder, calibration, target, *words, status=status)
    assert mine.read_bytes().decode() == text
    return out


def flat(path):
    """A parameter file's values by dotted name, whatever their node."""

    def walk(value, prefix):
        if not isinstance(value, dict):
            return {prefix[1:].rpartition('ros__parameters.')[2]: value}
        return {k: v for key in value for k, v in walk(value[key], f'{prefix}.{key}').items()}

    return walk(yaml.load(path.read_text(), getattr(yaml, 'CSafeLoader', yaml.SafeLoader)), '')
