"""What is missing for Gazebo is said before any node starts. This needs no Gazebo."""

import subprocess
import sys

import pytest
from lab import ROOT

from sysid_ros import InputError
from sysid_ros.processes import describe


def program(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(0o755)


def in_bare_python(code, folder):
    """Run with no site-packages, so that only `folder` can have a Gazebo."""
    code = f'from sysid_ros.sim.installation import *; print({code})'
    environment = {'PATH': str(folder), 'PYTHONPATH': f'{ROOT}:{folder}'}
    done = subprocess.run(
        [sys.executable, '-S', '-c', code], env=environment, capture_output=True, check=False
    )
    return (done.stdout + done.stderr).decode().splitlines()[-1]


@pytest.mark.parametrize(
    ('modules', 'chosen'),
    [
        ('transport13 msgs10', ('gz.transport13', 'gz.msgs10')),
        ('transport13 msgs10 transport14 msgs11', ('gz.transport14', 'gz.msgs11')),
        ('transport13 msgs10 transport14', ('gz.transport13', 'gz.msgs10')),
        ('transport msgs', ('gz.transport', 'gz.msgs')),
        ('transport14 msgs10', None),
        ('', None),
    ],
)
def test_the_newest_whole_pair_of_bindings_is_chosen(tmp_path, modules, chosen):
    for name in modules.split():
        (tmp_path / 'gz' / name).mkdir(parents=True)
    assert in_bare_python('bindings()', tmp_path) == str(chosen)


def test_a_gazebo_with_no_bridge_is_refused(tmp_path):
    program(tmp_path / 'gz')
    assert 'no bridge to it' in in_bare_python('check_installation()', tmp_path)


def test_no_gazebo_and_no_world_are_refused(tmp_path, monkeypatch):
    monkeypatch.setenv('PATH', str(tmp_path))
    with pytest.raises(InputError, match=r'Gazebo is not installed.*make gazebo'):
        describe('calibrate', {'robot': 'gazebo'})
    for world, why in ((tmp_path / 'none.sdf', 'No such file'), (tmp_path, 'Is a directory')):
        with pytest.raises(InputError, match=f'Cannot read the world.*{why}'):
            describe('calibrate', {'robot': 'gazebo', 'world': world})


def test_with_gazebo_and_a_bridge_its_node_takes_the_simulators_place(tmp_path, monkeypatch):
    program(tmp_path / 'gz')
    program(tmp_path / 'lib' / 'ros_gz_bridge' / 'parameter_bridge')
    monkeypatch.setenv('PATH', str(tmp_path))
    monkeypatch.setenv('AMENT_PREFIX_PATH', f'/nowhere:{tmp_path}')
    names = [process.name for process in describe('calibrate', {'robot': 'gazebo'})]
    assert names == ['calibrator', 'recorder', 'gazebo']
