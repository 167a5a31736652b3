"""Mecanum and skid bases against motion capture: each error that only such a drive has."""

from collections import defaultdict

import numpy as np
import pytest
from scipy.signal import lfilter
from slow_variants import seeds

from sysid_ros import Log, fit
from sysid_ros.data.sensor_log import JointTrack, PoseTrack, SensorLog

STEP, SECONDS = 0.02, 60
TIMES = np.arange(1, SECONDS / STEP + 1) * STEP
RADIUS, ARM, SEPARATION = 0.05, 0.3, 0.4  # the driver's; the arm is half of length plus width


def steps(rng, kinds):
    """Return the odometry's travel ahead, to the left and round in each step, shape (3, n)."""
    levels = rng.choice(kinds, 200) * rng.uniform(0.5, 1, (200, 3)) * rng.choice([-1, 1], (200, 3))
    held = np.repeat(levels * [0.3, 0.3, 1.0], rng.integers(30, 90, 200), axis=0)[: len(TIMES)]
    return STEP * lfilter([0.1], [1, -0.9], held, axis=0).T


def poses(ahead, left, turns):
    headings = np.cumsum(turns)
    places = np.cumsum((ahead + 1j * left) * np.exp(1j * (headings - turns / 2)))
    return np.column_stack([places.real, places.imag, np.angle(np.exp(1j * headings))])


def calibrate(rng, reported, true, joints=None, **arguments):
    true = true + 0.0005 * np.sqrt(np.abs(true).sum(axis=0)) * rng.normal(size=true.shape)
    marker = poses(*true) + rng.normal(0, 0.001, (len(TIMES), 3))
    log = SensorLog(
        odometry=PoseTrack(name='/odom', times=TIMES, poses=poses(*reported)),
        reference=PoseTrack(name='/mocap', times=TIMES, poses=marker),
        joints=joints and JointTrack(name='/joint_states', times=TIMES, angles=joints),
    )
    return fit(Log((), sensors=(log,)), **arguments)


def mecanum(seed):
    """Four unequal wheels, whose rollers slip sideways. Return the result and the true values."""
    rng = np.random.default_rng(seed)
    reported = steps(rng, [(1, 0, 0), (0, 1, 0), (0, 0, 1), (1, 1, 0.5)])
    wheels = np.array([[1, -1, -ARM], [1, 1, ARM], [1, 1, -ARM], [1, -1, ARM]])
    matrix = np.linalg.pinv(wheels) @ np.diag(1.03 + rng.uniform(-0.02, 0.02, 4)) @ wheels
    matrix[1, 1] *= 0.9
    matrix[2] /= 1.06
    true = {
        'speed_ratio': matrix[0, 0],
        'side_ratio': matrix[1, 1],
        'turn_ratio': matrix[2, 2],
        'veer': matrix[2, 0],
        'side_veer': matrix[2, 1],
        'xy_coupling': matrix[1, 0],
    }
    return calibrate(rng, reported, matrix @ reported), true


def skid(seed):
    """Its effective separation falls from 1.5 times the driver's, as the turn's radius grows."""
    rng = np.random.default_rng(seed)
    reported = ahead, _, turns = steps(rng, [(1, 0, 0), (0, 0, 1), (1, 0, 0.5)])

    def separation(radius):
        return SEPARATION * (1.2 + 0.3 / (1 + radius / 0.4))

    true = (
        ahead,
        0 * ahead,
        turns * SEPARATION / separation(np.abs(ahead) / (np.abs(turns) + 1e-12)),
    )
    sides = {
        side: np.cumsum(ahead + sign * turns * SEPARATION / 2) / RADIUS
        for side, sign in (('left', -1), ('right', 1))
    }
    joints = {
        f'{end}_{side}': angles for end in ('front', 'rear') for side, angles in sides.items()
    }
    return calibrate(rng, reported, np.array(true), joints), separation


@seeds(1, 200)
def test_a_mecanum_bases_scales_and_couplings_are_found(count):
    held = defaultdict(list)
    for seed in range(count):
        result, true = mecanum(seed)
        assert (result.base, result.odometry.verdict) == ('mecanum', 'warn')
        for key, value in true.items():
            found = getattr(result.odometry, key)
            assert found.value == pytest.approx(value, abs=0.003), key
            held[key].append(found.low <= value <= found.high)
    print(shares := {key: float(np.mean(one)) for key, one in held.items()})
    assert count == 1 or min(shares.values()) >= 0.9


@seeds(1, 50)
def test_a_skid_bases_separation_is_found_on_the_spot_and_on_arcs(count):
    for seed in range(count):
        result, separation = skid(seed)
        found = result.odometry
        assert result.base == 'skid'  # by its four wheels
        assert found.separation.value == pytest.approx(separation(0), rel=0.01)
        radius = found.arc_radius * found.arc_turn_ratio.value  # as the odometry has it
        assert found.arc_separation.value == pytest.approx(separation(radius), rel=0.01)
        assert found.drift_after < found.drift_before / 10


def test_a_skid_base_that_only_spins_has_no_separation_on_arcs():
    rng = np.random.default_rng(0)
    reported = np.zeros((3, len(TIMES)))
    reported[0, :1500], reported[2, 1500:] = steps(rng, [(1, 0, 1)])[::2, :1500]
    found = calibrate(rng, reported, reported * [[1], [1], [0.7]], base='skid').odometry
    assert (found.base, found.arc_turn_ratio) == ('skid', None)
    assert found.turn_ratio.value == pytest.approx(0.7, abs=0.005)
