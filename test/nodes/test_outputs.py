"""Each place that a live run writes to is checked before the robot moves."""

import pytest

from sysid_ros import load
from sysid_ros.store.folders import robot_folder

pytest.importorskip('rclpy', reason='rclpy is not installed')
from floor import assert_aborted, waiting

pytestmark = pytest.mark.slow


def block_history():
    robot_folder('robot').mkdir(parents=True)
    (robot_folder('robot') / 'history').touch()


def test_a_store_that_cannot_be_written_is_refused_before_the_drive(lab, tmp_path):
    block_history()
    base, run = lab.robot(), lab.sysid('calibrate', 'robot:=floor', '--out', tmp_path / 'run')
    assert_aborted(run, f'Refused: Cannot write in {robot_folder("robot")}/history')
    assert base.commands() == []
    assert not (tmp_path / 'run').exists()


def test_the_monitor_says_at_once_that_it_cannot_store(lab, tmp_path):
    block_history()
    lab.sysid('monitor', '--out', tmp_path / 'alarms').says('Cannot write in')


def test_a_run_keeps_its_folder_from_other_commands(lab, tmp_path):
    lab.robot()
    waiting(lab)
    for words in (('fit', tmp_path / 'log.csv'), ('calibrate',)):
        other = lab.sysid(*words, '--out', tmp_path / 'run')
        assert other.wait() in (2, 3)
        assert 'Another command is writing in' in other.output


def test_runs_that_start_together_each_keep_their_result(lab):
    words = ('calibrate', 'name:=twin', 'duration:=20')
    runs = [lab.sysid(*words, f'namespace:={space}/sim') for space in 'ab']
    assert [run.wait() for run in runs] == [0, 0], [run.output for run in runs]
    results = robot_folder('twin').glob('2*/calibration.yaml')
    assert sorted(load(path).revision for path in results) == [1, 2]
