"""The figure of eight that ends a run: it keeps to the guards, and its finding is right."""

import math
import random
from dataclasses import replace

import numpy as np
import pytest
from bases import Base
from campaign import DISOBEDIENT, FAULTS, UNTRUE, random_base, random_settings, with_fault
from exports import odometry
from following import heavy, quick, sluggish
from rig import STEP, drive, floor, slow

from sysid_ros.data.log import Log
from sysid_ros.data.recorded_run import RecordedFigure
from sysid_ros.data.sensor_log import PoseTrack, SensorLog
from sysid_ros.errors import InputError
from sysid_ros.experiment.path_trial import TRIAL_TIME
from sysid_ros.motion.trial_errors import score_trial


def log_of(trace, **more):
    figures = tuple(RecordedFigure(**one) for one in trace.events_of('figure'))
    origin = {'no_figure': ''.join(one['reason'] for one in trace.events_of('no_figure'))}
    return Log((), settings={'trial': True}, origin=origin, figures=figures, **more)


@pytest.fixture(scope='module')
def driven():
    return drive(sluggish(), floor(trial=True))


def test_with_the_default_limits_a_sluggish_robot_gains(driven):
    result = score_trial(log_of(driven), None)
    print(result.detail, result.radius, result.speed, driven.last_motion)
    assert (driven.run.outcome, driven.run.at_rest, result.worthwhile) == ('done', True, True)
    assert result.compensated.error < result.plain.error / 3
    assert driven.farthest < 1
    assert (np.abs(driven.commands) <= [0.2, 0, 1]).all()


@pytest.mark.parametrize(('make', 'worthwhile'), [(quick, False), slow(heavy, True)])
def test_it_says_whether_compensation_is_worth_running(make, worthwhile):
    result = score_trial(log_of(drive(make(), floor(trial=True))), None)
    print(result.detail)
    assert (result.worthwhile, 'not worth running' in result.detail) == (worthwhile, not worthwhile)


def test_wrong_wheels_show_by_the_corrected_odometry(driven):
    result = score_trial(log_of(driven), odometry(turn=0.94, sources=('/scan',)))
    assert result.reference == 'the odometry, corrected by /scan'
    assert result.compensated.error > 10 * result.compensated.odometry_error
    assert (result.worthwhile, "most of it is the odometry's" in result.detail) == (False, True)


def test_a_reference_in_its_own_frame_with_its_marker_off_centre_gives_the_true_path(driven):
    poses = np.concatenate([one['poses'] for one in driven.events_of('figure')])
    times, place = 0.06 * np.arange(len(poses)), 1.05 * (poses[:, 0] + 1j * poses[:, 1])
    marker = (place + (0.1 - 0.05j) * np.exp(1j * poses[:, 2])) * np.exp(2j) + 7
    true = np.column_stack((marker.real, marker.imag, poses[:, 2] + 2.3))
    tracks = [
        PoseTrack(name=n, times=times, poses=p) for n, p in (('/odom', poses), ('/mocap', true))
    ]
    sensors = (SensorLog(odometry=tracks[0], reference=tracks[1]),)
    result, by_odometry = (score_trial(log_of(driven, sensors=s), None) for s in (sensors, ()))
    assert result.reference == '/mocap'
    assert max(result.compensated.y) == pytest.approx(
        1.05 * max(by_odometry.compensated.y), rel=0.01
    )


@pytest.mark.parametrize(
    ('given', 'remedy'),
    [({'max_turn_rate': 0.3}, 'higher max_turn_rate'), slow({'radius': 0.3}, 'larger radius')],
)
def test_a_trial_that_cannot_be_driven_says_why(given, remedy):
    trace = drive(sluggish(), floor(trial=True, duration=30, **given))
    result = score_trial(log_of(trace), None)
    assert (trace.run.outcome, result.plain, remedy in result.detail) == ('done', None, True)


@pytest.mark.parametrize('at', [8, slow(60)])
def test_a_stall_under_commands_smaller_than_the_first_move_ends_the_run(at):
    base = Base(gain=1.45, lag=1.3, delay=0.4)
    trace = with_fault(base, floor(trial=True, radius=1.0), 'stall', at, since='trial')
    [begun] = [e.time for e in trace.run.events if e.fields.get('phase') == 'trial']
    before = trace.commands[round((begun + at - trace.started) / STEP)]
    assert 0 < before[0] < 0.09
    assert 'on x but is not moving' in trace.run.reason
    assert trace.last_motion < begun + at + 8


def test_a_dead_band_that_holds_the_robot_without_compensation_is_no_stall():
    trace = drive(Base(gain=0.7, lag=0.8, delay=0.3, deadband=0.08), floor(trial=True))
    result = score_trial(log_of(trace), None)
    assert (trace.run.outcome, result.worthwhile) == ('done', True)
    assert (result.compensated.complete, result.plain.complete) == (True, False)


@pytest.mark.slow
def test_a_dead_band_that_the_run_did_not_find_is_named_as_the_reason():
    trace = drive(Base(gain=1, lag=0.8, delay=0.3, deadband=0.09), floor(trial=True))
    result = score_trial(log_of(trace), None)
    assert (trace.run.outcome, result.worthwhile) == ('done', False)
    assert 'as in a dead-band' in result.detail


def test_it_needs_x_and_yaw():
    with pytest.raises(InputError, match='axes:=x,yaw'):
        floor(trial=True, axes='x')


@pytest.mark.slow
@pytest.mark.parametrize('first', range(0, 200, 25))
def test_two_hundred_trials_half_with_a_fault_keep_to_the_limits_and_stop(first):
    complete = 0
    for seed in range(first, first + 25):
        draw, settings = random.Random(f'trial {seed}'), replace(random_settings(seed), trial=True)
        fault, at = draw.choice(list(FAULTS)) if seed % 2 else None, draw.uniform(5, 50)
        trace = with_fault(
            random_base(seed, plain=seed % 4 == 0), settings, fault, at, since='trial'
        )
        commands, label = np.array(trace.commands), f'seed {seed}, {fault}: {trace.run.reason}'
        assert (np.abs(commands) <= [settings.max_speed, 0, settings.max_turn_rate]).all(), label
        assert not settings.forward_only or commands[:, 0].min() == 0, label
        assert not commands[-5:].any(), label
        assert fault in DISOBEDIENT + UNTRUE or trace.farthest <= settings.radius, label
        assert np.count_nonzero(commands.any(axis=1)) * 0.02 <= 60 + TRIAL_TIME, label
        begun = [e.time for e in trace.run.events if e.fields.get('phase') == 'trial']
        if FAULTS.get(fault):
            assert trace.last_motion < (begun or [math.inf])[0] + at + 8, label
        else:
            assert (trace.run.outcome, trace.run.at_rest) == ('done', True), label
        complete += not fault and len(trace.events_of('figure')) == 2
        print(seed, fault, trace.run.reason[:40], score_trial(log_of(trace), None).detail)
    assert complete >= 6
