"""The odometry of real robots, from public logs."""

import numpy as np
import pytest

import sysid_ros


def end_error(path, odometry):
    """Dead-reckon a whole run from its first pose, and return the distance from its last."""
    _, first, second, x, y, yaw = np.loadtxt(path, delimiter=',', skiprows=1).T
    if odometry.base == 'tricycle':
        rolled = np.diff(first) * odometry.radius.value
        angle = second[1:] + odometry.steering_offset.value
        travel, turns = rolled * np.cos(angle), rolled * np.sin(angle) / odometry.wheelbase.value
    else:
        left = np.diff(first) * odometry.left_radius.value
        right = np.diff(second) * odometry.right_radius.value
        travel, turns = (left + right) / 2, (right - left) / odometry.separation.value
    moved = np.sum(travel * np.exp(1j * (yaw[0] + np.cumsum(turns) - turns / 2)))
    return abs(moved - complex(x[-1] - x[0], y[-1] - y[0]))


@pytest.mark.parametrize(
    ('base', 'runs', 'most'),
    [
        ('differential', 'circle_*', 0.044),  # OptiOdom's own worst; the nominal sizes give 0.165
        ('differential', '[cs]*', 0.04),
        ('tricycle', '[cs]*', 0.06),
    ],
)
def test_optiodoms_free_run_is_dead_reckoned_from_its_other_runs(data, base, runs, most):
    folder = data / 'odometry' / 'optiodom' / base
    odometry = sysid_ros.fit(sysid_ros.read_log(*sorted(folder.glob(runs))), base=base).odometry
    print(error := end_error(folder / 'free_1.csv', odometry))
    assert error <= most


def test_the_turtlebots_held_out_scans_get_sharper(data):
    log = sysid_ros.read_log(*(data / 'robots' / 'turtlebot3').glob('rosbag2*'))
    result = sysid_ros.fit(sysid_ros.Log((), sensors=log.sensors))
    scan, odometry = result.sensors.scan, result.odometry
    assert scan.error_after < 0.85 * scan.error_before
    assert odometry.drift_after < odometry.drift_before
    # Its data sheet has the lidar at -0.032 m, and wheels of 0.033 m. Its heading is its gyro's.
    assert (scan.x.value, scan.y.value) == pytest.approx((-0.032, 0), abs=0.015)
    assert odometry.left_radius.value == pytest.approx(0.033, rel=0.03)
    assert odometry.gyro_heading
