"""The short cuts for long logs give what the plain ways do."""

import numpy as np
import pytest
from quirks import velocities
from robots import Robot, random_holds, run
from scipy.ndimage import median_filter

from sysid_ros import AxisModel, Log, fit
from sysid_ros.data import arrays
from sysid_ros.data.arrays import count_edges
from sysid_ros.motion import axis_fit
from sysid_ros.motion.dynamics.lag import LagBank, ZeroOrderHold
from sysid_ros.motion.estimation import intervals, objective, refinement, spikes
from sysid_ros.motion.estimation.series import Series
from sysid_ros.motion.structure import selection


@pytest.mark.parametrize('count', [100, 1000, 3000])
def test_edge_counts_are_those_of_a_search(count):
    rng = np.random.default_rng(0)
    edges, times = (np.sort(rng.integers(0, 300, size)) / 4 for size in (count, 2000))
    just_before = np.nextafter(times, -1)
    for some in (times, times[::-1], times.reshape(2, -1), times + 100, times - 100, just_before):
        assert (count_edges(edges, some) == np.searchsorted(edges, some, 'right')).all()


def test_signals_are_lagged_together_as_they_are_alone():
    rng = np.random.default_rng(0)
    sent_at, levels, times = np.sort(rng.random(30)), rng.random((3, 30)), rng.normal(size=(2, 50))
    alone = [ZeroOrderHold(sent_at, row).lagged(0.2, times) for row in levels]
    np.testing.assert_allclose(list(LagBank(sent_at, levels, times).lagged(0.2)), alone, atol=1e-14)


@pytest.mark.parametrize('count', [1, 3, 4, 5, 300])
def test_the_median_of_five(count):
    values = np.random.default_rng(count).integers(0, 9, count).astype(float)
    assert (spikes._of_five(values) == median_filter(values, 5, mode='mirror')).all()


def test_a_sample_falls_in_step_with_no_period():
    for period in (2, 4, 8):
        values = np.arange(8 * arrays.MOST) % period == 0
        assert arrays.sample(values).mean() == pytest.approx(1 / period, abs=0.01)


def plainly(monkeypatch, log, **arguments):
    with monkeypatch.context() as patch:
        for module in (axis_fit, refinement):
            patch.setattr(module, 'is_long', lambda _: False)
        for module in (objective, selection, intervals):
            patch.setattr(module, 'MANY', 10**9)
        patch.setattr(arrays, 'MOST', 10**9)
        arrays.sample_rows.cache_clear()
        try:
            return fit(log, **arguments).axes['x']
        finally:
            arrays.sample_rows.cache_clear()


def assert_alike(quick, plain):
    assert (quick.structure, quick.method, quick.verdict) == (
        plain.structure,
        plain.method,
        plain.verdict,
    )
    for name in ('steady_gain', 'time_constant', 'delay'):
        one, other = getattr(quick, name), getattr(plain, name)
        assert one.value == pytest.approx(other.value, abs=0.05 * (other.high - other.low))
        assert one.high - one.low == pytest.approx(other.high - other.low, rel=0.03)
    assert quick.fit_percent == pytest.approx(plain.fit_percent, abs=0.01)
    assert quick.recursive.gain == pytest.approx(plain.recursive.gain, rel=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize('loss', ['auto', 'free-run'])
def test_a_long_log_gets_the_values_and_intervals_of_the_plain_fit(monkeypatch, loss):
    robot = Robot(0.9, 0.35, 0.1, sensor=0.02, process=0.01)
    log = run(0, robot, scripted=False, seconds=1000 if loss == 'auto' else 2400)
    options = {'structure': 'first-order', 'loss': loss}
    assert_alike(fit(log, **options).axes['x'], plainly(monkeypatch, log, **options))


@pytest.mark.slow
@pytest.mark.parametrize(
    'effects',
    [
        {},
        {'deadband': 0.15},
        {'friction': 0.08, 'accel-limit': 1.2},
        {'speed-limit': 0.6, 'offset': 0.03},
        {'accel-ramp': 1.0},
    ],
    ids='+'.join,
)
def test_a_long_log_gets_the_structure_of_the_plain_fit(monkeypatch, effects):
    rng = np.random.default_rng(len(effects))
    commands = random_holds(rng, 1400)
    measured = velocities(commands, effects) + rng.normal(0, 0.02, len(commands))
    log = Log.from_arrays(np.arange(len(commands)) / 50, commands, measured)
    quick = fit(log).axes['x']
    assert set(quick.model.effects) == set(effects)
    assert_alike(quick, plainly(monkeypatch, log))


def test_trials_that_are_far_behind_change_no_choice(monkeypatch):
    rng = np.random.default_rng(0)
    times, commands = np.arange(21_000) / 50, random_holds(rng, 420)
    model = AxisModel(0.9, 0.3, 0.07, {'deadband': 0.15, 'accel-limit': 1.2})
    measured = model.simulate(times, commands, times) + rng.normal(0, 0.02, len(times))
    series = Series.of(Log.from_arrays(times, commands, measured), ['x'])
    quick = selection.select_structure(series, refinement.search(series), 'free-run')
    monkeypatch.setattr(selection, 'MANY', 10**9)
    plain = selection.select_structure(series, refinement.search(series), 'free-run')
    assert (quick.fit.effects, quick.rivals) == (tuple(model.effects), plain.rivals)
    np.testing.assert_allclose(quick.fit.theta, plain.fit.theta, rtol=1e-3)


def test_a_long_log_whose_liveliest_minutes_show_no_motion_is_searched_whole():
    times = np.arange(75_000) / 50
    commands = random_holds(np.random.default_rng(0), 1500) * np.where(times < 700, 1.0, 0.5)
    measured = AxisModel(0.9, 0.2, 1.5).simulate(times, commands, times) * (times > 700)
    series = Series.of(Log.from_arrays(times, commands, measured), ['x'])
    assert axis_fit._first_order(series).model.response_time == pytest.approx(1.7, abs=0.02)
