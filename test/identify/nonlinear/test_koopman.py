import json
from pathlib import Path

import numpy as np
import pendulum
import pytest

from sysid_ros import InputError, identify

SAMPLES = Path(__file__).parent / 'samples'


def sine(x):
    return [np.sin(x[0])]


@pytest.fixture(scope='module')
def exact():
    return pendulum.swings(0, 4)


def test_lifted_with_the_sine_it_is_the_euler_step(exact):
    model = identify.koopman(*exact, sine)
    assert model.features == ('y0', 'y1', '1', 'own0')
    assert model.A[:2] == pytest.approx(
        np.array([[1, 0.05, 0, 0], [0, 0.975, 0, -0.4905]]), abs=1e-9
    )
    assert model.B[:2, 0] == pytest.approx([0, 0.05], abs=1e-9)
    u, y = pendulum.swings(1, 2, angles=(2.5, 3))
    assert model.simulate(u[0], y[0][0]) == pytest.approx(y[0], abs=1e-7)
    assert pendulum.error(model, u, y) < 1e-8


@pytest.mark.parametrize(
    'seed', [0, *(pytest.param(s, marks=pytest.mark.slow) for s in range(1, 10))]
)
@pytest.mark.parametrize('features', ['trig', 'cubic', 'rbf'])
def test_it_beats_the_linear_model_at_50_steps(features, seed):
    data, unseen = pendulum.swings(seed, 20, noise=0.01), pendulum.swings(100 + seed, 6, noise=0.01)
    lifted = pendulum.error(identify.koopman(*data, features), *unseen)
    linear = pendulum.error(identify.arx(*data, 1, 1), *unseen)
    print(f'{features} {lifted:.4f} linear {linear:.4f}')
    assert lifted < linear / 2


def test_lags_stand_in_for_a_hidden_state(exact):
    u, y = exact
    model = identify.koopman(u, [part[:, 0] for part in y], 'trig', na=2, nb=2)
    v, w = (part[0][10:] for part in pendulum.swings(1, 1))
    assert model.parameters['y0: sin(y0[-1])'].value == pytest.approx(-9.81 * 0.05**2)
    assert model.predict(v, w[:, 0], 30)[40:] == pytest.approx(w[40:, 0], abs=1e-7)
    assert identify.validate(model, v, w[:, 0]).fit_percent > 99.9


def test_a_prediction_uses_no_later_measurement(exact):
    u, y = pendulum.swings(0, 1, noise=0.01)
    model, changed = identify.koopman(u, y, 'trig', na=2, nb=3), y[0].copy()
    changed[60:] += 1
    one, other = model.predict(u[0], y[0], 7), model.predict(u[0], changed, 7)
    assert (one[:67] == other[:67]).all()
    assert (one[67] != other[67]).all()


def test_without_relifting_it_is_the_linear_system(exact):
    u, y = exact
    model = identify.koopman(u, y, 'cubic', relift=False)
    z = model.encode(u[0], y[0])[0]
    for level in u[0][:20]:
        z = model.A @ z + model.B[:, 0] * level
    assert model.simulate(u[0], y[0][0])[20] == pytest.approx(z[:2])
    assert len(model.poles) == len(model.features) - 1


def test_several_inputs_and_dry_friction():
    u, y = np.random.default_rng(0).normal(size=(300, 2)), [0.3]
    for one, other in u[:-1]:
        y.append(0.9 * y[-1] - 0.1 * np.sign(y[-1]) + one - 2 * other)
    found = identify.koopman(u, y, 'friction').parameters
    assert [found[f'y0: {n}'].value for n in ('sign(y0)', 'u1')] == pytest.approx([-0.1, -2])


@pytest.mark.parametrize(
    'features', ['rbf', ['friction', 'quadratic', 'trig'], [sine, 'quadratic']]
)
def test_it_saves_and_loads(features, exact, tmp_path):
    u, y = exact
    model = identify.koopman(u, y, features, dt=0.05)
    model.save(tmp_path / 'model.json')
    loaded = identify.load(tmp_path / 'model.json')
    if features[0] is sine:
        with pytest.raises(InputError, match="lacks 'sine'"):
            loaded.simulate(u[0])
        with pytest.raises(InputError, match='does not give the results'):
            loaded.bind(lambda x: [np.cos(x[0])])
        loaded = loaded.bind(sine)
    assert loaded.simulate(u[0], y=y[0]) == pytest.approx(model.simulate(u[0], y=y[0]), abs=1e-6)
    assert (loaded.dt, loaded.parameters) == (0.05, model.parameters)


def test_the_sample_file_loads():
    model = identify.load(SAMPLES / 'koopman_1.json')
    assert model.simulate([2.0, 0.0], [1.0, 0.5])[1] == pytest.approx(pendulum.step([1, 0.5], [2]))


@pytest.mark.parametrize('name', ['koopman', 'grey_box', 'neural'])
def test_a_damaged_entry_is_refused(name, tmp_path):
    document = json.loads((SAMPLES / f'{name}_1.json').read_text())
    for key in [key for key, value in document['model'].items() if value is not None]:
        damaged = document | {'model': document['model'] | {key: [[[1.0]]]}}
        (tmp_path / 'model.json').write_text(json.dumps(damaged))
        with pytest.raises(InputError, match=f'`{key}`'):
            identify.load(tmp_path / 'model.json')


@pytest.mark.parametrize(
    ('changes', 'message'),
    [
        ({'features': 'sine'}, 'Give one of quadratic'),
        ({'features': lambda x: x.T}, 'each shaped like x.0.'),
        ({'features': lambda x: [np.log(x[0])]}, 'own0 is NaN'),
        ({'features': 'cubic', 'na': 9}, 'the most is 500'),
        ({'na': 0}, 'na is 0'),
        ({'relift': 'no'}, 'Give True or False'),
        ({'na': 200}, 'Too little data'),
    ],
)
def test_bad_arguments_are_explained(changes, message, exact):
    with pytest.raises(InputError, match=message):
        identify.koopman(*exact, **changes)
