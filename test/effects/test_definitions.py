"""What must hold for every entry of EFFECTS, and so for each one that is added."""

import math
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from lab import ROOT
from robots import Robot, random_holds, run

from sysid_ros import AxisModel
from sysid_ros.effects import EFFECTS, quantities
from sysid_ros.effects.definition import Stage
from sysid_ros.motion.calibration import OPTIONAL
from sysid_ros.motion.estimation.objective import AxisFit
from sysid_ros.motion.estimation.series import Series
from sysid_ros.motion.structure.guesses import initial_guesses

PLAIN = AxisModel(0.9, 0.35, 0.1)
STATIC = [name for name, effect in EFFECTS.items() if effect.is_static]
OF_THE_ROBOT = [n for n, e in EFFECTS.items() if e.acts_on not in (Stage.ODOMETRY, Stage.COUPLING)]


def plain_fit(name):
    """A first-order fit of an axis that can have the effect, beside those it can be coupled to."""
    axes = ('steer' if name == 'backlash' else 'x', 'y', 'yaw', 'z', 'x')
    log = run(0, dict.fromkeys(axes, Robot(0.9, sensor=0.01)), seconds=20, scripted=False)
    return AxisFit.of(Series.of(log, axes[:1], dict.fromkeys(axes, PLAIN)), PLAIN)


def models_with(name):
    """Return the models from which a fit of the effect starts."""
    models = initial_guesses(plain_fit(name), (name,))
    assert models
    return models


@pytest.mark.parametrize('name', OF_THE_ROBOT)
def test_the_inverse_gives_the_command_for_each_velocity_that_the_robot_reaches(name):
    for model in models_with(name):
        for command in (-0.9, -0.6, 0.6, 0.9):
            (velocity,) = model.simulate([0], [command], [100])
            again = model.simulate([0], [model.command_for(velocity)], [100])
            play = model.effects.get('backlash', 0)  # which side it is on depends on the past
            assert again == pytest.approx(velocity, abs=play / 2 + 1e-9)


@pytest.mark.parametrize('name', STATIC)
def test_a_static_map_keeps_zero_never_falls_and_has_its_inverse(name):
    effect, signal = EFFECTS[name], np.arange(-50, 51) / 25
    for value in (model.effects[name] for model in models_with(name)):
        mapped = effect.forward(signal, value, 2.0)
        assert mapped[50] == 0
        assert (np.diff(mapped) >= 0).all()
        reached = mapped[mapped != 0]
        inputs = np.array([effect.inverse(one, value, 2.0) for one in reached])
        assert effect.forward(inputs, value, 2.0) == pytest.approx(reached)


@pytest.mark.parametrize('name', STATIC)
def test_the_inverse_of_an_output_out_of_reach_is_finite_and_keeps_its_direction(name):
    effect = EFFECTS[name]
    for value in (model.effects[name] for model in models_with(name)):
        for output in (-1e3, -1e-6, 1e-6, 1e3):
            found = effect.inverse(output, value, 2.0)
            assert math.isfinite(found)
            assert found * output >= 0


@pytest.mark.parametrize('name', EFFECTS)
def test_the_simulation_applies_each_effect_and_its_guesses_lie_within_its_bounds(name):
    effect, series = EFFECTS[name], plain_fit(name).series
    low, high = effect.bounds(series)
    changes = []
    for model in models_with(name):
        assert low <= model.effects[name] <= high
        assert effect.scale(series, model.effects[name]) > 0
        changes.append(np.abs(series.predict(model) - series.predict(model.without(name))).max())
    assert max(changes) > 0.01


@pytest.mark.parametrize('name', [n for n in OF_THE_ROBOT if EFFECTS[n].neutral is not None])
def test_an_effect_does_nothing_at_its_neutral_value(name):
    value = min(max(EFFECTS[name].neutral, 1e-9), 1e9)
    times, commands = np.arange(500) / 50, random_holds(np.random.default_rng(0), 10)
    found = replace(PLAIN, effects={name: value}).simulate(times, commands, times)
    assert found == pytest.approx(PLAIN.simulate(times, commands, times), abs=1e-6)


def test_effects_of_one_key_describe_it_alike():
    for effect in EFFECTS.values():
        one = quantities()[effect.key]
        assert (effect.label, effect.unit, effect.signed) == (one.label, one.unit, one.signed)


def test_the_released_keys_keep_their_order_in_a_result():
    released = (
        'speed_limit deadband accel_limit brake_limit brake_time_constant offset reverse_ratio '
        'exponent natural_frequency odometry_window coupling_x coupling_y coupling_yaw '
        'damping_ratio second_lag speed_ratio reference_steady_gain reference_response_time veer'
    )
    assert ' '.join(key for key in OPTIONAL if key in released.split()) == released


def test_a_static_effect_without_its_inverse_is_refused():
    with pytest.raises(TypeError, match='deadzone needs'):
        replace(EFFECTS['deadzone'], inverse=None)
    with pytest.raises(TypeError, match='friction needs'):
        replace(EFFECTS['friction'], inverse=lambda *_: math.nan)


def test_the_names_load_without_numpy():
    code = (
        'import sys; from sysid_ros.effects import EFFECTS, parse; list(EFFECTS); '
        'parse("friction"); sys.exit("numpy" in sys.modules)'
    )
    assert subprocess.run([sys.executable, '-c', code], cwd=ROOT, check=False).returncode == 0
