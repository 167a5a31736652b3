"""The round trip in Gazebo: calibrate a robot, export its twin, and calibrate that."""

import json
import re

import pytest
from exports import axis, export, robot

from sysid_ros import Calibration


def calibrate(lab, *words):
    run = lab.sysid('calibrate', '--json', 'duration:=20', *words, cwd=lab.folder)
    assert run.wait(600) == 0, run.output
    return Calibration.from_dict(json.loads(run.stdout))


def assert_has_a_twin(lab, first):
    world = export(lab.folder, first, 'gazebo')
    words = re.search('sysid calibrate (.*)', world.read_text())[1].split()
    twin = calibrate(lab, *(word.replace('THIS_FILE', str(world)) for word in words))
    assert list(twin.axes) == list(first.axes)
    for name, found in first.axes.items():
        before, after = found.model, twin.axes[name].model
        print(name, before, after)
        assert after.steady_gain == pytest.approx(before.steady_gain, rel=0.05)
        assert after.response_time == pytest.approx(before.response_time, rel=0.05)


def test_the_twin_of_a_robot_with_a_delay_calibrates_as_it_did(gazebo):
    words = (
        'sim_drive:=differential sim_steady_gain:=x=0.65,yaw=1.2 sim_delay:=x=0.1,yaw=0.04 '
        'sim_time_constant:=x=0.25,yaw=0.1 sim_process_noise:=0 sim_sensor_noise:=0.01 '
        'sim_speed:=1000'
    )
    assert_has_a_twin(gazebo, calibrate(gazebo, *words.split(), 'name:=--> <%= exit %> é'))


@pytest.mark.slow
def test_the_twin_of_the_gazebo_robot_calibrates_as_it_did(gazebo):
    assert_has_a_twin(gazebo, calibrate(gazebo, 'robot:=gazebo'))


@pytest.mark.slow
@pytest.mark.parametrize('lags', [(0.12, 0.06), (0.13, 0.13), (1.5, 0.15), (0.12, 1.0)], ids=str)
def test_quick_slow_and_unequal_robots_have_twins(gazebo, lags):
    assert_has_a_twin(gazebo, robot(x=axis(1.1, lags[0], 0.0), yaw=axis(0.6, lags[1], 0.0)))
