"""The compensator on a car: it steers as it is asked, and stops as any robot does."""

import math

import numpy as np
import pytest
from car_logs import drive
from cars import Car

from sysid_ros import Compensator, fit

FAULTS = {'wheelbase': 0.38, 'steering_lag': 0.3, 'delay': 0.05, 'understeer': 0.02}


@pytest.fixture(scope='module')
def calibration():
    log = drive(Car(**FAULTS), 40, angle=0.5).log(by_twist=True)
    return fit(log, wheelbase=0.33, structure='offset')


def slalom(car, compensator):
    """Return the RMS error of the turn rate after the start."""
    errors = []
    for time in np.arange(0, 15, 0.05):
        odometry, wanted = car.advance(time), (1.2, 0.0, 0.5 * math.sin(2 * time))
        if compensator:
            compensator.observe(time, odometry.pose, odometry.twist)
        car.command(compensator.command(time, wanted) if compensator else wanted)
        errors.append(car.velocity[2] - wanted[2])
    return math.sqrt(np.mean(np.square(errors[60:])))


def test_a_car_turns_as_it_is_asked(calibration):
    compensator = Compensator(calibration)
    assert slalom(Car(**FAULTS), compensator) < 0.7 * slalom(Car(**FAULTS), None)
    assert (compensator.reason, list(compensator.limits)) == ('', ['x', 'steer'])


def test_asked_to_go_straight_it_does(calibration):
    car, compensator = Car(**FAULTS), Compensator(calibration)
    for time in np.arange(0, 4, 0.05):
        odometry = car.advance(time)
        car.command(compensator.command(time, (1.0, 0.0, 0.0)))
    assert car.velocity == pytest.approx((1, 0, 0), abs=0.005)
    assert compensator.predict(time, odometry.pose, car.velocity)[1] == pytest.approx(
        (1, 0, 0), abs=0.005
    )


def test_zero_nan_a_spin_and_a_sharper_turn_than_was_tested(calibration):
    compensator = Compensator(calibration)
    assert compensator.command(0.0, (1.0, 0.0, 0.2)) != (1.0, 0.0, 0.2)
    assert compensator.command(0.1, (0.0, 0.0, 0.0)) == (0, 0, 0)
    assert compensator.command(0.2, (1.0, 0.0, math.nan)) == (0, 0, 0)
    assert compensator.command(0.3, (0.0, 0.0, 0.7)) == (0, 0, 0.7)
    speed, _, rate = compensator.command(0.4, (1.0, 0.0, 4.0))
    assert rate / speed == pytest.approx(4.0)
    assert list(compensator.exceeded_limits) == ['steer']


def test_steering_that_no_longer_matches_passes_through(calibration):
    compensator = Compensator(calibration)
    slalom(Car(**FAULTS, steering_gain=0.0), compensator)
    assert 'does not match its model on steer' in compensator.reason
    assert compensator.command(15.0, (1.0, 0.0, 0.2)) == (1.0, 0.0, 0.2)
