"""A new static effect takes two source files: its module, and its line in the list."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from lab import ROOT
from manual import example
from robots import Robot, script

USE = """
import json
from sysid_ros import load
from sysid_ros.cli.main import main
from sysid_ros.motion.flat_parameters import flatten, unflatten

assert main(['fit', 'log.csv', '--out', 'result']) == 0
stored = load('result/calibration.yaml')
x, published = stored.axes['x'], flatten(stored)
assert unflatten(published).axes['x'].model == x.model
found = x.structure, x.command_boost.value, published['x.command_boost'], x.model.command_for(0.45)
print(json.dumps(found))
"""


def test_a_new_effect_is_selected_fitted_stored_loaded_inverted_printed_and_published(tmp_path):
    package = shutil.copytree(ROOT / 'sysid_ros', tmp_path / 'sysid_ros')
    (package / 'effects' / 'boost.py').write_text(example('sysid_ros/effects/boost.py'))
    names, line = package / 'effects' / '__init__.py', "    'curve': 'curve',\n"
    names.write_text(names.read_text().replace(line, f"{line}    'boost': 'boost',\n"))

    rng, times = np.random.default_rng(0), np.arange(3000) / 50
    commands = script(rng)
    measured, _ = Robot(0.9, sensor=0.01).drive(
        rng, times, commands + 0.2 * np.sign(commands), times
    )
    table = np.column_stack((times, commands, measured))
    np.savetxt(tmp_path / 'log.csv', table, '%.6f', ',', header='time,cmd_x,vel_x', comments='')

    environment = os.environ | {'PYTHONPATH': str(tmp_path)}
    done = subprocess.run(
        [sys.executable, '-c', USE],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    *printed, last = done.stdout.splitlines()
    structure, stored, published, command = json.loads(last)
    assert structure == 'first-order+boost'
    assert stored == published == pytest.approx(0.2, rel=0.02)
    assert command == pytest.approx(0.45 / 0.9 - 0.2, rel=0.02)
    assert 'adds a fixed amount to each command' in ' '.join(' '.join(printed).split())
