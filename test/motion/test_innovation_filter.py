"""The banded factorisation against the textbook: a Kalman filter, and a dense covariance."""

import numpy as np
import pytest

from sysid_ros.motion.dynamics.lag import ZeroOrderHold
from sysid_ros.motion.estimation.innovation_filter import InnovationFilter
from sysid_ros.motion.estimation.series import AxisSegment, Series

LAG = 0.3
NO_COMMAND = ZeroOrderHold(np.zeros(1), np.zeros(1))


@pytest.mark.parametrize('share', [0.0, 0.3, 0.999])
def test_innovations_are_those_of_the_kalman_filter(share):
    rng = np.random.default_rng(0)
    times, errors = np.cumsum(rng.uniform(0.01, 0.2, 200)), rng.standard_normal(200)
    state, variance, expected = errors[0], 1 - share, [0.0]
    for step, error in zip(np.diff(times), errors[1:], strict=True):
        kept = np.exp(-step / LAG)
        state, variance = kept * state, kept**2 * variance + share * (1 - kept**2)
        total = variance + 1 - share
        expected.append((error - state) / np.sqrt(total))
        state, variance = state + variance / total * (error - state), variance * (1 - share) / total

    twice = Series((AxisSegment('x', NO_COMMAND, times, errors),) * 2)
    whiten = InnovationFilter.of(twice, LAG, share)
    assert whiten(twice.values) / whiten.scale == pytest.approx(expected * 2, abs=1e-9)


@pytest.mark.parametrize('share', [0.01, 0.5, 0.99])
def test_pose_noise_and_process_noise_come_out_white(share):
    ticks = np.r_[0, np.cumsum(np.random.default_rng(0).integers(40, 120, 20))]
    edges, fine = ticks / 1000, (np.arange(ticks[-1]) + 0.5) / 1000
    spans = np.diff(edges)
    series = Series(
        (AxisSegment('x', NO_COMMAND, edges[1:], np.zeros(20), edges[:-1]),), from_pose=True
    )
    means = ((fine > edges[:-1, None]) & (fine < edges[1:, None])) / np.diff(ticks)[:, None]
    process = means @ np.exp(-np.abs(fine - fine[:, None]) / LAG) @ means.T
    differences = np.diff(np.eye(21), axis=0) / spans[:, None] * series.step / np.sqrt(2)
    covariance = share * process + (1 - share) * differences @ differences.T

    whiten = InnovationFilter.of(series, LAG, share)
    matrix = np.array([whiten(column) for column in np.eye(20)]).T[1:] / whiten.scale
    np.testing.assert_allclose(matrix @ covariance @ matrix.T, np.eye(19), atol=2e-3)
