"""Weeks of everyday driving, with a restart of the monitor every few hours."""

import os

import pytest
from everyday import Cart, alarms, offers, watch

from sysid_ros.monitoring.monitor import Monitor

HOUR = 3600


def live(hours, *, wear=None, seed=0, step=600):
    """Yield each alarm with its hour. Every offer is accepted, as with `update`."""
    cart = Cart(seed, deadband=0.05, accel=1.0)
    driven = cart.calibration().axes
    results, new, restart_at = dict(driven), getattr(cart, wear or 'gain'), 0.0
    for seconds in range(0, round(hours * HOUR), step):
        if seconds >= restart_at:
            monitor, cart.time = Monitor(results, driven), 0.0
            restart_at = seconds + cart.rng.uniform(0.5, 8) * HOUR
        if wear:
            sign = 1 if wear == 'lag' else -1
            setattr(cart, wear, new * (1 + sign * 0.01) ** (seconds / 24 / HOUR))
        events = watch(monitor, cart, cart.like_a_controller(step))
        results |= {one.axis: one.result for one in offers(events)}
        yield from ((seconds / HOUR, one) for one in alarms(events))


def test_an_unchanged_robot_raises_no_alarm_in_half_an_hour():
    assert list(live(0.5)) == []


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
    found = list(live(24 * float(os.environ.get('SYSID_DAYS', '1'))))
    print(found)
    assert len(found) <= 1


@pytest.mark.slow
@pytest.mark.parametrize('wear', ['gain', 'lag'])
def test_wear_of_a_hundredth_a_day_raises_the_drift_alarm_within_two_weeks(wear):
    hours, alarm = next(live(14 * 24, wear=wear))
    print(wear, hours / 24, alarm.detail)
    assert alarm.kind == 'drift'
    assert hours > 48
