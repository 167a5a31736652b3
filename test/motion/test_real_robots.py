"""Public logs of real machines, against what others found in them."""

from functools import cache

import numpy as np
import pytest
from scipy.io import loadmat
from slow_variants import mostly_slow

from benchmarks.robots import CASES
from sysid_ros import Log, fit, read_log, validate

BY_NAME = {case.name: case for case in CASES}


@cache
def fitted(data, name):
    return BY_NAME[name].fit(data / 'robots')


@pytest.mark.parametrize('robot', mostly_slow([c.name for c in CASES if c.targets], 'CPM car'))
def test_the_held_out_fit_reaches_its_target(data, robot):
    case, result = BY_NAME[robot], fitted(data, robot)
    assert result.verdict != 'fail'
    for name, target in case.targets.items():
        assert result.axes[name].fit_percent >= target


@pytest.mark.slow
def test_dart_says_that_its_held_out_throttles_are_new(data):
    result = fitted(data, 'DART')
    assert any('held-out commands lie outside what was fitted' in line for line in result.reasons)


@pytest.mark.slow
@pytest.mark.parametrize('case', CASES, ids=lambda case: case.name)
def test_a_calibration_is_not_failed_by_the_log_that_it_came_from(data, case):
    log = case.read(data / 'robots')
    assert validate(fit(log, structure=case.structure), log).verdict != 'fail'


def test_turtlebot3(data):
    result = fit(read_log(next((data / 'robots' / 'turtlebot3').glob('rosbag2*'))))
    assert result.verdict != 'fail'
    assert result.log['dropped']['spike'] == 1
    for name, steady_gain in (('x', 0.94), ('yaw', 0.91)):
        axis = result.axes[name]
        print(f'\n{name}: {axis.steady_gain}, {axis.response_time}, fit {axis.fit_percent:.1f}')
        assert axis.steady_gain.value == pytest.approx(steady_gain, rel=0.05)
        assert axis.response_time.value < 0.3


@pytest.mark.parametrize(
    ('loss', 'within'), [pytest.param('auto', 0.08, marks=pytest.mark.slow), ('one-step', 0.03)]
)
def test_emps_gives_the_published_mass_and_friction(data, loss, within):
    record = loadmat(data / 'benchmarks' / 'emps' / 'DATA_EMPS.mat')
    times, position = record['t'].ravel(), record['qm'].ravel()
    force = (record['gtau'] * record['vir']).ravel()
    x = fit(Log.from_arrays(times, force, np.gradient(position, times)), loss=loss).axes['x']
    viscous = 1 / x.steady_gain.value
    found = (x.time_constant.value * viscous, viscous, x.deadband.value)
    print(f'\n{loss}: mass, viscous and Coulomb friction {np.round(found, 2)}')
    assert x.structure == 'first-order+friction+offset'
    assert found == pytest.approx((95.11, 203.5, 20.39), rel=within)
