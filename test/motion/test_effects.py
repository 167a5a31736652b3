"""Models with effects: their response, their choice, and their place in a result."""

import json
from dataclasses import replace
from functools import cache
from itertools import product

import numpy as np
import pytest
from quirks import DELAY, GAIN, LAG, quirky, velocities
from robots import Robot, random_holds, run
from slow_variants import mostly_slow

from sysid_ros import AxisModel, Calibration, InputError, Log, fit
from sysid_ros.effects import EFFECTS
from sysid_ros.motion.dynamics.lag import ZeroOrderHold
from sysid_ros.motion.dynamics.response import simulate_response
from sysid_ros.report.summary import remarks, table_lines

# Effects, and the time constant that goes with them.
SINGLE = {
    'deadband': ({'deadband': 0.15}, LAG),
    'deadzone': ({'deadzone': 0.1}, LAG),
    'friction': ({'friction': 0.1}, LAG),
    'speed-limit': ({'speed-limit': 0.6}, LAG),
    'speed-cap': ({'speed-cap': 0.6}, LAG),
    'accel-limit': ({'accel-limit': 1.0}, LAG),
    'brake-limit': ({'brake-limit': 1.0}, LAG),
    'both limits': ({'accel-limit': 1.0, 'brake-limit': 2.0}, LAG),
    'accel-ramp': ({'accel-ramp': 1.0}, LAG),
    'brake-ramp': ({'brake-ramp': 1.5}, LAG),
    'both ramps': ({'accel-ramp': 1.0, 'brake-ramp': 2.0}, LAG),
    'two lags': ({'second-lag': (0.35 * 0.15) ** -0.5}, 0.35 + 0.15),
    'overshoot': ({'second-lag': 6.0}, 0.1),
    'brake-lag': ({'brake-lag': 0.15}, LAG),
    'offset': ({'offset': -0.05}, LAG),
    'curve': ({'curve': 1.4}, LAG),
    'reverse': ({'reverse': 0.8}, LAG),
    'rolling-mean': ({'rolling-mean': 0.2}, LAG),
    'coupling': ({'coupling-yaw': 0.1}, LAG),
}
MIXED = {
    'smoother': ({'friction': 0.15, 'accel-ramp': 1.0, 'brake-ramp': 1.5}, LAG),
    'on a slope': ({'speed-limit': 0.6, 'friction': 0.1, 'offset': 0.04}, LAG),
    'ros2_control': (
        {'deadband': 0.15, 'accel-ramp': 1.5, 'brake-ramp': 2.5, 'rolling-mean': 0.2},
        0.15,
    ),
}
CASES = SINGLE | MIXED
OWN = [name for name in CASES if name not in ('rolling-mean', 'coupling', 'ros2_control')]
TIMES = np.arange(1000) / 50
COMMANDS = random_holds(np.random.default_rng(0), 20) * (TIMES % 5 < 4)


def details(axis):
    return {check.name: check.detail for check in axis.checks}


@pytest.mark.parametrize('name', OWN)
def test_the_response_is_that_of_the_stepped_equations(name):
    effects, lag = CASES[name]
    exact = AxisModel(GAIN, lag, DELAY, effects).simulate(TIMES, COMMANDS, TIMES + 1e-9)
    stepped = velocities(COMMANDS, effects, lag=lag)
    assert exact[100:] == pytest.approx(stepped[100:], abs=0.005)
    assert np.abs(exact - AxisModel(GAIN, lag, DELAY).simulate(TIMES, COMMANDS, TIMES)).max() > 0.04


@pytest.mark.parametrize('name', OWN)
def test_means_are_the_integral_of_the_response(name):
    effects, lag = CASES[name]
    curve = simulate_response(
        AxisModel(GAIN, lag, 0, effects), ZeroOrderHold.compressed(TIMES, COMMANDS)
    )
    begins = np.linspace(-0.5, 21, 40)
    fine = curve.at(begins[:, None] + (np.arange(3000) + 0.5) * 1e-4).mean(axis=1)
    assert curve.mean(begins, begins + 0.3) == pytest.approx(fine, abs=1e-6)


def test_two_equal_lags_are_critically_damped():
    found = AxisModel(1, 0.5, 0, {'second-lag': 4}).simulate([0], [1], TIMES)
    assert found == pytest.approx(1 - (1 + 4 * TIMES) * np.exp(-4 * TIMES), abs=1e-7)


def test_a_moving_robot_brakes_at_its_limit_and_friction_stops_it_for_good():
    model = AxisModel(1, 0.01, 0.1, {'brake-limit': 2, 'friction': 0.1})
    assert model.simulate([0], [0.05], [0.1, 0.35, 1, 9], v0=1) == pytest.approx([1, 0.5, 0, 0])


@pytest.mark.parametrize(
    ('effects', 'cause'),
    [
        ({'warp': 1}, 'out of speed-limit'),
        ({'friction': 0.1, 'deadband': 0.1}, 'only one of'),
        ({'friction': 0.1, 'second-lag': 5}, 'only one of'),
        ({'speed-limit': -1}, 'above zero'),
        (['friction'], 'mapping'),
    ],
)
def test_refuses_bad_effects(effects, cause):
    with pytest.raises(InputError, match=cause):
        AxisModel(1, 1, 0, effects)


def is_found(x, effects, lag):
    return (
        x.verdict == 'pass'
        and x.model.effects == pytest.approx(effects, rel=0.1)
        and (x.steady_gain.value, x.response_time.value)
        == pytest.approx((GAIN, lag + DELAY), rel=0.1)
    )


@cache
def fitted(name, seed):
    effects, lag = CASES[name]
    return fit(quirky(seed, effects, lag=lag), axes='x').axes['x']


VARIANTS = ('brake-limit', 'both limits', 'accel-ramp', 'brake-ramp', 'smoother', 'on a slope')


@pytest.mark.parametrize(
    ('name', 'count'),
    mostly_slow(product(CASES, (1, 50)), *((name, 1) for name in CASES if name not in VARIANTS)),
)
def test_each_effect_is_found(name, count):
    effects, lag = CASES[name]
    axes = [fitted(name, seed) for seed in range(count)]
    right = [x for x in axes if is_found(x, effects, lag)]
    numbers = [(x.effects[key], value) for x in right for key, value in effects.items()]
    worst = max((abs(found.value / value - 1) for found, value in numbers), default=np.nan)
    covered = np.mean([found.low <= value <= found.high for found, value in numbers])
    print(f'\n{name}: {len(right)} of {count}, worst error {worst:.1%}, covered {covered:.0%}')
    assert len(right) >= 0.9 * count
    if count > 1:
        assert covered >= 0.9


@pytest.mark.parametrize(
    'name', mostly_slow(['friction', 'both ramps', 'two lags', 'speed-limit'], 'speed-limit')
)
def test_effects_are_found_in_the_pose_too(name):
    effects, lag = CASES[name]
    part = quirky(1, effects, lag=lag, noise=0).segments[0]
    v = part.velocities['x']
    noise = 0.001 * np.random.default_rng(0).standard_normal(len(v))
    places = np.r_[0, np.cumsum(v[1:] + v[:-1]) * 0.01] + noise
    x = fit(Log((replace(part, positions={'x': places}),))).axes['x']
    assert is_found(x, effects, lag)


def test_a_rolling_mean_is_found_by_its_shape_when_the_noise_comes_after_it():
    log = quirky(0, {'rolling-mean': 0.4}, noise=0)
    log.segments[0].velocities['x'][:] += 0.005 * np.random.default_rng(0).standard_normal(3000)
    assert is_found(fit(log).axes['x'], {'rolling-mean': 0.4}, LAG)


@pytest.mark.parametrize(('size', 'process'), [(1.0, 0.0), (0.2, 0.01)])
@pytest.mark.parametrize('rate', mostly_slow([20, 50], 20))
def test_a_rolling_mean_is_not_blamed_on_a_quick_or_a_wandering_robot(size, process, rate):
    robot = Robot(GAIN, 0.15, DELAY, sensor=0.01, process=process)
    for seed in range(2):
        log = run(seed, robot, size, rate=rate, scripted=False)
        measured = log.segments[0].velocities['x']
        measured[:] = np.convolve(measured, np.ones(10) / 10)[: len(measured)]
        x = fit(log).axes['x']
        assert x.model.effects == pytest.approx({'rolling-mean': 10 / rate})
        assert x.response_time.value == pytest.approx(0.25, rel=0.1)


def test_a_rival_with_another_gain_widens_the_interval_and_warns():
    rng = np.random.default_rng(0)
    commands = np.repeat(rng.choice([-1, -0.1, 0, 0.1, 1], 60), 50)
    measured = velocities(commands, {'deadzone': 0.3}) + 0.01 * rng.standard_normal(3000)
    result = fit(Log.from_arrays(np.arange(3000) / 50, commands, measured))
    gain = result.axes['x'].steady_gain
    assert 'commands of more sizes' in ' '.join(result.reasons)
    assert gain.high - gain.low > 0.1 * gain.value


def test_ripple_from_the_wheels_is_no_rolling_mean():
    log = run(0, Robot(sensor=0.002))
    log.segments[0].velocities['x'][:] += 0.03 * np.sin(np.arange(3000) * np.pi / 5)
    assert fit(log).axes['x'].structure == 'first-order'


def test_the_held_out_data_have_no_say_in_the_structure():
    log, capped = quirky(0, {}), quirky(0, {'speed-limit': 0.4})
    log.segments[0].velocities['x'][2250:] = capped.segments[0].velocities['x'][2250:]
    x = fit(log).axes['x']
    assert (x.structure, x.verdict) == ('first-order', 'warn')


def test_structure_fixes_the_effects():
    log = quirky(0, {'friction': 0.1, 'speed-limit': 0.6})
    assert fit(log, structure='first-order').axes['x'].deadband is None
    x = fit(log, structure='Speed_limit, friction').axes['x']
    assert x.structure == 'first-order+speed-limit+friction'
    assert is_found(x, {'friction': 0.1, 'speed-limit': 0.6}, LAG)


@pytest.mark.parametrize(
    'name', mostly_slow(EFFECTS, 'speed-limit', 'deadband', 'offset', 'rolling-mean')
)
def test_an_effect_that_was_asked_for_and_is_absent_is_not_passed_off_as_found(name):
    result = fit(quirky(0, {}), structure=name)
    x = result.axes['x']
    assert f'does not show the {name}' in ' '.join(result.reasons)
    assert x.steady_gain.value == pytest.approx(GAIN, rel=0.02)
    if EFFECTS[name].limit:
        assert x.effects[name].high == np.inf
    assert Calibration.from_dict(result.to_dict()) == result


def test_commands_of_two_sizes_cannot_tell_the_shapes_apart():
    rng = np.random.default_rng(0)
    commands = np.repeat(rng.choice([-1, -0.5, 0, 0.5, 1], 60), 50)
    measured = velocities(commands, {'curve': 1.5}) + 0.01 * rng.standard_normal(3000)
    x = fit(Log.from_arrays(np.arange(3000) / 50, commands, measured)).axes['x']
    assert x.structure == 'first-order+deadzone'
    assert 'as well explained by curve' in details(x)['structure']


def test_the_output_says_when_a_limit_rules():
    document = fit(quirky(0, {'accel-limit': 0.5})).to_dict()
    assert any(line.startswith('acceleration limit      0.50') for line in table_lines(document))
    assert 'the acceleration limit rules changes of over 0.17 m/s' in ' '.join(remarks(document))
    slight = fit(quirky(0, {'speed-limit': 0.85})).axes['x']
    assert slight.speed_limit.value == pytest.approx(0.85, rel=0.02)
    assert 'limits' not in details(slight)


def test_a_second_lag_is_stated_in_both_forms():
    x = fitted('two lags', 0)
    assert x.second_lag.low < 0.15 < x.second_lag.high < 0.2
    assert x.damping_ratio.value == pytest.approx(1.09, rel=0.02)
    x = fitted('overshoot', 0)
    assert (x.second_lag, x.damping_ratio.value) == (None, pytest.approx(0.3, rel=0.02))
    assert 'overshoots' in details(x)['structure']


def test_a_long_log_gets_its_structure_from_the_minutes_that_show_it():
    commands = np.zeros(60_000)
    commands[20_000:26_000], commands[-3000:] = np.split(
        random_holds(np.random.default_rng(0), 180), [6000]
    )
    times, truth = np.arange(60_000) / 25, AxisModel(GAIN, LAG, DELAY, {'deadzone': 0.1})
    noise = 0.02 * np.random.default_rng(1).standard_normal(len(times))
    x = fit(Log.from_arrays(times, commands, truth.simulate(times, commands, times) + noise))
    assert is_found(x.axes['x'], {'deadzone': 0.1}, LAG)


@pytest.fixture(scope='module')
def curved():
    log = quirky(0, {'curve': 1.4, 'offset': -0.05})
    log.segments[0].commands['x'][:] *= 2
    return fit(log)


def test_effects_survive_the_document(curved):
    document = json.loads(json.dumps(curved.to_dict(), allow_nan=False))
    assert not {'deadband', 'speed_limit'} & document['axes']['x'].keys()
    model = Calibration.from_dict(document).axes['x'].model
    assert model == curved.axes['x'].model
    assert model.simulate([0], [1], [9]) == pytest.approx(GAIN * 0.5**1.4 - 0.05, rel=0.02)


@pytest.mark.parametrize(
    ('change', 'cause'),
    [
        ({'exponent': None}, 'exponent is missing'),
        ({'full_command': None}, 'full_command is missing'),
        ({'structure': 'first-order+curve'}, 'offset is not in `structure`'),
        ({'structure': 'first-order+warp'}, 'structure is unknown'),
    ],
)
def test_a_document_whose_structure_and_numbers_disagree_is_refused(curved, change, cause):
    document = curved.to_dict()
    document['axes']['x'] |= change
    with pytest.raises(InputError, match=cause):
        Calibration.from_dict(document)


def test_a_threshold_above_every_command_does_not_distract_the_search():
    assert fitted('ros2_control', 9).deadband.value == pytest.approx(0.15, rel=0.05)
