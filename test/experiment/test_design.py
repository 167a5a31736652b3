"""Designed moves, and runs that end at a precision."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from bases import Base
from precision_runs import ROBOTS, Robot, fitted, half_widths, run, script, simulated
from rig import STEP, drive, floor

from sysid_ros import fit
from sysid_ros.experiment.design import Designer, InputLimits, best_wave
from sysid_ros.experiment.information import DesignModel
from sysid_ros.experiment.information_tracker import AxisInformation
from sysid_ros.logs.events import encode
from sysid_ros.logs.recorded_run import find_run
from sysid_ros.logs.records import ReadReport, Topic
from sysid_ros.motion.model import AxisModel
from sysid_ros.safety.stopping_distance import StoppingDistance

PLANT = DesignModel(AxisModel(0.9, 0.35, 0.1), 0.0, 0.02, 0.02)
MEASURES = {'A': np.trace, 'D': np.linalg.det, 'E': lambda matrix: np.linalg.eigvalsh(matrix)[-1]}


def limits(**given):
    braking = StoppingDistance(floor(), 'x')
    braking.note_stop(0.2, 0.18, 0.45)
    braking.note_estimate(0.9, 0.35, 0.1, 0)
    return InputLimits(0.2, braking, **given)


def rate(hold, size=1.0):
    return PLANT.rates(*np.array([[hold], [0], [0.2 * size], [0]]))[0]


def planned(within, count=30):
    designer, moves = Designer('0'), []
    for _ in range(count):
        level = moves[-1].end if moves else 0.0
        gathered = AxisInformation(PLANT, 5 * rate(1.0))
        moves += designer.plan('E', gathered, within, level, -1 if level > 0 else 1)
    return moves


def test_each_criterion_is_best_by_its_own_measure():
    covariances = {}
    for criterion in MEASURES:
        total = rate(1.0)
        for _ in range(60):
            total = total + rate(*best_wave(criterion, AxisInformation(PLANT, total), limits()))
        covariances[criterion] = PLANT.covariance(total)
    steady = [PLANT.covariance(61 * rate(hold)) for hold in np.geomspace(0.25, 3.5, 20)]
    for criterion, measure in MEASURES.items():
        own = measure(covariances[criterion])
        assert own <= 1.01 * min(map(measure, steady))
        assert all(own < measure(one) for name, one in covariances.items() if name != criterion)


def test_the_next_wave_makes_up_for_what_is_missing():
    no_gain, no_time = np.diag((1.0, 1e7, 1e7)), np.diag((1e7, 1.0, 1.0))
    long, short = (
        best_wave('E', AxisInformation(PLANT, one), limits())[0] for one in (no_gain, no_time)
    )
    assert long > 3 > 1.5 > short


def test_the_moves_vary_in_level_and_in_rhythm():
    moves = planned(limits())
    varying = sum(move.seconds for move in moves if move.kind == 'varying')
    assert varying / sum(move.seconds for move in moves) == pytest.approx(0.2, abs=0.04)
    assert len({abs(move.end) for move in moves}) >= 5
    assert np.std([move.seconds for move in moves if move.kind == 'designed']) > 0.1


def test_the_moves_keep_to_the_limits_that_were_seen():
    earlier = AxisModel(0.9, 0.35, 0.1, {'speed-limit': 0.135, 'accel-limit': 0.3})
    moves = planned(limits(stored_model=earlier))
    designed = [pair for pair in pairwise(moves) if pair[1].kind == 'designed']
    assert all(before.end == move.start for before, move in designed)
    assert max(0.18 * abs(move.end) for _, move in designed) == pytest.approx(0.135)
    slopes = [0.18 * abs(move.end - move.start) / move.seconds for _, move in designed]
    assert max(slopes) == pytest.approx(0.3)


def test_a_wave_and_its_stops_fit_the_room():
    gathered, tight = AxisInformation(PLANT, np.diag((1.0, 1e7, 1e7))), limits(room=0.6)
    hold, size = best_wave('E', gathered, tight)
    assert 0.18 * size * hold + 2 * tight.stopping.distance(0.18 * size, 0.2 * size) <= 0.6
    assert hold * size < 0.6 * np.prod(best_wave('E', gathered, limits()))


def test_one_way_plans_never_reverse():
    assert min(move.end for move in planned(limits(one_way=True))) == 0


def test_a_run_keeps_to_the_stored_acceleration_limit():
    robot = {**ROBOTS['delayed'], 'sim_accel_limit': 0.3, 'sim_brake_limit': 0.3}
    stored = fit(run(**robot, duration=20).log(('x',)), structure='accel-limit+brake-limit')
    settings = simulated(**robot, script='designed', duration=15)
    free, kept = (
        np.abs(
            np.diff(drive(Robot(settings), settings, stored=one, until='validate').commands, axis=0)
        )
        for one in (None, stored)
    )
    assert (kept > 0.3).sum() < (free > 0.3).sum()
    assert np.median(kept[kept > 0]) == pytest.approx(0.3 / 0.9 * STEP, rel=0.15)


def test_a_run_ends_once_every_axis_is_precise_and_still_validates_each():
    progress = []
    trace = drive(
        Base(), floor(precision=0.015), each_step=lambda _, __, run: progress.append(run.progress)
    )
    assert trace.events_of('precision') == [{'reached': True}]
    assert trace.last_motion - trace.started < 35
    assert trace.run.coverage.shortfall() == ''
    assert progress == sorted(progress)
    assert max(np.diff(progress)) < 0.3
    axes = fit(trace.log()).axes
    assert 0.01 < max(half_widths(axes['x'])) <= 0.015
    assert max(half_widths(axes['yaw'])) <= 0.015
    for axis in axes.values():
        assert {check.name: check.verdict for check in axis.checks}['free_run'] == 'pass'
    x, _, yaw = (np.array(trace.commands) != 0).sum(axis=0)
    assert x > 1.3 * yaw  # the noise is the same, and yaw is five times as fast


def test_half_the_width_takes_four_times_the_moves_of_any_script(tmp_path):
    name = script(tmp_path, 'prbs: {time: 100}')
    coarse, fine = (run(script=name, precision=one, duration=90).identified for one in (0.06, 0.03))
    assert (fine - 2.5) / (coarse - 2.5) == pytest.approx(4, rel=0.3)


def test_the_closed_loop_follows_a_run_that_ends_early():
    trace = drive(Base(), floor(axes='x', precision=0.05, closed_loop=True))
    assert list(trace.tracking_errors()) == ['identified', 'nominal']
    assert trace.last_motion - trace.started < 35


def test_a_run_out_of_time_keeps_its_validation():
    trace = run(precision=0.005, duration=20)
    assert trace.events_of('precision') == [{'reached': False}]
    assert trace.identified == pytest.approx(15.5, abs=0.6)
    assert fitted(trace).fit_percent > 70


@pytest.fixture(scope='module')
def log():
    return run(precision=0.05).log(('x',))


@pytest.mark.parametrize(
    ('wanted', 'reached', 'verdict', 'words'),
    [
        (0.05, True, 'pass', 'The fit has the precision of ±5%: steady gain'),
        (0.05, False, 'pass', 'though the duration ran out'),
        (0.02, False, 'warn', 'The duration ran out before the precision of ±2% was reached'),
        (0.02, False, 'warn', 'Set duration:='),
        (0.001, False, 'warn', 'over an hour'),
        (0.02, True, 'warn', 'The final fit misses the precision of ±2%'),
        (0.02, None, 'warn', 'The run ended before'),
    ],
)
def test_the_result_says_whether_it_has_the_precision(log, wanted, reached, verdict, words):
    texts = [] if reached is None else [(0, encode('precision', 0, reached=reached).encode())]
    notes = ReadReport()
    find_run({Topic('/sysid/events', 'std_msgs/msg/String'): texts}, [], 'bag', notes)
    recorded = replace(log, settings={'precision': wanted, 'duration': 20}, origin=notes.origin)
    result = fit(recorded, structure='first-order')
    (check,) = (check for check in result.axes['x'].checks if check.name == 'target')
    assert (check.verdict, result.verdict) == (verdict, verdict)
    assert words in check.detail
