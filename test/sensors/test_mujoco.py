"""Calibrate, merge, restart and calibrate again, on MuJoCo's physics behind real topics."""

import pytest
from exports import parameters

from sysid_ros import load

pytest.importorskip('mujoco', reason='mujoco is not installed')
from mujoco_robot import LIDAR, path_error


@pytest.mark.slow
def test_one_drive_cuts_the_path_error_tenfold_and_a_second_finds_nothing(lab, tmp_path):
    mine = tmp_path / 'controllers.yaml'
    mine.write_text(parameters('diff_drive_controller', wheel_radius=0.05, wheel_separation=0.3))

    def calibrate_and_merge(name):
        base = lab.fixture('mujoco_base', mine)
        run = lab.sysid('calibrate', 'robot:=floor', '--out', tmp_path / name)
        assert run.wait() == 0, run.output
        base.end()
        words = ('--to=ros2_control', '--distro=jazzy', '--merge', mine, '--out', mine)
        export = lab.sysid('export', tmp_path / name, *words)
        assert export.wait() == 0, export.output
        print(run.stdout[run.stdout.index('Verdict') :])
        return load(tmp_path / name)

    before = path_error(mine)
    first = calibrate_and_merge('first')
    merged, after = mine.read_text(), path_error(mine)
    print(f'{merged}path error: {before:.4f} m before, {after:.4f} m after')
    assert first.odometry.verdict == 'warn'
    assert after < before / 10
    scan = first.sensors.scan
    assert (scan.x.value, scan.y.value, scan.yaw.value) == pytest.approx(LIDAR, abs=0.005)
    assert scan.time_offset.value == pytest.approx(-0.15, abs=0.005)
    assert first.sensors.imu.gyro_bias.value == pytest.approx(0.008, abs=5e-4)

    assert calibrate_and_merge('second').odometry.verdict == 'pass'
    assert mine.read_text() == merged
