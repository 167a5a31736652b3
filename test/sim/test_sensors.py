"""The built-in robot's room and sensors, against the geometry that its settings describe."""

import math

import numpy as np
import pytest

from sysid_ros.settings import complete, gather
from sysid_ros.sim.robot import SimulatedRobot
from sysid_ros.sim.room import Room
from sysid_ros.sim.sensors import SimulatedSensors

ANGLES = np.radians(np.arange(-180.0, 180.0))


def drive(twist, seconds, **given):
    """Return a robot that follows its command at once, its sensors, and their readings."""
    exact = {'sim_steady_gain': 1, 'sim_time_constant': 0.001, 'sim_process_noise': 0}
    settings = complete('calibrate', gather('calibrate', {'sim_room': True} | exact | given))
    robot = SimulatedRobot(settings)
    sensors, readings = SimulatedSensors(settings, robot), []
    robot.command(twist)
    for step in range(round(seconds * settings.sim_rate) + 1):
        robot.advance(step / settings.sim_rate)
        readings.append(sensors.read())
    return robot, sensors, readings


def test_the_room_is_closed_and_leaves_its_circle_clear():
    room = Room(2.0)
    ranges = room.ranges(np.zeros(360, complex), ANGLES)
    assert 2.0 < ranges.min() < ranges.max() < room.diagonal
    # The walls are 6 m by 4.8 m, turned by 0.2 rad about (0.2, 0.1).
    across = 0.2 + np.array([math.pi, -math.pi / 2])
    assert room.ranges(np.full(2, 0.2 + 0.1j), across) == pytest.approx([3.0, 2.4])
    assert room.ranges(np.array([50 + 0j]), np.zeros(1)) == [math.inf]


def test_the_odometry_has_the_nominal_wheels_and_the_pose_the_true_ones():
    sizes = {'sim_left_radius': 0.09, 'sim_right_radius': 0.11, 'sim_separation': 0.5}
    robot, sensors, readings = drive((0.3, 0, 0), 4, wheel_radius=0.1, **sizes)
    assert robot.pose == pytest.approx([1.2, 0, 0], abs=1e-3)
    assert readings[-1].wheel_angles == pytest.approx((12, 12), rel=1e-3)
    assert readings[-1].wheel_rates == pytest.approx((3, 3))
    assert sensors.heading == pytest.approx(12 * 0.02 / 0.5, rel=1e-3)
    assert sensors.position == pytest.approx(2.5j * (1 - np.exp(0.48j)), abs=1e-3)


@pytest.mark.parametrize('turn', [0.0, 1.0])
def test_the_gyro_reads_the_true_rate_with_its_bias_and_scale(turn):
    _, _, readings = drive((0, 0, turn), 4)
    true = turn * (0.976 + 0.994) / 2 / 1.06
    rates = [one.turn_rate for one in readings[1:]]
    assert np.mean(rates) == pytest.approx(1.02 * true + 0.01, abs=5e-4)
    assert np.std(rates) == pytest.approx(0.002, rel=0.2)


@pytest.mark.parametrize('rate', [50, 7])
def test_each_beam_is_measured_at_its_own_time_from_the_true_mount(rate):
    true = {'sim_left_radius': 0.05, 'sim_right_radius': 0.05, 'sim_separation': 0.3}
    _, sensors, readings = drive((0.2, 0, 1.0), 2, sim_rate=rate, **true)
    sweeps = [sweep for one in readings for sweep in one.sweeps]
    assert [sweep.stamp for sweep in sweeps[:19]] == pytest.approx(0.12 + 0.1 * np.arange(19))
    errors = []
    for stamp, ranges in sweeps:
        heading = stamp - 0.12 + np.arange(360) / 3600 - 0.001
        origins = 0.2j + (0.124 - 0.018j - 0.2j) * np.exp(1j * heading)
        errors += list(ranges - sensors.room.ranges(origins, heading + 0.04 + ANGLES))
    assert np.percentile(np.abs(errors), [68.3, 95.4]) == pytest.approx([0.01, 0.02], rel=0.05)


def test_the_seed_fixes_the_noise():
    first, again, other = (drive((0, 0, 0), 0.1, seed=seed)[2][-1] for seed in (1, 1, 2))
    assert first.turn_rate == again.turn_rate != other.turn_rate
    assert list(first.sweeps[0].ranges) == list(again.sweeps[0].ranges)
