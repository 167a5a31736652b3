import runpy
import subprocess
import sys
from pathlib import Path

from lab import ROOT

CODE = """
import sys

class Absent:
    def find_spec(self, name, *_):
        if name == 'torch':
            raise ModuleNotFoundError(name)

sys.meta_path.insert(0, Absent())
import numpy as np, pendulum
from sysid_ros import InputError, identify

u, y = pendulum.swings(5, 2, angles=(0, 1))
assert pendulum.error(identify.koopman(u, y, 'trig'), u, y) < 1e-6
assert pendulum.error(identify.load(sys.argv[1]), u, y) < 0.1
for method, more in (('arx', ()), ('residual', (pendulum.step,)), ('state_space', (2,))):
    try:
        getattr(identify, f'neural_{method}')(u, y, *more)
    except InputError as error:
        print(error)
"""


def test_only_training_needs_torch_and_says_which_extra():
    sample = Path(__file__).parent / 'samples' / 'neural_1.json'
    code = f'import sys; sys.path.append({str(ROOT / "test")!r}){CODE}'
    done = subprocess.run(
        [sys.executable, '-c', code, sample], cwd=ROOT, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("pip install 'sysid_ros[neural]'") == 3


def test_the_manual_prints_what_it_says(capsys):
    page = (ROOT / 'docs' / 'toolbox-reference.md').read_text()
    exec(page.split('```python')[1].split('```')[0], {})
    assert capsys.readouterr().out == '2.0\n'


def test_the_example_runs(capsys):
    found = runpy.run_path(str(ROOT / 'examples' / 'toolbox_nonlinear.py'))
    assert min(found['fits']['grey box'], found['fits']['lifted']) > 95 > found['fits']['linear']
    assert 'length' in capsys.readouterr().out
