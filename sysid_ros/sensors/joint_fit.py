"""One fit of the odometry to all outside measures, with the scans matched anew as it improves."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sysid_ros.progress import reached
from sysid_ros.sensors.dead_reckoning import OdometrySteps, Values
from sysid_ros.sensors.displacements import Displacements, sensor_values
from sysid_ros.sensors.estimation import Prior, SensorProblem, SensorSolution, solve
from sysid_ros.sensors.excitation import Excitation, priors
from sysid_ros.sensors.intervals import BlockIntervals
from sysid_ros.sensors.measures import TOO_LITTLE, Measures
from sysid_ros.sensors.scan_matching import Pairs

_FEWEST_DISPLACEMENTS = 8
_MOSTLY_OUTLIERS = (
    'fits no steady wheel size for most of the drive. Check that it is mounted rigidly, and drive '
    'gently on a floor with good grip.'
)
_GYRO_WINDOW = 1.0  # s
# Each round of matching: every how-manyth pair, and how far its scans may lie apart in each step.
_ROUNDS = ((5, (0.1, 0.05, 0.02, 0.01)), (3, (0.03, 0.01, 0.003)), (1, (0.02, 0.005, 0.002)))


@dataclass(frozen=True, eq=False)
class JointFit:
    """The solution for one odometry, with the measures and the pairs of scans behind it."""

    measures: Measures
    shown: Excitation
    solution: SensorSolution
    pairs: Pairs

    @cached_property
    def intervals(self) -> BlockIntervals:
        """The intervals of its values."""
        return BlockIntervals(self.solution)

    @property
    def odometry(self) -> OdometrySteps:
        """The odometry as it was logged."""
        return self.solution.problem.odometry

    def for_noise(self) -> SensorSolution:
        """Return a solution that tells the odometry's noise from a reference's own.

        Only the odometry's grows with time, so that takes windows of several lengths.
        """
        problem, values = self.solution.problem, self.solution.values
        if 'reference' not in problem.sources:
            return self.solution
        windows = self.measures.pose_windows(self.odometry, (1, 1 / 4, 1 / 16))
        windows = _covered(windows, self.odometry, values, 'reference')
        return solve(replace(problem, sources={**problem.sources, 'reference': windows}), values)

    def refitted(self, odometry: OdometrySteps) -> 'JointFit':
        """Fit another odometry of the same drive to the same displacements."""
        problem, values = self.solution.problem, self.solution.values
        sources = {n: _covered(one, odometry, values, n) for n, one in problem.sources.items()}
        problem = SensorProblem(odometry, sources, problem.priors)
        return replace(self, solution=solve(problem, values))


def fit_jointly(
    measures: Measures, odometry: OdometrySteps, own: Mapping[str, Prior]
) -> JointFit | None:
    """Return the fit, or None if no measure can be used. Those that cannot are rejected."""
    if not measures.guesses:
        return None
    shown, pairs = Excitation.of(odometry), np.zeros((2, 0), np.intp)
    assumed = priors(measures, shown, own)
    values: Values = {key: prior.value for key, prior in assumed.items()}
    sources = {}
    if 'reference' in measures.guesses:
        sources['reference'] = measures.pose_windows(odometry)
    if 'gyro' in measures.guesses:
        sources['gyro'] = measures.gyro_turns(_GYRO_WINDOW)
    for number, (stride, tolerances) in enumerate(_ROUNDS):
        if 'scan' in measures.guesses and measures.lidar:
            path, sensor = odometry.corrected(values), sensor_values(values, 'scan')
            pairs = measures.lidar.pairs(odometry, sensor['time_offset'])
            some = pairs[:, :: stride if pairs.shape[1] > 30 * stride else 1]
            if number == 1:
                measures.lidar = measures.lidar.with_true_sweep(pairs, path, sensor)
            sources['scan'] = measures.lidar.displacements(some, path, sensor, tolerances)
        elif number:
            break
        sources = {name: _covered(one, odometry, values, name) for name, one in sources.items()}
        for name, found in sources.items():
            if len(found) < _FEWEST_DISPLACEMENTS:
                measures.reject(name, TOO_LITTLE)
                return fit_jointly(measures, odometry, own)
        solution = solve(SensorProblem(odometry, sources, assumed), values)
        values = solution.values
        reached((number + 1) / len(_ROUNDS))
    edges = np.cumsum([len(found) for found in sources.values()])[:-1]
    for name, weights in zip(sources, np.split(solution.weights, edges), strict=True):
        if np.median(weights) < 0.5:
            measures.reject(name, _MOSTLY_OUTLIERS)
            return fit_jointly(measures, odometry, own)
    return JointFit(measures, shown, solution, pairs)


def _covered(
    found: Displacements, odometry: OdometrySteps, values: Values, name: str
) -> Displacements:
    offset = values[f'{name}.time_offset']
    return found[odometry.covers(found.start + offset, found.end + offset) & found.shows_anything]
