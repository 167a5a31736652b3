"""The twins: their files, and the round trip on the built-in simulator."""

import json
from xml.etree import ElementTree

import numpy as np
import pytest
from exports import FAILED, axis, export, robot
from gazebo_lab import derive
from robots import script

import sysid_ros
from sysid_ros.data.log import Log, Segment
from sysid_ros.settings import complete, gather
from sysid_ros.sim.robot import SimulatedRobot

NAME = 'a: b\n--> <%= `id` %> ]]> & --- $(command id) é'


def settings_of(path):
    return complete('calibrate', gather('calibrate', {'config': path}))


def test_the_config_holds_each_axis_and_names_what_it_leaves_out(tmp_path):
    x = axis(0.9, 0.4, 0.12, sent=(-0.2, 0.3), friction=0.05, accel_limit=0.5, offset=0.01)
    yaw = axis(1.1, 0.2, 0.0, speed_limit=0.7, brake_ramp=2.0, unseen=['brake_ramp'])
    out = export(tmp_path, robot(NAME, x=x, y=FAILED, yaw=yaw), 'sim')
    twin = settings_of(out)
    assert (twin.axes, twin.shared, twin.sim_drive) == (('x', 'yaw'), False, 'differential')
    assert (twin.sim_steady_gain, twin.sim_delay) == ('x=0.9,yaw=1.1', 'x=0.12,yaw=0.0')
    assert (twin.sim_friction, twin.sim_accel_limit) == ('x=0.05', 'x=0.5')
    assert (twin.sim_speed_limit, twin.sim_brake_ramp, twin.max_speed) == ('yaw=0.7', 0, 0.3)
    assert twin.name == NAME.replace('\n', '') + ' twin'
    assert 'x: the twin leaves out offset.' in out.read_text()
    assert settings_of(export(tmp_path, robot('é' * 40, y=x), 'sim')).name.endswith('é twin')


@pytest.mark.parametrize('lags', [(0.4, 0.3), (0.12, 0.06), (3.0, 0.3), (0.12, 1.5)])
def test_the_world_has_the_gain_and_the_response_time_by_its_physics(tmp_path, lags):
    calibration = robot(NAME, x=axis(0.65, lags[0], 0.0), yaw=axis(1.2, lags[1] - 0.05, 0.05))
    out = export(tmp_path, calibration, 'gazebo')
    assert derive(out) == {
        'x': pytest.approx((0.65, lags[0] - 0.013), rel=1e-3),
        'yaw': pytest.approx((1.2, lags[1] - 0.013), rel=1e-3),
    }
    ixx, iyy, izz = (float(e.text) for e in ElementTree.parse(out).find('.//inertia'))
    assert 0 < izz <= ixx + iyy
    assert 'no delay to set' in out.read_text()
    assert '<%' not in out.read_text()


@pytest.mark.parametrize(
    ('target', 'axes', 'words'),
    [
        ('gazebo', {'y': axis()}, 'has no y'),
        ('gazebo', {'x': axis(lag=0.1, delay=0.0)}, 'too quick'),
        ('gazebo', {'x': axis(lag=20), 'yaw': axis(0.5, 0.06, 0.0)}, 'too unequal'),
        ('sim', {'x': axis(gain=0.001)}, 'sim_steady_gain 0.001 on x'),
    ],
)
def test_a_robot_that_has_no_twin_is_refused(tmp_path, capsys, target, axes, words):
    assert not export(tmp_path, robot(**axes), target, status=2).exists()
    assert words in capsys.readouterr().err


UNEQUAL = (
    'sim_drive:=differential sim_steady_gain:=x=0.9,yaw=1.2 sim_time_constant:=x=0.35,yaw=0.15 '
    'sim_delay:=x=0.1,yaw=0.04 sim_process_noise:=0 sim_sensor_noise:=0.01 max_speed:=0.5'
)
LIMITED = f'{UNEQUAL} sim_deadband:=yaw=0.15 sim_accel_ramp:=x=0.6 sim_speed_limit:=yaw=0.8'


def assert_alike(first, twin):
    assert list(twin.axes) == list(first.axes)
    for name, found in first.axes.items():
        before, after = found.model, twin.axes[name].model
        print(name, before, after)
        assert after.steady_gain == pytest.approx(before.steady_gain, rel=0.05)
        assert after.response_time == pytest.approx(before.response_time, rel=0.05)
        assert after.effects == pytest.approx(before.effects, rel=0.1)


def test_the_twin_is_fitted_as_the_robot_was_noise_and_all(tmp_path):
    def fitted(**given):
        settings = complete('calibrate', gather('calibrate', given))
        return sysid_ros.fit(drive(SimulatedRobot(settings)), structure='first-order')

    def drive(base):
        times, seen = np.arange(3000) * 0.02, []
        sent = script(np.random.default_rng(0))
        for time, command in zip(times, sent, strict=True):
            seen.append(base.advance(time).twist)
            base.command((command, 0, -command))
        x, _, yaw = np.array(seen).T
        return Log((Segment(times, {'x': sent, 'yaw': -sent}, times, {'x': x, 'yaw': yaw}),))

    first = fitted(
        **dict(word.split(':=') for word in UNEQUAL.split()) | {'sim_process_noise': 0.01}
    )
    twin = fitted(config=export(tmp_path, first, 'sim'), seed=1)
    assert_alike(first, twin)
    before, after = (one.axes['x'].noise for one in (first, twin))
    assert (after.process, after.sensor) == pytest.approx((before.process, before.sensor), rel=0.2)


@pytest.mark.slow
@pytest.mark.parametrize('words', ['', UNEQUAL, LIMITED], ids=['reference', 'unequal', 'limited'])
def test_the_twin_calibrates_as_the_robot_did(lab, words):
    def calibrate(*given):
        run = lab.sysid('calibrate', '--json', 'sim_speed:=1000', *given)
        assert run.wait() == 0, run.output
        return sysid_ros.Calibration.from_dict(json.loads(run.stdout))

    first = calibrate(*words.split())
    twin = calibrate(f'config:={export(lab.folder, first, "sim")}', 'seed:=1', 'namespace:=twin')
    assert twin.name == 'sim twin'
    assert_alike(first, twin)
