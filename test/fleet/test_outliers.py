"""ListedCheck the robots of a fleet whose estimates are outliers."""

import math

import numpy as np
import pytest

from sysid_ros.data.estimate import Estimate
from sysid_ros.motion.fleet_outliers import find_outliers


def known(value, error=0.005):
    return Estimate(value, value * math.exp(-1.96 * error), value * math.exp(1.96 * error))


def apart(estimates, least=0.0):
    return np.flatnonzero(find_outliers(estimates, 0.05, least).apart).tolist()


def like(spread, count=12):
    return [known(value) for value in np.exp(spread * np.linspace(-1.6, 1.6, count))]


def test_a_difference_counts_only_beyond_both_the_interval_and_the_spread():
    assert apart([known(0.75), *like(0.02)]) == [0]
    assert apart([known(0.75, 0.15), *like(0.02)]) == []
    assert apart([known(0.75), *like(0.15)]) == []


def test_the_side_of_an_interval_that_faces_the_others_decides():
    fleet = [Estimate(2.0, 1.9, math.inf), Estimate(2.0, 0.0, 2.1), Estimate(0.5, 0.4, math.inf)]
    assert apart([*fleet, *like(0.02)]) == [0]


def test_a_sure_but_small_difference_does_not_count():
    same = [known(1.0, 1e-4)] * 9
    assert (apart([known(1.04, 1e-4), *same]), apart([known(1.06, 1e-4), *same])) == ([], [0])
    assert apart([known(1.06, 1e-4), *same], least=0.1) == []


def test_several_odd_robots_do_not_hide_each_other_or_widen_the_spread():
    fleet = [known(0.6), known(0.62), known(0.61), known(1.5), *like(0.02)]
    found = find_outliers(fleet, 0.05)
    assert apart(fleet) == [0, 1, 2, 3]
    assert (found.centre, found.spread) == pytest.approx((1.0, 0.02), abs=0.002)
    assert 0.62 < found.low < 0.95 < 1.05 < found.high < 1.5


def test_three_robots_are_too_few():
    assert find_outliers([known(1.0), known(1.0), known(2.0)], 0.05) is None


@pytest.mark.slow
@pytest.mark.parametrize('count', [4, 5, 8, 20, 200])
@pytest.mark.parametrize(('spread', 'error'), [(0.03, 0.005), (0.1, 0.01), (0.03, 0.03)])
def test_a_fleet_of_like_robots_is_seldom_accused(count, spread, error):
    rng, accused = np.random.default_rng(count), 0
    for _ in range(1000):
        errors = error * np.exp(rng.normal(0, 0.6, count))
        values = np.exp(rng.normal(0, spread, count) + rng.normal(0, errors))
        accused += bool(apart(list(map(known, values, errors))))
    print(f'\n{count} robots, spread {spread}, error {error}: {accused / 10} %')
    assert accused <= 70  # 5 %, and three standard errors
