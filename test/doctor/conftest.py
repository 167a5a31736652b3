"""A fixture that drives a robot and asks the doctor."""

import json

import pytest
from navigation import drive

from sysid_ros.cli.main import main


@pytest.fixture
def examine(tmp_path, capsys):
    """Return a function that drives a robot by its files, and gives the findings by name."""

    def run(robot, files=None, *words):
        folder = tmp_path / str(len(list(tmp_path.iterdir())))
        folder.mkdir()
        files = files or robot.write_files(folder)
        capsys.readouterr()
        status = main(['doctor', *drive(robot, files, folder / 'bag'), '--json', *words])
        findings = json.loads(capsys.readouterr().out)['findings']
        assert status == any(one['verdict'] == 'fail' for one in findings)
        return {one['name']: one for one in findings}

    return run
