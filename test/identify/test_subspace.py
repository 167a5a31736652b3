import numpy as np
import pytest
from plants import markov, random_system, record_near_unit_circle, second_order, system_record
from scipy.signal import lfilter

from sysid_ros import InputError, identify

both = pytest.mark.parametrize('method', [identify.n4sid, identify.moesp])


@both
@pytest.mark.parametrize(
    ('states', 'inputs', 'outputs', 'direct'),
    [(1, 1, 1, 0), (5, 1, 1, 1), (2, 1, 3, 0), (6, 3, 2, 1)],
)
def test_noise_free_data_give_the_order_and_the_system(method, states, inputs, outputs, direct):
    rng = np.random.default_rng(states)
    system = random_system(rng, states, inputs, outputs, direct)
    u, y = zip(*(system_record(rng, system, samples) for samples in (203, 150)), strict=True)
    model = method(u, y)
    assert (model.states, model.D.any(), model.notes) == (states, direct, ())
    np.testing.assert_allclose(model.impulse_response(30), markov(system, 30), atol=1e-8)


@both
def test_a_long_record_is_taken_in_blocks(method, monkeypatch):
    u, y = second_order().record(np.random.default_rng(0), 1003)
    whole = method(u, y, 2).impulse_response(20)
    monkeypatch.setattr('sysid_ros.identify.subspace.input_matrices._BLOCK', 200)
    np.testing.assert_allclose(method(u, y, 2).impulse_response(20), whole, atol=1e-9)


@both
def test_noisy_data_give_the_order_and_the_noise(method):
    plant = second_order([1, 0.5], [1, -1.5, 0.7], sigma=0.3)
    u, y = plant.record(np.random.default_rng(0), 3000)
    model = method(u, y)
    assert model.singular_values[1] > 1 > model.singular_values[2]
    assert (model.states, model.D.any()) == (2, False)
    assert model.noise[0, 0] == pytest.approx(0.09, rel=0.1)
    assert np.poly(model.A - model.K @ model.C) == pytest.approx([1, 0.5, 0], abs=0.07)


@both
def test_a_poor_input_shortens_the_horizon_or_is_refused(method):
    u = np.sin(np.outer(np.arange(700), [0.2, 0.5, 0.9, 1.4, 2.0])).sum(axis=1)
    y = lfilter([0, 1, 0.5], [1, -1.5, 0.7], u)
    assert np.poly(method(u[200:], y[200:]).A) == pytest.approx([1, -1.5, 0.7])
    with pytest.raises(InputError, match='exciting of order 10, and this needs 17'):
        method(u, y, 5)


def test_noise_alone_and_instability_are_named():
    u, e = np.random.default_rng(0).standard_normal((2, 400))
    assert 'above the noise' in identify.n4sid(u, e).notes[0]
    model = identify.n4sid(u, lfilter([0, 1], [1, -1.02], u) + 0.1 * e)
    assert 'unstable' in model.notes[0]
    assert model.poles == pytest.approx([1.02], abs=1e-3)


def test_too_high_an_order_does_not_make_a_stable_plant_unstable():
    for seed in range(10):
        u, y = second_order().record(np.random.default_rng(seed), 150)
        assert np.abs(identify.n4sid(u, y, 6).poles).max() < 1.01


def two_slow_lags(seed):
    """Lags of 60 and 20 samples behind a smooth input: u, y and the noise-free y."""
    white, noise = np.random.default_rng(seed).standard_normal((2, 2000))
    u = lfilter([1], np.poly(np.exp([-1 / 20, -1 / 20])), white)
    clean = lfilter([0, 0, 1], np.poly(np.exp([-1 / 60, -1 / 20])), u)
    return u, clean + 0.06 * clean.std() * noise, clean


@both
@pytest.mark.parametrize(('horizon', 'least'), [(20, 93), (None, 97)])
def test_a_slow_plant_with_a_smooth_input(method, horizon, least):
    for seed in range(3):
        u, y, clean = two_slow_lags(seed)
        model = method(u[:1400], y[:1400], horizon=horizon)
        assert (len(model.singular_values) > 20) == (horizon is None)
        assert identify.fit_percent(clean[1400:], model.simulate(u)[1400:]) > least


@both
@pytest.mark.parametrize('poles', [[1.005, 0.5], 1.003 * np.exp([0.3j, -0.3j])])
def test_slow_growth_is_found_unstable(method, poles):
    u, noise = np.random.default_rng(0).standard_normal((2, 1000))
    clean = lfilter([0, 1], np.poly(poles), u)
    model = method(u, clean + 0.1 * clean[:300].std() * noise, 2)
    assert np.abs(model.poles).max() == pytest.approx(abs(poles[0]), abs=2e-4)
    assert any('unstable' in note for note in model.notes)


def test_an_unstable_plant_under_feedback_is_found_unstable():
    reference, noise = np.random.default_rng(0).standard_normal((2, 1000))
    y = lfilter([0, 1], [1, -0.6], reference - 0.025 * noise) + 0.05 * noise
    assert identify.n4sid(reference - 0.5 * y, y, 1).poles == pytest.approx([1.1], abs=0.01)


@both
def test_a_double_integrator_keeps_both_poles(method):
    u = np.random.default_rng(0).standard_normal(500)
    model = method(u, lfilter([0, 1], [1, -2, 1], u), 2)
    np.testing.assert_allclose(model.impulse_response(200), np.arange(200), atol=1e-3)


@pytest.mark.parametrize(('seed', 'order'), [(83, 6), (86, 5), (113, 1), (111, 4)])
def test_a_misfit_does_not_make_a_lightly_damped_plant_unstable(seed, order):
    # At this horizon, the regression puts a pole of each of these outside the unit circle.
    _, u, y, _ = record_near_unit_circle(np.random.default_rng(seed), 'lightly damped')
    assert np.abs(identify.n4sid(u[:1400], y[:1400], order, horizon=20).poles).max() < 1


def test_ho_kalman_with_several_signals_and_with_noise():
    rng = np.random.default_rng(0)
    response = markov(random_system(rng, 3, 2, 2, feedthrough=True), 41)
    np.testing.assert_allclose(
        identify.ho_kalman(response).impulse_response(41), response, atol=1e-10
    )
    assert identify.ho_kalman(response + 1e-4 * rng.standard_normal(response.shape)).states == 3
    with pytest.raises(InputError, match='shows 0 states'):
        identify.ho_kalman(np.zeros(9))


@pytest.mark.parametrize('noise', [0, 1e-4])
def test_ho_kalman_does_not_mind_the_units_of_the_signals(noise):
    rng = np.random.default_rng(0)
    response = markov((np.diag([0.9, -0.5]), np.eye(2), np.eye(2), np.ones((2, 2))), 61)
    units = np.array([[1e5], [1e-5]])
    model = identify.ho_kalman((response + noise * rng.standard_normal(response.shape)) * units)
    assert np.sort(model.poles) == pytest.approx([-0.5, 0.9], abs=1e-3)
    np.testing.assert_allclose(model.impulse_response(61) / units, response, atol=1e-3)


def test_ho_kalman_is_not_misled_by_an_output_of_noise_alone():
    rng = np.random.default_rng(0)
    response = markov(random_system(rng, 3, 2, 2), 61) * [[1], [0]]
    model = identify.ho_kalman(response + 1e-4 * rng.standard_normal(response.shape))
    np.testing.assert_allclose(model.impulse_response(61), response, atol=1e-3)
