"""A gyro's bias, scale and noise."""

import math

import numpy as np

from sysid_ros.data.estimate import Estimate, half_width
from sysid_ros.sensors.dead_reckoning import OdometrySteps
from sysid_ros.sensors.displacements import HEADING, POSITION, UNSEEN, Displacements
from sysid_ros.sensors.estimation import Prior, SensorProblem, solve
from sysid_ros.sensors.intervals import BlockIntervals
from sysid_ros.sensors.joint_fit import JointFit
from sysid_ros.sensors.white_noise import white_variance

_WIDEST_BIAS, _WIDEST_SCALE = 0.02, 0.05
_FEWEST_TURNS = 30


def gyro_errors(fit: JointFit) -> dict[str, Estimate]:
    """Return `gyro_bias`, `gyro_scale` and `gyro_noise`, about the gyro's own axis."""
    track, unit = fit.measures.gyro, fit.measures.gyro_unit
    assert track
    up = track.up or 1
    bias = fit.intervals.of(lambda v: unit * v['gyro.bias'], _WIDEST_BIAS * abs(unit))
    if direct := _against_best_heading(fit):
        scale = direct.of(lambda v: unit * up / v['turn'], _WIDEST_SCALE * abs(unit))
        own = direct.of(lambda v: -unit * v['veer'] / v['turn'], _WIDEST_BIAS * abs(unit))
        # People who walk by turn the scans steadily, as a bias would. The wheels do not see them.
        half = math.hypot(half_width(own), own.value - bias.value)
        bias = Estimate(own.value, own.value - half, own.value + half)
    else:
        widest = 0.0 if fit.solution.problem.priors['gyro.scale'].is_held else _WIDEST_SCALE
        scale = fit.intervals.of(lambda v: unit * up * v['gyro.scale'], widest * abs(unit))
    noise = Estimate(*np.sqrt(list(vars(white_variance(track.rates)).values())).tolist())
    return {'gyro_bias': bias, 'gyro_scale': scale, 'gyro_noise': noise}


def _against_best_heading(fit: JointFit) -> BlockIntervals | None:
    """Compare the gyro with another sensor directly, so that wheel slip does not enter.

    The gyro takes the odometry's place, with seconds for distance. `veer` is then a bias, and the
    noise that grows with distance is the gyro's random walk.
    """
    problem, values, track = fit.solution.problem, fit.solution.values, fit.measures.gyro
    name = next(iter(fit.measures.guesses))
    if name == 'gyro' or not track or not fit.shown.turns:
        return None
    periods = np.diff(track.times)
    turns = periods * (track.rates[1:] + track.rates[:-1]) / (2 * fit.measures.gyro_unit)
    gyro = OdometrySteps.of_increments(track.times, periods.astype(complex), turns)
    found, offset = (
        problem.sources[name],
        values[f'{name}.time_offset'] - values['gyro.time_offset'],
    )
    found = found[gyro.covers(found.start + offset, found.end + offset)]
    found = found[found.unseen[:, 2, 2] < 0.05**2 * UNSEEN]
    if len(found) < _FEWEST_TURNS:
        return None
    unseen = np.broadcast_to(UNSEEN**2 * POSITION, found.unseen.shape)
    headings = Displacements(found.start, found.end, found.measured, found.noise * HEADING, unseen)
    priors = {
        'speed': Prior(1.0, 1e-9, is_held=True),
        'coupling': Prior(0.0, 1e-9, is_held=True),
        'turn': Prior(1 / values['gyro.scale'], 0.1),
        'veer': Prior(-values['gyro.bias'], 0.05),
        f'{name}.time_offset': Prior(offset, 0.01, is_held=not fit.shown.changes_turn_rate),
    }
    return BlockIntervals(solve(SensorProblem(gyro, {name: headings}, priors)))
