"""The `odometry` and `sensors` sections of a calibration document, as a table and sentences."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from sysid_ros.bases.drives import ACKERMANN

Document = Mapping[str, Any]

TITLES = {'odometry': 'odometry', 'sensors.scan': 'lidar', 'sensors.imu': 'gyro'}
# By section and key: the label, and the most decimals that are shown.
QUANTITIES = {
    'odometry': {
        'speed_ratio': ('true / odometry distance', 4),
        'turn_ratio': ('true / odometry turn', 4),
        'veer': ('veer to the left, rad/m', 4),
        'side_ratio': ('true / odometry sideways', 4),
        'side_veer': ('veer going left, rad/m', 4),
        'xy_coupling': ('coupling of x and y', 4),
        'arc_turn_ratio': ('true / odometry turn on arcs', 4),
        'left_radius': ('left wheel radius, m', 5),
        'right_radius': ('right wheel radius, m', 5),
        'separation': ('wheel separation, m', 4),
        'arc_separation': ('wheel separation on arcs, m', 4),
        'radius': ('wheel radius, m', 5),
        'wheelbase': ('wheelbase, m', 4),
        'steering_offset': ('steering offset, rad', 4),
        'curvature_ratio': ('true / commanded curvature', 4),
        'understeer': ('understeer, rad s²/m', 4),
    },
    'sensors.scan': {
        'x': ('lidar x, m', 4),
        'y': ('lidar y, m', 4),
        'yaw': ('lidar yaw, rad', 4),
        'time_offset': ('lidar time offset, s', 4),
    },
    'sensors.imu': {
        'gyro_bias': ('gyro bias, rad/s', 4),
        'gyro_scale': ('gyro scale', 4),
        'time_offset': ('gyro time offset, s', 4),
    },
}
# Passed checks that say what was gained, assumed or not measured.
_NOTABLE = (
    'drift',
    'sharpness',
    'sweep',
    'distance',
    'heading_source',
    'tape',
    'topics',
    'stretches',
    'wheelbase',
    'turn_radius',
)
_WHEEL_ERRORS = (
    'speed_ratio',
    'turn_ratio',
    'veer',
    'direction',
    'side_ratio',
    'side_veer',
    'xy_coupling',
)


def sections(calibration: Document) -> dict[str, Document]:
    """Return those of `odometry`, `sensors.scan` and `sensors.imu` that it has, by these names."""
    sensors = {f'sensors.{name}': one for name, one in calibration.get('sensors', {}).items()}
    found = {'odometry': calibration.get('odometry'), **sensors}
    return {name: found[name] for name in TITLES if found.get(name)}


def is_measured(calibration: Document) -> bool:
    """Return whether it has a usable result for the odometry, by an outside measure."""
    odometry = calibration.get('odometry', {})
    has_only_steering = odometry.get('base') == ACKERMANN and 'speed_ratio' not in odometry
    return odometry.get('verdict', 'fail') != 'fail' and not has_only_steering


def is_steering_off(calibration: Document) -> bool:
    """Return whether a car's steering has an offset or a scale that matters."""
    return _warns(calibration, 'odometry', ('steering_offset', 'curvature_ratio'))


def is_odometry_off(calibration: Document) -> bool:
    """Return whether the odometry as it stands is off by enough to matter."""
    return _warns(calibration, 'odometry', _WHEEL_ERRORS)


def is_lidar_misplaced(calibration: Document) -> bool:
    """Return whether the lidar is not where its transform says."""
    return _warns(calibration, 'sensors.scan', ('mounting',))


def is_sensor_off(calibration: Document) -> bool:
    """Return whether a sensor's transform, stamps or readings need a correction."""
    names = ('mounting', 'time_offset', 'gyro_bias', 'gyro_scale')
    return any(_warns(calibration, one, names) for one in ('sensors.scan', 'sensors.imu'))


def _warns(calibration: Document, section: str, names: tuple[str, ...]) -> bool:
    checks = sections(calibration).get(section, {}).get('checks', ())
    return any(one['name'] in names and one['verdict'] == 'warn' for one in checks)


def rows(calibration: Document) -> list[list[str]]:
    """Return the table's cells, header first. With no estimate, there is no table."""
    table = [
        [label, cell(section[key], decimals)]
        for name, section in sections(calibration).items()
        for key, (label, decimals) in QUANTITIES[name].items()
        if key in section
    ]
    verdicts = [[TITLES[name], one['verdict']] for name, one in sections(calibration).items()]
    return [['odometry and sensors', 'value [95 % interval]'], *table, *verdicts] if table else []


def cell(estimate: Document | None, decimals: int) -> str:
    """Return an estimate as `value [low, high]`. One with open ends shows no number."""
    if not estimate:
        return '-'
    if estimate['low'] is None or estimate['high'] is None:
        return 'not determined'
    width = max(estimate['high'] - estimate['low'], 1e-12)
    decimals = min(decimals, max(0, 1 - math.floor(math.log10(width))))
    value, low, high = (round(estimate[key], decimals) + 0.0 for key in ('value', 'low', 'high'))
    return f'{value:.{decimals}f} [{low:.{decimals}f}, {high:.{decimals}f}]'


def findings(calibration: Document) -> Iterator[tuple[str, str, str]]:
    """Yield title, verdict and sentence of each failure and warning, then of notable passes."""
    seen = set()
    for passed in (False, True):
        for name, section in sections(calibration).items():
            for check in section['checks']:
                shown = check['name'] in _NOTABLE if passed else check['verdict'] != 'pass'
                if shown and check['detail'] not in seen:
                    seen.add(check['detail'])
                    yield TITLES[name], check['verdict'], check['detail']
