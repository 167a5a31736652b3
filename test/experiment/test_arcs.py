"""Arcs: x and yaw together, within the limits that hold for each alone."""

import math
from pathlib import Path

import numpy as np
import pytest
from bases import Base
from rig import STEP, drive, floor, slow

from sysid_ros.experiment.plan import describe

STORED = Path(__file__).parent / 'samples' / 'format_1.yaml'


def seconds_of(trace, forward, turn):
    """Return the time for which x and yaw were commanded with those signs."""
    signs = np.sign(np.array(trace.commands)[:, [0, 2]])
    return STEP * (signs == (forward, turn)).all(axis=1).sum()


def only_arcs(folder, pairs):
    path = folder / 'arcs.yaml'
    part = f'[arcs: {{pairs: {pairs}, hold: 8}}, steps: {{levels: [0.1], hold: 0.1}}, rest]'
    path.write_text(f'identify: {part}\nvalidate: {part}\n')
    return str(path)


@pytest.mark.parametrize('forward_only', [False, slow(True)])
def test_the_default_script_drives_straights_spins_and_arcs_both_ways(forward_only):
    settings = floor(forward_only=forward_only)
    trace = drive(Base(), settings)
    assert (trace.run.outcome, trace.run.at_rest) == ('done', True)
    assert trace.last_motion - trace.started <= 60 + STEP
    assert min(seconds_of(trace, *signs) for signs in ((1, 0), (0, 1), (0, -1))) > 1.9
    for forward in (1,) if forward_only else (1, -1):
        assert min(seconds_of(trace, forward, turn) for turn in (1, -1)) > 1.9
    commands = np.array(trace.commands)
    assert (commands[:, 0].min() == 0) == forward_only
    # The outer wheel is no faster than on a straight or a spin.
    assert (np.abs(commands) @ (1 / 0.2, 0, 1)).max() <= 1 + 1e-9
    assert 'arcs' in ' '.join(describe(settings))


@pytest.mark.parametrize(
    'given', [{'script': str(STORED)}, slow({'axes': 'x'}), slow({'axes': 'y,yaw'})]
)
def test_a_stored_script_or_a_missing_axis_drives_no_arcs(given):
    settings = floor(duration=40, **given)
    trace = drive(Base(axes=('x', 'y', 'yaw')), settings)
    assert trace.run.outcome == 'done'
    assert np.count_nonzero(trace.commands, axis=1).max() == 1
    assert 'arcs' not in ' '.join(describe(settings))


WIDE, TIGHT = [[1, 0.1], [1, -0.1]], [[1, 1], [-1, 1]]


@pytest.mark.parametrize(
    ('pairs', 'forward_only'),
    [slow(WIDE, False), slow(WIDE, True), slow(TIGHT, False), (TIGHT, True)],
)
def test_long_arcs_at_full_speed_keep_to_the_radius(tmp_path, pairs, forward_only):
    base = Base(gain=1.5, lag=0.05, delay=0.5, skid=0.15, veer=0.2)
    script = only_arcs(tmp_path, pairs)
    trace = drive(base, floor(script=script, max_speed=1, radius=0.6, forward_only=forward_only))
    assert trace.run.outcome == 'done', trace.run.reason
    assert trace.farthest < 0.6
    assert seconds_of(trace, 1, 1) + seconds_of(trace, -1, -1) > 2


def test_a_gap_in_the_odometry_stops_both_axes_of_an_arc():
    began = []

    def each_step(time, _, run):
        if run.activity == 'x: arcs':
            began.append(time)

    def spoil(time, odometry):
        return None if began and 0.5 < time - began[0] < 1.5 else odometry

    trace = drive(Base(), spoil=spoil, each_step=each_step, until='validate')
    first = trace.times.index(trace.waits[0])
    assert np.count_nonzero(trace.commands[first - 1 : first + 1], axis=1).tolist() == [2, 0]


def test_a_robot_that_stops_turning_on_an_arc_is_stopped():
    base, began = Base(), []

    def each_step(time, _, run):
        if run.activity == 'x: arcs':
            base.axes = ('x',)
            began.append(time)

    trace = drive(base, floor(forward_only=True), each_step=each_step)
    assert 'on yaw but is not moving' in trace.run.reason
    assert trace.last_motion - trace.started - began[0] < 1.5
    assert math.isclose(base.velocity[0], 0, abs_tol=0.02)
