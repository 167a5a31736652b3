"""The closed-loop passes of a run, from its bag to the terminal."""

import json

import bags
import numpy as np
import pytest
from bags import event, ns

from sysid_ros import fit, read_log
from sysid_ros.errors import InputError
from sysid_ros.report.summary import remarks

ROBOT = bags.drive()
BEGINNING = [
    event('start', 1, settings={'closed_loop': True, 'axes': ['x'], 'structure': 'first-order'}),
    event('phase', 9, phase='validate'),
    event('phase', 12, phase='closed_loop'),
]
END = event('end', 19, outcome='done')
STORED = (
    '{"format": 1, "event": "trial", "time": 1800000015000000000, "axis": "x", '
    '"model": "identified", "start": 1800000013000000000, "times": [0.0, 1.0, 2.0], '
    '"speeds": [0.0, 0.1, 0.0]}'
)
IDENTIFIED = bags.text('/sysid/events', ns(15), STORED)
NOMINAL = event(
    'trial', 18, axis='x', model='nominal', start=ns(16), times=[0, 1, 2], speeds=[0, 0.1, 0]
)


def write(folder, *events, robot=ROBOT, seen=None):
    return bags.write(folder, bags.merged(BEGINNING, events, robot.sent(), seen or robot.seen()))


def test_the_passes_are_in_the_trials_and_nowhere_else(tmp_path):
    log = read_log(write(tmp_path / 'bag', IDENTIFIED, NOMINAL, END))
    (segment,) = log.segments
    assert (segment.times[-1], segment.command_times[-1], log.held_out_from) == (12, 12, 9)
    assert (set(log.dropped), log.findings) == ({'outside the run'}, {})
    first, second = log.trials
    assert (first.axis, first.model, second.model) == ('x', 'identified', 'nominal')
    np.testing.assert_allclose(first.times, ROBOT.times[650:751])
    np.testing.assert_allclose(first.measured, ROBOT.velocities[650:751, 0])
    np.testing.assert_allclose(second.wanted[::25], [0, 0.05, 0.1, 0.05, 0], atol=1e-9)

    result = fit(log)
    errors, said = result.axes['x'].validation.closed_loop, ' '.join(remarks(result.to_dict()))
    assert said.count(f'within {errors.identified:.2g} m/s') == 1
    assert f'nominal model to within {errors.nominal:.2g}' in said
    assert 'left out' not in said


def test_merged_logs_keep_their_trials_apart_from_every_segment(tmp_path):
    robots = {'a': ROBOT, 'b': bags.drive(seed=1)}
    log = read_log(*(write(tmp_path / n, IDENTIFIED, NOMINAL, END, robot=robots[n]) for n in 'ab'))
    spans = [one.times[[0, -1]] for one in (*log.segments, *log.trials)]
    assert len(log.trials) == 4
    assert (np.diff(np.concatenate(sorted(spans, key=min))) > 0).all()
    np.testing.assert_allclose(log.trials[2].measured, robots['b'].velocities[650:751, 0])


@pytest.mark.parametrize(
    ('events', 'lost', 'models', 'said'),
    [
        (
            [event('untested', 19, axis='x', models=['identified', 'nominal'], reason='no\nroom')],
            slice(0),
            [],
            'not tested: no room.',
        ),
        ([IDENTIFIED], slice(0), ['identified'], 'on the nominal model: the run ended early'),
        ([IDENTIFIED, NOMINAL], slice(820, 860), ['identified'], 'nominal model: the bag lacks'),
    ],
)
def test_the_terminal_says_why_a_pass_is_missing(tmp_path, events, lost, models, said):
    seen = ROBOT.seen()
    del seen[lost]
    log = read_log(write(tmp_path / 'bag', *events, END, seen=seen))
    assert [trial.model for trial in log.trials] == models
    assert sum(said in line for line in remarks(fit(log).to_dict())) == 1


@pytest.mark.parametrize(
    'wrong',
    [{'times': []}, {'times': [0, 2, 1]}, {'speeds': [0]}, {'speeds': [0, 'a', float('nan')]}],
)
def test_a_damaged_profile_is_refused(tmp_path, wrong):
    events = bags.text('/sysid/events', ns(15), json.dumps(json.loads(STORED) | wrong))
    messages = bags.merged([events], ROBOT.sent()[:9], ROBOT.seen()[:9])
    with pytest.raises(InputError, match=f'wrong or missing {next(iter(wrong))!r}'):
        read_log(bags.write(tmp_path / 'bag', messages))
