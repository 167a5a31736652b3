"""The intervals where scans or wheels mislead. With `-rP` it prints docs/odometry.md's figures."""

from dataclasses import replace

import numpy as np
import pytest
from room_logs import SCANS, SENSORS, Tally, calibrate
from rooms import Truth, drive

HARD = {
    'corridor': {'room': 'corridor'},
    'round': {'room': 'round'},
    'open': {'room': 'open'},
    'people': {'room': 'people'},
    'glass': {'room': 'glass'},
    'slip': {'slip': 0.005, 'skids': 4},
    'straight': {'driving': 'straight'},
}


@pytest.mark.slow
@pytest.mark.parametrize('case', HARD)
def test_intervals_hold_in_hard_conditions(case):
    tally = Tally()
    for seed in range(200):
        # A gyro that nothing checks is taken to be right to 1 %, as one standard deviation.
        scale = np.random.default_rng([seed, 3]).normal(1, 0.01)
        truth = replace(Truth.drawn(seed), gyro_scale=scale)
        tracks = SCANS if seed % 2 else SENSORS
        tally.add(calibrate(drive(seed, truth, seconds=40, **HARD[case]).only(*tracks)), truth)
    print(f'{tally}\nall: {tally.overall:.1%}')
    assert 0.9 <= tally.overall <= 0.99
