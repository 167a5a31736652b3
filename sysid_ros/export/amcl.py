"""AMCL's motion noise, `alpha1` to `alpha5`, from the `odometry` section.

In one update AMCL adds a variance of alpha * motion². An error whose variance grows by q per unit
of motion therefore needs alpha = q / step, and a ratio that is off by e needs alpha = e².
"""

import math

from sysid_ros.bases.drives import MECANUM
from sysid_ros.export.controllers import NodeFamily
from sysid_ros.export.measured import usable_odometry
from sysid_ros.export.rules import ParameterEdits, ParameterKind, new_variance
from sysid_ros.export.text import Note, is_number, to_yaml
from sysid_ros.export.variances import as_variance
from sysid_ros.motion.calibration import Calibration
from sysid_ros.motion.wheels import Correction, odometry_ratios

_DEFAULT = 0.2
_MARGIN = 5.0  # standard deviations
_LEAST = 0.02
_MOST = 1.0  # the spread is then as large as the motion
_LEAST_STEP = 0.02  # m or rad between two scans, where every scan is an update
_MARKS = {'alpha1', 'robot_model_type', 'laser_model_type'}

EXPLANATION = Note(
    f"AMCL's alphas allow for {_MARGIN:g} times the error of one update, at the update_min_d and "
    f'update_min_a in force, and are at least {_LEAST:g}: too small a one loses the robot at its '
    'first slip. They include the error of the wheel sizes as they stand, so they hold whether or '
    'not you correct those. Raise them for a floor that is more slippery than that of the run.'
)


def _propose(calibration: Calibration, _: str, node: str, edits: ParameterEdits) -> bool:
    """Offer a node the alphas. Return whether it is AMCL."""
    odometry = usable_odometry(calibration)
    is_amcl = node.rpartition('/')[2] == 'amcl' or _MARKS & set(edits.current or ())
    if not (odometry and is_amcl):
        return False
    metres, radians = _step(edits, 'update_min_d', 0.25), _step(edits, 'update_min_a', 0.2)
    speed, turn, veer = odometry_ratios(odometry).errors(Correction(), math.inf)
    parts = {
        'alpha1': (odometry.turn_noise, radians, turn),
        'alpha2': (odometry.heading_noise, metres, veer),
        'alpha3': (odometry.distance_noise, metres, speed),
        'alpha4': (odometry.spin_noise, radians, 0.0),
    }
    is_omni = 'omni' in str(edits.now('robot_model_type', '')).lower()
    if is_omni or (edits.current is None and odometry.base == MECANUM):
        parts['alpha5'] = parts['alpha3']
    for key, (growth, step, error) in parts.items():
        if growth is None or math.isinf(error):
            edits.notes.append(f'{key} is not set, as the data do not determine that error.')
            continue
        alpha = as_variance(min(max(_MARGIN**2 * (growth / step + error**2), _LEAST), _MOST))
        if not is_number(before := edits.now(key, _DEFAULT)):
            edits.notes.append(
                f'{key} is kept, as it is not a plain number. The measured value is '
                f'{to_yaml(alpha)}.'
            )
            continue
        if alpha == _MOST:
            edits.warnings.append(
                f'{key} would be over {_MOST:g}. Correct the odometry, and calibrate again.'
            )
        may_lower = alpha < _MOST and not odometry.leans_on_wheels
        if (value := new_variance(before, alpha, may_lower=may_lower)) != before:
            edits.values[key], edits.kinds[key] = value, ParameterKind.VARIANCE
        else:
            edits.notes.append(
                f'{key} stays at {to_yaml(value)}. The measured value is {to_yaml(alpha)}.'
            )
    return True


def _step(edits: ParameterEdits, key: str, default: float) -> float:
    """Return the motion of one update. Where that is not known, the least gives the most noise."""
    value = edits.now(key, default)
    return float(value) if is_number(value) and value > _LEAST_STEP else _LEAST_STEP


AMCL = NodeFamily(('amcl',), 'amcl, known by that name or its alpha1', _propose)
