"""Results that others have published for public data, and the textbook's hovering drone."""

import numpy as np
import pytest
from scipy.signal import dlsim, lfilter

from sysid_ros import identify


def centred(path, **options):
    table = np.loadtxt(path, **options)
    return (table - table.mean(axis=0)).T


@pytest.fixture
def dryer(data):
    """Return a method's fit on the second half, after fitting the first."""
    u, y = centred(data / 'benchmarks' / 'hair_dryer' / 'dryer.dat')

    def score(method, **orders):
        model = method(u[:500], y[:500], **orders)
        return identify.fit_percent(y[500:], model.simulate(u[500:], y=y[500:]))

    return score


def test_hair_dryer_by_arx(dryer):
    assert dryer(identify.arx, na=2, nb=2, delay=3) == pytest.approx(89.17, abs=0.05)


def test_hair_dryer_by_third_order_prediction_error(dryer):
    assert dryer(identify.state_space, order=3) >= 89.3
    assert dryer(identify.armax, na=3, nb=3, nc=3, delay=2) >= 89.3


def test_gas_furnace_by_box_jenkins(data):
    path = data / 'benchmarks' / 'gas_furnace' / 'gas_furnace.csv'
    u, y = centred(path, delimiter=',', skiprows=1)
    found = identify.box_jenkins(u, y, nb=3, nc=0, nd=2, nf=2, delay=3).polynomials
    assert found['b'] == pytest.approx([0, 0, 0, -0.53, -0.37, -0.51], abs=0.02)
    assert found['f'] == pytest.approx([1, -0.56, 0.011], abs=0.02)
    assert found['d'] == pytest.approx([1, -1.5, 0.63], abs=0.05)
    orders = identify.choose_orders(u, y, 'box_jenkins', max_order=3, max_delay=6)
    assert (orders['delay'], orders['nb'], orders['nd']) == (3, 3, 2)


A = 0.853 * np.array([[np.cos(0.3), np.sin(0.3)], [-np.sin(0.3), np.cos(0.3)]])
B = np.array([[0.02], [0.1]])
DRONE = identify.StateSpace(A, B, [1, 0], dt=0.02)


def hover(seed, samples):
    """Return a coloured input and both states, with process noise of 0.01."""
    rng = np.random.default_rng(seed)
    u = lfilter([0.3], [1, -0.9], rng.standard_normal(samples))
    pushes = u[:, None] * B.T + 0.01 * rng.standard_normal((samples, 2))
    return u, dlsim((A, np.eye(2), np.eye(2), np.zeros((2, 2)), 1), pushes)[1]


def sigmas(model, name, truth):
    found = model.parameters[name]
    return abs(found.value - truth) / (found.high - found.value) * 1.96


def test_the_drones_full_state_gives_a_and_b():
    model = identify.full_state(*hover(0, 3000), dt=0.02)
    np.testing.assert_allclose(np.c_[model.A, model.B], np.c_[A, B], atol=0.01)
    assert np.abs(model.poles) == pytest.approx([0.853] * 2, abs=0.005)
    assert np.sqrt(np.diag(model.noise)) == pytest.approx([0.01] * 2, rel=0.05)
    assert max(sigmas(model, f'A[{i},{j}]', A[i, j]) for i, j in np.ndindex(2, 2)) < 3


def test_on_the_drones_first_state_arx_is_biased_and_prediction_error_is_not():
    u, x = hover(1, 5000)
    _, a1, a2 = np.poly(A)
    assert sigmas(identify.arx(u, x[:, 0], na=2, nb=2), 'a1', a1) > 10
    armax, general = identify.armax(u, x[:, 0], 2, 2, 2), identify.state_space(u, x[:, 0], 2)
    assert max(sigmas(armax, 'a1', a1), sigmas(armax, 'a2', a2)) < 3
    assert max(sigmas(general, 'A[1,1]', -a1), sigmas(general, 'A[1,0]', -a2)) < 3


def test_a_30_step_rollout_of_the_drone_is_nearly_as_good_as_the_true_models():
    (u, x), (new, states) = hover(2, 2000), hover(3, 2000)
    model = identify.state_space(u, x[:, 0], 2)
    truth = identify.StateSpace(A, B, np.eye(2), K=A)
    ours = identify.validate(model, new, states[:, 0], steps=[30]).horizon[30][0]
    assert ours < 1.05 * identify.validate(truth, new, states, steps=[30]).horizon[30][0]


def test_ho_kalman_finds_the_drones_order_in_an_8_by_8_hankel_matrix():
    model = identify.ho_kalman(DRONE.impulse_response(17), cutoff=1e-8)
    assert (model.states, len(model.singular_values)) == (2, 8)
    np.testing.assert_allclose(np.sort(model.poles), np.sort(DRONE.poles), atol=1e-10)
