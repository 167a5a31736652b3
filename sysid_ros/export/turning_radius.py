"""A car's least turning radius, for Nav2's Hybrid-A* planner and MPPI's Ackermann model."""

import math
from functools import partial

from sysid_ros.export.controllers import NodeFamily
from sysid_ros.export.distros import is_at_least
from sysid_ros.export.measured import measured_value, usable_odometry
from sysid_ros.export.nav2_tuning import plugin_prefixes
from sysid_ros.export.rules import ParameterEdits, ParameterKind
from sysid_ros.export.text import is_number
from sysid_ros.motion.calibration import AxisCalibration, Calibration
from sysid_ros.motion.wheels import odometry_ratios

_PLANNER, _MPPI = 'minimum_turning_radius', 'min_turning_r'
_DEFAULTS = {_PLANNER: 0.4, _MPPI: 0.2}


def family(steering: AxisCalibration) -> NodeFamily:
    """Return the nodes that take the turning radius of this steering."""
    sought = 'a SmacPlannerHybrid, or MPPI with the Ackermann motion model'
    return NodeFamily(('planner_server', 'controller_server'), sought, partial(_propose, steering))


def turning_radius(steering: AxisCalibration, calibration: Calibration) -> float | None:
    """Return the radius in m that the car can turn to both sides: at its lock, or as it drove."""
    if not (steering.geometry and steering.envelope):
        return None
    angle = min(steering.envelope.speed.high, -steering.envelope.speed.low)
    if (lock := steering.speed_limit) and measured_value(lock):
        pull = steering.offset.value if steering.offset else 0.0
        angle = lock.low - abs(pull) - (steering.backlash.high / 2 if steering.backlash else 0.0)
    if not 0.02 < angle < math.pi / 2:
        return None
    odometry = usable_odometry(calibration)
    speed, turn, veer = odometry_ratios(odometry).correction() if odometry else (1.0, 1.0, 0.0)
    curvature = (turn * math.tan(angle) / steering.geometry.wheelbase - abs(veer)) / speed
    return math.ceil(100 / curvature) / 100 if curvature > 0 else None


def _keys(distro: str, node: str, edits: ParameterEdits) -> list[str]:
    current = edits.current
    if current is None:
        model = 'ackermann' if is_at_least('lyrical', distro) else 'AckermannConstraints'
        return [f'GridBased.{_PLANNER}' if 'planner' in node else f'FollowPath.{model}.{_MPPI}']
    keys = [prefix + _PLANNER for prefix in plugin_prefixes(current, 'SmacPlannerHybrid')]
    keys += [prefix + _MPPI for prefix in plugin_prefixes(current, 'AckermannMotionModel')]
    for prefix in plugin_prefixes(current, 'MPPIController'):
        if current.get(f'{prefix}motion_model') == 'Ackermann':
            keys.append(f'{prefix}AckermannConstraints.{_MPPI}')
    return keys


def _propose(
    steering: AxisCalibration,
    calibration: Calibration,
    distro: str,
    node: str,
    edits: ParameterEdits,
) -> bool:
    """Raise a radius that the car cannot turn. None is lowered: the user may want it wide."""
    keys, radius = _keys(distro, node, edits), turning_radius(steering, calibration)
    is_lock = measured_value(steering.speed_limit) is not None
    for key in keys:
        present = edits.now(key, _DEFAULTS[key.rpartition('.')[2]])
        if not radius:
            edits.notes.append(f'{key} is kept, as the car did not turn to both sides.')
        elif not is_number(present) or present >= radius:
            edits.notes.append(f'{key} is kept. The car can turn at a radius of {radius:g} m.')
        elif is_lock or key not in (edits.current or ()):
            edits.values[key], edits.kinds[key] = radius, ParameterKind.TURN
        if radius and not is_lock and is_number(present) and present < radius:
            edits.warnings.append(
                f'The tightest turn that was driven has a radius of {radius:g} m, and the steering '
                'did not reach its lock. To find that, raise max_steering_angle.'
            )
    return bool(keys)
