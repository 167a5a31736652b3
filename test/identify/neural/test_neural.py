import json
import os
import runpy
import warnings

import numpy as np
import pendulum
import pytest
from lab import ROOT

from sysid_ros import InputError, identify
from sysid_ros.cli.main import main
from sysid_ros.errors import ExtrapolationWarning

if os.environ.get('SYSID_REQUIRE_TORCH') == '1':
    import torch
else:
    torch = pytest.importorskip('torch')

SEEDS = [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 5))]
BRIEF = {'iterations': 5, 'steps': 4, 'hidden': (4,)}


def swings(seed, count, angles=(0, 1.5), columns=slice(None)):
    u, y = pendulum.swings(seed, count, angles=angles, noise=0.01)
    return u, [part[:, columns] for part in y]


def undamped(x, u):
    return np.add(pendulum.step(x, u), [0, pendulum.DT * pendulum.DAMPING * x[1]])


@pytest.mark.parametrize('seed', SEEDS)
def test_the_ensemble_beats_the_linear_model_and_flags_larger_swings(seed):
    data, unseen = swings(seed, 20), swings(100 + seed, 8, (0, 1))
    model = identify.neural_arx(*data, members=5, iterations=300, seed=seed)
    larger = swings(200 + seed, 8, (2.5, 3))
    assert max(np.abs(y[:, 0]).max() for y in data[1]) < 2.5
    calm, wild = ([one.max() for one in model.disagreement(*part)] for part in (unseen, larger))
    print(f'disagreement at most {max(calm):.2f}, and at least {min(wild):.2f}')
    assert max(calm) < 1 < min(wild)
    with pytest.warns(ExtrapolationWarning, match='first in row'):
        model.simulate(larger[0][0], larger[1][0][0])
    with warnings.catch_warnings():
        warnings.simplefilter('error')
        model.simulate(unseen[0], y=unseen[1])
        assert pendulum.error(model, *unseen) < pendulum.error(identify.arx(*data, 1, 1), *unseen)


@pytest.mark.parametrize('seed', SEEDS)
def test_the_multi_step_network_beats_the_linear_model_at_50_steps(seed):
    data, unseen = (pendulum.swings(s, n, noise=0.01) for s, n in ((seed, 20), (100 + seed, 6)))
    network = pendulum.error(identify.neural_arx(*data, iterations=300, seed=seed), *unseen)
    linear = pendulum.error(identify.arx(*data, 1, 1), *unseen)
    print(f'network {network:.4f} linear {linear:.4f}')
    assert network < linear / 2


def test_the_multi_step_loss_undoes_the_bias_of_sensor_noise():
    u, y = pendulum.swings(0, 12, angles=(0, 1), noise=0.1)
    unseen = pendulum.swings(1, 4, angles=(0, 1))
    one, many = (
        pendulum.error(identify.neural_arx(u, y, steps=steps, iterations=150), *unseen)
        for steps in (1, 20)
    )
    assert many < one / 2


def test_the_residual_learns_what_the_physics_lacks(tmp_path):
    data, unseen = swings(0, 8), swings(1, 3)
    model = identify.neural_residual(*data, undamped, iterations=100)
    assert pendulum.error(model, *unseen) < 0.03
    # The physics carries it to swings that the network never saw.
    assert pendulum.error(model, *swings(2, 3, (2, 2.3))) < 0.1
    model.save(tmp_path / 'model.json')
    loaded = identify.load(tmp_path / 'model.json')
    with pytest.raises(InputError, match="lacks 'undamped'"):
        loaded.simulate(unseen[0])
    with pytest.raises(InputError, match='does not give the results'):
        loaded.bind(pendulum.step)
    assert (loaded.bind(undamped).simulate(unseen[0][0]) == model.simulate(unseen[0][0])).all()


def test_a_fitted_model_serves_as_the_physics(tmp_path):
    u, y = pendulum.swings(0, 2, angles=(0, 0.2), torque=0.2)

    def dynamics(x, u, p):
        return pendulum.step(x, p['gain'] * u)

    for physics in (identify.grey_box(u, y, dynamics, {'gain': 2}), identify.arx(u, y, 1, 1)):
        identify.neural_residual(u, y, physics, **BRIEF).save(tmp_path / 'model.json')
        model = identify.load(tmp_path / 'model.json')
        model = model.bind(dynamics) if physics.method == 'grey_box' else model
        assert identify.validate(model, u, y).fit_percent > 98
    with pytest.raises(InputError, match='states are all measured'):
        identify.neural_residual(u, y, identify.arx(u, y, 2, 2))


def test_the_latent_model_finds_the_rate_from_the_angle_alone():
    data, unseen = swings(0, 20, (0, 2), 0), swings(1, 4, (0, 1.8), 0)
    model = identify.neural_state_space(*data, order=2, iterations=300)
    linear = identify.arx(*data, 6, 6)
    assert pendulum.error(model, *unseen) < 0.6 * pendulum.error(linear, *unseen)
    rate = pendulum.swings(1, 1, angles=(0, 1.8))[1][0][6:, 1]
    z = np.c_[model.encode(unseen[0][0], unseen[1][0])[6:], np.ones(len(rate))]
    assert identify.fit_percent(rate, z @ np.linalg.lstsq(z, rate, rcond=None)[0]) > 80
    assert len(model.poles) == 2


@pytest.mark.filterwarnings('ignore::sysid_ros.errors.ExtrapolationWarning')
@pytest.mark.parametrize(
    ('method', 'orders'), [('neural_arx', (2, 3)), ('neural_state_space', (3, 2))]
)
def test_several_signals_and_experiments_save_and_load(method, orders, tmp_path):
    u, y = swings(0, 3)
    u = [np.c_[part, part[::-1]] for part in u]
    u, y = [*u, u[0][:2]], [*y, y[0][:2]]  # one is too short to be of use
    before = [part.copy() for part in (*u, *y)]
    model = getattr(identify, method)(u, y, *orders, members=2, dt=0.05, **BRIEF)
    model.save(tmp_path / 'model.json')
    loaded = identify.load(tmp_path / 'model.json')
    assert loaded.predict(u[0], y[0], 3) == pytest.approx(model.predict(u[0], y[0], 3), abs=1e-6)
    assert loaded.disagreement(u[0], y[0]) == pytest.approx(model.disagreement(u[0], y[0]))
    assert identify.validate(loaded, u, y).one_step_percent > 80
    assert all((one == two).all() for one, two in zip(before, (*u, *y), strict=True))


def test_training_is_seeded_and_leaves_torch_and_numpy_as_they_were():
    u, y = swings(0, 2)
    state, threads = torch.get_rng_state(), torch.get_num_threads()
    legacy = np.random.get_state()[1].copy()  # noqa: NPY002
    with torch.no_grad():
        runs = [identify.neural_arx(u, y, seed=s, **BRIEF).simulate(u[0]) for s in (1, 1, 2)]
    assert (runs[0] == runs[1]).all()
    assert (runs[0] != runs[2]).any()
    assert torch.equal(state, torch.get_rng_state())
    assert threads == torch.get_num_threads()
    assert (legacy == np.random.get_state()[1]).all()  # noqa: NPY002


@pytest.mark.parametrize(
    ('changes', 'message'),
    [
        ({'hidden': 32}, "each layer's width"),
        ({'steps': 140}, 'runs of 140 steps'),
        ({'members': 0}, 'members is 0'),
        ({'seed': -1}, 'seed is -1'),
    ],
)
def test_bad_arguments_are_explained(changes, message):
    with pytest.raises(InputError, match=message):
        identify.neural_arx(*swings(0, 1), **changes)


def test_the_example_runs():
    found = runpy.run_path(str(ROOT / 'examples' / 'toolbox_neural.py'))
    assert found['fits']['ensemble'] > found['fits']['linear']
    assert found['disagreement'][0] < 1 < found['disagreement'][1]


@pytest.mark.slow
def test_the_command_ranks_the_neural_methods_on_request(tmp_path, capsys):
    u, y = swings(0, 8)
    paths = [str(tmp_path / f'{index}.csv') for index in range(8)]
    for path, inputs, outputs in zip(paths, u, y, strict=True):
        np.savetxt(path, np.c_[inputs, outputs], delimiter=',')
    words = ['--input', '1', '--output', '2', '--output', '3', '--methods', 'neural', '--json']
    assert main(['identify', *paths, *words]) == 0
    models = json.loads(capsys.readouterr().out)['rankings'][0]['models']
    assert [one['fit_percent'] > 80 for one in models] == [True, True]
