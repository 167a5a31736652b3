"""The package works once it is installed, far from the checkout."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from lab import ROOT

from sysid_ros.nodes.common.remaps import NODES

SHARED = ('config', 'launch', 'worlds')
WHERE = 'from sysid_ros.resources import shipped; print(shipped("worlds"))'
STEP = Path('lib', f'python{sys.version_info[0]}.{sys.version_info[1]}', 'site-packages')


def run(*words, cwd, **variables):
    paths = os.getenv('PYTHONPATH', '').split(os.pathsep)
    paths = [variables.pop('PYTHONPATH', ''), *(p for p in paths if Path(p).resolve() != ROOT)]
    variables['PYTHONPATH'] = os.pathsep.join(str(path) for path in paths if path)
    done = subprocess.run(
        list(map(str, words)),
        cwd=cwd,
        env=os.environ | {name: str(value) for name, value in variables.items()},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def files(root, *folders):
    found = (path for folder in folders for path in (root / folder).rglob('*') if path.is_file())
    return {path.relative_to(root) for path in found if '__pycache__' not in path.parts}


def assert_executables(prefix):
    """Each node is where `ros2 run` looks for it, and none is on PATH."""
    for node in NODES:
        assert os.access(prefix / 'lib' / 'sysid_ros' / node, os.X_OK)
        assert not (prefix / 'bin' / node).exists()


@pytest.fixture(scope='module')
def source(tmp_path_factory):
    """A copy of the project, in which building may leave what it likes."""
    copy = tmp_path_factory.mktemp('source')
    for folder in ('sysid_ros', 'resource', 'libexec', *SHARED):
        shutil.copytree(ROOT / folder, copy / folder, ignore=shutil.ignore_patterns('__pycache__'))
    for name in ('setup.py', 'setup.cfg', 'pyproject.toml', 'package.xml', 'README.md', 'LICENSE'):
        shutil.copy(ROOT / name, copy)
    return copy


def test_every_file_is_installed_and_found_also_through_links(source, tmp_path):
    pytest.importorskip('setuptools')
    cache, prefix = tmp_path / 'cache', tmp_path / 'prefix'
    steps = ('build_py', '--build-lib', cache, 'install_data', '--install-dir', prefix)
    run(sys.executable, 'setup.py', *steps, cwd=source)
    assert files(cache, 'sysid_ros') == files(source, 'sysid_ros')
    assert files(prefix / 'share' / 'sysid_ros', *SHARED) == files(source, *SHARED)
    assert_executables(prefix)
    shutil.copytree(cache, prefix / STEP, copy_function=os.symlink)
    found = run(sys.executable, '-c', WHERE, cwd=tmp_path, PYTHONPATH=prefix / STEP)
    assert Path(found.strip()) == prefix / 'share' / 'sysid_ros' / 'worlds'


@pytest.fixture(scope='module')
def built(source, tmp_path_factory):
    """A new environment with the dependencies, a git URL, and a wheel from the sdist."""
    folder = tmp_path_factory.mktemp('built')
    git = ('git', '-c', 'user.name=test', '-c', 'user.email=test@localhost')
    for words in (['init'], ['add', '.'], ['commit', '--no-gpg-sign', '--message=Copy']):
        run(*git, *words, cwd=source)
    run(sys.executable, '-m', 'venv', '--system-site-packages', 'venv', cwd=folder)
    pip, url = folder / 'venv' / 'bin' / 'pip', f'git+{source.as_uri()}'
    extra = '' if os.getenv('ROS_DISTRO') else '[ros]'
    run(pip, 'install', '--no-compile', 'build', f'{source}{extra}', cwd=folder)
    run(pip.with_name('python'), '-m', 'build', '--outdir', folder, source, cwd=folder)
    return folder / 'venv', {'git': url, 'wheel': next(folder.glob('*.whl'))}


@pytest.mark.slow
@pytest.mark.parametrize(
    ('origin', 'place'),
    [('git', 'venv'), ('wheel', 'venv'), ('wheel', 'user'), ('wheel', 'target')],
)
def test_it_calibrates_fits_and_exports(built, lab, tmp_path, origin, place):
    venv, origins = built
    prefix = venv if place == 'venv' else tmp_path / place
    flags = {'venv': [], 'user': ['--user'], 'target': ['--target', prefix]}[place]
    variables = {'cwd': tmp_path, 'ROS_DOMAIN_ID': lab.domain, 'PYTHONUSERBASE': tmp_path / 'user'}
    if place == 'target':
        variables['PYTHONPATH'] = prefix
    run(venv / 'bin' / 'pip', 'uninstall', '--yes', 'sysid_ros', **variables)
    run(venv / 'bin' / 'pip', 'install', '--no-deps', '-I', *flags, origins[origin], **variables)
    share = prefix / 'share' / 'sysid_ros'
    assert files(share, *SHARED) == files(ROOT, *SHARED)
    if place != 'target':  # there pip leaves out lib/, which it takes for Python's own
        assert_executables(prefix)
    assert Path(run(venv / 'bin' / 'python', '-c', WHERE, **variables).strip()) == share / 'worlds'
    sysid = tmp_path / 'sysid'
    sysid.symlink_to(prefix / 'bin' / 'sysid')  # as pipx offers it

    live = json.loads(run(sysid, 'calibrate', '--out=run', '--seed=1', '--json', **variables))
    assert live['axes']['x']['gain']['value'] == pytest.approx(2.2, rel=0.05)
    again = json.loads(run(sysid, 'fit', 'run', '--out=again', '--json', **variables))
    assert again['axes']['x']['gain'] == live['axes']['x']['gain']
    for out in ('run', 'again'):
        assert '<svg' in (tmp_path / out / 'report.html').read_text()
    run(sysid, 'calibrate', '--out=base', '--sim-drive=differential', '--duration=20', **variables)
    assert '<world' in run(sysid, 'export', 'base', '--to=gazebo', **variables)
