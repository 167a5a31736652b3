"""Limits, friction and ramps are solved for many holds at once as they are for one at a time."""

import math
from dataclasses import replace

import numpy as np
import pytest

from sysid_ros import AxisModel
from sysid_ros.motion.dynamics import many_holds
from sysid_ros.motion.dynamics.lag import ZeroOrderHold
from sysid_ros.motion.dynamics.ramps import rate_limit
from sysid_ros.motion.dynamics.response import Simulation

RANGES = {'friction': 0.3, 'accel-limit': 4, 'brake-limit': 4, 'speed-cap': 1, 'brake-lag': 1}


def wandering(rng, count=200):
    sent_at = np.cumsum(rng.choice([0, 0.02, 0.05, 2], count, p=[0.05, 0.5, 0.4, 0.05]))
    steps = np.repeat(rng.uniform(-1, 1, count // 20) * (rng.random(count // 20) < 0.8), 20)
    return ZeroOrderHold(sent_at, steps * rng.uniform(0.8, 1.2, count))


def random_model(rng):
    effects = {
        name: top * rng.uniform(0.05, 1) for name, top in RANGES.items() if rng.random() < 0.6
    }
    effects = (effects or {'friction': 0.1}) | [{}, {}, {'offset': 0.1}][rng.integers(3)]
    return AxisModel(rng.choice([-1, 0.9]), rng.uniform(0.02, 0.5), 0.1, effects)


def changed(model, rng, share):
    def moved(value):
        return value * (1 + share * rng.normal())

    effects = {name: moved(value) for name, value in model.effects.items()}
    return AxisModel(moved(model.steady_gain), moved(model.time_constant), 0.1, effects)


def velocities(simulation):
    times = np.linspace(-1, 50, 2000)
    return [(one.at(times), one.mean(times, times + 0.1)) for one in simulation.responses]


@pytest.mark.parametrize('share', [None, 1e-6, 1e-2, 0.2])
def test_holds_are_solved_together_as_they_are_one_by_one(monkeypatch, share):
    rng = np.random.default_rng(0)
    for _ in range(60):
        model, v0 = random_model(rng), [None, 0.0, 1.5][rng.integers(3)]
        commands = [wandering(rng), ZeroOrderHold(np.ones(1), np.ones(1)), wandering(rng)]
        near = share and Simulation.of(changed(model, rng, share), commands, v0)
        together = velocities(Simulation.of(model, commands, v0, near))
        with monkeypatch.context() as patch:
            patch.setattr(many_holds, '_MANY_HOLDS', 10**9)
            plain = velocities(Simulation.of(model, commands, v0))
        np.testing.assert_allclose(together, plain, rtol=0, atol=1e-9)


def test_a_small_change_is_solved_from_the_simulation_before(monkeypatch):
    rng = np.random.default_rng(1)
    commands = [wandering(rng, 400)]
    models = [random_model(rng) for _ in range(30)]
    before = [Simulation.of(model, commands) for model in models]
    monkeypatch.delattr(many_holds._Holds, 'one_by_one')
    for model, near in zip(models, before, strict=True):
        Simulation.of(changed(model, rng, 1e-6), commands, near=near)


def test_a_simulation_is_reused_only_for_the_same_response():
    rng = np.random.default_rng(2)
    model, commands = AxisModel(0.9, 0.2, 0.1, {'friction': 0.1}), [wandering(rng)]
    near = Simulation.of(model, commands)
    measured = replace(model, delay=0.2, effects={'friction': 0.1, 'rolling-mean': 0.1})
    assert Simulation.of(measured, commands, near=near) is near
    others = [wandering(rng)]
    np.testing.assert_allclose(
        velocities(Simulation.of(model, others, near=near)),
        velocities(Simulation.of(model, others)),
        atol=1e-9,
    )


def limited(v, goal, seconds, accel, brake):
    if v * (goal - v) < 0:
        stop = goal if v * goal > 0 else 0.0
        if abs(stop - v) / brake > seconds:
            return v - math.copysign(brake * seconds, v)
        v, seconds = stop, seconds - abs(stop - v) / brake
    return goal if abs(goal - v) / accel <= seconds else v + np.sign(goal - v) * accel * seconds


@pytest.mark.parametrize('rates', [(0.7, 2.0), (3.0, 0.4), (1.0, math.inf), (math.inf, 1.0)])
def test_ramps_are_those_of_one_hold_at_a_time(rates):
    target = replace(wandering(np.random.default_rng(3), 1000), before=0.4)
    v, times, expected = target.before, [-1.0], [target.before]
    spans = np.diff(target.times, append=target.times[-1] + 9)
    for now, span, goal in zip(target.times, spans, target.levels, strict=True):
        for seconds in (0.2 * span, 0.9 * span) if span else ():
            times.append(now + seconds)
            expected.append(limited(v, goal, seconds, *rates))
        v = limited(v, goal, span, *rates)
    np.testing.assert_allclose(rate_limit(target, *rates).at(np.array(times)), expected, atol=1e-12)
