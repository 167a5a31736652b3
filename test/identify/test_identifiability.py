"""Persistent excitation and Fisher information: whether data can determine a model."""

import numpy as np
import pytest
from plants import second_order

from sysid_ros import identify

T = np.arange(500)
NOISE = np.random.default_rng(0).standard_normal(500)


@pytest.mark.parametrize(
    ('u', 'order'),
    [
        (0 * T, 0),
        (np.ones(500), 1),
        (np.sin(0.3 * T), 2),
        (np.sin(0.3 * T).astype(np.float32), 2),
        (1 + np.sin(0.3 * T) + np.sin(T), 5),
        (np.tile(NOISE[:7], 50), 7),
        ([np.sin(0.3 * T), np.sin(T)], 4),
        (NOISE, 50),
        (NOISE[:9], 5),
        (np.c_[NOISE, 1e-9 * np.sin(T)], 2),
        (np.c_[NOISE, 2 * NOISE], 0),
    ],
)
def test_order_of_persistent_excitation(u, order):
    assert identify.excitation_order(u) == order


@pytest.mark.parametrize(
    'fit',
    [
        lambda u, y: identify.arx(u, y, 2, 2),
        lambda u, y: identify.armax(u, y, 2, 2, 1),
        lambda u, y: identify.state_space(u, y, 2, starts=1),
        lambda u, y: identify.full_state(u[1:], np.c_[y[1:], y[:-1] + NOISE[1:]]),
    ],
)
def test_the_fisher_information_is_the_inverse_of_the_covariance(fit):
    u, y = second_order([1, 0.5], [1, -1.5, 0.7], 0.2).record(np.random.default_rng(1), 500)
    model = fit(u, y)
    if model.outputs == 2:
        u, y = u[1:], np.c_[y[1:], y[:-1] + NOISE[1:]]
    found = identify.information(model, u, y)
    assert (found.verdict, found.indistinct, found.names) == ('pass', (), tuple(model.parameters))
    np.testing.assert_allclose(
        np.diag(np.linalg.inv(found.matrix)), np.diag(model.covariance), rtol=0.02
    )


def test_a_constant_input_cannot_tell_the_input_lags_apart():
    y = second_order(d=[1, -1.5, 0.7]).record(np.random.default_rng(1), 500)[1] + 7
    model = identify.arx(np.ones(500), y, 2, 2)
    assert model.notes[0].startswith('The data do not determine b1, b2.')
    assert [np.isfinite(one.high) for one in model.parameters.values()] == [1, 1, 0, 0]
    found = identify.information(model, np.ones(500), y)
    assert (found.verdict, found.condition) == ('fail', np.inf)
    assert found.indistinct == (pytest.approx({'b1': 1, 'b2': -1}),)
    assert 'b1 +1, b2 -1' in found.detail


def test_inputs_that_nearly_move_together_are_named():
    rng = np.random.default_rng(1)
    u = np.c_[NOISE, 2 * NOISE + 1e-3 * rng.standard_normal(500)]
    y = u.sum(axis=1) + 0.1 * rng.standard_normal(500)
    model = identify.fir(u, y, 1, delay=0)
    found = identify.information(model, u, y)
    assert found.verdict == 'warn'
    assert found.indistinct == (pytest.approx({'b0[0,0]': 1, 'b0[0,1]': -0.5}, abs=0.01),)
    planned = rng.standard_normal((500, 2))
    assert identify.information(model, planned, model.simulate(planned)).verdict == 'pass'
