"""Wheel sizes and covariances from the `odometry` section, against a drive's own kinematics."""

from dataclasses import replace

import numpy as np
import pytest
from exports import (
    about,
    axis,
    export,
    flat,
    merge,
    near,
    odometry,
    parameters,
    sensed,
    undetermined,
)

from sysid_ros.export.interface import Request
from sysid_ros.export.merge_file import MergeFile
from sysid_ros.export.parameter_file import ParameterFile
from sysid_ros.export.ros2_control import export as to_ros2_control
from sysid_ros.motion.wheels import RADII, SEPARATION
from sysid_ros.verdict import Verdict

KEYS = (*RADII, SEPARATION)
NOMINAL = np.array([0.05, 0.05, 0.3])


def drive(multipliers=(1.0, 1.0, 1.0), **more):
    values = {'wheel_radius': 0.05, 'wheel_separation': 0.3}
    return parameters('base', **values | dict(zip(KEYS, multipliers, strict=True)) | more)


def merged(calibration, text):
    """The file's new text and its values, without the command's reading and writing."""
    text = to_ros2_control(Request(calibration, 'jazzy', MergeFile(text, 'mine'))).text
    return text, ParameterFile(text, 'mine').nodes['base',]


def multipliers(values):
    return [values.get(key, 1.0) for key in KEYS]


def kinematics(sizes):
    """The distance and the turn for one radian of each wheel."""
    left, right, separation = sizes
    return np.array([[left / 2, right / 2], [-left / separation, right / separation]])


def ratios(true, driver):
    """The true distance and turn when the odometry goes 1 m straight, or turns 1 rad."""
    (speed, _), (veer, turn) = kinematics(true) @ np.linalg.inv(kinematics(driver))
    return np.array([speed, turn, veer])


def measured(true, driver, **more):
    names = ('left_radius', 'right_radius', 'separation')
    sizes = {name: about(float(size), 1e-5) for name, size in zip(names, true, strict=True)}
    return odometry(*(near(float(one), 1e-5) for one in ratios(true, driver)), **sizes | more)


@pytest.mark.parametrize('from_angles', [False, True])
def test_the_merged_multipliers_give_the_true_wheels_from_any_start(from_angles):
    random = np.random.default_rng(0)
    for _ in range(12):
        true, during, other = (random.uniform(0.95, 1.05, 3) for _ in range(3))
        section = measured(NOMINAL * true, NOMINAL * during, from_wheel_angles=from_angles)
        text, values = merged(sensed(section), drive(other if from_angles else during))
        assert multipliers(values) == pytest.approx(true, abs=2e-4)
        later = replace(sensed(section), created='2027-01-01T00:00:00Z')
        assert merged(later, text)[0] == text
        if from_angles:
            unmarked = text[: text.index('#')]
            assert merged(later, unmarked)[0] == unmarked


def test_no_true_value_within_the_intervals_drives_a_straight_or_a_spin_worse():
    random, written = np.random.default_rng(1), set()
    for _ in range(80):
        true = NOMINAL * random.uniform(0.94, 1.06, 3)
        before = ratios(true, NOMINAL)
        halves = random.choice([0.002, 0.02, 0.1], 3) * [1, 1, 3]
        found = map(near, map(float, before + halves * random.uniform(-1, 1, 3)), halves.tolist())
        factors = multipliers(merged(sensed(odometry(*found)), drive())[1])
        # Both odometries are compared on the same motions of the wheels.
        moves = np.linalg.inv(kinematics(NOMINAL))
        old, new = (
            abs((kinematics(sizes) - kinematics(true)) @ moves)[[0, 1, 1], [0, 1, 0]]
            for sizes in (NOMINAL, NOMINAL * factors)
        )
        assert np.all(new <= old + 4e-4)
        written.add(tuple(new < old - 1e-3))
    assert len(written) == 8


def test_the_results_own_separation_takes_out_the_veer_without_a_file(tmp_path, capsys):
    true = NOMINAL * [0.98, 1.01, 1.06]
    values = flat(export(tmp_path, sensed(measured(true, NOMINAL)), 'ros2_control'))
    assert multipliers(values) == pytest.approx(true / NOMINAL, abs=1e-4)
    assert 'right radius 0.05050 m' in capsys.readouterr().err
    values = flat(export(tmp_path, sensed(odometry(1.03, 1.0, 0.04)), 'ros2_control'))
    assert multipliers(values) == [1.03] * 3
    err = capsys.readouterr().err
    assert 'multiply the left radius by 1.0300' in err
    assert 'k is 0.0200 times the separation' in err


def test_a_heading_from_a_gyro_leaves_the_turning_as_it_is(tmp_path, capsys):
    section = odometry(near(0.975, 0.005), 1.02, -0.011, gyro_heading=True, from_wheel_angles=True)
    values = flat(export(tmp_path, sensed(section), 'ros2_control'))
    assert multipliers(values) == [0.975] * 3
    assert values['twist_covariance_diagonal'][5] > 0.01
    assert 'scaled with the radii' in capsys.readouterr().err
    true = NOMINAL * [0.97, 0.98, 1.1]
    section = replace(measured(true, NOMINAL), gyro_heading=True, from_wheel_angles=True)
    section = replace(section, turn_ratio=near(1.0), veer=near(0.0))
    assert multipliers(merged(sensed(section), drive())[1]) == pytest.approx(true / NOMINAL)


def test_wheel_angles_alone_need_the_drivers_file(tmp_path, capsys):
    section = measured(NOMINAL * 1.04, NOMINAL, from_wheel_angles=True)
    calibration = sensed(replace(section, speed_ratio=None, turn_ratio=None, veer=None))
    assert multipliers(flat(export(tmp_path, calibration, 'ros2_control'))) == [1] * 3
    assert 'Use --merge with a file that holds wheel_radius' in capsys.readouterr().err
    assert multipliers(merged(calibration, drive())[1]) == [1.04] * 3


def test_a_gear_ratio_falls_back_to_the_ratios_and_another_robots_file_is_kept(tmp_path, capsys):
    section = measured(NOMINAL * 1.04, NOMINAL, from_wheel_angles=True)
    geared = replace(section, left_radius=about(0.002), right_radius=about(0.002))
    out = merge(tmp_path, sensed(geared), 'ros2_control', 'jazzy', drive())
    assert multipliers(flat(out)) == [1.04] * 3
    assert 'geared motor' in capsys.readouterr().err
    other = drive(wheel_separation=0.6)
    assert merge(tmp_path, sensed(section), 'ros2_control', 'jazzy', other).read_text() == other
    assert "Check that it is this robot's file" in capsys.readouterr().err


@pytest.mark.parametrize(
    ('calibration', 'words'),
    [
        (sensed(odometry(1.004, 0.996, 0.004)), 'too small to matter'),
        (sensed(odometry(near(1.05, 0.04))), '1.0500 (1.0100 to 1.0900) is not corrected'),
        (sensed(odometry(turn=undetermined(1.1))), 'not determined'),
        (sensed(odometry(veer=2.0)), 'too much for unequal wheels'),
        (sensed(odometry(1.05, -1.0)), 'the wrong way'),
        (sensed(odometry(0.5, 0.5)), 'calibrate with commands'),
        (sensed(odometry(0.5), x=axis(2.0)), 'no wheel size explains'),
        (sensed(odometry(1.05, base='mecanum')), 'multiply the speed by 1.0500'),
        (sensed(odometry(1.05, verdict=Verdict.FAIL), x=axis()), 'odometry failed'),
    ],
)
def test_a_correction_that_might_not_help_is_left_with_a_reason(
    tmp_path, capsys, calibration, words
):
    out = merge(tmp_path, calibration, 'ros2_control', 'jazzy', drive(), '--explain')
    assert multipliers(flat(out)) == [1] * 3
    assert words in capsys.readouterr().err


def test_a_large_factor_is_written_where_the_commands_or_the_wheel_angles_bear_it_out():
    skidding = sensed(odometry(turn=0.625), yaw=axis())
    assert multipliers(merged(skidding, drive())[1]) == [1, 1, 1.6]
    skidding = sensed(measured(NOMINAL * [1, 1, 1.6], NOMINAL, from_wheel_angles=True))
    assert multipliers(merged(skidding, drive())[1]) == [1, 1, 1.6]


def test_the_section_takes_the_place_of_the_wheel_factors_unless_it_failed():
    factors = dict.fromkeys(RADII, about(1.1))
    for verdict, expected in ((Verdict.WARN, [1, 1, 1]), (Verdict.FAIL, [1.1, 1.1, 1])):
        both = replace(sensed(odometry(verdict=verdict), x=axis()), wheel_factors=factors)
        assert multipliers(merged(both, drive())[1]) == expected


def test_covariances_hold_the_noise_and_the_error_that_is_left():
    def twist(section, text):
        return merged(sensed(section), text)[1].get('twist_covariance_diagonal')

    text, values = merged(sensed(odometry(1.1)), drive())
    assert values['twist_covariance_diagonal'] == [0.00013, 0.00013, 1, 1, 1, 0.0013]
    assert values['pose_covariance_diagonal'] == [0.0033, 0.0033, 1, 1, 1, 0.033]
    assert merged(sensed(odometry(twist_variance_x=about(1.5e-4))), text)[0] == text
    fixed = drive(('$(var left)', 1.0, 1.0))
    assert multipliers(merged(sensed(odometry(1.1)), fixed)[1]) == ['$(var left)', 1, 1]
    assert twist(odometry(1.1), fixed)[0] == pytest.approx(1.2e-4 + 0.0505**2, rel=0.05)
    assert twist(odometry(near(1.0, 0), twist_variance_x=near(0.0, 0)), drive())[0] == 1e-6
    assert twist(odometry(twist_variance_x=undetermined(1e-4)), drive()) is None
    mine = drive(twist_covariance_diagonal=[0.5, 0, 1000, 0, 0, 0.5])
    assert twist(odometry(), mine) == [0.00013, 0.00013, 1000, 1, 1, 0.0013]
    assert twist(odometry(leans_on_wheels=True), mine) == [0.5, 0.00013, 1000, 1, 1, 0.5]
    assert twist(odometry(), drive(twist_covariance_diagonal=[0.1])) == [0.1]


@pytest.mark.parametrize('ratio', [1.02, None])
def test_a_tricycle_gets_its_sizes_and_a_note_on_its_steering(tmp_path, capsys, ratio):
    sizes = {'radius': about(0.102, 0.001), 'wheelbase': about(0.51, 0.001)}
    section = odometry(ratio, ratio and 1.0, None, base='tricycle', **sizes)
    calibration = sensed(replace(section, steering_offset=near(0.02), from_wheel_angles=not ratio))
    mine = parameters('trike', traction_joint_name='wheel', wheel_radius=0.1, wheelbase=0.5)
    for out in (
        export(tmp_path, calibration, 'ros2_control'),
        merge(tmp_path, calibration, 'ros2_control', 'humble', mine),
    ):
        assert (flat(out)['wheel_radius'], flat(out)['wheelbase']) == (0.102, 0.51)
    assert capsys.readouterr().err.count('add 0.0200 rad to the angle that is read') == 2
    merge(tmp_path, calibration, 'ros2_control', 'humble', drive(), status=2)
