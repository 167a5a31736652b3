import numpy as np
import pytest
from rig import slow

import sysid_ros
from sysid_ros.settings import complete, gather
from sysid_ros.sim.robot import SimulatedRobot


@pytest.mark.parametrize('rate', [4, 20, slow(100)])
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


def built(**given):
    return SimulatedRobot(complete('calibrate', gather('calibrate', given)))


def velocities(robot, times, commands):
    seen = []
    for time, command in zip(times, commands, strict=True):
        seen.append(robot.advance(time).twist)
        robot.command((command, command, command))
    return np.array(seen).T


TIMES = np.arange(500) * 0.02
COMMANDS = np.repeat([0.05, 1, 0, -0.6, 0.8, 0.15, -1, -0.3, 0.02, 0], 50)


def test_each_axis_has_its_own_gain_lag_and_delay_and_an_unnamed_one_the_default():
    robot = built(
        sim_steady_gain='x=0.9, yaw=1.2',
        sim_time_constant={'x': 0.4, 'y': 0.2, 'yaw': 0.1},
        sim_delay='{yaw: 0.05, x: 0.13}',
        sim_process_noise=0,
    )
    models = [(0.9, 0.4, 0.13), (2.2 / 3.4, 0.2, 0), (1.2, 0.1, 0.05)]
    for seen, model in zip(velocities(robot, TIMES, COMMANDS), models, strict=True):
        assert seen == pytest.approx(sysid_ros.AxisModel(*model).simulate(TIMES, COMMANDS, TIMES))


@pytest.mark.parametrize(
    'effects',
    [
        {'deadband': 0.1, 'speed-limit': 0.5},
        {'deadzone': 0.1, 'accel-ramp': 0.8},
        {'accel-ramp': 0.8, 'brake-ramp': 1.5},
        {'brake-ramp': 1.5},
        {'friction': 0.1, 'speed-cap': 0.5},
        {'accel-limit': 0.8, 'brake-limit': 1.5},
        {'friction': 0.1, 'brake-limit': 1.0},
    ],
    ids='+'.join,
)
def test_an_effect_acts_as_in_the_model_and_only_on_its_axis(effects):
    given = {f'sim_{name.replace("-", "_")}': {'x': value} for name, value in effects.items()}
    robot = built(sim_steady_gain=0.9, sim_time_constant=0.2, sim_process_noise=0, **given)
    x, y, _ = velocities(robot, TIMES, COMMANDS)
    model = sysid_ros.AxisModel(0.9, 0.2, 0, effects)
    assert x == pytest.approx(model.simulate(TIMES, COMMANDS, TIMES), abs=0.002)
    assert y == pytest.approx(model.linear.simulate(TIMES, COMMANDS, TIMES))


@pytest.mark.parametrize('value', ['z=1', 'x=1,x=2', 'x=1,2', 'x=-1', 'x=', {}, [1, 2, 3], '0,5'])
def test_a_bad_value_by_axis_is_refused(value):
    with pytest.raises(sysid_ros.InputError, match=r'sim_delay is .* but must be'):
        built(sim_delay=value)
