"""The monitor's memory over a simulated day, on real DDS."""

import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from everyday import Cart
from lab import until

from sysid_ros.store.robot import RobotStore


@pytest.mark.slow
def test_memory_stays_flat_for_a_day(lab):
    known = replace(Cart().calibration(structure='first-order'), name='sim')
    RobotStore('sim', simulated=True).accept(known)
    settings = ('-p', 'robot:=sim', '-p', 'update:=true')
    monitor = lab.start(sys.executable, '-m', 'sysid_ros.nodes.monitor', '--ros-args', *settings)
    script = Path(__file__).parents[1] / 'fixtures' / 'days.py'
    robot, sizes = lab.start(sys.executable, script, stdin=subprocess.PIPE), []
    for hour in range(1, 25):
        until(lambda: f'hour {hour}.' in robot.output, 'the next hour', 600)  # noqa: B023
        until(lambda: monitor.output.count('hardly moves') >= hour, 'the monitor', 600)  # noqa: B023
        status = Path(f'/proc/{monitor.process.pid}/status').read_text()
        sizes.append(int(re.search(r'VmRSS:\s+(\d+)', status)[1]) / 1000)
        robot.process.stdin.write(b'\n')
        robot.process.stdin.flush()
    print(sizes)
    assert monitor.output.count('The response has changed') == 23
    assert min(sizes[-6:]) < max(sizes[2:8]) + 2, sizes
