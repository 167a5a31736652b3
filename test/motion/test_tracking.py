"""The recursive estimator, fed block by block as in a live run."""

import numpy as np
import pytest
from robots import REFERENCE, Robot, columns, random_holds, random_robot, run
from slow_variants import mostly_slow, seeds

from sysid_ros.errors import InputError
from sysid_ros.motion.tracking import Tracker, pooled


def feed(tracker, sent_at, sent, times, velocities, until=60.0, block=0.5):
    edges = times[0] // 1 + np.arange(0, until + block / 2, block)
    i, j = np.searchsorted(sent_at, edges), np.searchsorted(times, edges)
    for k in range(len(edges) - 1):
        new, measured = slice(i[k], i[k + 1]), slice(j[k], j[k + 1])
        tracker.update(sent_at[new], sent[new], times[measured], velocities[measured])
    return tracker


def values(estimate):
    return estimate.model.steady_gain, estimate.model.response_time


@pytest.mark.parametrize('delay', [0.0, 0.1, 0.37, 1.0])
def test_finds_a_robot_and_its_delay(delay):
    estimate = feed(Tracker(), *columns(run(0, Robot(0.8, 0.35, delay, sensor=0.02)))).estimate()
    assert values(estimate) == pytest.approx((0.8, 0.35 + delay), rel=0.02)
    assert estimate.model.delay == pytest.approx(delay, abs=0.01)


def test_is_exact_on_clean_data_at_a_coarse_step():
    rng = np.random.default_rng(0)
    times, sent = 0.25 * np.arange(200), rng.uniform(-1, 1, 200)
    velocities, _ = Robot(0.647, 0.1318, 0.0).drive(rng, times, sent, times)
    model = feed(Tracker(), times, sent, times, velocities).estimate().model
    assert (model.steady_gain, model.time_constant) == pytest.approx((0.647, 0.1318), rel=1e-6)


def test_knows_nothing_until_the_robot_has_moved():
    tracker = Tracker()
    tracker.update([], [], [], [])
    assert feed(tracker, *columns(run(0, Robot(sensor=0.02))), until=1).estimate() is None
    assert pooled([tracker]) is pooled([]) is None


@seeds(8, 60)
def test_errors_are_honest_after_the_first_gentle_move(count):
    scores = []
    for seed in range(count):
        robot = random_robot(np.random.default_rng([1, seed]))
        found = feed(Tracker(), *columns(run(seed, robot, 0.2)), until=4).estimate()
        if found:
            errors = np.subtract(values(found), (robot.steady_gain, robot.response_time))
            scores.append(np.abs(errors) / (found.steady_gain_sd, found.response_time_sd))
    assert len(scores) >= 0.9 * count
    if count > 50:
        assert (np.mean(np.array(scores) < 3, axis=0) >= 0.95).all()
    assert (np.median(scores, axis=0) < 1.5).all()
    assert (np.median(scores, axis=0) > 0.25).all()


def test_survives_process_noise_as_large_as_the_response():
    found = [feed(Tracker(), *columns(run(seed, REFERENCE, 0.2))).estimate() for seed in range(10)]
    assert np.mean([one.model.drag(0.25) for one in found]) == pytest.approx(3.4, rel=0.08)


def test_ignores_spikes_gaps_and_repeats():
    sent_at, sent, times, velocities = columns(run(0, Robot(sensor=0.02), jitter=0.3))
    velocities[[0, 60, 700, 701, 2000]] = 140, -140, 140, 140, 1e300
    velocities[5::9] = velocities[1200:1215] = np.nan
    times[400] = times[399]
    estimate = feed(Tracker(), sent_at, sent, times, velocities).estimate()
    assert values(estimate) == pytest.approx((1.0, 0.45), rel=0.02)


def test_takes_one_sample_at_a_time():
    tracker = Tracker()
    for t, a, _, v in list(zip(*columns(run(0, Robot(sensor=0.01))), strict=True))[:300]:
        tracker.update([t], [a], [], [])
        tracker.update([], [], [t], [v])
    assert values(tracker.estimate()) == pytest.approx((1.0, 0.45), rel=0.03)


@pytest.mark.parametrize('speed', mostly_slow([0.0, 0.5], 0.5))
def test_holds_still_for_an_hour_without_information(speed):
    rng = np.random.default_rng(0)
    sent = np.r_[random_holds(rng, 30), np.full(50 * 3600, speed)]
    sent[1500:] += 0.004 * speed * rng.standard_normal(50 * 3600)
    times = np.arange(len(sent)) / 50
    data = times, sent, times, Robot(sensor=0.02).drive(rng, times, sent, times)[0]
    tracker = feed(Tracker(), *(part[:2000] for part in data))
    before = tracker.estimate()
    feed(tracker, *(part[2000:] for part in data), until=3600, block=10)
    assert tracker.estimate() == before
    assert values(before) == pytest.approx((1.0, 0.45), rel=0.02)


@pytest.mark.parametrize('rate', [10, 50])
def test_forgets_by_the_second_at_any_rate(rate):
    tracker, times = Tracker(forgetting=0.9), np.arange(60 * rate) / rate
    sent = np.where(times % 5 < 2.5, 0.5, -0.5)
    for gain, seconds in ((1.0, 60), (0.5, 10)):
        velocities, _ = Robot(gain).drive(np.random.default_rng(0), times, sent, times)
        tracker.restart()
        feed(tracker, times, sent, times, velocities, until=seconds)
    assert tracker.estimate().model.steady_gain == pytest.approx(0.5 + 0.5 * 0.9**10, abs=0.02)


def test_pooling_two_axes_narrows_the_errors():
    log = run(0, {'x': REFERENCE, 'y': REFERENCE})
    trackers = [feed(Tracker(), *columns(log, axis)) for axis in 'xy']
    both = pooled(trackers)
    assert (both.model.gain(0.25), both.model.drag(0.25)) == pytest.approx((2.2, 3.4), rel=0.03)
    assert both.steady_gain_sd < 0.8 * trackers[0].estimate().steady_gain_sd


def test_refuses_bad_input():
    with pytest.raises(InputError, match='forgetting'):
        Tracker(0)
    with pytest.raises(InputError, match='same number'):
        Tracker().update([0], [], [], [])
    with pytest.raises(InputError, match='NaN'):
        Tracker().update([0], [np.nan], [], [])
