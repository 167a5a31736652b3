"""A car's speed, steering and geometry, against the truth of seeded cars.

With `-rP`, the slow tests print the figures of docs/bases.md.
"""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import pytest
from car_logs import drive
from cars import Car
from slow_variants import mostly_slow

import sysid_ros
from sysid_ros import AxisModel, Calibration, InputError, fit, validate
from sysid_ros.motion.fitting import fit_with_evidence
from sysid_ros.motion.flat_parameters import flatten, unflatten
from sysid_ros.motion.steering.car_log import CarLog
from sysid_ros.motion.steering.turn_rate import turn_rate_fits
from sysid_ros.report.page.assembly import render
from sysid_ros.report.summary import remarks, table_lines, verdict_line


def holds(estimate, true, slack=1.0):
    return abs(estimate.value - true) <= slack * max(
        estimate.high - estimate.value, estimate.value - estimate.low
    )


def sentences(result):
    return ' '.join(remarks(result.to_dict()))


@pytest.fixture(scope='module')
def fitted():
    return fit_with_evidence(drive(Car()).log(), wheelbase=0.33)


def test_a_car_is_found_and_its_offset_is_named_first(fitted):
    result = fitted.calibration
    assert (result.base, list(result.axes), result.verdict) == ('ackermann', ['x', 'steer'], 'pass')
    for name, gain, time in (('x', 0.9, 0.3), ('steer', 1.0, 0.15)):
        assert result.axes[name].steady_gain.value == pytest.approx(gain, rel=0.01)
        assert result.axes[name].response_time.value == pytest.approx(time, rel=0.03)
    assert result.odometry.steering_offset.value == pytest.approx(0.04, abs=0.001)
    assert (result.odometry.verdict, result.odometry.understeer) == ('warn', None)
    assert 'Correct the steering' in verdict_line(result.to_dict())
    assert 'Slip was not measured' in sentences(result)
    assert 'steer angle, rad' in render(fitted)


def test_the_result_is_stored_and_published_whole(fitted):
    result = fitted.calibration
    assert Calibration.from_dict(result.to_dict()) == result
    again = unflatten(flatten(result))
    assert (again.base, again.axes['steer'].geometry) == (
        'ackermann',
        result.axes['steer'].geometry,
    )
    assert again.odometry.steering_offset == result.odometry.steering_offset


def test_validation_tells_a_bent_linkage_from_the_same_car(fitted):
    assert validate(fitted.calibration, drive(Car(seed=1), 25).log()).verdict == 'pass'
    changed = validate(fitted.calibration, drive(Car(seed=1, steering_gain=0.8), 25).log())
    assert (changed.axes['x'].verdict, changed.axes['steer'].verdict) == ('pass', 'fail')


@pytest.mark.slow
@pytest.mark.parametrize('speeds', [(0.4, 2.0), (-0.2, 0.2)], ids=['fast', 'slow'])
def test_the_intervals_cover_over_two_hundred_seeds(speeds):
    held = defaultdict(list)
    for seed in range(200):
        result = fit(drive(Car(seed=seed), speeds=speeds).log(), wheelbase=0.33)
        for name, gain, time in (('x', 0.9, 0.3), ('steer', 1.0, 0.15)):
            for key, true in (('steady_gain', gain), ('response_time', time)):
                found = getattr(result.axes[name], key)
                held[f'{name}.{key}'].append(found.low <= true <= found.high)
        found = result.odometry.steering_offset
        held['steering_offset'].append(found.low <= 0.04 <= found.high)
    shares = {key: float(np.mean(one)) for key, one in held.items()}
    print(shares)
    assert all(0.9 <= share <= 0.99 for share in shares.values())


def test_without_a_wheelbase_the_gain_is_taken_to_be_one():
    result = fit(drive(Car(wheelbase=0.5, offset=0), 30).log())
    assert holds(result.odometry.wheelbase, 0.5, 2)
    assert holds(result.odometry.steering_offset, 0, 2)
    assert result.odometry.verdict == 'pass'
    assert 'steering gain is assumed to be 1' in sentences(result)


def test_a_wrong_wheelbase_behind_twists_is_found():
    log = drive(Car(wheelbase=0.41), 30).log(by_twist=True)
    found = fit(log, wheelbase=0.33).odometry
    assert found.wheelbase.value == pytest.approx(0.41, rel=0.005)
    assert found.curvature_ratio.value == pytest.approx(0.33 / 0.41, rel=0.005)
    assert found.steering_offset.value == pytest.approx(0.04, abs=0.002)
    assert 'If it is a car, set base:=ackermann' in sentences(fit(log, structure='first-order'))


@pytest.mark.slow
def test_twists_without_a_wheelbase_give_the_curvature_but_no_angle():
    result = fit(drive(Car(wheelbase=0.41), 30).log(by_twist=True), base='ackermann')
    found = result.odometry
    assert (found.wheelbase, found.verdict) == (None, 'warn')
    assert found.curvature_ratio.value == pytest.approx(0.33 / 0.41, rel=0.01)
    assert found.steering_offset.low < 0.04 < found.steering_offset.high
    assert 'no true scale. Give wheelbase' in sentences(result)


@pytest.mark.parametrize(
    ('car', 'expected', 'label'),
    mostly_slow(
        [
            ({'backlash': 0.04}, {'backlash': 0.04}, 'backlash'),
            ({'lock': 0.2}, {'speed_limit': 0.2}, 'lock'),
            ({'rate_limit': 0.8}, {'accel_limit': 0.8, 'brake_limit': 0.8}, 'rate limit outward'),
            ({'delay': 0.12}, {'delay': 0.12}, 'delay'),
        ],
        ({'backlash': 0.04}, {'backlash': 0.04}, 'backlash'),
    ),
)
def test_each_effect_of_the_steering_is_found(car, expected, label):
    result = fit(drive(Car(**car)).log(), wheelbase=0.33)
    steer = result.axes['steer']
    assert {key: getattr(steer, key).value for key in expected} == pytest.approx(expected, rel=0.05)
    assert steer.time_constant.value == pytest.approx(0.15, rel=0.1)
    assert result.odometry.steering_offset.value == pytest.approx(0.04, abs=0.004)
    assert any(line.startswith(label) for line in table_lines(result.to_dict()))


def test_backlash_is_simulated_as_a_linkage_moves():
    run = drive(Car(backlash=0.05, offset=0), 20)
    model = AxisModel(1.0, 0.15, effects={'backlash': 0.05})
    assert model.simulate(run.times, run.angles, run.times) == pytest.approx(run.joint, abs=1e-6)


@pytest.mark.parametrize('wheelbase', mostly_slow([0.33, None], 0.33))
def test_understeer_is_taken_out_of_the_gain(wheelbase):
    result = fit(drive(Car(understeer=0.02)).log(), wheelbase=wheelbase)
    assert result.odometry.understeer.value == pytest.approx(0.02, rel=0.05)
    assert result.odometry.wheelbase.value == pytest.approx(0.33, rel=0.01)
    assert result.axes['steer'].steady_gain.value == pytest.approx(1, rel=0.02)


def test_a_slow_car_gets_no_understeer_for_its_gain_to_trade_with():
    result = fit(drive(Car(understeer=-0.2), 30, speeds=(0.3, 0.35)).log(), wheelbase=0.33)
    assert result.odometry.understeer is None
    assert result.axes['steer'].steady_gain.value == pytest.approx(1.05, abs=0.02)


def test_odometry_that_repeats_the_command_is_not_taken_for_good_steering():
    result = fit(drive(Car(reports_command=True), 30).log(), wheelbase=0.33)
    assert result.odometry.verdict == 'warn'
    assert 'shows nothing of the true steering' in sentences(result)


def test_a_base_that_contradicts_the_log_is_refused():
    log = drive(Car(), 10).log()
    with pytest.raises(InputError, match='commands a steering angle'):
        fit(log, base='differential')
    part = log.segments[0]
    sideways = replace(part, commands={'x': part.commands['x'], 'y': part.commands['x']})
    with pytest.raises(InputError, match='the log commands y'):
        fit(replace(log, segments=(sideways,)), base='ackermann')


@pytest.mark.slow
@pytest.mark.parametrize(
    ('folder', 'columns'),
    [
        ('cpm_car', {'command': 'data.direct_control.motor_throttle', 'velocity': 'speed'}),
        ('dart_car', {'command': 'throttle*safety_value', 'velocity': 'vel encoder'}),
    ],
)
def test_the_turn_rate_of_a_real_car_beats_a_bicycle_model_with_no_lag(data, folder, columns):
    log = sysid_ros.read_log(*sorted((data / 'robots' / folder).glob('*.csv')), **columns)
    fitted = fit_with_evidence(log)
    car = replace(CarLog.of(log, None), geometry=fitted.calibration.axes['steer'].geometry)
    ours, bicycle = turn_rate_fits(car, fitted.evidence['steer'])
    print(f'{ours:.1f} % against {bicycle:.1f} %')
    assert ours > bicycle + 20
