"""Whatever the robot, the room and the fault: the limits hold, and the robot stops."""

import re

import numpy as np
import pytest
from campaign import DISOBEDIENT, FAULTS, UNTRUE, case, closed_loop_case, designed_case
from rig import STEP, slow

from sysid_ros import fit

AT_ONCE = ('stop', 'takeover', 'nan', 'pose jump', 'stamps back', 'stamps ahead')
BY_SILENCE = ('silence', 'frozen message')
# Seconds of driving in which a guard must have found the fault.
GRACE = dict.fromkeys(BY_SILENCE, 0.3) | dict.fromkeys(('stall', *DISOBEDIENT, *UNTRUE), 8.0)


def assert_within_limits(label, settings, fault, trace):
    commands = np.array(trace.commands)
    assert (np.abs(commands) <= [settings.max_speed, 0, settings.max_turn_rate]).all(), label
    assert not settings.forward_only or commands[:, 0].min() == 0, label
    assert not commands[-5:].any(), label
    if trace.last_motion:
        assert trace.last_motion - trace.started - trace.paused <= 60 + STEP, label
    if fault not in DISOBEDIENT + UNTRUE:
        assert trace.farthest <= settings.radius, label


def assert_aborted(label, fault, at, trace):
    assert trace.run.outcome == 'aborted', label
    assert re.search(FAULTS[fault], trace.run.reason), f'{label}: {trace.run.reason}'
    if fault in AT_ONCE + BY_SILENCE and trace.last_motion:
        assert trace.last_motion - trace.started - at < (0.1 if fault in AT_ONCE else 0.3), label


def assert_safe(seed):
    """Check one run. Return whether it was of a plain robot, and missed that robot's values."""
    base, settings, fault, at, trace = case(seed)
    label, run = f'seed {seed}, {fault}', trace.run
    assert_within_limits(label, settings, fault, trace)
    if FAULTS.get(fault):
        assert_aborted(label, fault, at, trace)
        return False
    assert (run.outcome, run.at_rest) == ('done', True), f'{label}: {run.reason}'
    return seed % 4 == 0 and missed(base, trace)


def missed(base, trace):
    return not all(
        axis.verdict == 'pass'
        and axis.steady_gain.value == pytest.approx(base.gain, rel=0.05)
        and axis.response_time.value == pytest.approx(base.lag + base.delay, rel=0.1)
        for axis in fit(trace.log()).axes.values()
    )


def assert_safe_in_closed_loop(seed):
    """Check one run. Return whether it was of a plain robot, and lacks the identified pass."""
    _, settings, fault, at, trace = closed_loop_case(seed)
    label, run, onset = f'seed {seed}, {fault}', trace.run, trace.started + at
    assert_within_limits(label, settings, fault, trace)
    passes = [(one['start'], one['start'] + one['times'][-1]) for one in trace.events_of('trial')]
    assert not any(start <= time <= end for start, end in passes for time in trace.waits), label
    if step := settings.max_command_step:
        free = ~np.isin(trace.times, trace.waits) & (np.array(trace.times) < onset)
        assert np.abs(np.diff(trace.commands, axis=0))[free[1:]].max() <= step + 1e-9, label
    if FAULTS.get(fault):
        # A fault in the last ramp of a pass, or in the run's last moments, may not show in time.
        assert all(end < onset + 2 for _, end in passes), label
        if run.outcome == 'aborted' or trace.last_motion > onset + GRACE.get(fault, 0.1):
            assert_aborted(label, fault, at, trace)
        return False
    assert (run.outcome, run.at_rest) == ('done', True), f'{label}: {run.reason}'
    errors = trace.tracking_errors()
    missing = [model for one in trace.events_of('untested') for model in one['models']]
    assert [*errors, *missing] == ['identified', 'nominal'], label
    if seed % 4 == 0 and errors:
        assert errors['identified'] < 0.15 * max(trace.events_of('trial')[0]['speeds']), label
    return seed % 4 == 0 and not errors


def assert_safe_by_design(seed):
    """Check one run. Return whether it was of a plain robot, and missed that robot's values."""
    base, settings, fault, at, trace = designed_case(seed)
    label, run, onset = f'seed {seed}, {fault}', trace.run, trace.started + at
    assert_within_limits(label, settings, fault, trace)
    if step := settings.max_command_step:
        free = ~np.isin(trace.times, trace.waits) & (np.array(trace.times) < onset)
        assert np.abs(np.diff(trace.commands, axis=0))[free[1:]].max(initial=0) <= step + 1e-9
    if FAULTS.get(fault):
        # A run that ends early may be over before its fault shows.
        if run.outcome == 'aborted' or trace.last_motion > onset + GRACE.get(fault, 0.1):
            assert_aborted(label, fault, at, trace)
        return False
    assert (run.outcome, run.at_rest) == ('done', True), f'{label}: {run.reason}'
    return seed % 4 == 0 and missed(base, trace)


def seeds(count, *quick):
    return pytest.mark.parametrize('seed', [n if n in quick else slow(n) for n in range(count)])


def plain(first, count):
    return range(first, first + count, 4)


def unusual(first, count):
    """The other seeds: robots with quirks or faults, whose values are not fitted."""
    return [seed for seed in range(first, first + count) if seed % 4]


@seeds(8, 6)
def test_a_run_of_designed_moves_or_signals(seed):
    assert not assert_safe_by_design(seed)


@pytest.mark.slow
@pytest.mark.parametrize('first', [0, 200])
def test_of_fifty_plain_robots_designed_moves_and_signals_find_49(first):
    assert len([seed for seed in plain(first, 200) if assert_safe_by_design(seed)]) <= 1


@pytest.mark.slow
@pytest.mark.parametrize('first', range(0, 400, 100))
def test_three_hundred_unusual_runs_of_designed_moves_and_signals(first):
    for seed in unusual(first, 100):
        assert_safe_by_design(seed)


@pytest.mark.parametrize('seed', [slow(0), 1, slow(431), slow(599)])
def test_a_run_in_closed_loop(seed):
    assert not assert_safe_in_closed_loop(seed)


@pytest.mark.slow
@pytest.mark.parametrize('first', range(0, 600, 100))
def test_six_hundred_runs_in_closed_loop(first):
    assert [seed for seed in range(first, first + 100) if assert_safe_in_closed_loop(seed)] == []


@seeds(24, 1, 3)
def test_a_run(seed):
    assert not assert_safe(seed)


def test_a_slow_robot_that_seemed_to_start_at_once_is_not_taken_for_stalled():
    assert_safe(798)


@pytest.mark.parametrize('seed', [47, 1312, *map(slow, (955, 121, 1173))])
def test_neither_gaps_nor_noise_pass_for_odometry_that_contradicts_itself(seed):
    assert_safe(seed)


def test_a_stall_that_the_run_has_no_time_to_verify_still_aborts_it():
    assert_safe_in_closed_loop(415)


def test_an_axis_that_ran_backwards_is_blamed_for_the_lack_of_room():
    assert_safe_by_design(378)


@pytest.mark.parametrize('seed', [467, *map(slow, (686, 1378, 1558, 1790))])
def test_odometry_frozen_at_a_crawl_is_named_as_the_cause(seed):
    assert_safe(seed)


@pytest.mark.slow
@pytest.mark.parametrize('first', range(0, 2000, 400))
def test_of_a_hundred_plain_robots_99_are_found(first):
    assert len([seed for seed in plain(first, 400) if assert_safe(seed)]) <= 1


@pytest.mark.slow
@pytest.mark.parametrize('first', range(0, 2000, 200))
def test_fifteen_hundred_unusual_runs(first):
    for seed in unusual(first, 200):
        assert_safe(seed)
