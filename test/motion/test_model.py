"""AxisModel: its two forms, and its exact simulation."""

import math
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from robots import Robot

from sysid_ros.errors import InputError
from sysid_ros.motion.model import AxisModel


def test_the_reference_robot_in_both_forms():
    model = AxisModel.from_gain_drag(2.2, 3.4, 0.25, delay=0.1)
    assert (model.steady_gain, model.time_constant) == pytest.approx((0.647, 0.1318), abs=1e-4)
    assert (model.gain(0.25), model.drag(0.25)) == pytest.approx((2.2, 3.4))
    assert model.drag(1e-9) == pytest.approx(1 / model.time_constant)
    assert model.response_time == pytest.approx(0.2318, abs=1e-4)


def test_simulation_on_a_grid_is_the_discrete_recurrence():
    commands, v = np.random.default_rng(0).uniform(-1, 1, 50), [0.3]
    for a in commands[:-1]:
        v.append(v[-1] + 0.25 * (2.2 * a - 3.4 * v[-1]))
    times = 0.25 * np.arange(50)
    model = AxisModel.from_gain_drag(2.2, 3.4, 0.25)
    assert model.simulate(times, commands, times, v0=0.3) == pytest.approx(v, abs=1e-12)


@pytest.mark.parametrize('epoch', [0.0, 1.8e9])
def test_simulation_is_exact_between_irregular_times(epoch):
    rng = np.random.default_rng(1)
    sent, times = np.sort(rng.uniform(0, 20, 80)), np.sort(rng.uniform(-1, 25, 500))
    commands = rng.choice([-1.0, 0.0, 0.5], 80)
    expected, _ = Robot(0.9, 0.35, 0.137).drive(rng, sent, commands, times, v0=0.4)
    found = AxisModel(0.9, 0.35, 0.137).simulate(sent + epoch, commands, times + epoch, v0=0.4)
    assert found == pytest.approx(expected, abs=1e-5 if epoch else 1e-12)


def test_a_moving_robot_keeps_its_speed_until_the_stop_arrives():
    v = AxisModel(0.5, 0.3, 0.2).simulate([0], [0], [0, 0.2, 0.5], v0=1)
    assert v == pytest.approx([1, 1, math.exp(-1)])


@pytest.mark.parametrize(
    ('call', 'message'),
    [
        (lambda: AxisModel(1, 0), 'time_constant'),
        (lambda: AxisModel(math.nan, 1), 'steady_gain'),
        (lambda: AxisModel(1, 1, -0.1), 'delay'),
        (lambda: AxisModel(1, 1).drag(0), 'dt'),
        (lambda: AxisModel.from_gain_drag(3, 4, 0.25), 'fits no lag'),
        (lambda: AxisModel(1, 1).simulate([], [], [0]), 'empty'),
        (lambda: AxisModel(1, 1).simulate([0, 1], [1], [0]), 'same number'),
        (lambda: AxisModel(1, 1).simulate([1, 0], [1, 1], [0]), 'backwards'),
        (lambda: AxisModel(1, 1).simulate([0], [math.nan], [0]), 'NaN'),
        (lambda: AxisModel(1, 1).simulate([0], [1], [[0]]), 'shape'),
        (lambda: AxisModel(1, 1).simulate([0], ['fast'], [0]), 'numbers'),
    ],
)
def test_refuses_bad_input(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_loading_a_calibration_does_not_import_scipy():
    code = 'import sys, sysid_ros.motion.calibration; sys.exit("scipy" in sys.modules)'
    root = Path(__file__).parents[2]
    assert subprocess.run([sys.executable, '-c', code], cwd=root, check=False).returncode == 0


def test_the_manual_agrees_with_the_code(capsys):
    manual = (Path(__file__).parents[2] / 'docs' / 'model.md').read_text(encoding='utf-8')
    examples = re.findall(r'```python\n(.*?)```', manual, re.S)
    assert examples
    for code in examples:
        exec(code, {})
        printed = capsys.readouterr().out
        assert printed
        assert f'# {printed}' in code
    model = AxisModel.from_gain_drag(2.2, 3.4, 0.25)
    assert f'| 0.05 s | {model.gain(0.05):.2f} | {model.drag(0.05):.2f} |' in manual
