"""A base for logs takes three source files: its module, its line in the list, and its messages."""

import json
import os
import shutil
import subprocess
import sys

import bags
import numpy as np
import pytest
from lab import ROOT
from manual import example
from robots import Robot, script

TOPICS = "'--cmd-topic', '/rotor/command', '--odom-topic', '/rotor/speed'"
USE = f"""
import json
from sysid_ros import InputError, Log, fit, load, read_log
from sysid_ros.cli.main import main
from sysid_ros.settings import complete

assert main(['fit', 'bag', {TOPICS}, '--out', 'result']) == 0
assert main(['validate', 'result', 'log.csv']) == 0
assert main(['monitor', 'log.csv', '--calibration', 'result', '--out', 'monitored']) == 0
assert main(['export', 'result', '--to', 'params', '--out', 'params.yaml']) == 0
refusals = []
both = {{'x': [0, 1], 'rotor': [0, 1]}}
for call in (
    lambda: complete('calibrate', {{'axes': ('rotor',)}}),
    lambda: fit(Log.from_arrays([0, 1], both, both)),
):
    try:
        call()
    except InputError as error:
        refusals.append(str(error))
print(json.dumps([load('result').to_dict()['axes'], list(load('monitored').axes), refusals]))
"""


def edit(path, old, new):
    assert path.read_text().count(old) == 1
    path.write_text(path.read_text().replace(old, new))


def test_a_new_base_is_read_fitted_reported_monitored_and_exported_but_never_driven(tmp_path):
    package = shutil.copytree(ROOT / 'sysid_ros', tmp_path / 'sysid_ros')
    (package / 'bases' / 'rotor.py').write_text(example('sysid_ros/bases/rotor.py'))
    listed = 'from sysid_ros.bases.rotor import ROTOR\nBASES = (PLANAR, ROTOR,'
    edit(package / 'bases' / '__init__.py', 'BASES = (PLANAR,', listed)
    message = example('sysid_ros/messages.py')
    edit(package / 'messages.py', '\nTYPES = (', f'\n{message}TYPES = (VECTOR3, ')

    rng, times = np.random.default_rng(0), np.arange(3000) / 50
    commands = script(rng)
    measured, _ = Robot(0.9, sensor=0.01).drive(rng, times, commands, times)
    table = np.column_stack((times, commands, measured))
    header = 'time,cmd_rotor,vel_rotor'
    np.savetxt(tmp_path / 'log.csv', table, '%.6f', ',', header=header, comments='')
    messages = [
        bags.Message(
            topic, 'geometry_msgs/msg/Vector3', bags.ns(row[0]), bags.pack_cdr([0, 0, value])
        )
        for row in table
        for topic, value in zip(('/rotor/command', '/rotor/speed'), row[1:], strict=True)
    ]
    bags.write(tmp_path / 'bag', messages)

    done = subprocess.run(
        [sys.executable, '-c', USE],
        cwd=tmp_path,
        env=os.environ | {'PYTHONPATH': str(tmp_path)},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    axes, monitored, (driving, mixing) = json.loads(done.stdout.splitlines()[-1])
    assert list(axes) == monitored == ['rotor']
    assert axes['rotor']['steady_gain']['value'] == pytest.approx(0.9, rel=0.01)
    assert axes['rotor']['unit'] == 'rad/s'
    assert 'rotor velocity, rad/s' in (tmp_path / 'result' / 'report.html').read_text()
    assert 'rotor' in (tmp_path / 'params.yaml').read_text()
    assert driving.startswith('The rotor base is never driven')
    assert mixing.startswith('No base has all the axes x, rotor')
