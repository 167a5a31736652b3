"""An effect that report/ and export/ have never heard of is printed, and never dropped unsaid."""

import subprocess
import sys

from lab import ROOT

EFFECTS = """
from dataclasses import replace
from sysid_ros.effects.brake_lag import BRAKE_LAG
from sysid_ros.effects.reverse import REVERSE

EFFECTS = (
    replace(REVERSE, name='static', key='static_ratio', label='trial ratio', exported_as='ratio'),
    replace(BRAKE_LAG, name='dynamic', key='dynamic_lag', label='trial lag'),
)
"""
SCRIPT = """
import sys
from pathlib import Path
from sysid_ros import effects

folder = Path(sys.argv[1])
effects.__path__.append(str(folder))
effects._MODULES.update(static='trial', dynamic='trial')

from exports import axis, export, flat, main, robot
from sysid_ros.report.summary import table_lines

found = robot(x=axis(speed_limit=0.3, static=0.5, spread=0), yaw=axis(speed_limit=0.9, dynamic=0.4))
print(*table_lines(found.to_dict()), sep='\\n')
print(flat(export(folder, found, 'ros2_control', '--distro=kilted', '--explain')))
print(flat(export(folder, found, 'params')))
export(folder, found, 'sim')
export(folder, found, 'gazebo')
main(['compare', *[str(next(folder.glob('calibration_*')))] * 2])
"""


def test_a_new_effect_needs_no_edit_of_the_report_or_the_exporters(tmp_path):
    (tmp_path / 'trial.py').write_text(EFFECTS)
    script = f'import sys; sys.path.append({str(ROOT / "test")!r})\n{SCRIPT}'
    words = [sys.executable, '-c', script, tmp_path]
    done = subprocess.run(words, cwd=ROOT, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    out, err = ' '.join(done.stdout.split()), done.stderr
    for row in ('trial ratio 0.500', 'trial lag, s - 0.400', 'yaw trial lag, s 0.400'):
        assert row in out
    assert "{'linear.x.max_velocity': 0.3, 'linear.x.min_velocity': -0.6}" in out
    assert "'x.static_ratio': 0.5" in out
    assert 'x: there is no parameter for static.' in err
    assert 'yaw: there is no parameter for dynamic.' in err
    assert 'but its effect cannot be simulated on a robot with dynamic' in err
    assert 'x: the twin leaves out static.' in err
    assert 'yaw: the twin leaves out speed-limit, dynamic.' in err
