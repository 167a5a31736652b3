import os
import signal
from pathlib import Path

import pytest
from lab import Lab

from sysid_ros import InputError
from sysid_ros.sim.installation import check_installation

# The arrays here are small: threads in BLAS only slow parallel tests down.
os.environ.setdefault('OPENBLAS_NUM_THREADS', '1')
os.environ.update(ROS_AUTOMATIC_DISCOVERY_RANGE='LOCALHOST', GZ_IP='127.0.0.1')
os.environ.pop('ROS_STATIC_PEERS', None)
os.environ.pop('ROS_DISCOVERY_SERVER', None)
if os.environ.get('ROS_DISTRO') == 'humble':
    os.environ['ROS_LOCALHOST_ONLY'] = '1'
# A run in the background ignores Ctrl-C, and so would every program that the tests start.
signal.signal(signal.SIGINT, signal.default_int_handler)

DATA = Path(os.environ.get('SYSID_TEST_DATA', Path(__file__).parents[2] / 'shared' / 'data'))


@pytest.fixture(scope='session')
def data():
    """The folder of public robot logs and format samples, which is not part of the project."""
    if not DATA.is_dir():
        pytest.skip('the public logs are absent; set SYSID_TEST_DATA to their folder')
    return DATA


@pytest.fixture(autouse=True)
def ros_home(tmp_path, monkeypatch):
    """Keep every test out of the user's own ~/.ros."""
    home = tmp_path / 'ros_home'
    monkeypatch.setenv('ROS_HOME', str(home))
    return home


@pytest.fixture
def lab(tmp_path, ros_home):
    """A ROS domain of the test's own. Every process started in it is ended afterwards."""
    pytest.importorskip('rclpy', reason='rclpy is not installed')
    lab = Lab(tmp_path)
    yield lab
    lab.close()


@pytest.fixture
def gazebo(request, tmp_path):
    """The `lab`, on a computer that has Gazebo and a bridge to it."""
    try:
        check_installation()
    except InputError as error:
        if request.config.getoption('require_gazebo'):
            raise
        pytest.skip(f'`make test-gazebo` runs this. {str(error).partition(". ")[0]}')
    lab = request.getfixturevalue('lab')
    lab.environment['HOME'] = str(tmp_path)  # Gazebo keeps its logs there
    return lab


def pytest_addoption(parser):
    parser.addoption('--require-gazebo', action='store_true', help='fail, not skip, without it')


def pytest_collection_modifyitems(items):
    for item in items:
        if {'lab', 'gazebo'} & set(item.fixturenames):
            item.add_marker(pytest.mark.ros)
