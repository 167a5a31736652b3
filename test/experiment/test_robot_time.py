"""The figures of docs/design.md. `pytest -s` prints them."""

import numpy as np
import pytest
from racing import PRECISION, ROBOTS, fitted, half_widths, race, run, simulated


def ratios(robot, seeds, folder):
    seconds = race(robot, range(seeds), folder)
    found = [seconds['designed'] / seconds[rival] for rival in ('uniform', 'full-size')]
    print(robot, {side: round(time, 1) for side, time in seconds.items()}, np.round(found, 3))
    assert np.isfinite(list(seconds.values())).all()
    return found


def stopped_runs(seeds, **given):
    """Return how often each interval covers, and how often the fit misses the precision."""
    truth, rows = simulated(**given), []
    time = truth.sim_time_constant + truth.sim_delay
    for seed in range(seeds):
        trace = run(seed=seed, precision=PRECISION, **given)
        assert trace.told('precision') == [{'reached': True}]
        x = fitted(trace)
        pairs = ((x.steady_gain, truth.sim_steady_gain), (x.response_time, time))
        covered = [one.low <= true <= one.high for one, true in pairs]
        rows.append([*covered, max(half_widths(x)) > PRECISION])
    print(given, np.mean(rows, axis=0))
    return np.mean(rows, axis=0)


def test_designed_moves_beat_uniform_ones_on_a_few_seeds(tmp_path):
    uniform, full_size = ratios('reference', 3, tmp_path)
    assert uniform < 0.6
    assert full_size < 1.3


@pytest.mark.slow
def test_designed_moves_halve_the_time_on_the_reference_robot(tmp_path):
    uniform, full_size = ratios('reference', 200, tmp_path)
    assert uniform <= 0.5
    assert full_size <= 1.1


@pytest.mark.slow
@pytest.mark.parametrize(
    ('robot', 'seeds'), [('quick', 200), ('delayed', 200), ('heavy', 200), ('disturbed', 20)]
)
def test_designed_moves_save_time_on_other_robots(tmp_path, robot, seeds):
    uniform, full_size = ratios(robot, seeds, tmp_path)
    assert uniform < 0.75
    assert full_size < 1.2


def test_a_few_runs_that_stop_themselves_cover():
    gain, time, missed = stopped_runs(6)
    assert min(gain, time) > 0.6
    assert missed < 0.2


@pytest.mark.slow
def test_a_thousand_runs_that_stop_themselves_cover():
    gain, time, missed = stopped_runs(1000)
    assert 0.92 <= gain <= 0.98
    assert 0.92 <= time <= 0.98
    assert missed < 0.03


@pytest.mark.slow
def test_runs_that_stop_themselves_cover_under_process_noise():
    gain, time, missed = stopped_runs(400, **ROBOTS['disturbed'], max_speed=1)
    assert 0.92 <= gain <= 0.98
    assert 0.92 <= time <= 0.98
    assert missed < 0.1


@pytest.mark.slow
@pytest.mark.parametrize('seed', range(5000, 5008))
def test_the_built_in_robot_is_not_found_stalled_in_its_own_noise(seed):
    assert run(seed=seed, duration=150, **ROBOTS['disturbed']).run.outcome == 'done'
