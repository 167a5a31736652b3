from collections import Counter

import numpy as np
import pytest
from plants import Plant, markov, random_system, second_order, system_record
from scipy.optimize import least_squares
from scipy.signal import lfilter

from sysid_ros import identify
from sysid_ros.identify.data import check_experiments
from sysid_ros.identify.linear.orders import Orders
from sysid_ros.identify.parametric.equation import Equation
from sysid_ros.identify.parametric.innovations import Innovations, pack
from sysid_ros.identify.parametric.prediction_error import equations


def sigmas(model, plant):
    """Return how far the plant's worst parameter is from its estimate."""
    found = {k: v for k, v in model.parameters.items() if k[0] not in 'cdK'}
    return max(abs(v.value - plant.truth(k)) / (v.high - v.value) * 1.96 for k, v in found.items())


def closed_loop(plant, rng, samples):
    """Return u and y under u = r - 0.15 y."""
    r, e = rng.standard_normal((2, samples))
    v, loop = lfilter(plant.c, plant.d, plant.sigma * e), plant.f + 0.15 * plant.b
    y = lfilter(plant.b, loop, r) + lfilter(plant.f, loop, v)
    return r - 0.15 * y, y


def test_under_feedback_and_autocorrelated_noise_only_prediction_error_is_unbiased():
    rng = np.random.default_rng(0)
    plant = second_order([1, 0.8, 0.3], [1, -1.5, 0.7], sigma=1.0)
    u, y = closed_loop(plant, rng, 4000)
    assert sigmas(identify.arx(u, y, 2, 2), plant) > 10
    assert sigmas(identify.output_error(u, y, 2, 2), plant) > 10
    assert sigmas(identify.armax(u, y, 2, 2, 2), plant) < 3
    assert sigmas(identify.box_jenkins(u, y, 2, 2, 2, 2), plant) < 3
    assert sigmas(identify.state_space(u, y, 2), plant) < 3


def test_an_unstable_plant_under_feedback():
    f = np.poly([1.05, 0.5])
    plant = Plant(np.array([0, 1.0, 0.5]), f, np.array([1, 0.5]), np.ones(1), 0.2)
    rng = np.random.default_rng(0)
    r, e = rng.standard_normal((2, 1500))
    y = lfilter(plant.b, f + 0.15 * plant.b, r) + lfilter(plant.c, f + 0.15 * plant.b, 0.2 * e)
    u = r - 0.15 * y
    assert sigmas(identify.armax(u, y, 2, 2, 1), plant) < 3
    assert sigmas(identify.state_space(u, y, 2), plant) < 3


def test_output_error_says_that_it_cannot_follow_an_unstable_plant():
    u = np.random.default_rng(0).standard_normal(400)
    model = identify.output_error(u, lfilter([0, 1], [1, -1.03], u), 1, 1)
    assert 'edge of stability' in model.notes[0]


def test_sensor_noise_biases_arx_and_not_the_instruments():
    plant = second_order(d=[1, -0.5], sigma=1.0)
    u, y = plant.record(np.random.default_rng(0), 3000)
    assert sigmas(identify.arx(u, y, 2, 2), plant) > 10
    assert sigmas(identify.instrumental_variables(u, y, 2, 2), plant) < 3


EXACT = {
    'arx': lambda u, y: identify.arx(u, y, 2, 2),
    'armax': lambda u, y: identify.armax(u, y, 2, 2, 1),
    'output_error': lambda u, y: identify.output_error(u, y, 2, 2),
    'box_jenkins': lambda u, y: identify.box_jenkins(u, y, 2, 1, 1, 2),
    'instrumental_variables': lambda u, y: identify.instrumental_variables(u, y, 2, 2),
    'state_space': lambda u, y: identify.state_space(u, y, starts=1),
}


@pytest.mark.filterwarnings('error')
@pytest.mark.parametrize('poles', [(0.9, 0.5), (1.0, 0.7), (0.999, 0.99)])
@pytest.mark.parametrize('name', EXACT)
def test_noise_free_pieces_that_do_not_start_at_rest_give_the_exact_plant(name, poles):
    u = np.random.default_rng(0).standard_normal(400) * 1e-6
    y = lfilter([0, 1e9, 5e8], np.poly(poles), u)
    model = EXACT[name]([u[100:250], u[250:]], [y[100:250], y[250:]])
    assert np.sort(model.poles.real)[::-1] == pytest.approx(poles, abs=1e-6)
    assert model.impulse_response(2) == pytest.approx([0, 1e9], rel=1e-6)


def test_each_input_has_its_own_orders_and_delay():
    u = np.random.default_rng(0).standard_normal((300, 2))
    y = lfilter([2], [1, -0.5], u[:, 0]) + lfilter([0, 0, 0, 1, 0.4], [1, -1.2, 0.5], u[:, 1])
    model = identify.output_error(u, y, nb=[1, 2], nf=[1, 2], delay=[0, 3])
    assert {name: round(one.value, 8) for name, one in model.parameters.items()} == {
        'b0[0,0]': 2,
        'b3[0,1]': 1,
        'b4[0,1]': 0.4,
        'f1[0,0]': -0.5,
        'f1[0,1]': -1.2,
        'f2[0,1]': 0.5,
    }


@pytest.mark.parametrize('seed', range(12))
def test_the_search_ends_no_higher_than_one_from_the_truth(seed):
    rng = np.random.default_rng(seed)
    plant = Plant.random(rng, 'output_error', 3, share=0.05)
    u, y = plant.record(rng, 400, correlation=0.9)
    data = check_experiments(u, y)
    equation = equations(data, Orders.checked(data, nb=3, nf=3, delay=1), 3)[0]
    found = [one.value for one in identify.output_error(u, y, 3, 3).parameters.values()]

    def errors(theta):
        iterate = equation.at(theta)
        return np.full(397, 1e3) if iterate is None else iterate.errors[0]

    best = least_squares(errors, np.r_[plant.b[1:], plant.f[1:]], max_nfev=10)
    assert equation.at(np.array(found)).cost < 2 * best.cost * (1 + 1e-4)


@pytest.mark.parametrize('orders', [{'na': 2, 'nc': 2}, {'nf': [2, 1], 'nc': 1, 'nd': 2}])
def test_polynomial_derivatives_give_the_gradient(orders):
    rng = np.random.default_rng(0)
    data = check_experiments(*(list(rng.standard_normal((2, 40, 2))) for _ in 'uy'))
    orders = Orders.checked(data, nb=2, delay=[0, 2], **orders)
    equation, theta = equations(data, orders, orders.reach)[1], rng.uniform(-0.4, 0.4, orders.size)
    root = equation.at(theta).root
    steps = 1e-6 * np.eye(orders.size)
    gradient = [(equation.at(theta + h).cost - equation.at(theta - h).cost) / 4e-6 for h in steps]
    np.testing.assert_allclose(root[:, -1] @ root[:, :-1], gradient, rtol=1e-5, atol=1e-6)


def test_state_space_derivatives_give_the_gradient(monkeypatch):
    monkeypatch.setattr('sysid_ros.identify.parametric.innovations._BLOCK', 1)
    rng = np.random.default_rng(0)
    data = check_experiments(*(list(rng.standard_normal((2, 200, 2))) for _ in 'uy'))
    matrix = pack(random_system(rng, 3, 2, 2, True), 0.02 * rng.standard_normal((3, 2)))
    point = Innovations.of(data, matrix, np.array([[1, 0], [0.5, 2]]), True)
    steps = 1e-6 * np.eye(len(point.root) - 1)
    gradient = [(point.after_step(h).cost - point.after_step(-h).cost) / 4e-6 for h in steps]
    np.testing.assert_allclose(
        point.root[:, -1] @ point.root[:, :-1], gradient, rtol=1e-4, atol=1e-3
    )


def test_state_space_improves_on_its_subspace_start():
    rng = np.random.default_rng(0)
    system = random_system(rng, 3, 2, 2, feedthrough=True)
    u, y = system_record(rng, system, 400, 0.2)
    models = identify.state_space(u, y, 3, feedthrough=True, starts=5), identify.n4sid(u, y, 3)
    refined, start = (np.linalg.det(np.cov((y - one.predict(u, y)).T)) for one in models)
    assert refined < start
    assert len(models[0].parameters) == 3 * (2 + 2 * 2) + 4
    np.testing.assert_allclose(models[0].impulse_response(20), markov(system, 20), atol=0.2)


@pytest.mark.parametrize('name', ['output_error', 'armax', 'instrumental_variables', 'state_space'])
def test_an_order_that_is_too_high_is_named_and_its_intervals_are_wide(name):
    rng = np.random.default_rng(0)
    u, e = rng.standard_normal((2, 500))
    model = getattr(identify, name)(
        u,
        lfilter([0, 1], [1, -0.8], u) + 0.2 * e,
        *{'armax': [2] * 3, 'state_space': [2]}.get(name, [2, 2]),
    )
    assert any('lower order' in note for note in model.notes)
    assert max(one.high - one.low for one in model.parameters.values()) > 1.5
    assert model.band(u).max() < 0.5


@pytest.mark.parametrize(
    ('method', 'noise', 'expected'),
    [
        ('arx', ([1], [1, -1.5, 0.7]), {'na': 2, 'nb': 2}),
        ('armax', ([1, 0.7], [1, -1.5, 0.7]), {'na': 2, 'nb': 2, 'nc': 1}),
        ('output_error', ([1], [1, -0.8]), {'nb': 2, 'nf': 2}),
        # Output error is searched as Box-Jenkins is, so one of them is enough for a quick run.
        pytest.param(
            'box_jenkins',
            ([1], [1, -0.8]),
            {'nb': 2, 'nc': 0, 'nd': 1, 'nf': 2},
            marks=pytest.mark.slow,
        ),
    ],
)
def test_orders_and_delay_are_found(method, noise, expected):
    u, y = second_order(*noise, sigma=0.3).record(np.random.default_rng(0), 1000)
    orders = identify.choose_orders(u[6:], y[:-6], method, max_order=3)
    assert orders == {**expected, 'delay': 7}
    assert getattr(identify, method)(u[6:], y[:-6], **orders).notes == ()


def test_without_noise_the_lowest_orders_are_chosen_for_each_input():
    u = np.random.default_rng(0).standard_normal((300, 2))
    y = lfilter([2], [1, -0.5], u[:, 0]) + lfilter([0, 0, 0, 1, 0.4], [1, -0.5], u[:, 1])
    assert identify.choose_orders(u, y, max_order=3) == {'na': 1, 'nb': (1, 2), 'delay': (0, 3)}


def test_the_choice_of_orders_stays_short_where_no_model_fits(monkeypatch):
    tried, at = Counter(), Equation.at
    monkeypatch.setattr(Equation, 'at', lambda one, x: tried.update([one.orders]) or at(one, x))
    u = np.repeat(np.random.default_rng(0).standard_normal(20), 15)
    y = lfilter([0, 1], [1, -0.9], np.tanh(3 * u)) ** 3
    identify.choose_orders(u, y, 'output_error', max_order=2, max_delay=2)
    assert max(tried.values()) < 100
