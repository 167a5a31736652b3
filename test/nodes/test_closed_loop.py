"""The closed-loop test, on the built-in robot over real DDS."""

import json

import pytest

import sysid_ros

pytest.importorskip('rclpy', reason='rclpy is not installed')


@pytest.mark.slow
def test_a_run_reports_both_errors_and_its_bag_gives_the_same(lab, tmp_path):
    robot = ('time-constant=0.35', 'delay=0.1', 'sensor-noise=0.02', 'process-noise=0')
    words = ('closed_loop:=true', 'max_speed:=0.2', *(f'--sim-{word}' for word in robot))
    run = lab.sysid('calibrate', *words, '--out', tmp_path / 'run')
    assert run.wait() == 0, run.output
    result = sysid_ros.load(tmp_path / 'run').to_dict()
    errors = result['axes']['x']['validation']['closed_loop']
    assert 0.02 < errors['nominal'] < 0.04
    assert errors['identified'] < errors['nominal'] / 2
    assert 'speed profile on x, of 0.12 m/s' in run.stdout
    assert f'within {errors["identified"]:.2g} m/s' in run.stdout
    assert f'nominal model to within {errors["nominal"]:.2g}' in run.stdout
    assert 'Verdict: pass' in run.stdout
    assert 'left out' not in run.stdout

    again = lab.sysid('fit', tmp_path / 'run' / 'bag', '--json')
    assert again.wait() == 0
    for axis, fitted in json.loads(again.stdout)['axes'].items():
        assert fitted | {'created': None} == result['axes'][axis] | {'created': None}


@pytest.mark.slow
def test_the_passes_are_placed_right_in_real_time_on_a_robot_whose_clock_is_off(lab):
    base = lab.robot('--stamped', '--offset=37')
    run = lab.sysid('calibrate', 'robot:=floor', 'closed_loop:=true', 'axes:=x', '--json')
    assert run.wait() == 0, run.output
    errors = json.loads(run.stdout)['axes']['x']['validation']['closed_loop']
    assert errors['identified'] < errors['nominal'] / 2
    assert max(abs(entry['command'][0]) for entry in base.commands()) <= 0.2
    assert not any(base.commands()[-1]['command'])
