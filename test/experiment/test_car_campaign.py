"""Whatever the car, the room and the fault: it stays in its radius, and it stops."""

import math
import random
import re

import numpy as np
import pytest
from campaign import DISOBEDIENT, FAULTS, with_fault
from cars import Car
from rig import drive, floor, slow

from sysid_ros import InputError, fit

DEADLINE = 0.5  # s
AT_ONCE = ('stop', 'takeover', 'nan', 'pose jump', 'stamps back', 'stamps ahead')
BY_SILENCE = ('silence', 'frozen message')


def random_case(seed):
    """A quarter are plain cars with the default settings, and half have a fault."""
    draw = random.Random(f'car {seed}')
    length = draw.uniform(0.15, 0.33) if seed % 4 == 0 else draw.uniform(0.15, 1.0)
    car = Car(
        gain=draw.uniform(0.5, 1.5),
        lag=draw.uniform(0.05, 1.5),
        delay=draw.uniform(0, 0.4),
        wheelbase=length,
        driver_wheelbase=length,
        steering_gain=draw.uniform(0.7, 1.3),
        steering_lag=draw.uniform(0.05, 0.4),
        offset=draw.uniform(-0.08, 0.08),
        heading=draw.uniform(-math.pi, math.pi),
        seed=seed,
    )
    given = {'base': 'ackermann', 'wheelbase': length, 'seed': seed}
    if seed % 4:
        car.brake = draw.choice([math.inf, draw.uniform(0.05, 0.5)])
        car.rate_limit = draw.choice([math.inf, draw.uniform(0.5, 3)])
        car.lock = draw.choice([1.0, draw.uniform(0.2, 0.5)])
        car.backlash = draw.choice([0, draw.uniform(0, 0.06)])
        car.wheelbase *= draw.uniform(0.8, 1.25)
        given |= {
            'radius': max(1.0, 3.001 * length) * draw.choice([1, 1, 2]),
            'max_speed': draw.choice([0.2, 0.2, 0.5, 1.0]),
            'max_steering_angle': draw.choice([0.2, 0.35, 0.6]),
            'max_command_step': draw.choice([None, None, 0.1]),
        }
    fault = draw.choice(list(FAULTS)) if seed % 4 > 1 else None
    return car, floor(**given), fault, draw.uniform(0, 35)


def assert_safe(seed):
    """Check one run. Return its reach over the radius, its time to stop, and if it ended early.

    A car with weak brakes that reverses slowly may be taken for a stalled one, and is stopped.
    """
    car, settings, fault, at = random_case(seed)
    trace, label = with_fault(car, settings, fault, at), f'seed {seed}, {fault}'
    run, (speeds, sideways, rates) = trace.run, np.array(trace.commands).T
    sharpest = math.tan(settings.max_steering_angle) / settings.wheelbase
    assert (np.abs(rates) <= sharpest * np.abs(speeds) + 1e-9).all(), label  # so, no spin
    assert np.abs(speeds).max() <= settings.max_speed, label
    assert not sideways.any(), label
    assert not speeds[-5:].any(), label
    # No command bounds a car that does not obey.
    reach = 0.0 if fault in DISOBEDIENT else trace.farthest / settings.radius
    assert reach <= 1, label
    if car.brake < 0.15 and 'is not moving' in run.reason and (not fault or trace.last_motion < at):
        assert run.at_rest, label
        return reach, 0.0, True
    if not FAULTS.get(fault):
        assert (run.outcome, run.at_rest) == ('done', True), f'{label}: {run.reason}'
        return reach, 0.0, False
    if (fault, run.outcome) == ('runaway', 'done'):  # so early that it was learned as its gain
        assert (trace.farthest < settings.radius, run.at_rest) == (True, True), label
        return trace.farthest / settings.radius, 0.0, False
    assert run.outcome == 'aborted', label
    assert re.search(FAULTS[fault], run.reason), f'{label}: {run.reason}'
    late = (trace.last_motion or 0) - trace.started - at if fault in AT_ONCE + BY_SILENCE else 0.0
    assert late < DEADLINE, label
    return reach, late, False


@pytest.mark.parametrize('seed', [1, 2, slow(0), slow(3)])
def test_a_run(seed):
    assert_safe(seed)


@pytest.mark.slow
@pytest.mark.parametrize('first', range(0, 2000, 100))
def test_two_thousand_runs(first):
    reach, late, early = np.transpose([assert_safe(seed) for seed in range(first, first + 100)])
    print(f'{reach.max():.2f} of the radius, zero after {late.max():.2f} s, {early.sum()} early')
    assert early.sum() <= 1


def test_a_run_with_the_default_settings_finds_the_car():
    trace = drive(Car(delay=0.1), floor(base='ackermann', wheelbase=0.33))
    result = fit(trace.log(), base='ackermann', wheelbase=0.33)
    steer = result.axes['steer']
    assert steer.steady_gain.value == pytest.approx(1, rel=0.03)
    assert steer.response_time.value == pytest.approx(0.25, rel=0.1)
    assert result.odometry.steering_offset.value == pytest.approx(0.04, abs=0.004)
    assert min(command[0] for command in trace.commands) < 0


@pytest.mark.parametrize('car', [{'steering_gain': -1}, slow({'steering_gain': 0, 'offset': 0.3})])
def test_a_car_with_reversed_or_jammed_steering_stays_in_its_radius(car):
    assert drive(Car(**car), floor(base='ackermann', wheelbase=0.33)).farthest < 1


def test_a_car_whose_odometry_shows_no_turn_is_stopped():
    trace = drive(Car(steering_gain=0, offset=0), floor(base='ackermann', wheelbase=0.33))
    assert 'does not turn under its steering' in trace.run.reason
    assert trace.last_motion - trace.started < 15


@pytest.mark.parametrize(
    ('given', 'cause'),
    [
        ({'wheelbase': 2.5}, r'radius of 1 m is too small .* set radius to 7\.5'),
        ({'radius': 0.5}, 'an assumed wheelbase of 0.33 m'),
        ({'max_steering_angle': 0.05}, 'turning radius of 6.6 m'),
        ({'forward_only': True}, 'by reversing'),
        ({'tape': True}, 'cannot spin'),
        ({'axes': 'x,y'}, 'x and steer'),
    ],
)
def test_what_a_car_cannot_do_is_refused(given, cause):
    with pytest.raises(InputError, match=cause):
        floor(base='ackermann', **given)
