import math
from pathlib import Path

import numpy as np
import pendulum
import pytest
from scipy.io import loadmat
from scipy.signal import lfilter

from sysid_ros import InputError, identify

SAMPLES = Path(__file__).parent / 'samples'


def swing(x, u, p):
    pull = u[0] - p['gravity'] * math.sin(x[0]) - p['damping'] * x[1]
    return [x[0] + pendulum.DT * x[1], x[1] + pendulum.DT * pull]


def lag(x, u, p):
    return p['a'] * x + p['b'] * u


def first_order(seed, samples=200, correlation=0.0, noise=0.05):
    random = np.random.default_rng(seed)
    u = random.normal(size=samples).repeat(4)[:samples]
    v = lfilter([noise], [1, -correlation], random.normal(size=samples))
    return u, lfilter([0, 0.5], [1, -0.8], u) + v


def holds(parameter, truth):
    return parameter.low < truth < parameter.high


def test_exact_data_give_the_exact_parameters_from_a_far_guess():
    u, y = pendulum.swings(0, 3)
    before = [part.copy() for part in (*u, *y)]
    model = identify.grey_box(u, y, swing, {'gravity': (1.0, 0, 50), 'damping': 3.0})
    assert [p.value for p in model.parameters.values()] == pytest.approx([9.81, 0.5], rel=1e-5)
    assert model.notes == ()
    assert model.simulate(u[1], y[1][0]) == pytest.approx(y[1], abs=1e-4)
    assert all((one == two).all() for one, two in zip(before, (*u, *y), strict=True))


def test_a_hidden_state_is_estimated():
    u, y = pendulum.swings(1, 2, noise=0.01)
    angles = [part[20:, 0] for part in y]
    u = [part[20:] for part in u]
    model = identify.grey_box(u, angles, swing, {'gravity': 8.0, 'damping': 1.0}, x0=[0, 0])
    assert model.parameters['gravity'].value == pytest.approx(9.81, abs=0.05)
    v, w = pendulum.swings(2, 1)
    assert model.initial_state(v[0][9:], w[0][9:, 0]) == pytest.approx(w[0][9], abs=0.02)
    assert identify.validate(model, v[0], w[0][:, 0]).fit_percent > 97


def test_continuous_equations_are_integrated_finely_enough():
    u = np.random.default_rng(0).normal(size=(12, 2))
    pole = math.exp(-0.1 / 0.04)  # one Runge-Kutta step would give 0.65, and not 0.08
    y = 3 * lfilter([0, 1 - pole], [1, -pole], u @ [1.0, 2.0])
    model = identify.grey_box(
        u,
        y,
        lambda x, u, p: (u[0] + p['ratio'] * u[1] - x) / p['lag'],
        {'lag': (0.1, 0.001, 1), 'ratio': 1, 'gain': 1},
        output=lambda x, u, p: p['gain'] * x,
        continuous=True,
        dt=0.1,
    )
    assert [p.value for p in model.parameters.values()] == pytest.approx([0.04, 2, 3], rel=1e-3)
    assert model.poles == pytest.approx([pole], abs=1e-3)


def test_parameters_that_act_only_together_are_named_and_open():
    model = identify.grey_box(
        *first_order(0),
        lambda x, u, p: p['a'] * x + p['k'] / p['m'] * u,
        {'a': 0.5, 'k': 1.0, 'm': (1.0, 0.1, math.inf)},
    )
    assert 'do not determine k, m.' in model.notes[0]
    assert (model.parameters['m'].low, model.parameters['m'].high) == (0.1, math.inf)
    assert model.parameters['a'].high - model.parameters['a'].low < 0.02


def test_a_bound_holds_and_is_reported():
    model = identify.grey_box(*first_order(0), lag, {'a': (0.5, 0, 0.7), 'b': 1})
    assert model.parameters['a'].value == pytest.approx(0.7, abs=1e-4)
    assert model.parameters['a'].high == 0.7
    assert 'a ended at its bound' in model.notes[0]


def test_autocorrelated_noise_widens_the_intervals():
    white, correlated = (
        identify.grey_box(*first_order(0, 400, correlation, noise), lag, {'a': 0.5, 'b': 1})
        for correlation, noise in ((0.0, 0.05), (0.9, 0.05 * math.sqrt(1 - 0.81)))
    )
    assert correlated.covariance[0, 0] > 2 * white.covariance[0, 0]


@pytest.mark.slow
@pytest.mark.parametrize('correlation', [0.0, 0.8])
def test_intervals_cover(correlation):
    hits = []
    for seed in range(250):
        found = identify.grey_box(*first_order(seed, 300, correlation), lag, {'a': 0.7, 'b': 0.6})
        hits += [holds(found.parameters['a'], 0.8), holds(found.parameters['b'], 0.5)]
    print(f'coverage {np.mean(hits):.3f}')
    assert 0.92 <= np.mean(hits) <= 0.98


@pytest.mark.slow
def test_the_emps_drive_gets_its_published_parameters(data):
    record = loadmat(data / 'benchmarks' / 'emps' / 'DATA_EMPS.mat')
    force = (record['gtau'] * record['vir'])[:24840].reshape(-1, 10).mean(axis=1)

    def drive(x, u, p):
        drag = p['viscous'] * x[1] + p['dry'] * math.tanh(x[1] / 0.002) + p['offset']
        return [x[1], (u[0] - drag) / p['mass']]

    guesses = {'mass': (60, 1, 500), 'viscous': 100, 'dry': 10, 'offset': 0}
    position = record['qm'][:24840:10, 0]
    model = identify.grey_box(force, position, drive, guesses, x0=[0, 0], continuous=True, dt=0.01)
    print(model)
    found = [one.value for one in model.parameters.values()]
    assert found == pytest.approx([95.11, 203.5, 20.39, -3.16], rel=0.05)


def test_a_loaded_model_runs_only_with_its_own_function(tmp_path):
    u, y = first_order(0)
    model = identify.grey_box(u, y, lag, {'a': 0.5, 'b': 1})
    model.save(tmp_path / 'model.json')
    loaded = identify.load(tmp_path / 'model.json')
    assert loaded.parameters == model.parameters
    with pytest.raises(InputError, match=r"lacks 'lag'.*bind"):
        loaded.simulate(u)
    with pytest.raises(InputError, match='does not give the results'):
        loaded.bind(lambda x, u, p: 1.001 * lag(x, u, p))
    with pytest.raises(InputError, match='no output function'):
        loaded.bind(lag, lag)
    assert (loaded.bind(lag).predict(u, y, 5) == model.predict(u, y, 5)).all()


def test_the_sample_file_loads():
    model = identify.load(SAMPLES / 'grey_box_1.json').bind(lag)
    assert model.simulate([1.0, 0.0, 0.0]) == pytest.approx([0, 0.5, 0.4], abs=1e-4)


@pytest.mark.parametrize(
    ('changes', 'message'),
    [
        ({'dynamics': 3}, 'Give a function'),
        ({'dynamics': lambda x, u, p: p['c']}, "raised KeyError.'c'"),
        ({'dynamics': lambda x, u, p: None}, 'returned None'),
        ({'dynamics': lambda x, u, p: [1, 2]}, 'returned 2 values. Return 1'),
        ({'dynamics': lambda x, u, p: x * math.nan}, 'diverges, or gives NaN'),
        ({'parameters': {}}, 'Give a guess for each name'),
        ({'parameters': {'a': (0, 1)}}, r'or \(guess, low, high\)'),
        ({'parameters': {'a': (2, 0, 1)}}, 'guess between them'),
        ({'continuous': True}, 'Give dt'),
        ({'continuous': 'no'}, 'Give True or False'),
        ({'x0': []}, 'x0 has 0 states'),
        ({'u': [1.0, 2.0], 'y': [0.0, 1.0]}, 'Too little data'),
        ({'y': np.full(200, np.nan)}, 'NaN'),
    ],
)
def test_bad_arguments_are_explained(changes, message):
    u, y = first_order(0)
    given = {'u': u, 'y': y, 'dynamics': lag, 'parameters': {'a': 0.5, 'b': 1}}
    with pytest.raises(InputError, match=message):
        identify.grey_box(**given | changes)
