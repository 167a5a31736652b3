"""Small fleets, and `sysid` as a process of its own."""

import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
from lab import ROOT
from robots import Robot, columns, run


def write_log(path, seed, gain=0.9, lag=0.35, seconds=12):
    """Write a table of one robot's drive, and return its path as text."""
    log = run(seed, Robot(gain, lag, 0.1, sensor=0.01), scripted=False, seconds=seconds)
    path.parent.mkdir(parents=True, exist_ok=True)
    rows = np.column_stack(columns(log)[:2] + columns(log)[3:])
    np.savetxt(path, rows, '%.5f', ',', header='time,cmd_x,vel_x', comments='')
    return str(path)


def start(*words, **options):
    """Start `sysid` in a process group of its own, as a shell does."""
    options = {'stdout': subprocess.PIPE, 'stderr': subprocess.PIPE, 'text': True} | options
    command = [sys.executable, '-m', 'sysid_ros', *map(str, words)]
    environment = os.environ | {'PYTHONPATH': str(ROOT), 'TERM': 'xterm'}
    return subprocess.Popen(command, env=environment, start_new_session=True, **options)


def workers_of(parent):
    """Return the ids of the fitting processes that a process has started."""
    found = []
    for status in Path('/proc').glob('[0-9]*/stat'):
        with suppress(OSError):
            own = int(status.read_text().rpartition(')')[2].split()[1]) == parent
            if own and b'fleet.worker' in status.with_name('cmdline').read_bytes():
                found.append(int(status.parent.name))
    return found


def undated(calibration):
    """Return a calibration's document without the times at which it was made."""
    axes = {name: axis | {'created': None} for name, axis in calibration['axes'].items()}
    return calibration | {'created': None, 'axes': axes}
