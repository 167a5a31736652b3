"""The five validation tests, in a calibration and on new logs."""

import json
from dataclasses import replace

import numpy as np
import pytest
from quirks import quirky
from robots import REFERENCE, Robot, columns, run
from slow_variants import mostly_slow, seeds

from sysid_ros import AxisModel, Calibration, InputError, Log, fit, validate
from sysid_ros.data.log import ClosedLoopTrial
from sysid_ros.effects import EFFECTS
from sysid_ros.motion.estimation.series import Series
from sysid_ros.motion.result.validation import TEST_NAMES
from sysid_ros.motion.validation.horizon import PredictionErrors

BASE = Robot(0.9, 0.35, 0.1, sensor=0.01)
SHAPES = ('reverse', 'curve')
ROBOTS = {'reference': (REFERENCE, 1.0), 'base': (BASE, 0.2)}


def verdicts(axis):
    return {test.name: test.verdict for test in axis.validation.rungs}


@pytest.fixture(scope='module')
def stored():
    return fit(run(0, BASE))


def test_a_run_passes_every_test_but_the_closed_loop():
    result = fit(run(0, REFERENCE), nominal_gain=3, nominal_drag=3)
    x = result.axes['x']
    assert verdicts(x) == dict.fromkeys(TEST_NAMES, 'pass') | {'closed_loop': None}
    curves = x.validation.horizon
    assert curves.seconds[-1] == pytest.approx(5)
    for errors in (curves.velocity, curves.position):
        assert errors.model[:3] == pytest.approx(errors.noise_floor[:3], rel=0.3)
        assert (np.array(errors.model) < np.minimum(errors.nominal, errors.as_told) / 2).all()
    assert Calibration.from_dict(json.loads(json.dumps(result.to_dict()))) == result


def test_validation_tests_that_the_data_cannot_support_are_not_tested():
    assert verdicts(fit(run(0, BASE, scripted=False)).axes['x'])['other_commands'] is None
    times = np.arange(500) / 50
    step = 0.5 * (times > 2)
    x = fit(
        Log.from_arrays(times, step, BASE.drive(np.random.default_rng(0), times, step, times)[0])
    )
    assert all(test.verdict is None for test in x.axes['x'].validation.rungs)
    assert all(test.detail.startswith('Not tested') for test in x.axes['x'].validation.rungs)


@pytest.mark.parametrize(
    'robot',
    mostly_slow([REFERENCE, replace(BASE, sensor=0.05), replace(BASE, process=0.03)], REFERENCE),
)
def test_the_noise_floor_is_the_error_of_the_true_model(robot):
    log = run(1, robot, scripted=False, seconds=1200)
    curves = validate(fit(log), log).axes['x'].validation.horizon
    truth = PredictionErrors(
        Series.of(log, 'x'), AxisModel(robot.steady_gain, robot.time_constant, robot.delay)
    )
    for floor, error in ((curves.velocity, truth.velocity), (curves.position, truth.position)):
        assert floor.noise_floor == pytest.approx(list(map(error, curves.seconds)), rel=0.12)


@seeds(1, 50)
def test_on_a_long_new_log_the_position_error_is_the_true_models_and_the_bands_hold(count):
    ratios, shares = [], []
    for seed in range(count):
        calibration = fit(run(seed, {'x': REFERENCE, 'y': REFERENCE}), shared=True)
        log = run(1000 + seed, REFERENCE, scripted=False, seconds=600)
        results = validate(calibration, log).axes['x'].validation
        truth = AxisModel(REFERENCE.steady_gain, REFERENCE.time_constant)
        own = results.horizon.position.model[results.horizon.seconds.index(pytest.approx(3))]
        ratios.append(own / PredictionErrors(Series.of(log, 'x'), truth).position(3))
        shares.append(results.band_coverage)
    print(
        f'\nposition: up to {max(ratios):.3f} times; bands: {min(shares):.1%} to {max(shares):.1%}'
    )
    assert max(ratios) < 1.1
    # The noise is measured in one minute, which scatters the share by 0.6 points.
    within = np.mean([0.93 <= share <= 0.97 for share in shares])
    print(f'{within:.0%} of the calibrations within 93 to 97 %, mean {np.mean(shares):.1%}')
    assert within >= 0.95


def test_a_band_that_is_too_narrow_warns():
    log = run(0, BASE)
    columns(log)[3][2250:] += 0.04 * np.random.default_rng(1).standard_normal(750)
    x = fit(log).axes['x']
    assert (verdicts(x)['bands'], x.verdict) == ('warn', 'warn')


@pytest.mark.parametrize(('own', 'verdict'), [(0.01, 'pass'), (0.06, 'warn')])
def test_the_closed_loop_test_leaves_the_sensors_noise_out(own, verdict):
    times, rng = np.arange(2000) / 50, np.random.default_rng(0)
    wanted = 0.2 * np.sin(times)
    trials = tuple(
        ClosedLoopTrial(
            'x', model, times, wanted, wanted + error + 0.02 * rng.standard_normal(2000)
        )
        for model, error in (('identified', own), ('nominal', 0.04))
    )
    x = fit(replace(run(0, BASE), trials=trials)).axes['x']
    tracking = x.validation.closed_loop
    assert (tracking.identified, tracking.nominal) == pytest.approx((own, 0.04), rel=0.15)
    assert (verdicts(x)['closed_loop'], x.verdict) == (verdict, verdict)


@seeds(1, 200)
@pytest.mark.parametrize('name', mostly_slow(ROBOTS, 'reference'))
def test_the_same_robot_passes_and_one_with_another_lag_fails(name, count):
    robot, size = ROBOTS[name]
    found = {1.0: [], 1.3: [], 0.7: []}
    for seed in range(count):
        calibration = fit(run(seed, robot, size))
        for factor, outcomes in found.items():
            changed = replace(robot, time_constant=factor * robot.time_constant)
            outcomes.append(validate(calibration, run(1000 + seed, changed, size, scripted=False)))
    passed = np.mean([outcome.verdict == 'pass' for outcome in found[1.0]])
    failed = [np.mean([one.verdict == 'fail' for one in found[key]]) for key in (1.3, 0.7)]
    print(f'\n{name}: {passed:.1%} pass; slower {failed[0]:.1%} and quicker {failed[1]:.1%} fail')
    assert min(passed, *failed) >= 0.95
    assert 'time constant is' in ' '.join(found[1.3][0].reasons)


def test_a_new_limit_fails_and_a_known_one_passes():
    plain, limited = (fit(quirky(0, effects)) for effects in ({}, {'accel-limit': 0.7}))
    log = quirky(1, {'accel-limit': 0.7})
    assert (validate(plain, log).verdict, validate(limited, log).verdict) == ('fail', 'pass')


@pytest.mark.parametrize(
    ('before', 'after', 'cause'),
    [
        ({'deadband': 0.1}, {'deadband': 0.2}, 'The deadband is 0.2'),
        *mostly_slow(
            [
                ({'speed-limit': 0.7}, {'speed-limit': 0.55}, 'The speed limit is 0.55'),
                ({'brake-limit': 1.5}, {'brake-limit': 1.0}, 'The brake limit is'),
            ]
        ),
        ({}, {'offset': 0.08}, 'The log shows offset'),
    ],
)
def test_a_changed_effect_fails_by_its_name(before, after, cause):
    result = validate(fit(quirky(0, before)), quirky(1, after))
    assert result.verdict == 'fail'
    assert cause in result.reasons[0]


@pytest.mark.parametrize(
    'name',
    mostly_slow([name for name in EFFECTS if name not in ('coupling-x', 'coupling-y')], 'deadzone'),
)
def test_a_robot_with_any_effect_passes_again(name):
    sizes = {'second-lag': 4.0, 'accel-ramp': 1.0, 'brake-ramp': 1.0, 'accel-limit': 1.0}
    effects = {name: sizes.get(name, 0.7 if EFFECTS[name].limit or name in SHAPES else 0.2)}
    result = validate(fit(quirky(0, effects)), quirky(2, effects))
    assert (result.verdict, result.reasons) == ('pass', ())


def test_a_limit_beyond_the_tested_range_is_no_change_of_the_robot():
    gentle = run(0, replace(BASE, sensor=0.02), 0.2)
    result = validate(fit(gentle), quirky(1, {'accel-limit': 1.2, 'brake-limit': 1.2}))
    assert 'lie outside what was fitted' in result.reasons[0]
    assert 'has changed' not in ' '.join(result.reasons)


def test_a_changed_lag_shows_at_10_hz_too():
    quick = Robot(0.65, 0.13, 0.0, sensor=0.005)
    slower = run(1, replace(quick, time_constant=0.169), rate=10)
    assert validate(fit(run(0, quick, rate=10)), slower).verdict == 'fail'


def test_a_log_that_tests_nothing_does_not_pass(stored):
    times, noise = np.arange(500) / 50, 0.01 * np.random.default_rng(0).standard_normal(500)
    result = validate(stored, Log.from_arrays(times, 0 * times, noise))
    assert (result.verdict, result.axes['x'].verdict) == ('fail', None)
    assert 'at rest' in result.reasons[0]


def test_an_axis_that_the_log_does_not_drive_is_not_held_against_it():
    result = validate(fit(run(0, {'x': BASE, 'yaw': BASE})), run(1, BASE))
    assert (result.verdict, result.reasons, result.axes['yaw'].verdict) == ('pass', (), None)


@pytest.mark.parametrize('scale', mostly_slow([0.0, -1.0, 1e-3, 1e9], 0.0, -1.0))
def test_a_robot_that_no_longer_obeys_fails(stored, scale):
    log = run(1, BASE)
    columns(log)[3][:] *= scale
    result = validate(stored, log)
    assert result.verdict == 'fail'
    json.dumps(result.to_dict(), allow_nan=False)


def test_refuses_what_is_no_calibration(stored):
    with pytest.raises(InputError, match='no Calibration'):
        validate('calibration.yaml', run(1, BASE))
    with pytest.raises(InputError, match='no model'):
        validate(replace(stored, axes={}), run(1, BASE))
