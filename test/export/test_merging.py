"""The user's file, and the command round it."""

import os
import re
import subprocess
import sys

import pytest
from exports import LIMITED, axis, export, flat, merge, robot
from lab import ROOT

from sysid_ros.cli.main import main
from sysid_ros.store.files import save

CAPPED = robot(x=axis(speed_limit=0.3, sent=(0, 1), spread=0))
MINE = """\
# Tuned in the Müller hall
amcl:
  ros__parameters:
    max_velocity: 9.0
robot1:
  controller_server:
    ros__parameters:
      use_sim_time: $(var sim)
      Aisle:   # behind a shim
        plugin: "nav2_rotation_shim_controller::RotationShimController"
        primary_controller: "nav2_mppi_controller::MPPIController"
        vx_max: 0.50  # m/s
        critics:
          - GoalCritic
      FollowPath:
        plugin: "nav2_regulated_pure_pursuit_controller::RegulatedPurePursuitController"

/**/velocity_smoother:
  ros__parameters:
    max_velocity:
    - 1     # x
    - 0
    - 2.50
"""
MERGED = (
    MINE.replace('vx_max: 0.50  # m/s', 'vx_max: 0.3  # m/s\n        model_delay_vx: 0.1')
    .replace('- 1 ', '- 0.3 ')
    .replace('- 0\n', '- 0.0\n')
)


def smoother(line):
    return f'velocity_smoother:\n  ros__parameters:\n    {line}\n'


@pytest.mark.parametrize(
    'saved',
    [
        str,
        lambda t: t.replace('\n', '\r\n'),
        lambda t: '\ufeff' + t,
        str.rstrip,
        '---\n{}...'.format,
    ],
    ids=['plain', 'crlf', 'bom', 'no last newline', 'markers'],
)
def test_only_the_values_change_and_a_second_merge_changes_nothing(tmp_path, capsys, saved):
    out = merge(tmp_path, CAPPED, 'nav2', 'lyrical', saved(MINE))
    assert out.read_bytes().decode() == saved(MERGED)
    assert '+        vx_max: 0.3  # m/s' in capsys.readouterr().out.splitlines()
    merge(tmp_path, CAPPED, 'nav2', 'lyrical', saved(MERGED))
    assert capsys.readouterr().out == ''


@pytest.mark.parametrize(
    ('line', 'expected'),
    [
        ('max_velocity: [1.0, 0.1, 0.2, 0.3, 0.4, 0.5]', [0.3, 0.1, 0.2, 0.3, 0.4, 0.5]),
        ('max_velocity: [5e-1, 0.0, 1.0]', [0.3, 0, 1]),
        ('max_velocity: $(var top)', '$(var top)'),
        ('max_velocity: [1.0, 1.0]', [1, 1]),
        ('{}', [0.3, 0, 2.5]),
        ('topics:\n    - a', [0.3, 0, 2.5]),
        ('note: |\n      two\n      lines', [0.3, 0, 2.5]),
    ],
)
def test_forms_of_an_entry(tmp_path, line, expected):
    assert (
        flat(merge(tmp_path, CAPPED, 'nav2', 'lyrical', smoother(line)))['max_velocity'] == expected
    )


def test_nested_keys_stay_nested(tmp_path):
    mine = 'base:\n  ros__parameters:\n    wheel_separation: 0.4\n    linear:\n      x:\n'
    out = merge(tmp_path, CAPPED, 'ros2_control', 'humble', mine + '        max_velocity: 1\n')
    assert (
        out.read_text() == mine + '        max_velocity: 0.3\n        has_velocity_limits: true\n'
    )


def test_a_braking_limit_in_a_wildcard_counts(tmp_path):
    mine = '/**:\n  ros__parameters:\n    linear.x.max_deceleration: -5.0\n'
    mine += 'base:\n  ros__parameters: {wheel_separation: 0.4, linear.x.max_acceleration: 0.6}\n'
    values = flat(merge(tmp_path, LIMITED, 'ros2_control', 'kilted', mine))
    assert (values['linear.x.max_acceleration'], values['linear.x.max_deceleration']) == (0.5, -5)


@pytest.mark.parametrize(
    ('text', 'words'),
    [
        ('', 'not a ROS parameter file'),
        ('max_speed: 0.2', 'not a ROS parameter file'),
        ('a: [\n', 'line 2'),
        ('amcl:\n  ros__parameters: {a: 1}', 'has no node for nav2'),
        (smoother('a: 1\n    a: 2'), 'given twice'),
        (smoother('other: &top [1.0, 0.0, 1.0]\n    max_velocity: *top'), 'no anchor or alias'),
        (smoother('<<: 5'), 'line 3'),
    ],
)
def test_a_file_that_cannot_be_merged_is_refused(tmp_path, capsys, text, words):
    assert not merge(tmp_path, CAPPED, 'nav2', 'jazzy', text, status=2).exists()
    assert words in capsys.readouterr().err


def test_it_writes_only_with_out_and_replaces_only_the_merged_file(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv('ROS_DISTRO', 'lyrical')
    save(CAPPED, tmp_path / 'calibration.yaml')
    real = tmp_path / 'real.yaml'
    real.write_text(MINE)
    real.chmod(0o640)
    (tmp_path / 'mine.yaml').symlink_to(real)
    command = ['export', '.', 'to:=nav2']
    assert main(command) == 0
    assert 'model_delay_vx: 0.1' in capsys.readouterr().out
    assert main([*command, '--merge', 'mine.yaml']) == 0
    assert capsys.readouterr().out.startswith('--- mine.yaml\n+++ mine.yaml\n@@')
    assert main([*command, '--out', 'mine.yaml']) == 2
    assert (real.read_text(), len(list(tmp_path.iterdir()))) == (MINE, 3)
    assert main([*command, '--merge', 'mine.yaml', '--out', 'mine.yaml']) == 0
    assert (real.read_text(), real.stat().st_mode & 0o777) == (MERGED, 0o640)


def test_the_release_comes_from_the_option_or_the_environment(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv('ROS_DISTRO', 'humble')
    assert 'nav2 in humble' in export(tmp_path, CAPPED, 'nav2').read_text()
    assert 'nav2 in jazzy' in export(tmp_path, CAPPED, 'nav2', '--distro=Jazzy').read_text()
    export(tmp_path, CAPPED, 'nav2', '--distro=foxy', status=2)
    assert 'nearest of humble' in capsys.readouterr().err
    monkeypatch.delenv('ROS_DISTRO')
    export(tmp_path, CAPPED, 'nav2')
    assert 'those of lyrical' in capsys.readouterr().err
    export(tmp_path, CAPPED, 'sim', '--merge=mine.yaml', status=2)
    assert '--merge is for nav2, ros2_control, vesc, ekf and urdf' in capsys.readouterr().err


def test_the_manuals_walks_give_the_diffs_that_it_shows(tmp_path, capsys):
    rover = robot(x=axis(speed_limit=0.3, accel_ramp=0.5, brake_ramp=0.8))
    humble, lyrical = re.findall('```diff\n(.*?)```', (ROOT / 'docs/export.md').read_text(), re.S)
    mppi = 'controller_server:\n  ros__parameters:\n    Path:\n      plugin: a::MPPIController\n'
    mppi += '      open_loop: true\n'
    for shown, head, words in (
        (humble, 'velocity_smoother:\n  ros__parameters:\n', ['humble']),
        (lyrical, mppi, ['lyrical', '--lower-braking']),
    ):
        mine = head + ''.join(re.findall('^-(.*\n)', shown, re.M))
        merge(tmp_path, rover, 'nav2', words[0], mine, *words[1:])
        assert ''.join(re.findall('^[-+] .*\n', capsys.readouterr().out, re.M)) == shown


def test_the_diff_is_printed_in_an_ascii_locale(tmp_path):
    save(CAPPED, tmp_path / 'calibration.yaml')
    (tmp_path / 'mine.yaml').write_bytes(smoother('max_velocity: [1.0, 0.0, 1.0]  # süß').encode())
    words = ['export', tmp_path, '--to=nav2', '--merge', tmp_path / 'mine.yaml']
    done = subprocess.run(
        [sys.executable, '-m', 'sysid_ros', *words],
        env=os.environ | {'PYTHONIOENCODING': 'ascii'},
        cwd=ROOT,
        capture_output=True,
        check=True,
    )
    assert '[0.3, 0.0, 1.0]  # süß' in done.stdout.decode()
