"""The fast regression, and its fall back to QR."""

import numpy as np
import pytest
from plants import markov, random_system, second_order, system_record
from scipy.signal import lfilter

from sysid_ros import identify
from sysid_ros.identify import regression
from sysid_ros.identify.linear.system import propagate


@pytest.fixture
def qr_calls(monkeypatch):
    calls, stacked = [], regression.stacked_r
    monkeypatch.setattr(regression, 'stacked_r', lambda *given: calls.append(1) or stacked(*given))
    return calls


def gram_only(monkeypatch):
    """Factor every Gram matrix, however ill-conditioned."""

    def root(products):
        sizes = np.sqrt(np.diag(products)) + 1e-300
        values, vectors = np.linalg.eigh(products / sizes / sizes[:, None])
        return np.linalg.qr(np.sqrt(np.abs(values))[:, None] * vectors.T * sizes, mode='r')

    monkeypatch.setattr(regression, 'cholesky', root)


def test_lagged_products_equal_the_plain_gram_matrix():
    rng = np.random.default_rng(0)
    data = [list(rng.standard_normal((3, length))) for length in (40_000, 9, 100, 30_000)]
    columns = [(0, 0), (0, 9), (2, 3), (1, 3), (2, 1), (1, 8), (0, 2)]
    rows = np.vstack(
        [
            np.array([r[s][11 - k : len(r[s]) - k] for s, k in columns]).T
            for r in data
            if len(r[0]) > 11
        ]
    )
    np.testing.assert_allclose(regression.gram(data, columns, 11), rows.T @ rows, atol=1e-8)


def test_ordinary_data_take_the_fast_path_to_the_textbook_result(qr_calls):
    u, y = second_order().record(np.random.default_rng(0), 40_000)
    model = identify.arx(u, y, 2, 2, delay=1)
    identify.output_error(u[:2000], y[:2000], 2, 2)
    assert not qr_calls
    phi = np.c_[-y[1:-1], -y[:-2], u[1:-1], u[:-2]]
    theta, squares = np.linalg.lstsq(phi, y[2:], rcond=None)[:2]
    assert [one.value for one in model.parameters.values()] == pytest.approx(theta, rel=1e-10)
    np.testing.assert_allclose(
        model.covariance, np.linalg.inv(phi.T @ phi) * squares / (len(phi) - 4), rtol=1e-8
    )


def test_arx_falls_back_on_ill_conditioned_data(qr_calls, monkeypatch):
    a = np.poly([0.995, 0.99, 0.98, 0.97])
    u = np.random.default_rng(0).standard_normal(20_000)
    y = lfilter([0, 1], a, u)

    def error():
        return np.abs(identify.arx(u, y, 4, 1).polynomials['a'] - a).max()

    assert error() < 1e-8
    assert qr_calls
    gram_only(monkeypatch)
    assert error() > 1e-6


@pytest.mark.parametrize('method', [identify.n4sid, identify.moesp])
def test_subspace_falls_back_on_noise_free_data(method, qr_calls, monkeypatch):
    rng = np.random.default_rng(0)
    system = random_system(rng, 4, 2, 2)
    u, y = system_record(rng, system, 1000)
    model = method(u, y)
    assert qr_calls
    assert model.states == 4
    np.testing.assert_allclose(model.impulse_response(30), markov(system, 30), atol=1e-10)
    gram_only(monkeypatch)
    assert method(u, y).states > 4


def test_prediction_error_falls_back_on_ill_conditioned_derivatives(qr_calls):
    f = np.poly([0.99, 0.98, 0.95])
    rng = np.random.default_rng(0)
    u = rng.standard_normal(2000)
    y = lfilter([0, 1e-4], f, u) + 1e-7 * rng.standard_normal(2000)
    model = identify.output_error(u, y, 1, 3)
    assert qr_calls
    assert np.sort(model.poles.real) == pytest.approx([0.95, 0.98, 0.99], abs=1e-6)


@pytest.mark.parametrize(('states', 'samples'), [(1, 1), (3, 2), (30, 100), (200, 5)])
def test_the_banded_recursion_equals_a_loop(states, samples):
    rng = np.random.default_rng(0)
    A = rng.standard_normal((states, states)) / states**0.5
    drive = rng.standard_normal((samples, states, 2))
    x = [rng.standard_normal((states, 2))]
    for push in drive[:-1]:
        x.append(A @ x[-1] + push)
    np.testing.assert_allclose(propagate(A, drive, x[0]), x, rtol=1e-9, atol=1e-9)
