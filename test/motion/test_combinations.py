"""Robots whose gain on one axis differs while another moves, in a fit and on new logs."""

from dataclasses import replace

import numpy as np
import pytest
from quirks import quirky, velocities
from robots import Robot, columns, random_holds, run
from slow_variants import mostly_slow

from sysid_ros import Calibration, Log, fit, validate
from sysid_ros.report.summary import table_lines
from sysid_ros.report.verdicts import revalidation_lines

BASE = Robot(1.0, 0.35, 0.1, sensor=0.01)
SPOT, ARCS = 0.986, 1.07
# What each 5 s of a log commands.
ALL = ('x', 'yaw', 'x+yaw', 'x', 'yaw', 'x+yaw', 'x', 'yaw', 'x', 'yaw', 'x+yaw', 'x')
APART, ONLY_ARCS = ('x', 'yaw') * 6, ('x+yaw',) * 12


def driven(seed, plan, gains=(SPOT, ARCS), axis='yaw', robot=BASE, effects=None):
    """Return a log in which `axis` has one gain alone, and another with the other axis."""
    rng, times = np.random.default_rng(seed), np.arange(250 * len(plan)) / 50
    sent, measured = {}, {}
    for name in ('x', 'yaw'):
        levels = random_holds(rng, 5 * len(plan))
        active = np.repeat([name in part.split('+') for part in plan], 250)
        sent[name] = (0.6 * levels + 0.4 * np.sign(levels)) * active
        together = np.repeat(['+' in part for part in plan], 250)
        felt = sent[name] * (np.where(together, gains[1], gains[0]) if name == axis else 1)
        measured[name] = robot.drive(rng, times, felt, times)[0]
        if effects:
            measured[name] = velocities(felt, effects) + rng.normal(0, 0.01, len(times))
    return Log.from_arrays(times, sent, measured)


def named(axis, name):
    return next(check for check in axis.checks if check.name == name)


@pytest.fixture(scope='module')
def without_arcs():
    return fit(driven(0, APART))


@pytest.mark.parametrize(('axis', 'alone'), [('yaw', 'on the spot'), ('x', 'straight')])
def test_a_gain_that_differs_on_arcs_warns_with_both_figures(axis, alone):
    result = fit(driven(0, ALL, axis=axis))
    found, other = result.axes[axis], result.axes['x' if axis == 'yaw' else 'yaw']
    assert (named(found, 'combinations').verdict, other.verdict) == ('warn', 'pass')
    words = named(found, 'combinations').detail.removeprefix('The steady gain is ').split(' and ')
    assert [float(part.split()[0]) for part in words[:2]] == pytest.approx([SPOT, ARCS], abs=0.006)
    assert alone in words[0]
    assert 'on arcs' in words[1]
    assert SPOT - 0.02 < found.steady_gain.low < SPOT < ARCS < found.steady_gain.high < ARCS + 0.02
    assert found.gain.high > ARCS * found.drag.value
    assert other.steady_gain.high - other.steady_gain.low < 0.01


def test_a_small_difference_passes_with_an_interval_that_holds_both():
    yaw = fit(driven(0, ALL, (1.0, 1.02))).axes['yaw']
    assert yaw.verdict == 'pass'
    assert yaw.steady_gain.low < 1.0 < 1.02 < yaw.steady_gain.high


def test_friction_is_not_taken_for_a_difference():
    assert fit(driven(0, ALL, (1, 1), effects={'friction': 0.1})).verdict == 'pass'


@pytest.mark.slow
@pytest.mark.parametrize('robot', [BASE, replace(BASE, process=0.02, sensor=0.05)])
def test_over_many_seeds_a_difference_is_found_and_none_is_made_up(robot):
    held, false = [], []
    for seed in range(100):
        result = fit(driven(seed, ALL, robot=robot))
        yaw, gain = result.axes['yaw'], result.axes['yaw'].steady_gain
        held.append(yaw.verdict == 'warn' and gain.low < SPOT < ARCS < gain.high)
        false.append(result.axes['x'].verdict != 'pass')
    print(f'\nwarns and holds both: {np.mean(held):.0%}; healthy axis warns: {np.mean(false):.0%}')
    assert np.mean(held) >= 0.9
    assert np.mean(false) <= 0.05


def test_the_result_and_the_summary_say_what_was_tested(without_arcs):
    for result, tested, words in (
        (without_arcs, [['x'], ['yaw']], 'straight on the spot'),
        (
            fit(driven(0, ALL, (1, 1))),
            [['x', 'x+yaw'], ['yaw', 'x+yaw']],
            'straight, on arcs on the spot, on arcs',
        ),
    ):
        document = result.to_dict()
        assert [axis['combinations'] for axis in document['axes'].values()] == tested
        assert f'tested driving {words}' in [' '.join(row.split()) for row in table_lines(document)]
        assert Calibration.from_dict(document) == result


def test_a_log_of_one_axis_says_nothing_of_the_others():
    assert 'combinations' not in fit(run(0, BASE)).to_dict()['axes']['x']


def only_finding(calibration, log, axis='yaw'):
    """Return the one line of the output that speaks of that axis's band."""
    result = validate(calibration, log)
    lines = [line for line in revalidation_lines(result.to_dict()) if line.startswith(axis)]
    assert not any('Nothing has changed' in line or 'has changed' in line for line in lines)
    (finding,) = (line for line in lines if 'band holds' in line)
    assert finding in result.reasons
    return finding


def test_validate_gives_both_gains_where_the_log_has_both(without_arcs):
    finding = only_finding(without_arcs, driven(1, ALL))
    assert all(part in finding for part in ('0.98', 'on the spot and 1.0', 'never tested on arcs'))


@pytest.mark.parametrize('gain', mostly_slow([ARCS, 1.2], ARCS))
def test_validate_names_a_combination_that_was_never_tested(without_arcs, gain):
    finding = only_finding(without_arcs, driven(1, ONLY_ARCS, (SPOT, gain)))
    assert 'only on arcs, and the calibration was never tested on arcs' in finding


def test_validate_does_not_guess_what_an_older_calibration_tested(without_arcs):
    axes = {name: replace(axis, combinations=()) for name, axis in without_arcs.axes.items()}
    finding = only_finding(replace(without_arcs, axes=axes), driven(1, ONLY_ARCS))
    assert 'records no test on arcs' in finding


def test_validate_does_not_blame_arcs_for_what_shows_without_them(without_arcs):
    assert 'gain has moved by +8' in only_finding(without_arcs, driven(1, ALL, (ARCS, ARCS)))
    noisy = driven(1, ALL, (SPOT, SPOT), robot=replace(BASE, sensor=0.05))
    assert 'from noise' in only_finding(without_arcs, noisy)
    changed = validate(without_arcs, driven(1, ALL, (1.2, 1.2)))
    assert (changed.verdict, 'The robot has changed' in changed.reasons[0]) == ('fail', True)


def test_validate_takes_an_effect_that_differs_on_arcs_for_no_change_of_the_robot():
    calibration = fit(driven(0, APART, (1, 1), effects={'friction': 0.04}))
    logs = [
        driven(1, ('x', 'yaw') * 2 + ONLY_ARCS, (1, 1), effects={'friction': size})
        for size in (0.04, 0.028)
    ]
    columns(logs[0], 'yaw')[3][1000:] = columns(logs[1], 'yaw')[3][1000:]
    (reason,) = validate(calibration, logs[0]).reasons
    assert reason.startswith('yaw: The deadband is')
    assert 'never tested on arcs' in reason
    assert 'has changed' not in reason


def test_arcs_that_were_never_tested_pass_if_the_model_holds_there(without_arcs):
    result = validate(without_arcs, driven(1, ALL, (SPOT, SPOT)))
    assert (result.verdict, result.reasons) == ('pass', ())


@pytest.mark.parametrize('scripted', mostly_slow([True, False], True))
@pytest.mark.parametrize(
    ('coupled', 'other'), mostly_slow([('x', 'yaw'), ('yaw', 'x')], ('x', 'yaw'))
)
def test_the_held_out_score_ignores_the_other_axis_held_out_velocities(coupled, other, scripted):
    source, scores = quirky(0, {'coupling-yaw': 0.2}, scripted=scripted), []
    times, names = source.segments[0].times, {coupled: 'x', other: 'yaw'}
    for factor in (1.0, 1.2):
        sent, measured = ({k: columns(source, v)[i] for k, v in names.items()} for i in (1, 3))
        measured[other] = measured[other] * np.where(times > 45, factor, 1)
        log = replace(Log.from_arrays(times, sent, measured), held_out_from=source.held_out_from)
        found = fit(log).axes[coupled]
        assert f'coupling-{other}' in found.structure
        scores.append(found.fit_percent)
    assert scores[0] == scores[1]
