"""Path following through the compensator. With `-rP` it prints docs/compensate.md's figures."""

import random
import re
import runpy
from dataclasses import replace

import numpy as np
import pytest
from exports import parameters
from following import (
    SPEED,
    Drive,
    calibrate,
    follow,
    heavy,
    quick,
    random_robot,
    sluggish,
    stopping_distance,
    weaving,
)
from lab import ROOT

from sysid_ros import Compensator
from sysid_ros.export import nav2
from sysid_ros.export.interface import Request
from sysid_ros.export.merge_file import MergeFile


@pytest.mark.parametrize(
    ('make', 'shares'), [(quick, (1.2, 2.0)), (sluggish, (0.25, 0.25)), (heavy, (0.6, 0.05))]
)
def test_the_path_error_falls(make, shares):
    calibration, alone = calibrate(make()), follow(make(), 0.3).error
    errors = [
        follow(make(), 0.3, Compensator(calibration), predicted=p).error for p in (False, True)
    ]
    print(f'{make.__name__}: {alone:.4f} m alone, {errors[0]:.4f} and, predicted, {errors[1]:.4f}')
    assert all(error < share * alone for error, share in zip(errors, shares, strict=True))


def advised(calibration, lookahead, compensated):
    """Return the speed and the lookahead that the Nav2 export leaves."""
    values = {'plugin': 'a::RegulatedPurePursuitController', 'use_rotate_to_heading': False}
    values |= {'desired_linear_vel': SPEED, 'lookahead_dist': lookahead}
    mine = parameters('controller_server', **{f'F.{key}': v for key, v in values.items()})
    text = nav2.export(Request(calibration, 'jazzy', MergeFile(mine, ''), False, compensated)).text
    keys = ('desired_linear_vel', 'lookahead_dist')
    return [float(re.search(rf'\.{key}: (.*)', text)[1]) for key in keys]


def check_robot(seed):
    """Check the stop and the advice. Return the path errors alone and compensated."""
    new, drifted = random_robot(seed)
    calibration, lookahead = calibrate(new), round(random.Random(seed).uniform(0.3, 0.6), 2)
    alone = follow(drifted, lookahead).error
    compensated = follow(drifted, lookahead, Compensator(calibration)).error
    if alone <= 0.1 and compensated > 1.2 * alone + 0.005:
        # A robot's faults can cancel the follower's own. Then one with none is no better.
        ideal = follow(replace(drifted, drives=(Drive(1, 0.04),) * 2), lookahead).error
        print(f'seed {seed}: {alone:.4f} m alone, {compensated:.4f} compensated, {ideal:.4f} ideal')
        assert compensated <= 1.2 * ideal + 0.005, seed

    speed, travel = stopping_distance(drifted, SPEED, Compensator(calibration))
    x = drifted.drives[0]
    same_speed, plain_travel = stopping_distance(drifted, speed / x.gain + x.deadzone)
    assert same_speed == pytest.approx(speed, abs=1e-4), seed
    assert travel <= plain_travel + 0.001, seed

    for compensator in (None, Compensator(calibration)):
        early, late = weaving(
            drifted, *advised(calibration, lookahead, bool(compensator)), compensator
        )
        assert late < max(early, 0.01), f'seed {seed}, compensated: {bool(compensator)}'
    return alone, compensated


def test_a_drifted_robot_follows_better_stops_as_soon_and_gets_a_stable_lookahead():
    alone, compensated = check_robot(0)
    assert compensated < alone


@pytest.mark.slow
@pytest.mark.parametrize('first', range(1000, 1500, 50))
def test_five_hundred_drifted_robots(first):
    alone, compensated = np.transpose([check_robot(seed) for seed in range(first, first + 50)])
    near = alone <= 0.1
    worse = np.count_nonzero(near & (compensated > 1.2 * alone + 0.005))
    ratios = (compensated / alone)[near].round(2).tolist()
    print(f'{near.sum()} within 0.1 m alone, {worse} worse; ratios {ratios}')
    assert np.median(ratios) < 0.7


def test_the_example_follows_better_compensated(capsys):
    runpy.run_path(str(ROOT / 'examples' / 'follow_path.py'), run_name='__main__')
    alone, compensated, predicted = map(float, re.findall(r'([\d.]+) mm', capsys.readouterr().out))
    assert max(predicted, compensated) < alone / 4
