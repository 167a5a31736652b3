"""The odometry's random error, as the variances that a filter or a localiser needs."""

import numpy as np

from sysid_ros.data.estimate import Estimate
from sysid_ros.data.sensor_log import Array
from sysid_ros.sensors.estimation import SensorSolution
from sysid_ros.sensors.excitation import Excitation
from sysid_ros.sensors.noise_model import GROWTH
from sysid_ros.sensors.white_noise import white_variance


def growth_rates(solution: SensorSolution, shown: Excitation) -> dict[str, float]:
    """Return those of GROWTH that the drive shows and the measures can see."""
    driven = (shown.drives, shown.turns, shown.turns, shown.drives)
    sizes = zip(GROWTH, solution.noise.sizes.tolist(), driven, strict=False)
    return {name: size for name, size, is_driven in sizes if size and is_driven}


def twist_variances(
    solution: SensorSolution, times: Array, twists: Array | None
) -> dict[str, Estimate]:
    """Return the variance of the twist's x and yaw while the robot moves.

    It is the twist's own white noise, or if that is more, the white noise that would make the
    pose drift as fast as it was seen to.
    """
    odometry, period = solution.problem.odometry, float(np.median(np.diff(times)))
    driven, turned = np.abs(odometry.each_second())
    moving = (driven > 0.01) | (turned > 0.03)
    steps = np.abs([odometry.travel, odometry.turns])
    speed, turn_rate = (steps.sum(axis=1) / np.count_nonzero(moving)).tolist()
    covariance, found = _size_covariance(solution), {}
    rates = {'x': (speed, turn_rate, 0, 0), 'yaw': (0, 0, turn_rate, speed)}
    for column, (axis, per_second) in enumerate(rates.items()):
        weights = np.array(per_second) / period
        value = float(weights @ solution.noise.sizes[:4])
        half = 1.96 * float(np.sqrt(max(weights @ covariance @ weights, 0.0)))
        ends = np.array([value, max(0.0, value - half), value + half])
        if twists is not None:
            during = moving.take((times - odometry.start).astype(int), mode='clip')
            if np.count_nonzero(during) > 20:
                ends = np.maximum(ends, list(vars(white_variance(twists[during, column])).values()))
        if ends[0]:
            found[f'twist_variance_{axis}'] = Estimate(*ends.tolist())
    return found


def _size_covariance(solution: SensorSolution) -> Array:
    """Return the covariance of the sizes of GROWTH, allowing for displacements that overlap."""
    problem, noise = solution.problem, solution.noise
    inverses, _ = noise.weigh(problem.errors(solution.values, solution.path))
    scaled = inverses @ noise.terms
    rows, columns = (one.reshape(len(one), -1) for one in (scaled, scaled.transpose(0, 1, 3, 2)))
    information = rows @ columns.T / 2
    norms = np.sqrt(np.diag(information)) + 1e-300
    spans = sum(float((one.end - one.start).sum()) for one in problem.sources.values())
    moving = np.count_nonzero(problem.odometry.turns) or np.count_nonzero(problem.odometry.travel)
    overlap = max(1.0, spans / (problem.odometry.step * moving))
    norms = np.where(noise.sizes > 0, norms, np.inf)
    covariance = np.linalg.pinv(information / norms / norms[:, None], 1e-3) / norms / norms[:, None]
    return np.asarray(overlap * covariance[:4, :4])
