"""Stopping distances from the whole model."""

import math
from dataclasses import replace

import pytest
from consumers import TICK, Plant
from exports import axis

from sysid_ros import AxisModel, Estimate
from sysid_ros.motion.stopping import longest_stopping_distance, stopping_distance

SPEED, LAG, DELAY = 1.5, 0.3, 0.1


@pytest.mark.parametrize('sign', [1, -1])
@pytest.mark.parametrize(
    ('effects', 'coasting'),
    [
        ({}, SPEED * LAG),
        ({'speed-limit': 0.2, 'deadzone': 0.1, 'reverse': 0.5, 'accel-ramp': 0.1}, SPEED * LAG),
        ({'brake-lag': 0.9}, SPEED * 0.9),
        ({'brake-ramp': 0.8}, SPEED * LAG + SPEED**2 / 1.6),
        ({'brake-limit': 0.8}, (SPEED**2 + (0.8 * LAG) ** 2) / 1.6),
        ({'friction': 0.5}, LAG * (SPEED - 0.25 * math.log(1 + SPEED / 0.25))),
    ],
)
def test_it_agrees_with_the_closed_forms(effects, coasting, sign):
    found = stopping_distance(AxisModel(0.5, LAG, DELAY, effects), sign * SPEED)
    assert found == pytest.approx(SPEED * DELAY + coasting, rel=1e-3)


def test_an_overshoot_counts_to_its_farthest_point():
    assert stopping_distance(AxisModel(1, LAG, 0, {'second-lag': 2.0}), 1) > 1.5 * LAG


@pytest.mark.parametrize('torque', [False, True])
def test_the_cautious_end_holds_every_robot_in_the_intervals(torque):
    found = axis(0.95, LAG, DELAY, **{'brake_limit' if torque else 'brake_ramp': 0.8})
    found = replace(found, brake_limit=Estimate(0.8, 0.7, 0.9), delay=Estimate(DELAY, 0.05, 0.15))
    worst = Plant(1.0, 1.01 * LAG, 0.15, brake=0.7, torque=torque)
    speeds = worst.run(lambda past: SPEED * (len(past) <= 500), 1200)
    distance = longest_stopping_distance(found, SPEED)
    assert sum(speeds[501:]) * TICK <= distance < sum(speeds[501:]) * TICK + 0.03
    slipping = replace(found, speed_ratio=Estimate(1.1, 1.0, 1.2))
    assert longest_stopping_distance(slipping, SPEED) == pytest.approx(1.2 * distance)


def test_a_slope_counts_downhill_and_an_open_interval_bounds_nothing():
    level = longest_stopping_distance(axis(), 0.5)
    uphill, downhill = (longest_stopping_distance(axis(offset=one), 0.5) for one in (-0.02, 0.02))
    assert uphill == pytest.approx(downhill)
    assert uphill > level + 0.03
    vague = replace(axis(brake_ramp=0.8), brake_limit=Estimate(0.8, 0.0, 1.0))
    assert longest_stopping_distance(vague, 0.5) == math.inf
    smooth = replace(axis(friction=0.1), deadband=Estimate(0.1, 0.0, 0.2))
    assert longest_stopping_distance(smooth, 0.5) == pytest.approx(level)
