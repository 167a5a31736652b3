"""`sysid validate` and `sysid compare`."""

import json
from dataclasses import replace
from functools import partial

import bags
import numpy as np
import pytest
from exports import axis, robot
from robots import Robot, columns, run

from sysid_ros import fit, read_log
from sysid_ros.cli.main import main
from sysid_ros.store.files import save

BASE = Robot(0.9, 0.35, 0.1, sensor=0.01)
SLOWER = replace(BASE, time_constant=0.455)


@pytest.fixture(scope='module')
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp('validate')
    plain = partial(fit, structure='first-order')
    save(plain(run(0, BASE)), folder / 'first.yaml')
    save(plain(run(0, BASE), dt=0.05), folder / 'fine.yaml')
    save(plain(run(1, SLOWER)), folder / 'slower.yaml')
    save(robot(x=axis(friction=0.1)), folder / 'friction.yaml')
    save(robot(yaw=axis()), folder / 'yaw.yaml')
    for name, truth in (('same', BASE), ('slower', SLOWER)):
        rows = np.column_stack(columns(run(2, truth, scripted=False))[1:])
        np.savetxt(folder / f'{name}.csv', rows, delimiter=',', header='u,t,v', comments='')
    return folder


@pytest.fixture
def sysid(files, monkeypatch, capsys):
    monkeypatch.chdir(files)
    return lambda line: (main(line.split()), *capsys.readouterr())


COLUMNS = '--time t --command u --velocity v'


def test_validate_passes_the_same_robot_and_lists_the_tests_on_request(sysid):
    status, out, _ = sysid(
        f'validate first.yaml same.csv {COLUMNS} nominal_gain:=3 nominal_drag:=3 --explain'
    )
    assert (status, out.splitlines()[0]) == (0, 'Verdict: pass')
    assert 'x, closed loop: Not tested' in out
    assert 'the nominal model gives' in out
    assert 'closed loop' not in sysid(f'validate first.yaml same.csv {COLUMNS}')[1]


def test_validate_fails_a_changed_robot_with_status_1(sysid):
    status, out, err = sysid(f'validate first.yaml slower.csv {COLUMNS} --json')
    assert (status, json.loads(out)['verdict']) == (1, 'fail')
    assert 'The robot has changed' in err


@pytest.mark.parametrize(
    ('line', 'cause'),
    [
        ('validate first.yaml', 'then the logs'),
        ('validate same.csv first.yaml', 'same.csv'),
        ('validate first.yaml same.csv --dt 1', 'not of validate'),
        ('compare first.yaml', 'required: B'),
        ('compare first.yaml nothing.yaml', 'nothing.yaml'),
    ],
)
def test_bad_input_gets_one_line_and_status_2(sysid, line, cause):
    status, out, err = sysid(line)
    assert (status, out, err.count('\n')) == (2, '', 1)
    assert cause in err


def test_fit_says_which_unit_of_time_it_assumed(sysid, files):
    rows = np.loadtxt(files / 'same.csv', delimiter=',', skiprows=1) * (1, 1000, 1)
    np.savetxt('ms.csv', rows, '%.5f,%.0f,%.5f', header='cmd_x,time,vel_x', comments='')
    assert 'x: time is taken to be in ms.' in sysid('fit ms.csv')[1]


def test_compare_tells_a_change_from_noise(sysid):
    status, out, err = sysid('compare first.yaml slower.yaml --json')
    changes = {change['key']: change for change in json.loads(out)['changes']}
    assert changes['time_constant']['relative'] == pytest.approx(0.3, abs=0.02)
    assert (changes['time_constant']['significant'], changes['delay']['significant']) == (
        True,
        False,
    )
    assert (status, err.splitlines()[0]) == (0, 'Changed by more than the intervals allow: x.')


def test_compare_restates_gain_and_drag_at_one_step(sysid):
    _, out, err = sysid('compare first.yaml fine.yaml --json')
    significant = {change['key']: change['significant'] for change in json.loads(out)['changes']}
    assert (significant['gain'], significant['drag']) == (False, False)
    assert 'No shared value differs' in err
    assert 'drag' not in err


def test_compare_shows_what_only_one_side_has(sysid):
    lines = sysid('compare first.yaml friction.yaml')[1].splitlines()
    assert next(line for line in lines if line.startswith('x dead-band')).endswith('only after')
    assert lines[0].endswith('Only one of the two has: x dead-band.')
    assert 'no accepted axis in common' in sysid('compare first.yaml yaw.yaml')[1]


def test_a_calibration_of_the_twist_is_validated_on_the_twist(tmp_path):
    drive = bags.drive(30.0, rate=25)
    noise = np.random.default_rng(0).normal(0, 0.01, drive.velocities.shape)
    seen = drive.seen(twists=(drive.velocities + noise) / 20)
    bag = str(bags.write(tmp_path / 'bag', bags.merged(drive.sent(), seen)))
    result = fit(read_log(bag, velocity_source='twist'), structure='first-order')
    assert result.axes['x'].steady_gain.value == pytest.approx(0.045, rel=0.03)
    save(result, tmp_path / 'calibration.yaml')
    assert main(['validate', str(tmp_path / 'calibration.yaml'), bag]) == 0
    assert main(['validate', str(tmp_path / 'calibration.yaml'), bag, 'velocity_source:=pose']) == 1
