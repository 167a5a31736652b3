"""The monitor on a car's everyday driving."""

import pytest
from car_logs import drive
from cars import Car

from sysid_ros import fit
from sysid_ros.settings import complete
from sysid_ros.workflows.replay import replay


def replayed(run, start, by_twist=False, **given):
    return replay(run.log(by_twist=by_twist), complete('monitor', given), start)


@pytest.mark.parametrize('by_twist', [False, pytest.param(True, marks=pytest.mark.slow)])
def test_steering_that_gets_slower_raises_one_alarm(by_twist):
    def wear(time, car):
        car.steering_lag = 0.15 if time < 40 else 0.3

    start = fit(drive(Car(), 30).log(by_twist=by_twist), wheelbase=0.33, structure='offset')
    found = replayed(drive(Car(seed=1), 90, each_step=wear), start, by_twist)
    assert [(alarm.axis, 40 < alarm.time < 60) for alarm in found.alarms] == [('steer', True)]
    steer = found.calibration.axes['steer']
    assert steer.time_constant.value == pytest.approx(0.3, rel=0.05)
    assert steer.geometry == start.axes['steer'].geometry


@pytest.mark.slow
def test_a_car_that_stops_and_reverses_is_learned_with_no_alarm():
    run = drive(Car(), 600, speeds=(-1.0, 1.0))
    found = replayed(run, None, wheelbase=0.33)
    assert (found.alarms, found.calibration.base) == ((), 'ackermann')
    assert found.calibration.axes['steer'].steady_gain.value == pytest.approx(1, rel=0.02)
    assert list(replayed(run, None).calibration.axes) == ['x']  # it has no wheelbase
