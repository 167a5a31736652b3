import os
from pathlib import Path

import pytest

# The arrays here are small: threads in BLAS only slow parallel tests down.
os.environ.setdefault('OPENBLAS_NUM_THREADS', '1')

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
