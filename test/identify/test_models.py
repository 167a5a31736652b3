"""What every linear method and model must do."""

import json
import subprocess
import sys
from functools import cache, partial
from pathlib import Path

import numpy as np
import pytest
from lab import ROOT
from plants import second_order
from scipy.signal import dlsim, freqz, lfilter

from sysid_ros import InputError, identify

METHODS = {
    'arx': partial(identify.arx, na=6, nb=6),
    'armax': partial(identify.armax, na=2, nb=2, nc=2),
    'output_error': partial(identify.output_error, nb=2, nf=2),
    'box_jenkins': partial(identify.box_jenkins, nb=2, nc=1, nd=1, nf=2),
    'instrumental_variables': partial(identify.instrumental_variables, na=2, nb=2),
    'fir': partial(identify.fir, nb=30),
    'kernel_fir': partial(identify.kernel_fir, nb=30),
    'state_space': partial(identify.state_space, starts=1),
    'n4sid': identify.n4sid,
    'moesp': identify.moesp,
}
PLANT = second_order([1, 0.5], [1, -0.6], sigma=0.1)
U, Y = PLANT.record(np.random.default_rng(0), 600)
every = pytest.mark.parametrize('name', METHODS)


@cache
def fitted(name):
    return METHODS[name](U, Y, dt=0.1)


@every
def test_the_response_is_the_plants(name):
    model = fitted(name)
    assert (model.method, model.dt, model.notes) == (name, 0.1, ())
    np.testing.assert_allclose(model.impulse_response(40), PLANT.impulse(40), atol=0.08)
    np.testing.assert_allclose(model.step_response(40), model.simulate(np.ones(40)), atol=1e-9)
    truth = freqz(PLANT.b, PLANT.f, worN=[0.2, 0.7], fs=10)[1]
    np.testing.assert_allclose(model.frequency_response([0.2, 0.7]), truth, rtol=0.02)


@every
def test_several_experiments_with_several_signals(name):
    rng = np.random.default_rng(1)
    gains = np.array([[1.0, -20.0], [0.005, 0.3]])

    def record(samples):
        u = rng.standard_normal((samples + 50, 2)) * [1, 0.05]
        y = lfilter(PLANT.b, PLANT.f, u @ gains.T, axis=0)
        return u[50:], (y + [0.05, 0.0005] * rng.standard_normal(y.shape))[50:]

    u, y = zip(*map(record, (300, 3, 150, 220)), strict=True)
    copies = [part.copy() for part in (*u, *y)]
    model = METHODS[name](list(u), list(y))
    assert identify.validate(model, *record(200), steps=[2]).fits.min() > 96
    assert [run.shape for run in model.predict(u, y, 3)] == [part.shape for part in y]
    for part, copy in zip((*u, *y), copies, strict=True):
        assert part.flags.writeable
        np.testing.assert_array_equal(part, copy)


@every
def test_a_state_is_given_or_estimated(name):
    model = fitted(name)
    x0 = np.random.default_rng(2).standard_normal(model.states)
    run = model.simulate(U[:100], x0)
    np.testing.assert_allclose(dlsim(model.to_scipy(), U[:100], x0=x0)[1][:, 0], run, atol=1e-9)
    np.testing.assert_allclose(model.simulate(U[:100], y=run[:40]), run, atol=1e-6)
    np.testing.assert_allclose(model.initial_state(U[:100], run), x0, atol=1e-5)


@every
@pytest.mark.parametrize('steps', [1, 4])
def test_a_prediction_uses_nothing_later_than_it_may(name, steps):
    model, changed = fitted(name), Y.copy()
    changed[300:] += 1.0
    x0 = np.zeros(model.states)
    moved = model.predict(U, changed, steps, x0=x0) - model.predict(U, Y, steps, x0=x0)
    assert np.abs(moved[: 300 + steps]).max() < 1e-9
    has_noise_model = name not in ('output_error', 'instrumental_variables', 'fir', 'kernel_fir')
    assert (abs(moved[300 + steps]) > 1e-3) == has_noise_model


def test_predictions_follow_the_polynomials():
    model = fitted('box_jenkins')
    _, b, c, d, f = model.polynomials.values()
    errors, x0 = lfilter(d, c, Y - lfilter(b, f, U)), np.zeros(model.states)
    np.testing.assert_allclose(Y - model.predict(U, Y, x0=x0), errors, atol=1e-9)
    echo = lfilter(c, d, [1, 0, 0])
    np.testing.assert_allclose(
        Y - model.predict(U, Y, 3, x0=x0), lfilter(echo, 1, errors), atol=1e-9
    )
    np.testing.assert_allclose(model.predict(U, Y, 10**9, x0=x0), model.simulate(U), atol=1e-9)


@every
def test_a_saved_model_comes_back_the_same(name, tmp_path):
    model = fitted(name)
    model.save(tmp_path / 'model.json')
    again = identify.load(str(tmp_path / 'model.json'))
    assert (str(again), again.parameters) == (str(model), model.parameters)
    np.testing.assert_array_equal(again.predict(U, Y, 2), model.predict(U, Y, 2))
    np.testing.assert_array_equal(again.band(U[:20]), model.band(U[:20]))


def test_open_intervals_are_saved_as_strict_json(tmp_path):
    identify.arx(np.ones(600), Y, 1, 2).save(tmp_path / 'model.json')
    json.loads((tmp_path / 'model.json').read_text(), parse_constant=pytest.fail)
    assert identify.load(tmp_path / 'model.json').parameters['b1'].high == np.inf


@pytest.mark.parametrize('kind', ['polynomial', 'state_space'])
def test_files_of_format_1_still_load(kind):
    model = identify.load(Path(__file__).parent / 'samples' / f'{kind}.json')
    assert (model.kind, model.dt) == (kind, 0.1)
    assert model.simulate([1, 0, 0, 0]) == pytest.approx([0, 1, 2, 2.3], abs=0.02)


@pytest.mark.parametrize('kind', ['polynomial', 'state_space'])
def test_any_damaged_entry_is_refused_or_harmless(kind, tmp_path):
    text, path = (Path(__file__).parent / 'samples' / f'{kind}.json').read_text(), tmp_path / 'm'
    refused = 0
    for section in ('fit', 'model'):
        for key in json.loads(text)[section]:
            for value in (None, 'x', -1, 10**30, 10**400, [], [[1, 2], [3]], {}, [float('nan')]):
                document = json.loads(text)
                document[section][key] = value
                path.write_text(json.dumps(document))
                try:
                    assert np.isfinite(identify.load(path).predict(U[:20], Y[:20])).all()
                except InputError:
                    refused += 1
    assert refused > 120


@pytest.mark.parametrize(
    ('text', 'message'),
    [
        (None, 'Cannot read'),
        ('{"format": 1, "ki', 'not a whole model'),
        ('[' * 100_000, 'not a whole model'),
        ('{"format": 2, "kind": "polynomial"}', 'Upgrade'),
    ],
    ids=range(4),
)
def test_other_files_are_refused(text, message, tmp_path):
    if text:
        (tmp_path / 'model').write_text(text)
    with pytest.raises(InputError, match=message):
        identify.load(tmp_path / 'model')


def test_conversion_to_python_control():
    control = pytest.importorskip('control')
    model = fitted('armax')
    system = model.to_control()
    assert system.dt == 0.1
    np.testing.assert_allclose(control.forced_response(system, U=U).outputs, model.simulate(U))


def test_without_python_control_the_error_names_it(monkeypatch):
    monkeypatch.setitem(sys.modules, 'control', None)
    with pytest.raises(InputError, match='pip install control'):
        fitted('arx').to_control()


def test_a_static_gain_has_no_state():
    model = identify.arx(U, 3 * U, na=0, nb=1, delay=0)
    assert (model.states, len(model.poles)) == (0, 0)
    assert identify.validate(model, U, 3 * U).fit_percent == pytest.approx(100)


def test_outputs_keep_the_shape_that_y_had():
    assert identify.arx(U, Y[:, None], 2, 2).simulate(U).shape == (600, 1)
    assert identify.arx(np.c_[U, U[::-1]].tolist(), Y.tolist(), 2, 2).simulate(
        [[1, 2]] * 5
    ).shape == (5,)


GAP = np.where(np.arange(600) == 7, np.nan, Y)


@pytest.mark.parametrize(
    'method',
    [*METHODS.values(), identify.full_state, identify.frequency_response, identify.choose_orders],
)
def test_bad_data_get_a_clear_error(method):
    for u, y, message in [
        (U, GAP, 'y holds NaN or infinity, first in row 7'),
        (U, np.ma.masked_invalid(GAP), 'first in row 7'),
        ([U, U], [Y, GAP], r'y\[1\] holds NaN'),
        (U, Y[1:], '600 samples and y has 599'),
        ([U, U], Y, '2 experiments and y holds 1'),
        ([U, np.c_[U, U]], [Y, Y], '1 and 2 columns'),
        (U[None], Y[None], 'transpose'),
        (U[:3], Y[:3], 'Too little data'),
        ([], [], 'shape'),
        (U, Y.reshape(600, 1, 1), 'shape'),
        (U, 'y', 'numbers'),
        (U, Y + 1j, 'numbers'),
        (U, list(Y + 1j), 'numbers'),
        (list(np.c_[U, Y]), list(np.c_[Y, U]), r'samples, give np.array\(u\)'),
        (U, Y * 1e200, 'rescale'),
        (0 * U, Y, 'u is always zero'),
        (U, np.c_[Y, Y**0], r'y\[:, 1\] never changes'),
    ]:
        with pytest.raises(InputError, match=message):
            method(u, y)


@pytest.mark.parametrize(
    ('call', 'message'),
    [
        (lambda: identify.arx(U, Y, -1, 2), 'na is -1'),
        (lambda: identify.arx(U, Y, 2, 2.0), 'nb is 2.0'),
        (lambda: identify.arx(U, Y, 2, [2, 2]), 'one for each input'),
        (lambda: identify.arx(U, Y, 2, 2, delay=10**12), 'Too little data'),
        (lambda: identify.arx(U, Y, 2, 2, dt=0), 'dt'),
        (lambda: identify.n4sid(U, Y, 10**12), 'Too little data'),
        (lambda: identify.n4sid(U, Y, 5, horizon=3), 'Give 6 or more'),
        (lambda: identify.n4sid(U, Y, feedthrough='no'), 'True or False'),
        (lambda: identify.state_space(U, Y, starts=0), 'starts'),
        (lambda: identify.choose_orders(U, Y, 'fir'), "'arx'"),
        (lambda: identify.StateSpace(np.eye(2), [1, 2, 3], [1, 0]), r'Give shape \(2, 1\)'),
        (lambda: fitted('arx').simulate(np.c_[U, U]), '2 columns and the model has 1'),
        (lambda: fitted('arx').simulate(U, [1.0]), 'Give 6 values'),
        (lambda: fitted('arx').simulate(U, np.zeros(6), y=Y), 'Both'),
        (lambda: fitted('arx').simulate(U[:9], y=Y), 'no longer than'),
        (lambda: fitted('arx').predict(U, Y, 0), 'steps'),
        (lambda: fitted('arx').frequency_response([6.0]), 'half the sample rate: 5 Hz'),
        (lambda: identify.validate(U, Y, fitted('arx')), 'model is'),
        (lambda: identify.information(fitted('n4sid'), U, Y), 'state_space'),
    ],
)
def test_bad_arguments_get_a_clear_error(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_importing_the_toolbox_loads_nothing_heavy():
    code = 'import sys, sysid_ros.identify; sys.exit(len({"scipy", "torch"} & set(sys.modules)))'
    assert subprocess.run([sys.executable, '-c', code], cwd=ROOT, check=False).returncode == 0
