"""Errors over a few seeds; bias, coverage and false warnings over many. -s shows the figures."""

import numpy as np
import pytest
from disturbed import CASES, ROBOT
from robots import REFERENCE, Robot, random_robot, run
from slow_variants import seeds

from sysid_ros.motion.fitting import fit

NOISES = {'sensor': Robot(sensor=0.05), 'process': Robot(process=0.05)}
MANY = 200  # seeds, from which a share of covered truths says something


def errors(axes, robots, name):
    pairs = zip(axes, robots, strict=True)
    return np.array([getattr(axis, name).value / getattr(robot, name) - 1 for axis, robot in pairs])


def coverage(axes, robots, name):
    pairs = [(getattr(a, name), getattr(r, name)) for a, r in zip(axes, robots, strict=True)]
    return np.mean([estimate.low <= truth <= estimate.high for estimate, truth in pairs])


def assert_intervals(axes, robots, count, widened=False):
    """Assert the coverage of many seeds, or else the error of each."""
    if count >= MANY:
        assert_coverage(axes, robots, widened)
    else:
        assert_errors(axes, robots)


def assert_coverage(axes, robots, widened):
    """92 to 98 % of 1,000 seeds; of fewer, 95 % within three standard errors."""
    slack = max(0.03, 3 * np.sqrt(0.95 * 0.05 / len(axes)))
    shares = {name: coverage(axes, robots, name) for name in ('gain', 'drag', 'response_time')}
    print(*(f'  {name} covered {share:.1%}' for name, share in shares.items()), sep='\n')
    assert min(shares.values()) >= 0.95 - slack
    assert max(shares['gain'], shares['drag']) <= 0.95 + slack + 0.015 * widened


def assert_errors(axes, robots):
    """Each error is small, and within twice the reach of its interval: about 4 sigma."""
    for name, most in {'steady_gain': 0.05, 'response_time': 0.1, 'gain': 0.1, 'drag': 0.1}.items():
        assert np.abs(errors(axes, robots, name)).max() < most, name
        for axis, robot in zip(axes, robots, strict=True):
            one = getattr(axis, name)
            assert 2 * one.low - one.value <= getattr(robot, name) <= 2 * one.high - one.value, name


def assert_passes(axes):
    warned = sum(axis.verdict != 'pass' for axis in axes)
    print(f'  {warned} of {len(axes)} do not pass')
    assert warned < 0.01 * len(axes)


@seeds(5, 1000)
@pytest.mark.parametrize('noise', NOISES)
def test_drag_is_unbiased_and_intervals_cover(noise, count):
    robot = NOISES[noise]
    axes = [fit(run(seed, robot, scripted=False)).axes['x'] for seed in range(count)]
    refined = errors(axes, [robot] * count, 'drag').mean()
    recursive = np.mean([axis.recursive.drag for axis in axes]) / robot.drag - 1
    print(f'\n{noise} noise: bias of drag {refined:+.2%} refined, {recursive:+.2%} recursive')
    claimed = sum(axis.structure != 'first-order' for axis in axes)
    print(f'  {claimed} of another structure')
    assert claimed <= 0.05 * count
    assert abs(refined) < 0.01
    assert abs(recursive) < 0.03
    assert_intervals(axes, [robot] * count, count)
    assert_passes(axes)


@seeds(1, 1000)
@pytest.mark.parametrize('case', CASES)
def test_intervals_cover_on_spoilt_logs(case, count):
    axes = [fit(CASES[case](seed)).axes['x'] for seed in range(count)]
    own = 'first-order+rolling-mean' if case == 'rolling mean' else 'first-order'
    wrong = sum(axis.accepted and axis.structure != own for axis in axes)
    failed = sum(not axis.accepted for axis in axes)
    axes = [axis for axis in axes if axis.accepted]
    print(f'\n{case}: {wrong} of another structure, {failed} fail')
    assert wrong <= 0.05 * count
    assert failed <= 0.01 * count
    # These intervals hold the robot whether or not the lost commands reached it.
    assert_intervals(axes, [ROBOT] * len(axes), count, widened=case == 'lost odometry and commands')


@seeds(2, 200)
@pytest.mark.parametrize('noise', NOISES)
def test_intervals_of_the_recursive_estimate_cover(noise, count):
    robot = NOISES[noise]
    axes = [fit(run(seed, robot, scripted=False), refine=False).axes['x'] for seed in range(count)]
    print(f'\n{noise} noise, refine false:')
    assert_intervals(axes, [robot] * count, count)


def reference_runs(count, size):
    logs = (run(seed, {'x': REFERENCE, 'y': REFERENCE}, size) for seed in range(count))
    return [fit(log, shared=True, nominal_gain=3, nominal_drag=3).axes['x'] for log in logs]


@seeds(2, 200)
def test_the_reference_robot_passes_within_3_percent(count):
    axes, robots = reference_runs(count, 1.0), [REFERENCE] * count
    worst = [np.abs(errors(axes, robots, name)).max() for name in ('gain', 'drag')]
    print(f'\nreference robot: worst error of gain {worst[0]:.1%}, of drag {worst[1]:.1%}')
    assert max(worst) < 0.03
    assert_intervals(axes, robots, count)
    assert_passes(axes)


@seeds(1, 50)
def test_the_reference_robot_does_not_fail_on_small_commands(count):
    assert all(axis.accepted for axis in reference_runs(count, 0.2))


@seeds(6, 600)
def test_any_usual_base_passes(count):
    axes, robots = [], []
    for seed in range(count):
        rng = np.random.default_rng([1, seed])
        robots.append(random_robot(rng))
        size, rate = (1.0 if seed % 3 == 0 else 0.2), rng.choice([10, 20, 30, 50])
        log = run(seed, robots[-1], size, rate=rate, jitter=rng.choice([0, 0.3]))
        axes.append(fit(log).axes['x'])
    gain, time = (np.abs(errors(axes, robots, name)) for name in ('steady_gain', 'response_time'))
    print(f'\nusual bases: worst steady gain {gain.max():.1%}, response time {time.max():.1%}')
    assert np.mean((gain < 0.05) & (time < 0.1)) >= 0.99
    assert_intervals(axes, robots, count)
    assert_passes(axes)
