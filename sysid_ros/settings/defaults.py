"""The defaults that depend on other settings, and the combinations that are refused."""

import math
from collections.abc import Mapping
from typing import Any

from sysid_ros.bases import ALL_AXES, base_of
from sysid_ros.bases.car import STEER, USUAL_WHEELBASE
from sysid_ros.bases.drives import ACKERMANN, MECANUM
from sysid_ros.bases.planar import AXES
from sysid_ros.errors import InputError
from sysid_ros.settings.car import as_car
from sysid_ros.settings.table import GAZEBO_ONLY, REFERENCE_DT, ROOM_ONLY, TOPIC_ROLES, Settings

_TOPICS = (*TOPIC_ROLES, 'cmd_type')
_PAIRS = (
    ('nominal_gain', 'nominal_drag'),
    ('deadman_topic', 'deadman_button'),
)
_SIM_NOMINAL_DRAG = 3.0  # at REFERENCE_DT, and equal to its nominal gain
_ROOM_RADIUS, _ROOM_SEPARATION = 0.05, 0.3  # m; the wheel sizes that its odometry assumes
_GAZEBO_WHEELBASE = 0.4  # m, as in worlds/ackermann.sdf
_SIM_DRIVES = {ACKERMANN: ACKERMANN, MECANUM: MECANUM}  # by `base`
_CAR_ONLY = ('sim_wheelbase', 'sim_steering_offset')
_CAR = {
    'base': ACKERMANN,
    'sim_drive': ACKERMANN,
    'wheelbase': USUAL_WHEELBASE,
    'max_speed': 1.0,
    'max_turn_rate': 2.0,
    'radius': 5.0,
    'sim_steady_gain': 'x=0.9,steer=1.0',
    'sim_time_constant': 'x=0.3,steer=0.15',
    'sim_process_noise': 0.0,
    'sim_sensor_noise': 0.01,
}


def complete(command: str, given: Mapping[str, Any]) -> Settings:
    """Fill in the defaults around the values that `gather` returned for a live command."""
    robot = given.get('robot', 'sim' if command == 'calibrate' else 'floor')
    for first, second in _PAIRS:
        if (first in given) != (second in given):
            raise InputError(f'{first} and {second} go together. Give both, or neither.')
    if 'footprint_radius' in given and 'scan_topic' not in given:
        raise InputError('footprint_radius needs scan_topic, the scanner that guards the run.')
    defaults: dict[str, Any] = {'robot': robot}
    if command != 'calibrate':
        defaults['duration'] = math.inf
    if given.get('base') == MECANUM:
        defaults['axes'] = AXES
    if robot == 'sim':
        defaults |= _sim_defaults(given)
    elif name := next((name for name in given if name.startswith('sim_')), None):
        raise InputError(f'{name} describes the built-in robot, not {robot}. Leave it out.')
    if robot == 'gazebo':
        defaults |= _gazebo_defaults(given)
    elif name := next((name for name in GAZEBO_ONLY if given.get(name)), None):
        raise InputError(f'{name} is for Gazebo, but robot is {robot}. Add robot:=gazebo.')
    if command == 'monitor':
        wheeled = (defaults | dict(given)).get('sim_drive') == 'differential'
        defaults |= {'axes': ('x', 'yaw') if wheeled else ALL_AXES, 'shared': False}
    if command == 'compensate':  # an infinite limit stands for the tested commands
        defaults |= {'wanted_topic': 'cmd_vel_wanted', 'shared': False}
        defaults |= {'max_speed': math.inf, 'max_turn_rate': math.inf}
    defaults.setdefault('name', (defaults | dict(given)).get('namespace') or 'robot')
    own_clock: dict[str, Any] = {} if robot == 'floor' else {'use_sim_time': True}
    settings = Settings(**(defaults | dict(given) | own_clock))
    steers = STEER in settings.axes or ACKERMANN in settings.cmd_type.lower()
    if command == 'calibrate' and (steers or settings.is_car):
        settings = as_car(settings)
    if command == 'calibrate' and not (base := base_of(settings.axes)).has_travel_guard:
        raise InputError(
            f'The {base.name} base is never driven, since no guard bounds its travel. Record it '
            'while you drive it, and give the log to `sysid fit`.'
        )
    _refuse_conflicts(settings)
    return settings


def _sim_defaults(given: Mapping[str, Any]) -> dict[str, Any]:
    for name in _TOPICS:
        if name in given:
            raise InputError(
                f'{name} is set, but robot is sim, the built-in robot with topics of its own. '
                'To drive your robot, add robot:=floor.'
            )
    if given.get('namespace') == '':
        raise InputError(
            "The built-in robot needs a namespace, to keep off a real robot's topics. "
            'Leave out namespace, or add robot:=floor.'
        )
    defaults: dict[str, Any] = {'namespace': 'sim', 'cmd_type': 'TwistStamped'}
    base = given.get('base', 'auto')
    drive = given.get('sim_drive') or _SIM_DRIVES.get(
        base, ACKERMANN * (STEER in given.get('axes', ()))
    )
    if drive != ACKERMANN and (stray := next((n for n in _CAR_ONLY if n in given), None)):
        raise InputError(f'{stray} describes the built-in car. Add base:=ackermann.')
    if base in _SIM_DRIVES and drive != _SIM_DRIVES[base]:
        raise InputError(f'base is {base}, but sim_drive is {drive}. Leave out one of them.')
    if given.get('sim_room', drive == MECANUM):
        return defaults | _room_defaults(given, drive)
    if stray := next((name for name in ROOM_ONLY if name in given), None):
        raise InputError(f'{stray} describes the built-in robot in its room. Add sim_room:=true.')
    if drive == ACKERMANN:
        return defaults | _CAR | {'name': given.get('namespace', 'sim_car')}
    defaults |= {'sim_drive': drive} if drive else {}
    turns = drive == 'differential' or given.get('trial')
    axes = given.get('axes', ('x', 'yaw') if turns else None)
    dt = given.get('dt', REFERENCE_DT)
    nominal = (1 - (1 - _SIM_NOMINAL_DRAG * REFERENCE_DT) ** (dt / REFERENCE_DT)) / dt
    return {
        **defaults,
        'axes': axes or ('x', 'y'),
        'shared': axes in (None, ('x', 'y')),
        'max_speed': 1.0,
        'radius': 10.0,
        'nominal_gain': nominal,
        'nominal_drag': nominal,
    }


def _room_defaults(given: Mapping[str, Any], drive: str) -> dict[str, Any]:
    """Describe a small indoor robot, whose true wheels keep their ratios to any nominal ones."""
    if drive in ('holonomic', ACKERMANN):
        raise InputError(
            'The robot of sim_room has a differential or a mecanum drive. Leave out sim_room, or '
            'sim_drive and base.'
        )
    mecanum = {'base': MECANUM, 'sim_drive': MECANUM, 'axes': AXES, 'sim_room': True}
    mecanum['name'] = given.get('namespace', 'sim_mecanum')
    radius = given.get('wheel_radius', _ROOM_RADIUS)
    separation = given.get('wheel_separation', _ROOM_SEPARATION)
    return {
        'name': given.get('namespace', 'sim_room'),  # another robot, so another store
        'max_speed': 0.3,
        'radius': 1.5,
        'wheel_radius': radius,
        'wheel_separation': separation,
        'sim_drive': 'differential',
        'sim_steady_gain': 0.95,
        'sim_process_noise': 0.005,
        'sim_left_radius': Settings.sim_left_radius * (radius / _ROOM_RADIUS),
        'sim_right_radius': Settings.sim_right_radius * (radius / _ROOM_RADIUS),
        'sim_separation': Settings.sim_separation * (separation / _ROOM_SEPARATION),
        **(mecanum if drive == MECANUM else {}),
    }


def _gazebo_defaults(given: Mapping[str, Any]) -> dict[str, Any]:
    for name in _TOPICS:
        if name in given and name not in ('cmd_topic', 'odom_topic', 'reference_topic'):
            raise InputError(
                f'{name} is set, but robot:=gazebo bridges only cmd_topic, odom_topic and '
                'reference_topic. Leave it out, or start Gazebo yourself and set robot:=floor '
                'use_sim_time:=true.'
            )
    if given.get('namespace') == '':
        raise InputError(
            "A robot in Gazebo needs a namespace, to keep off a real robot's topics. "
            'Leave out namespace.'
        )
    defaults: dict[str, Any] = {'namespace': 'gazebo', 'cmd_type': 'TwistStamped'}
    if 'world' not in given and (base := given.get('base')) in (ACKERMANN, MECANUM):
        defaults |= {
            'reference_topic': 'ground_truth',
            'name': given.get('namespace', f'gazebo_{base}'),
        }
        defaults |= {'wheelbase': _GAZEBO_WHEELBASE} if base == ACKERMANN else {}
    # Our own world is an empty plain. Another may have walls, so it keeps the cautious defaults.
    return defaults if 'world' in given else {**defaults, 'max_speed': 0.5, 'radius': 5.0}


def _refuse_conflicts(settings: Settings) -> None:
    if settings.robot == 'sim' and settings.sim_drive == 'differential' and 'y' in settings.axes:
        raise InputError('A differential drive cannot move along y. Set axes:=x,yaw.')
    if settings.shared and 'yaw' in settings.axes and len(settings.axes) > 1:
        raise InputError('yaw has another unit than x and y. Set shared:=false.')
    if settings.tape and (
        settings.axes != ('x', 'yaw') or settings.closed_loop or settings.precision
    ):
        raise InputError(
            'tape drives a course of its own on x and yaw. Set axes:=x,yaw, and leave out '
            'closed_loop and precision.'
        )
    if settings.trial and (settings.tape or not {'x', 'yaw'} <= set(settings.axes)):
        raise InputError(
            'trial follows a path, which needs a calibration of x and yaw. Set axes:=x,yaw, and '
            'leave out tape.'
        )
    if settings.nominal_drag is not None and settings.nominal_drag * settings.dt >= 1:
        raise InputError(
            f'nominal_drag times dt is {settings.nominal_drag * settings.dt:g}, but must be under '
            '1. Set dt to the step at which the nominal values hold.'
        )
    owners = {settings.resolve('odom_predicted'): 'odom_predicted'} if settings.wanted_topic else {}
    for name, topic in settings.topics().items():
        if (other := owners.setdefault(topic, name)) != name:
            raise InputError(
                f'{other} and {name} are both {getattr(settings, name)}. Give each its own topic.'
            )
