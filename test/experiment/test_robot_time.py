"""The robot time that input design saves, and the coverage of runs that end at a precision.

`pytest -s` prints the figures.
"""

import numpy as np
import pytest
from precision_runs import PRECISION, ROBOTS, fitted, half_widths, run, seconds_by_script, simulated
from rig import slow
from shared_runs import SharedRuns

# The seeds of the longest tests come in parts. Each part is a case, whose runs the whole reuses.
DISTURBED_PARTS = [range(first, first + 5) for first in range(0, 20, 5)]
COVERAGE_PARTS = [range(first, first + 250) for first in range(0, 1000, 250)]


@pytest.fixture
def shared(tmp_path_factory):
    return SharedRuns(tmp_path_factory)


def ratios(*parts):
    """Return the median time of designed moves, over that of uniform and of full-size ones."""
    seconds = {kind: np.median([part[kind] for part in parts]) for kind in parts[0]}
    found = [seconds['designed'] / seconds[other] for other in ('uniform', 'full-size')]
    print({kind: round(float(time), 1) for kind, time in seconds.items()}, np.round(found, 3))
    assert np.isfinite(list(seconds.values())).all()
    return found


def stopped_runs(seeds, **given):
    """Return for each run whether each interval covers, and whether it misses the precision."""
    truth, rows = simulated(**given), []
    time = truth.sim_time_constant + truth.sim_delay
    for seed in seeds:
        trace = run(seed=seed, precision=PRECISION, **given)
        assert trace.events_of('precision') == [{'reached': True}]
        x = fitted(trace)
        pairs = ((x.steady_gain, truth.sim_steady_gain), (x.response_time, time))
        covered = [one.low <= true <= one.high for one, true in pairs]
        rows.append([*covered, max(half_widths(x)) > PRECISION])
    return rows


def shares(*parts):
    found = np.concatenate(parts).mean(axis=0)
    print(found)
    return found


@pytest.mark.parametrize('count', [1, slow(3)])
def test_designed_moves_beat_uniform_ones_on_a_few_seeds(count):
    uniform, full_size = ratios(seconds_by_script('reference', range(count)))
    assert uniform < 0.6
    assert full_size < 1.3


@pytest.mark.slow
def test_designed_moves_halve_the_time_on_the_reference_robot():
    uniform, full_size = ratios(seconds_by_script('reference', range(200)))
    assert uniform <= 0.5
    assert full_size <= 1.1


@pytest.mark.slow
@pytest.mark.parametrize('seeds', DISTURBED_PARTS, ids=str)
def test_each_script_reaches_the_precision_under_process_noise(shared, seeds):
    for seconds in shared(seconds_by_script, 'disturbed', seeds).values():
        assert np.isfinite(np.median(seconds))


@pytest.mark.slow
@pytest.mark.parametrize('robot', ['disturbed', 'quick', 'delayed', 'heavy'])
def test_designed_moves_save_time_on_other_robots(shared, robot):
    parts = DISTURBED_PARTS if robot == 'disturbed' else [range(200)]
    uniform, full_size = ratios(*(shared(seconds_by_script, robot, seeds) for seeds in parts))
    assert uniform < 0.75
    assert full_size < 1.2


def test_a_run_that_stops_itself_is_as_accurate_as_was_asked():
    truth, x = simulated(), fitted(run(precision=PRECISION))
    assert max(half_widths(x)) <= PRECISION
    assert x.steady_gain.value == pytest.approx(truth.sim_steady_gain, rel=PRECISION)
    time = truth.sim_time_constant + truth.sim_delay
    assert x.response_time.value == pytest.approx(time, rel=PRECISION)


@pytest.mark.slow
@pytest.mark.parametrize('seeds', [range(6), *COVERAGE_PARTS], ids=str)
def test_most_runs_that_stop_themselves_cover(shared, seeds):
    gain, time, missed = shares(shared(stopped_runs, seeds))
    assert min(gain, time) > 0.6
    assert missed < 0.2


@pytest.mark.slow
def test_a_thousand_runs_that_stop_themselves_cover(shared):
    gain, time, missed = shares(*(shared(stopped_runs, seeds) for seeds in COVERAGE_PARTS))
    assert 0.92 <= gain <= 0.98
    assert 0.92 <= time <= 0.98
    assert missed < 0.03


@pytest.mark.slow
def test_runs_that_stop_themselves_cover_under_process_noise():
    gain, time, missed = shares(stopped_runs(range(400), **ROBOTS['disturbed'], max_speed=1))
    assert 0.92 <= gain <= 0.98
    assert 0.92 <= time <= 0.98
    assert missed < 0.1


@pytest.mark.slow
@pytest.mark.parametrize('seed', range(5000, 5008))
def test_the_built_in_robot_is_not_found_stalled_in_its_own_noise(seed):
    assert run(seed=seed, duration=150, **ROBOTS['disturbed']).run.outcome == 'done'
