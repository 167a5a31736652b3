"""Weeks of everyday driving, with a restart of the monitor every few hours."""

import math
import os

import pytest
from everyday import Cart, alarms, offers, watch
from shared_runs import SharedRuns

from sysid_ros.monitoring.monitor import Monitor

HOUR, PORTION = 3600, 600  # s


class Life:
    """A robot in daily use, whose every candidate is accepted, as with `update`."""

    def __init__(self, days, wear=None):
        self.days = days
        self.cart, self.wear, self.seconds = Cart(deadband=0.05, accel=1.0), wear, 0
        self.results = self.driven = self.cart.calibration().axes
        self.new = getattr(self.cart, wear or 'gain')
        self.alarms = []  # each with its hour

    def live(self, hours=math.inf):
        """Go on until the first restart after `hours`. With wear, the first alarm ends it."""
        while self.seconds < hours * HOUR and not self._is_over():
            monitor, self.cart.time = Monitor(self.results, self.driven), 0.0
            restart_at = self.seconds + self.cart.rng.uniform(0.5, 8) * HOUR
            while self.seconds < restart_at and not self._is_over():
                self._drive(monitor)
        return self

    def _is_over(self):
        return bool(self.wear and self.alarms) or self.seconds >= self.days * 24 * HOUR

    def _drive(self, monitor):
        if self.wear:
            factor = 1 + (1 if self.wear == 'lag' else -1) * 0.01
            setattr(self.cart, self.wear, self.new * factor ** (self.seconds / 24 / HOUR))
        events = watch(monitor, self.cart, self.cart.like_a_controller(PORTION))
        self.results = self.results | {one.axis: one.result for one in offers(events)}
        self.alarms += [(self.seconds / HOUR, one) for one in alarms(events)]
        self.seconds += PORTION


def test_an_unchanged_robot_raises_no_alarm_in_half_an_hour():
    assert Life(0.5 / 24).live().alarms == []


def test_updates_do_not_hide_wear():
    """Each start is too short for the wear to show in it, except against the baseline."""
    cart, kinds = Cart(), []
    results = driven = cart.calibration(structure='first-order').axes
    for _ in range(4):
        cart.gain *= 0.97
        events = watch(Monitor(results, driven), cart, cart.uniform(50))
        results = cart.calibration(structure='first-order').axes
        kinds.append([one.kind for one in alarms(events)])
    assert (kinds[0], kinds[2:]) == ([], [['drift'], ['drift']])


@pytest.mark.slow
def test_an_unchanged_robot_raises_at_most_one_alarm():
    """SYSID_DAYS=30 makes it the month of the manual."""
    found = Life(float(os.environ.get('SYSID_DAYS', '1'))).live().alarms
    print(found)
    assert len(found) <= 1


@pytest.mark.slow
@pytest.mark.parametrize('wear', ['gain', 'lag'])
@pytest.mark.parametrize('day', range(2, 15, 2))
def test_wear_of_a_hundredth_a_day_raises_the_drift_alarm_within_two_weeks(
    tmp_path_factory, wear, day
):
    """Each case adds two days to the life that the case before it has left."""
    shared = SharedRuns(tmp_path_factory)

    def worn(wear, day):
        return (shared(worn, wear, day - 2) if day > 2 else Life(14, wear)).live(24 * day)

    found = shared(worn, wear, day).alarms
    assert found or day < 14
    for hours, alarm in found[:1]:
        print(wear, hours / 24, alarm.detail)
        assert alarm.kind == 'drift'
        assert hours > 48
