import numpy as np
import pytest
from plants import markov, random_system, second_order, system_record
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
    monkeypatch.setattr('sysid_ros.identify.subspace.inputs._BLOCK', 200)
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
