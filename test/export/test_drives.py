"""Exports for cars, mecanum bases and skid bases."""

import math
from dataclasses import replace

import pytest
from car_logs import drive
from cars import Car
from exports import axis, export, flat, merge, near, odometry, parameters, robot, sensed

from sysid_ros import fit
from sysid_ros.settings import complete, gather

VESC = {
    'speed_to_erpm_gain': 4614.0,
    'steering_angle_to_servo_gain': -1.2,
    'steering_angle_to_servo_offset': 0.53,
    'servo_min': 0.15,
    'servo_max': 0.85,
}


def fitted(car, by_twist=False, **arguments):
    arguments = {'wheelbase': 0.33, 'structure': 'offset'} | arguments
    return fit(drive(car, 25).log(by_twist=by_twist), **arguments)


@pytest.fixture(scope='module')
def racecar():
    return fitted(Car(steering_gain=0.85))


def merged(folder, calibration, target, node, values, distro='jazzy'):
    return flat(merge(folder, calibration, target, distro, parameters(node, **values)))


def test_a_racecar_with_the_merged_vesc_file_steers_as_commanded(racecar, tmp_path):
    new = merged(tmp_path, racecar, 'vesc', '/**', VESC)
    for angle in (-0.3, 0.0, 0.3):
        servo = new['steering_angle_to_servo_gain'] * angle + new['steering_angle_to_servo_offset']
        assert 0.85 * (servo - 0.53) / -1.2 + 0.04 == pytest.approx(angle, abs=0.002)
    assert new['speed_to_erpm_gain'] == 4614.0  # which only an outside measure can check


def test_without_a_file_the_vesc_export_says_what_to_change(racecar, tmp_path, capsys):
    export(tmp_path, racecar, 'vesc')
    assert 'divide steering_angle_to_servo_gain by 0.8' in capsys.readouterr().err
    export(tmp_path, robot(x=axis()), 'vesc', status=2)
    assert 'is for a car' in capsys.readouterr().err


def test_odometry_that_repeats_the_command_corrects_nothing(tmp_path, capsys):
    blind = fitted(Car(reports_command=True, driver_wheelbase=0.25), structure='first-order')
    assert merged(tmp_path, blind, 'vesc', '/**', VESC) == VESC
    assert 'Record an IMU' in capsys.readouterr().err


@pytest.mark.parametrize('radius', ['rear_wheels_radius', 'traction_wheel_radius'])
def test_a_steering_controller_gets_the_true_wheelbase_and_radius(tmp_path, capsys, radius):
    result = fitted(Car(wheelbase=0.4), by_twist=True)
    larger = {'speed_ratio': near(1.03), 'turn_ratio': near(1.03)}  # as a radius makes them
    measured = replace(result.odometry, sources=('/scan',), **larger)
    values = {'wheelbase': 0.33, radius: 0.05, 'steering_joints_names': ['left', 'right']}
    new = merged(tmp_path, replace(result, odometry=measured), 'ros2_control', 'drive', values)
    assert new['wheelbase'] == pytest.approx(0.4, rel=0.01)
    assert new[radius] == pytest.approx(0.0515)
    assert 'subtract 0.04' in capsys.readouterr().err
    alone = flat(export(tmp_path, result, 'ros2_control'))
    assert alone == {'wheelbase': pytest.approx(0.4, rel=0.01)}


def test_nav2s_turning_radius_is_raised_to_the_lock_and_never_lowered(racecar, tmp_path):
    locked = fitted(Car(lock=0.2), structure='offset+speed-limit')
    key, true = 'GridBased.minimum_turning_radius', 0.33 / math.tan(0.2 - 0.04)

    def radius(calibration, present):
        values = {'GridBased.plugin': 'nav2_smac_planner::SmacPlannerHybrid', key: present}
        return merged(tmp_path, calibration, 'nav2', 'planner_server', values)[key]

    assert true <= radius(locked, 0.4) < 1.05 * true
    assert radius(locked, 3.0) == 3.0
    assert radius(racecar, 0.4) == 0.4  # it never met its lock


@pytest.mark.parametrize(
    ('distro', 'model'), [('jazzy', 'AckermannConstraints'), ('lyrical', 'ackermann')]
)
def test_a_file_of_its_own_has_the_tightest_turn_that_was_driven(racecar, tmp_path, distro, model):
    values = flat(export(tmp_path, racecar, 'nav2', '--distro', distro))
    assert values[f'FollowPath.{model}.min_turning_r'] > 0.33 / math.tan(0.85 * 0.3 - 0.04)


def test_a_cars_twin_is_a_car(racecar, tmp_path):
    twin = complete('calibrate', gather('calibrate', {'config': export(tmp_path, racecar, 'sim')}))
    assert (twin.sim_drive, twin.axes) == ('ackermann', ('x', 'steer'))
    assert twin.sim_steering_offset == pytest.approx(0.04, abs=0.001)


def test_a_mecanum_controller_gets_its_radius_and_its_arm(tmp_path, capsys):
    section = odometry(1.03, 0.95, base='mecanum', side_ratio=near(0.92), xy_coupling=near(0.02))
    keys = ('kinematics.wheels_radius', 'kinematics.sum_of_robot_center_projection_on_X_Y_axis')
    values = dict(zip(keys, (0.05, 0.3), strict=True))
    new = merged(tmp_path, sensed(section), 'ros2_control', 'drive', values)
    assert [new[key] for key in keys] == pytest.approx([0.0515, 0.3 * 1.03 / 0.95], rel=1e-4)
    assert new['twist_covariance_diagonal'][1] > new['twist_covariance_diagonal'][0]
    said = capsys.readouterr().err
    assert 'moves sideways 0.893 times' in said
    assert 'coupling of x and y' in said


@pytest.mark.parametrize(
    ('spot', 'arcs', 'multiplier'), [(0.7, 0.8, 1 / 0.8), (0.85, 0.8, 1 / 0.85), (0.9, 1.1, None)]
)
def test_a_skid_bases_multiplier_makes_neither_spins_nor_arcs_worse(
    tmp_path, spot, arcs, multiplier
):
    section = odometry(turn=spot, base='skid', arc_turn_ratio=near(arcs), arc_radius=0.5)
    values = {'left_wheel_names': ['a', 'b'], 'wheel_separation': 0.4}
    new = merged(tmp_path, sensed(section), 'ros2_control', 'drive', values)
    assert new.get('wheel_separation_multiplier') == (
        multiplier and pytest.approx(multiplier, 1e-4)
    )


def test_a_holonomic_robot_with_no_mecanum_controller_still_gets_its_limits(tmp_path):
    result = replace(robot(x=axis(speed_limit=0.3), y=axis()), base='mecanum')
    assert 'linear.x.max_velocity' in flat(export(tmp_path, result, 'ros2_control'))
