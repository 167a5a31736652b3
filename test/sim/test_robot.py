import numpy as np
import pytest

import sysid_ros
from sysid_ros.settings import complete
from sysid_ros.sim.robot import SimulatedRobot


@pytest.mark.parametrize('rate', [4, 20, 100])
def test_at_any_rate_it_is_the_reference_robot(rate):
    robot, commands = SimulatedRobot(complete('calibrate', {})), np.random.default_rng(0)
    v, a = [0.0], commands.uniform(-1, 1, 4000)
    for step, command in enumerate(a):
        robot.command((command, 0, 0))
        for tick in range(1, rate // 4 + 1):
            odometry = robot.advance(step / 4 + tick / rate)
        v.append(odometry.twist[0])
    before, after = np.array(v[:-1]), np.array(v[1:])
    found = sysid_ros.fit_transitions(before, a, after, dt=0.25)
    assert (found.gain, found.drag) == pytest.approx((2.2, 3.4), rel=0.01)
    assert np.std(after - before - 0.25 * (2.2 * a - 3.4 * before)) == pytest.approx(0.05, rel=0.04)


def test_the_delay_and_the_pose_are_exact_and_a_differential_drive_ignores_y():
    given = {'sim_delay': 0.13, 'sim_process_noise': 0, 'sim_drive': 'differential'}
    settings = complete('calibrate', given | {'sim_steady_gain': 2, 'sim_time_constant': 0.5})
    robot = SimulatedRobot(settings)
    robot.command((1, 1, 0))
    assert robot.advance(0.12).twist == (0, 0, 0)
    odometry, risen = robot.advance(0.63), 1 - np.exp(-1)
    assert odometry.twist == pytest.approx((2 * risen, 0, 0))
    assert odometry.pose == pytest.approx((2 * 0.5 * (1 - risen), 0, 0))
