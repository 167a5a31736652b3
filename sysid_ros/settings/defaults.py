"""The defaults that depend on other settings, and the combinations that are refused."""

import math
from collections.abc import Mapping
from typing import Any

from sysid_ros.bases import ALL_AXES, base_of
from sysid_ros.errors import InputError
from sysid_ros.settings.table import GAZEBO_ONLY, REFERENCE_DT, ROOM_ONLY, TOPIC_ROLES, Settings

_TOPICS = (*TOPIC_ROLES, 'cmd_type')
_PAIRS = (
    ('nominal_gain', 'nominal_drag'),
    ('deadman_topic', 'deadman_button'),
)
_SIM_NOMINAL_DRAG = 3.0  # at REFERENCE_DT, and equal to its nominal gain
_ROOM_RADIUS, _ROOM_SEPARATION = 0.05, 0.3  # m; the wheel sizes that its odometry assumes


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
    defaults = {'namespace': 'sim', 'cmd_type': 'TwistStamped'}
    if given.get('sim_room'):
        return defaults | _room_defaults(given)
    if stray := next((name for name in ROOM_ONLY if name in given), None):
        raise InputError(f'{stray} describes the built-in robot in its room. Add sim_room:=true.')
    turns = given.get('sim_drive') == 'differential' or given.get('trial')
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


def _room_defaults(given: Mapping[str, Any]) -> dict[str, Any]:
    """Describe a small indoor robot, whose true wheels keep their ratios to any nominal ones."""
    if given.get('sim_drive') == 'holonomic':
        raise InputError('The robot of sim_room has a differential drive. Leave out sim_drive.')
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
    }


def _gazebo_defaults(given: Mapping[str, Any]) -> dict[str, Any]:
    for name in _TOPICS:
        if name in given and name not in ('cmd_topic', 'odom_topic'):
            raise InputError(
                f'{name} is set, but robot:=gazebo bridges only cmd_topic and odom_topic. Leave '
                'it out, or start Gazebo yourself and set robot:=floor use_sim_time:=true.'
            )
    if given.get('namespace') == '':
        raise InputError(
            "A robot in Gazebo needs a namespace, to keep off a real robot's topics. "
            'Leave out namespace.'
        )
    defaults = {'namespace': 'gazebo', 'cmd_type': 'TwistStamped'}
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
