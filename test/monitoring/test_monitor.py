"""The monitor's pure core, beside a robot that is driven, changed and disturbed."""

from copy import deepcopy
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from everyday import RATE, Cart, alarms, offers, rows, watch
from rig import slow

from sysid_ros.monitoring.monitor import Monitor
from sysid_ros.motion.calibration import Estimate

CHANGES = pytest.mark.parametrize(
    ('key', 'factor'), [('lag', 1.3), ('lag', 0.7), ('gain', 1.1), ('gain', 0.9)]
)


@cache
def calibrated(seed):
    cart = Cart(seed)
    return cart, cart.calibration(structure='first-order').axes


def monitored(seed=0):
    cart, results = calibrated(seed)
    return deepcopy(cart), Monitor(results)


def error(monitor, cart):
    model = monitor.axes['x'].model
    return max(abs(model.steady_gain / cart.gain - 1), abs(model.time_constant / cart.lag - 1))


@pytest.mark.parametrize(
    ('jitter', 'minutes'), [(0.01, 10), *(slow(size, 60) for size in (0.0, 0.01, 0.03))]
)
def test_long_rest_and_long_cruising_move_nothing(jitter, minutes):
    cart, monitor = monitored()
    events = watch(monitor, cart, cart.uniform(60))
    axis = monitor.axes['x']
    before, doubt = axis.model, axis.detector.std
    for level, noise in ((0.0, 0.0), (0.3, jitter)):
        for _ in range(minutes):
            commands = level + noise * np.repeat(cart.rng.standard_normal(600), 5)
            events += watch(monitor, cart, commands)
            assert (axis.detector.std < 2 * doubt).all()
            assert axis.model.gain(0.25) == pytest.approx(before.gain(0.25), rel=0.02)
            assert axis.model.drag(0.25) == pytest.approx(before.drag(0.25), rel=0.02)
            assert axis.model.steady_gain == pytest.approx(before.steady_gain, rel=0.02)
            assert axis.model.response_time == pytest.approx(before.response_time, rel=0.02)
    assert events == []


def after_a_change(seed, key, factor):
    """Return the seconds to the alarm, and the estimate's error after 30 s."""
    cart, monitor = monitored(seed)
    early = watch(monitor, cart, cart.uniform(42)[: 40 * RATE + cart.rng.integers(2 * RATE)])
    changed_at = cart.time
    setattr(cart, key, getattr(cart, key) * factor)
    events = watch(monitor, cart, cart.uniform(30))
    assert early == []
    flagged = [one.time - changed_at for one in alarms(events, 'change')]
    return min(flagged, default=np.inf), error(monitor, cart)


@CHANGES
def test_a_change_is_flagged_and_tracked(key, factor):
    seconds, off = after_a_change(0, key, factor)
    assert seconds <= 15
    assert off <= 0.05


@pytest.mark.slow
@CHANGES
def test_that_holds_for_95_of_100_robots(key, factor):
    seconds, off = np.array([after_a_change(seed, key, factor) for seed in range(200)]).T
    print(key, factor, np.mean(seconds <= 15), np.median(seconds), np.mean(off <= 0.05))
    assert np.mean(seconds <= 15) >= 0.95
    assert np.mean(off <= 0.05) >= 0.95


@pytest.mark.parametrize(('key', 'factor'), [('lag', 1.3), slow('lag', 3.0), ('gain', 0.5)])
def test_a_change_gives_one_alarm_and_an_offer_that_holds_the_truth(key, factor):
    cart, monitor = monitored(1)
    watch(monitor, cart, cart.uniform(31))
    changed_at = cart.time
    setattr(cart, key, getattr(cart, key) * factor)
    events = watch(monitor, cart, cart.uniform(120))
    (alarm,), offer = alarms(events, 'change'), offers(events)[-1]
    assert alarm.since == pytest.approx(changed_at, abs=8)
    assert offer.result.monitored
    assert offer.result.steady_gain.value == pytest.approx(cart.gain, rel=0.04)
    assert offer.result.response_time.value == pytest.approx(cart.lag + cart.delay, rel=0.04)


def test_the_portions_of_the_data_do_not_matter():
    cart, results = deepcopy(calibrated(0)[0]), calibrated(0)[1]
    cart.lag = 0.5
    sent, seen = cart.drive(cart.uniform(30))
    found = []
    for size in (7, 333, len(sent)):
        monitor = Monitor(results)
        parts = (slice(start, start + size) for start in range(0, len(sent), size))
        events = [one for part in parts for one in monitor.update(sent[part], seen[part])]
        found.append(([one.to_dict() for one in alarms(events)], monitor.axes['x'].model))
    assert found[0] == found[1] == found[2]
    assert len(found[0][0]) == 1


def disturbed(cart, kind, seconds):
    commands = cart.uniform(seconds)
    if kind == 'lifted':
        cart.gain, cart.lag = 1.15, 0.04
    elif kind in ('stall', 'stop while cruising'):
        cart.gain, cart.lag = 0.0, 0.05
        commands = commands if kind == 'stall' else np.full(len(commands), 0.3)
    else:  # a push that cancels the command would be a stall
        commands = np.abs(commands) * (kind == 'push')
    data = cart.drive(commands, push=0.35 * kind.startswith('push'))
    cart.gain, cart.lag = 1.0, 0.35
    return data


@pytest.mark.parametrize('seed', [0, *map(slow, range(1, 20))])
@pytest.mark.parametrize(
    ('kind', 'seconds', 'reported'),
    [
        ('stall', 3, 'stall'),
        ('stall', 120, 'stall'),
        ('stop while cruising', 20, 'stall'),
        ('lifted', 120, 'lifted wheel'),
        ('push', 3, 'push'),
        ('push at rest', 2, 'push'),
    ],
)
def test_a_disturbance_is_reported_and_not_learned(kind, seconds, reported, seed):
    cart, monitor = monitored(seed)
    events = watch(monitor, cart, cart.uniform(41))
    began = cart.time
    events += monitor.update(*disturbed(cart, kind, seconds))
    assert error(monitor, cart) < 0.06
    events += watch(monitor, cart, cart.uniform(30))
    assert {one.kind for one in events} == {reported}
    assert events[0].time == pytest.approx(began, abs=10)
    assert error(monitor, cart) < 0.06
    assert monitor.disturbance is None


@pytest.mark.parametrize('seed', [8, slow(13)])
def test_neither_a_stall_nor_its_end_is_a_lifted_wheel(seed):
    test_a_disturbance_is_reported_and_not_learned('stall', 120, 'stall', seed)


def test_a_base_that_times_out_is_no_stall():
    cart, monitor = monitored()
    events = watch(monitor, cart, cart.uniform(10))
    for _ in range(10):  # a key is held for two seconds, and let go with no zero
        sent, seen = cart.drive(np.r_[np.full(125, 0.4), np.zeros(200)])
        events += monitor.update(sent[:100], seen)
    assert events == []


def test_spikes_gaps_and_a_clock_that_restarts_change_nothing():
    cart, monitor = monitored()
    events = []
    for _ in range(6):
        sent, seen = cart.drive(cart.uniform(30))
        seen[::211, 1], seen[5::97, 1], seen[7::500, 1] = 140.0, np.nan, np.inf
        events += monitor.update(sent, np.delete(seen, np.s_[300:500], axis=0))
        cart.time = 0.0
        monitor.restart()
    assert events == []
    assert error(monitor, cart) < 0.05
    assert len(monitor.axes['x'].detector.kept) > 40


def test_without_a_calibration_it_learns_one_and_then_sees_changes():
    cart, monitor = Cart(deadband=0.1), Monitor()
    events = watch(monitor, cart, cart.uniform(100))
    assert alarms(events) == []
    assert events[0].time < 40
    assert all(one.first for one in events)
    result = events[-1].result
    assert result.steady_gain.value == pytest.approx(1.0, rel=0.03)
    assert result.deadband.low <= 0.1 <= result.deadband.high
    assert [axis for axis, one in monitor.axes.items() if one.result] == ['x']
    cart.lag = 0.5
    events = watch(monitor, cart, cart.uniform(40))
    assert len(alarms(events, 'change')) == 1
    assert not offers(events)[0].first
    assert offers(events)[0].result.deadband


def test_a_robot_that_never_obeys_is_not_learned():
    cart, monitor = Cart(gain=0.0), Monitor()
    assert watch(monitor, cart, cart.uniform(60)) == []
    assert monitor.axes['x'].model is None
    assert 'follow' in monitor.axes['x'].waiting_for


def test_a_limit_beyond_the_calibrated_range_is_learned():
    cart = Cart(accel=0.6)
    monitor = Monitor(cart.calibration(0.1, structure='first-order').axes)
    events = watch(monitor, cart, cart.uniform(200, 0.8))
    assert all('beyond what it was calibrated' in one.detail for one in alarms(events, 'change'))
    assert offers(events)[-1].result.accel_limit.value == pytest.approx(0.6, rel=0.05)
    assert watch(monitor, cart, cart.uniform(200, 0.8)) == []


def test_an_effect_that_new_commands_bring_out_is_no_change():
    cart = Cart(accel=2.0)
    monitor = Monitor(cart.calibration(0.3, structure='first-order').axes)
    events = watch(monitor, cart, cart.uniform(60, 0.3))
    events += watch(monitor, cart, cart.uniform(100, 1.2))
    assert alarms(events, 'change') == []
    assert offers(events)[-1].result.brake_limit.value == pytest.approx(2.0, rel=0.1)


def test_a_push_on_one_axis_spoils_the_block_for_all():
    cart, result = deepcopy(calibrated(0)[0]), calibrated(0)[1]['x']
    monitor = Monitor({'x': result, 'yaw': result})
    cart.lag = 0.2  # one wheel is in the air, and the robot seems to turn
    sent, seen = cart.drive(cart.uniform(60))
    seen[:, 3] = 0.4
    assert [(one.kind, one.axis) for one in monitor.update(sent, seen)] == [('push', 'yaw')]
    assert not monitor.axes['x'].detector.kept


def test_commands_alone_or_odometry_alone_do_not_pile_up():
    monitor, times = Monitor(), np.arange(3000) / RATE
    list(monitor.update(rows(times[:99], times[:99]), rows(times[:99], times[:99])))
    for minute in range(1, 5):
        list(monitor.update(rows(60 * minute + times, np.sin(times)), rows([], [])))
    assert len(monitor._splitter._sent) < 6100
    for minute in range(5, 10):
        list(monitor.update(rows([], []), rows(60 * minute + times, np.sin(times))))
    assert len(monitor._splitter._seen) < 200


def test_cruising_with_skewed_noise_and_spikes_is_no_change():
    cart, monitor = monitored()
    sent, seen = cart.drive(np.full(100 * RATE, 0.3))
    seen[:, 1] *= np.resize([0.8, 0.8, 1.4], len(seen))  # every third reading has an extra sample
    seen[::211, 1] = 140.0
    assert list(monitor.update(sent, seen)) == []


@pytest.mark.parametrize('swing', [0.0, 0.15])
def test_a_wrong_speed_under_smooth_commands_is_reported_once(swing):
    cart, monitor = monitored()
    commands = 0.3 + swing * np.sin(np.arange(100 * RATE) / RATE * 0.2)
    assert watch(monitor, cart, commands) == []
    cart.gain = 0.85
    (alarm,) = watch(monitor, cart, commands)
    assert alarm.after.steady_gain == pytest.approx(0.85, rel=0.04)
    (offer,) = watch(monitor, cart, cart.uniform(40))[:1]
    assert offer.result.steady_gain.value == pytest.approx(0.85, rel=0.04)


@pytest.mark.parametrize('gain', [slow(0.0), 0.1])
def test_a_stall_before_the_first_calibration_is_reported_and_not_learned(gain):
    cart, monitor, events = Cart(), Monitor(), []
    for seconds, cart.gain in ((6, 1.0), (10, gain), (90, 1.0)):
        events += watch(monitor, cart, cart.uniform(seconds))
    assert {one.kind for one in alarms(events)} == {'stall'}
    assert alarms(events)[0].since < 16
    for offer in offers(events) or [None]:
        assert offer.result.steady_gain.value == pytest.approx(1.0, rel=0.03)


def test_a_stop_soon_after_a_push_is_reported_too():
    cart, monitor = monitored()
    events = watch(monitor, cart, cart.uniform(10))
    for kind, seconds in (('push', 4), ('stall', 10)):
        events += monitor.update(*disturbed(cart, kind, seconds))
        events += watch(monitor, cart, cart.uniform(4))
    assert [one.kind for one in events] == ['push', 'stall']


def test_an_offer_keeps_the_slip_and_the_limits_that_the_new_data_cannot_show():
    cart = Cart(accel=1.5)
    driven = cart.calibration(1.0, structure='accel-limit+brake-limit').axes['x']
    driven = replace(driven, speed_ratio=Estimate(0.95, 0.94, 0.96))
    cart.gain = 0.8
    new = offers(watch(Monitor({'x': driven}), cart, cart.uniform(150, 0.3)))[-1].result
    assert (new.speed_ratio, new.accel_limit) == (driven.speed_ratio, driven.accel_limit)
    assert new.envelope.speed == driven.envelope.speed
