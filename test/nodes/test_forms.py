"""Each form that a stranger's robot takes is calibrated with no option but robot:=floor."""

import json
import math

import pytest

pytest.importorskip('rclpy', reason='rclpy is not installed')

FORMS = {
    'Twist': '',
    'TwistStamped': '--stamped',
    'best effort': '--best-effort',
    'clock ahead': '--stamped --offset=37 --timeout=0.5',
    'clock behind': '--stamped --offset=-37 --timeout=0.5',
    'zero stamps': '--zero-stamps',
    'no twist': '--no-twist',
    'world twist': '--world-twist',
    '10 Hz': '--rate=10',
    'limited reversing': '--reverse-limit=0.1',
    'spikes': '--spikes',
    'gaps': '--gaps',
}


def calibrate(lab, flags, *words):
    base = lab.robot(*flags.split())
    run = lab.sysid('calibrate', 'robot:=floor', '--json', *words)
    assert run.wait() == 0, run.output
    result, commands = json.loads(run.stdout), base.commands()
    for axis in ('x', 'yaw'):
        found = result['axes'][axis]
        assert found['steady_gain']['value'] == pytest.approx(0.9, rel=0.03)
        assert found['response_time']['value'] == pytest.approx(0.45, rel=0.1)
    assert max(math.hypot(*entry['at']) for entry in commands) < 1
    assert max(abs(entry['command'][0]) for entry in commands) <= 0.2
    assert max(abs(entry['command'][2]) for entry in commands) <= 1
    # A stamp from the robot's future would switch off its command timeout.
    assert min(entry['age'] for entry in commands) >= 0
    assert not any(commands[-1]['command'])
    return result, run


@pytest.mark.slow
@pytest.mark.parametrize('form', FORMS)
def test_each_form(lab, form):
    result, run = calibrate(lab, FORMS[form])
    assert result['verdict'] == 'pass', result['reasons']
    assert ('refused to reverse' in run.output) == (form == 'limited reversing')


def test_many_forms_in_one_robot(lab):
    flags = '--stamped --best-effort --offset=37 --timeout=0.5 --world-twist --spikes --gaps'
    result, run = calibrate(lab, flags, 'duration:=30')
    assert 'Driving in 1 s' in run.output
    assert result['source'] == 'floor'


@pytest.mark.slow
def test_a_robot_in_the_users_simulation_is_stored_apart(lab, ros_home):
    calibrate(lab, '--clock --stamped', 'use_sim_time:=true', 'duration:=30')
    stored = (ros_home / 'sysid' / 'robot').glob('calibration*')
    assert [path.name for path in stored] == ['calibration.simulated.yaml']
