"""What a controller takes from a calibration."""

import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from quirks import quirky
from robots import Robot, run

from sysid_ros import AxisModel, ExtrapolationWarning, InputError, fit, load
from sysid_ros.motion.flat_parameters import flatten, unflatten

SAMPLES = sorted((Path(__file__).parents[1] / 'store' / 'samples').glob('*.yaml'))


@pytest.fixture(scope='module')
def x():
    return fit(run(0, Robot(0.9, 0.35, 0.1, sensor=0.01), 0.2)).axes['x']


@pytest.mark.parametrize(
    'effects',
    [
        {},
        {'deadband': 0.1, 'brake-lag': 0.1},
        {'deadzone': 0.1, 'curve': 1.5, 'reverse': 0.7, 'offset': 0.05},
        {'friction': 0.1, 'offset': -0.2},
    ],
)
@pytest.mark.parametrize('velocity', [-0.4, 0.0, 0.3])
def test_the_command_gives_the_wanted_velocity_and_acceleration(effects, velocity):
    model = AxisModel(0.8, 0.3, 0.0, effects, full_command=2.0)
    assert model.simulate([0], [model.command_for(velocity)], [20]) == pytest.approx(velocity)
    later = model.simulate([0], [model.command_for(velocity, 0.5)], [1e-6], v0=velocity)
    assert (later - velocity) / 1e-6 == pytest.approx(0.5, rel=1e-4)


def test_a_speed_out_of_reach_gets_the_nearest_command():
    model = AxisModel(0.5, 0.3, 0.0, {'speed-limit': 1.0, 'deadband': 0.2})
    assert [model.command_for(v) for v in (-3, 0.01, 0)] == [-2.0, 0.2, 0.0]


def test_a_small_speed_gets_a_command_that_was_seen_to_work():
    x = fit(quirky(1, {'deadband': 0.2})).axes['x']
    assert x.model.command_for(0.05) == x.deadband.high >= 0.2


def test_the_matrices_are_the_step_of_gain_and_drag():
    a, b = AxisModel.from_gain_drag(2.2, 3.4, 0.25, delay=0.3).matrices(0.25)
    assert a == pytest.approx(np.array([[1, 0.25 * 0.15], [0, 0.15]]))
    assert b == pytest.approx(np.array([[0.25 * 0.55], [0.55]]))


@pytest.mark.parametrize(('delay', 'states'), [(0, 2), (0.03, 3), (0.1, 3), (0.3, 5), (0.37, 6)])
def test_the_matrices_carry_any_delay_exactly(delay, states):
    model, times = AxisModel(0.9, 0.35, delay), np.arange(30) / 10
    commands = np.random.default_rng(0).uniform(-1, 1, 30)
    a, b = model.matrices(0.1, delay=True)
    state, found = np.zeros(states), []
    for command in commands:
        found.append(state := a @ state + b @ [command])
    velocities = model.simulate(times, commands, times + 0.1)
    assert np.array(found)[:, 1] == pytest.approx(velocities)
    assert np.array(found)[:, 0] == pytest.approx(0.1 * np.cumsum(velocities))


def test_matrices_refuse_a_step_far_below_the_delay():
    with pytest.raises(InputError, match='longer dt'):
        AxisModel(1, 1, 1).matrices(1e-6, delay=True)


def test_the_envelope_has_the_accelerations_reached(x):
    assert 0.3 < x.envelope.acceleration.high < 0.9 * 0.4 / 0.35
    assert -0.3 > x.envelope.acceleration.low > -0.9 * 0.4 / 0.35


def test_a_query_that_leaves_the_envelope_warns(x):
    with warnings.catch_warnings():
        warnings.simplefilter('error')
        x.predict([0, 1, 9], [0.2, 0, 5], [0.5, 2])
        x.model.simulate([0], [5], [1])
    with pytest.warns(ExtrapolationWarning, match='command reaches -0.5, .* from -0.2 to 0.2'):
        x.predict([0], [-0.5], [1])
    with pytest.warns(ExtrapolationWarning, match='speed reaches 0.4'):
        x.model.simulate([0], [0.1], [3], v0=0.4, warn=True)
    gentle = replace(x.envelope, acceleration=x.envelope.speed)
    with pytest.warns(ExtrapolationWarning, match='acceleration reaches 0.4'):
        replace(x, envelope=gentle).predict([0], [0.2], [3])


def test_the_band_has_the_noise_and_grows_with_what_the_gain_leaves_open(x):
    with pytest.warns(ExtrapolationWarning):
        velocities, (rest, far) = x.predict([0], [100], [0, 9])
    assert velocities == pytest.approx([0, 90], rel=0.02)
    assert rest == pytest.approx(1.96 * 0.01, rel=0.05)
    assert far == pytest.approx(100 * (x.steady_gain.high - x.steady_gain.value), rel=0.02)


@pytest.mark.parametrize('path', SAMPLES, ids=lambda path: path.name)
def test_flat_parameters_give_the_calibration_back(path):
    calibration = load(path)
    again = unflatten(flatten(calibration))
    left_out = {'checks': (), 'validation': None} | dict.fromkeys(
        ('recursive', 'method', 'condition', 'noise')
    )
    assert again.axes == {name: replace(one, **left_out) for name, one in calibration.axes.items()}
    assert again.wheel_factors == calibration.wheel_factors
