import subprocess
import sys

import pytest
from lab import ROOT, Program, alive, until

from sysid_ros.sim.child_process import ChildProcess

# It ignores the polite signals, and so does its own child.
STUBBORN = ('sh', '-c', 'trap "" INT TERM; sleep 600 & echo $$ $!; wait')
OWNER = f"""
import time
from sysid_ros.sim.child_process import ChildProcess
with ChildProcess(*{STUBBORN}) as child:
    while not child.output:
        time.sleep(0.01)
    print(child.output, 'ready', flush=True)
    input()
"""


@pytest.mark.parametrize('killed', [False, True])
def test_a_program_and_its_children_end_with_their_owner(tmp_path, killed):
    argv = (sys.executable, '-c', OWNER)
    owner = Program(argv, tmp_path / 'owner', None, stdin=subprocess.PIPE, cwd=ROOT)
    owner.says('ready')
    pids = owner.stdout.split()[:2]
    assert all(map(alive, pids))
    if killed:
        owner.process.kill()
    owner.process.communicate(b'\n')
    until(lambda: not any(map(alive, pids)), 'the programs to end', 30)


def test_errors_are_quoted_once_without_colours_or_prefixes():
    error = r'\033[31m(12:00) [error] [Server.cc:86] No link in [robot].\033[0m\n'
    with ChildProcess('printf', f'[Wrn] slow\n{error}{error}') as child:
        until(lambda: child.has_ended, 'printf')
        assert child.error_summary() == 'No link in [robot].'
