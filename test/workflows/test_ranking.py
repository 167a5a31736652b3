"""Ranking the identification methods on a robot's log."""

from dataclasses import replace

import numpy as np
import pytest

from sysid_ros import InputError, Log
from sysid_ros.motion.dynamics.lag import ZeroOrderHold
from sysid_ros.motion.model import AxisModel
from sysid_ros.report.ranking import charts, text
from sysid_ros.report.ranking.records import MethodResult, Ranking
from sysid_ros.workflows.ranking.methods import RankingOptions
from sysid_ros.workflows.ranking.resampling import SignalRecord, split_records
from sysid_ros.workflows.ranking.robot import rank_robot

FEW = RankingOptions(('physical', 'n4sid'))


def drive(samples=800):
    random, times = np.random.default_rng(0), 0.05 * np.arange(samples)
    sent = random.uniform(-0.5, 0.5, samples).repeat(15)[:samples]
    velocity = AxisModel(0.8, 0.3, 0.1).simulate(times, sent, times)
    return times, sent, velocity + random.normal(0, 0.005, samples)


def test_an_input_is_its_mean_over_each_step_and_the_scored_samples_are_the_real_ones():
    times = np.concatenate([[0], np.cumsum(np.random.default_rng(0).uniform(0.5, 1.5, 199))])
    record = SignalRecord(
        [ZeroOrderHold(np.array([0, 2.25]), np.array([1.0, 5.0]))], times, 2 * times[:, None]
    )
    split = split_records([record], times[150], 1.0).split
    assert split.u[0][:4, 0] == pytest.approx([1, 1, 4, 5])
    assert split.y[0][:4, 0] == pytest.approx([0, 2, 4, 6])
    assert (split.times == times[150:]).all()


def test_a_validation_script_is_what_is_held_out_unless_a_share_is_given():
    log = replace(Log.from_arrays(*drive()), held_out_from=20.0)
    for options, start in ((FEW, 20), (replace(FEW, held_out=0.2, step=0.1), 32)):
        (ranking,) = rank_robot(log, None, options)
        assert ranking.split.times[0] == pytest.approx(start, abs=0.06)
        assert min(entry.fit for entry in ranking.entries) > 90
    assert len(list(charts.responses(ranking))) == 3


def test_a_physical_model_that_fails_its_checks_is_not_recommended():
    def ranking(verdict):
        physical = MethodResult('physical', settings={'verdict': verdict}, fits=np.array([90.0]))
        return Ranking('x', ('cmd_x',), ('vel_x',), entries=(physical,))

    assert ranking('warn').is_physical_enough
    assert not ranking('fail').is_physical_enough
    assert 'would not accept the physical model' in text.conclusion(ranking('fail'))


def test_odometry_with_only_a_pose():
    times, sent, velocity = drive()
    log = Log.from_arrays(times, sent, velocity)
    travelled = np.concatenate([[0], np.cumsum(0.025 * (velocity[1:] + velocity[:-1]))])
    log = Log((replace(log.segments[0], positions={'x': travelled}),))
    (ranking,) = rank_robot(log, None, FEW)
    assert ranking.physical.fit > 95
    assert ranking.entries[-1].fit > 90


def test_an_axis_that_never_moved_fails_alone():
    times, sent, velocity = drive()
    log = Log.from_arrays(times, {'x': sent, 'yaw': sent}, {'x': velocity, 'yaw': 0 * velocity})
    x, yaw = rank_robot(log, None, RankingOptions(('n4sid',)))
    assert x.is_useful
    assert yaw.failure
    with pytest.raises(InputError, match=r'y was never driven\. Set --axes to x,yaw'):
        rank_robot(log, ['y'], FEW)


@pytest.mark.parametrize('changed', [pytest.param('x', marks=pytest.mark.slow), 'yaw'])
def test_nothing_that_is_fitted_depends_on_the_held_out_part(changed):
    times, sent, velocity = drive()
    commands = {'x': sent, 'yaw': 2 * np.roll(sent, 307)}
    turn = AxisModel(0.9, 0.2, 0.05).simulate(times, commands['yaw'], times)
    noise = np.random.default_rng(1).normal(0, 0.005, len(times))
    measured = {'x': velocity + 0.1 * turn, 'yaw': turn + noise}
    measured['x'][100] += 0.45  # a spike, unless the later motion is taken as the scale
    later = np.where(times < 28, measured[changed], 5 * measured[changed] + 20 * noise)
    later[700:720:5] += 20
    one, other = (
        rank_robot(Log.from_arrays(times, commands, velocities), ['x'], FEW)[0]
        for velocities in (measured, measured | {changed: later})
    )
    assert 'coupling-yaw' in one.physical.model.effects
    assert one.physical.model == other.physical.model
    np.testing.assert_array_equal(one.split.y, other.split.y)
    _, mine, theirs = np.intersect1d(one.split.times, other.split.times, return_indices=True)
    assert len(mine) > 200
    for entry in one.entries:
        (twin,) = (found for found in other.entries if found.method == entry.method)
        np.testing.assert_allclose(entry.run[mine], twin.run[theirs], atol=1e-12)
