"""The list of exporters, and what the command prints for any of them."""

from dataclasses import replace

import pytest
import yaml
from exports import FAILED, LIMITED, axis, export, flat, imu, lidar, merge, odometry, robot, sensed
from manual import example

import sysid_ros.export
from sysid_ros.cli.main import main
from sysid_ros.export import EXPORTERS, Exporter
from sysid_ros.motion.flat_parameters import flatten
from sysid_ros.store.files import save
from sysid_ros.verdict import Verdict


def test_a_new_exporter_is_its_module_and_one_line(tmp_path, capsys, monkeypatch, request):
    (tmp_path / 'trial.py').write_text(example('sysid_ros/export/header.py'))
    monkeypatch.setattr(sysid_ros.export, '__path__', [*sysid_ros.export.__path__, str(tmp_path)])
    EXPORTERS.append(Exporter('header', 'constants for firmware', 'trial', suffix='.h'))
    request.addfinalizer(EXPORTERS.pop)
    monkeypatch.chdir(tmp_path)
    save(robot(x=axis(0.8), yaw=FAILED), tmp_path / 'calibration.yaml')
    with pytest.raises(SystemExit):
        main(['export', '--help'])
    assert 'header: constants for firmware' in ' '.join(capsys.readouterr().out.split())
    assert not hasattr(sysid_ros.export, 'trial')
    assert main(['export', '.', '--to', 'header']) == 0
    out, err = capsys.readouterr()
    assert out == '#define KV_X 1.2500\n'
    assert err.splitlines() == [
        'Set kV to 1 / steady gain.',
        'yaw failed its calibration, so nothing of it is exported.',
        '--explain prints 1 more note.',
        'Next: sysid export . --to header --out sysid_header.h',
    ]
    assert main(['export', '.', '--to', 'header', '--lower-braking']) == 2


@pytest.mark.parametrize(
    'exporter',
    [one for one in EXPORTERS if one.name not in ('ekf', 'urdf', 'vesc')],
    ids=lambda one: one.name,
)
def test_stdout_is_the_file_and_its_caveats_are_printed_on_request(tmp_path, capsys, exporter):
    calibration = robot(x=axis(offset=0.01), yaw=replace(axis(), verdict=Verdict.WARN))
    saved = export(tmp_path, calibration, exporter.name).read_text()
    out, brief = capsys.readouterr()
    assert main(['export', str(tmp_path / 'calibration_0.yaml'), '--to', exporter.name]) == 0
    assert (out, capsys.readouterr().out) == ('', saved)
    export(tmp_path, calibration, exporter.name, '--explain')
    caveat = 'x: no limit of speed'
    assert (caveat in brief, caveat in saved, caveat in capsys.readouterr().err) == (0, 1, 1)
    assert 'yaw has a warning' in brief
    assert 'offset' in (saved if exporter.name == 'params' else brief)


def test_a_merge_says_what_it_set_and_why_and_always_gives_the_stopping_distance(tmp_path, capsys):
    mine = 'velocity_smoother:\n  ros__parameters:\n    min_velocity: [-0.3, 0.0, -0.9]\n'
    values = yaml.safe_load(merge(tmp_path, LIMITED, 'nav2', 'humble', mine).read_text())
    err = capsys.readouterr().err
    assert err.splitlines()[:3] == [
        'Compared with /velocity_smoother, for humble:',
        '  Set to the measured limits of speed or acceleration: max_velocity [0.3, 0.0, 0.9], '
        'max_accel [0.5, 0.0, 1.5]',
        '  Set to the measured dead-band or delay: deadband_velocity [0.002, 0.0, 0.01]',
    ]
    assert len(values['velocity_smoother']['ros__parameters']) == 4
    assert 'x: after a zero command, the robot stops within' in err
    assert 'max_decel' not in err


def test_advice_against_scaling_commands_is_always_printed(tmp_path, capsys):
    export(tmp_path, robot(x=axis(0.045)), 'ros2_control')
    assert 'Do not scale commands' in capsys.readouterr().err


@pytest.mark.parametrize('exporter', EXPORTERS, ids=lambda one: one.name)
def test_a_log_without_commands_is_exported_or_refused_with_the_cause(tmp_path, capsys, exporter):
    whole = sensed(odometry(speed=1.03), scan=lidar(), imu=imu())
    car = {'base': 'ackermann'} if exporter.name == 'vesc' else {}
    if exporter.name in ('sim', 'gazebo', 'feedforward'):
        export(tmp_path, whole, exporter.name, status=2)
        assert 'its log has no commands' in capsys.readouterr().err
    else:
        export(tmp_path, replace(whole, **car), exporter.name)
        assert ('divide speed' if car else 'Set ') in capsys.readouterr().err
    failed = [replace(one, verdict=Verdict.FAIL) for one in whole.sections.values()]
    export(tmp_path, replace(sensed(*failed), **car), exporter.name, status=2)
    assert 'nothing to export' in capsys.readouterr().err


def test_params_has_the_topics_keys_of_the_accepted_sections(tmp_path, capsys):
    calibration = sensed(odometry(speed=1.03), lidar(), imu(verdict=Verdict.FAIL))
    found = flat(export(tmp_path, calibration, 'params'))
    assert 'sensors.imu failed' in capsys.readouterr().err
    topic = flatten(calibration)
    assert {key: value for key, value in found.items() if '.' in key} == {
        key: value for key, value in topic.items() if key.startswith(('odometry.', 'sensors.scan.'))
    }
    assert (found['odometry.speed_ratio'], 'axes' in found) == (1.03, False)
