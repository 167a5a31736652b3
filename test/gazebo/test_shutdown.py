"""However a run ends, Gazebo ends with it."""

import os
import re
import signal
from pathlib import Path

import pytest
from gazebo_lab import processes_of
from lab import until


def handles_signals(pid):
    caught = re.search(r'SigCgt:\s*(\w+)', Path(f'/proc/{pid}/status').read_text())[1]
    return int(caught, 16) >> (signal.SIGUSR1 - 1) & 1


@pytest.mark.parametrize(
    ('victim', 'number', 'moment', 'words'),
    [
        ('command', signal.SIGINT, 'identify', 'Interrupted by Ctrl-C'),
        ('command', signal.SIGINT, 'Starting Gazebo', 'Interrupted'),
        ('command', signal.SIGKILL, 'identify', ''),
        ('node', signal.SIGKILL, 'identify', 'The gazebo died of SIGKILL'),
        ('server', signal.SIGKILL, 'identify', 'Gazebo has exited'),
    ],
    ids=['ctrl-c', 'ctrl-c-while-loading', 'command-killed', 'node-killed', 'server-killed'],
)
def test_no_process_is_left(gazebo, victim, number, moment, words):
    run = gazebo.sysid('calibrate', 'robot:=gazebo', 'duration:=3600', cwd=gazebo.folder)
    run.says(moment)

    def servers():
        lines = processes_of(gazebo).items()
        return [pid for pid, line in lines if 'robot.sdf' in line and 'tether' not in line]

    server = until(servers, 'gz-sim')[0]
    until(lambda: all(map(handles_signals, run.nodes().values())), 'the nodes to start')
    victims = {'command': run.process.pid, 'node': run.nodes()['gazebo'], 'server': server}
    os.kill(victims[victim], number)
    killed = (victim, number) == ('command', signal.SIGKILL)
    assert run.wait() == (-number if killed else 3), run.output
    until(lambda: not processes_of(gazebo), 'every process to end', 30)
    assert words in run.output
    assert 'Traceback' not in run.output
