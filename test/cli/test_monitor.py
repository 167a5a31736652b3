"""`sysid monitor LOG`."""

import json
import math

import numpy as np
import pytest
from everyday import Cart

from sysid_ros import fit, load, read_log
from sysid_ros.cli.main import main
from sysid_ros.settings import complete
from sysid_ros.store.files import save
from sysid_ros.store.robot import RobotStore
from sysid_ros.workflows.replay import replay


@pytest.fixture(scope='module')
def folder(tmp_path_factory):
    """A log in which the robot stalls at 50 s, and gets heavier at 80 s."""
    folder, cart, parts = tmp_path_factory.mktemp('replay'), Cart(), []
    save(cart.calibration(structure='first-order'), folder / 'before.yaml')
    for seconds, cart.gain, cart.lag in ((50, 1, 0.35), (5, 0, 0.05), (25, 1, 0.35), (60, 1, 0.5)):
        sent, seen = cart.drive(cart.uniform(seconds))
        parts.append(np.column_stack((sent[:, :2], seen[:, 1])))
    table = np.concatenate(parts)
    for name, rows in (('log', table), ('short', table[:400]), ('cut', table[:4700])):
        np.savetxt(
            folder / f'{name}.csv', rows, delimiter=',', header='time,cmd_x,vel_x', comments=''
        )
    return folder


def run(capsys, *words):
    status = main(['monitor', *map(str, words), '--json'])
    out, err = capsys.readouterr()
    return status, json.loads(out), err


def test_it_lists_the_changes_with_their_times_and_stores_nothing(folder, capsys, ros_home):
    status, result, text = run(capsys, folder / 'log.csv')
    (change,), (stall,) = result['changes'], result['disturbances']
    assert (status, change['axis'], change['kind'], stall['kind']) == (0, 'x', 'change', 'stall')
    assert 80 < change['time'] < 95
    assert 50 < stall['time'] < 58
    assert result['axes']['x']['time_constant']['value'] == pytest.approx(0.5, rel=0.05)
    assert '1 change, 1 disturbance' in text
    assert not ros_home.exists()


def test_each_alarm_saves_its_minute_which_replays_alike(folder, capsys, tmp_path):
    start = ('--calibration', folder / 'before.yaml')
    run(capsys, folder / 'log.csv', *start, '--out', tmp_path / 'out')
    assert load(tmp_path / 'out').axes['x'].monitored
    stall, change = sorted((tmp_path / 'out' / 'alarms').glob('*/data.csv'))
    assert stall.parent.name.endswith('_stall_x_robot')
    times = read_log(change).segments[-1].times
    assert times[-1] == pytest.approx(60, abs=0.1)
    assert run(capsys, change, *start)[1]['changes'][0]['time'] == pytest.approx(30, abs=4)


def test_a_name_brings_its_stored_calibration(folder, capsys):
    RobotStore('cart', simulated=False).accept(load(folder / 'before.yaml'))
    _, result, text = run(capsys, folder / 'cut.csv', 'name:=cart')
    assert 'Starting from revision 1 of cart' in text
    assert len(result['changes']) == 1
    assert RobotStore('cart', simulated=False).current().revision == 1


def test_a_log_too_short_to_watch_still_gets_its_fit(folder, capsys):
    _, result, _ = run(capsys, folder / 'short.csv')
    assert result['changes'] == []
    assert result['axes']['x']['steady_gain']['value'] == pytest.approx(1, rel=0.2)


@pytest.mark.parametrize(
    ('words', 'said'),
    [
        (['log.csv', 'robot:=sim'], 'robot is for a running robot'),
        (['log.csv', 'max_speed:=1'], 'max_speed'),
        (['--calibration', 'a.yaml'], 'is for the replay of a log'),
        (['missing.csv'], 'Cannot read'),
    ],
)
def test_bad_input_is_explained(capsys, words, said):
    status, result, _ = run(capsys, *words)
    assert status == 2
    assert said in result['reasons'][0]


@pytest.mark.parametrize(
    'path', ['turtlebot3', pytest.param('clearpath/warthog.csv', marks=pytest.mark.slow)]
)
@pytest.mark.parametrize('calibrated', [False, pytest.param(True, marks=pytest.mark.slow)])
def test_real_logs_give_physical_estimates_throughout(data, path, calibrated):
    path = data / 'robots' / path
    path = next(path.glob('rosbag2*')) if path.is_dir() else path
    log = read_log(path, keep_disturbances=True)
    models = []

    def note(service, _):
        models.extend(watch.model for watch in service.monitor.axes.values() if watch.model)

    found = replay(log, complete('monitor', {}), fit(log) if calibrated else None, None, note)
    print([(round(one.time), one.axis, one.detail) for one in found.alarms])
    assert models
    for model in models:
        assert 0.3 < model.steady_gain < 1.6
        assert 0.05 < model.response_time < 2.5
        assert math.isfinite(model.gain(0.25) + model.drag(0.25))
    assert found.calibration.verdict != 'fail'


def test_a_log_of_dead_motors_does_not_confirm_a_calibration(folder, capsys, tmp_path):
    sent, seen = Cart(gain=0.0).drive(Cart().uniform(20))
    table = np.column_stack((sent[:, :2], seen[:, 1]))
    np.savetxt(tmp_path / 'dead.csv', table, delimiter=',', header='time,cmd_x,vel_x', comments='')
    _, result, _ = run(capsys, tmp_path / 'dead.csv', '--calibration', folder / 'before.yaml')
    assert (result['verdict'], result['disturbances'][0]['kind']) == ('warn', 'stall')
    assert 'too little undisturbed driving' in result['reasons'][-1]
