"""Whatever the robot, the room and the fault: the limits hold, and the robot stops."""

import re

import numpy as np
import pytest
from campaign import DISOBEDIENT, FAULTS, UNTRUE, case
from rig import STEP

from sysid_ros import fit

AT_ONCE = ('stop', 'takeover', 'nan', 'pose jump', 'stamps back', 'stamps ahead')
BY_SILENCE = ('silence', 'frozen message')


def assert_safe(seed):
    """Check one run. Return whether it was of a plain robot, and missed that robot's values."""
    base, settings, fault, at, trace = case(seed)
    label, run, commands = f'seed {seed}, {fault}', trace.run, np.array(trace.commands)
    assert (np.abs(commands) <= [settings.max_speed, 0, settings.max_turn_rate]).all(), label
    assert not settings.forward_only or commands[:, 0].min() == 0, label
    assert not commands[-5:].any(), label
    if trace.last_motion:
        assert trace.last_motion - trace.started - trace.paused <= 60 + STEP, label
    if fault not in DISOBEDIENT + UNTRUE:
        assert trace.farthest <= settings.radius, label
    if reason := FAULTS.get(fault):
        assert run.outcome == 'aborted', label
        assert re.search(reason, run.reason), f'{label}: {run.reason}'
        if fault in AT_ONCE + BY_SILENCE and trace.last_motion:
            assert trace.last_motion - trace.started - at < (0.1 if fault in AT_ONCE else 0.3), (
                label
            )
        return False
    assert (run.outcome, run.at_rest) == ('done', True), f'{label}: {run.reason}'
    if seed % 4:
        return False
    return not all(
        axis.verdict == 'pass'
        and axis.steady_gain.value == pytest.approx(base.gain, rel=0.05)
        and axis.response_time.value == pytest.approx(base.lag + base.delay, rel=0.1)
        for axis in fit(trace.log()).axes.values()
    )


def test_a_few_runs():
    assert [seed for seed in range(24) if assert_safe(seed)] == []


@pytest.mark.slow
@pytest.mark.parametrize('first', range(0, 2000, 400))
def test_two_thousand_runs(first):
    """Of the 100 plain robots in each part, 99 must be found."""
    missed = [seed for seed in range(first, first + 400) if assert_safe(seed)]
    assert len(missed) <= 1
