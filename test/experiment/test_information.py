"""The Fisher information, against the likelihood written out in full."""

import numpy as np
import pytest

from sysid_ros.experiment.information import DesignModel
from sysid_ros.experiment.information_tracker import InformationTracker
from sysid_ros.motion.dynamics.lag import ZeroOrderHold
from sysid_ros.motion.model import AxisModel

MODEL = AxisModel(0.9, 0.2, 0.07)
NOISES = [(0, 0.02), (0.03, 0.02), (0.05, 0.005)]


def wandering(seconds):
    times = np.arange(0, seconds, 0.7)
    return ZeroOrderHold(times, np.random.default_rng(0).uniform(-0.2, 0.2, len(times)))


def noise(process, sensor, times, seed=1):
    draw, kept = np.random.default_rng(seed), np.exp(-(times[1] - times[0]) / MODEL.time_constant)
    drift = [0.0]
    for push in draw.normal(0, process * np.sqrt(1 - kept**2), len(times) - 1):
        drift.append(kept * drift[-1] + push)
    return drift + draw.normal(0, sensor, len(times))


@pytest.mark.parametrize(('process', 'sensor'), NOISES)
def test_it_equals_that_of_the_gaussian_likelihood(process, sensor):
    commands, times = wandering(16), np.arange(1, 401) * 0.04

    def moments(gain, lag, delay, disturbance, reading):
        mean = AxisModel(gain, lag, delay).simulate(commands.times, commands.levels, times)
        fading = np.exp(-np.abs(times[:, None] - times) / lag)
        return mean, disturbance**2 * fading + reading**2 * np.eye(len(times))

    theta = np.array((0.9, 0.2, 0.07, process, sensor))
    mean, matrix = moments(*theta)
    inverse, free = np.linalg.inv(matrix), 5 if process else 3
    moved = [moments(*(theta + 1e-6 * row)) for row in np.eye(5)[:free]]
    jacobian = [((one - mean) / 1e-6, inverse @ (other - matrix) / 1e-6) for one, other in moved]
    whole = [[a @ inverse @ c + np.sum(b * d.T) / 2 for c, d in jacobian] for a, b in jacobian]
    ours = DesignModel(MODEL, process, sensor, 0.04).information(commands, 16)
    assert np.linalg.inv(ours) == pytest.approx(np.linalg.inv(whole)[:3, :3], rel=0.05)


@pytest.mark.parametrize(('process', 'sensor'), NOISES)
@pytest.mark.parametrize(('ramp', 'mean'), [(0.001, 0), (0.3, 0), (0.001, 0.2)])
def test_the_rate_of_a_wave_is_what_a_long_run_gathers(process, sensor, ramp, mean):
    plant, hold, times = DesignModel(MODEL, process, sensor, 0.02), 0.613, np.arange(0, 200, 0.001)
    crossing = np.minimum(2 * (times % hold) / ramp - 1, 1)
    levels = mean + 0.2 * crossing * (-1.0) ** (times // hold)
    gathered = plant.information(ZeroOrderHold.compressed(times, levels), 200)
    (rate,) = plant.rates(*np.array([[hold], [ramp], [0.2], [mean]]))
    assert plant.half_widths(200 * rate) == pytest.approx(plant.half_widths(gathered), rel=0.03)


@pytest.mark.parametrize(('process', 'sensor'), NOISES)
@pytest.mark.parametrize('period', [0.02, 0.004])
def test_a_tracker_finds_it_from_readings_with_spikes_and_keeps_few(process, sensor, period):
    commands, times, tracker = wandering(120), np.arange(period, 120, period), InformationTracker()
    values = MODEL.simulate(commands.times, commands.levels, times) + noise(process, sensor, times)
    values[100::1000] = 140
    for start, level in zip(commands.times, commands.levels, strict=True):
        tracker.commanded(start, level)
        for index in range(*np.searchsorted(times, (start, start + 0.7))):
            tracker.measured(times[index], values[index])
        if round(start / 0.7) % 10 == 0:
            tracker.assess(MODEL)
    plant = DesignModel(MODEL, process, sensor, period)
    true = plant.half_widths(plant.information(commands, 120)).max()
    assert tracker.assess(MODEL).half_width == pytest.approx(true, rel=0.15)
    assert len(tracker._times) < 3000
