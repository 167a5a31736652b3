"""The plan that a user confirms names every axis on which the robot is moved."""

import numpy as np
import pytest
from bases import Base
from rig import drive, floor, slow

from sysid_ros.bases.planar import AXES
from sysid_ros.experiment.forecast import ASSUMED, AxisForecast, PrecisionForecast
from sysid_ros.experiment.information import DesignModel
from sysid_ros.experiment.plan import describe
from sysid_ros.messages import JOINT_STATE, LASER_SCAN


@pytest.mark.parametrize(
    ('given', 'traits', 'moved'),
    [
        ({'axes': 'x'}, {'reverse_limit': 0.1}, ['x', 'yaw']),
        slow({'axes': 'x', 'forward_only': True}, {}, ['x', 'yaw']),
        slow({'axes': 'yaw', 'radius': 0.3}, {'skid': 0.3}, ['x', 'yaw']),
        slow({'axes': 'y'}, {'veer': 0.2}, ['y']),
        slow({'axes': 'x,y'}, {'reverse_limit': 0.1}, ['x', 'y', 'yaw']),
    ],
)
def test_the_plan_names_the_axes_that_move(given, traits, moved):
    settings = floor(**given)
    used = np.array(drive(Base(axes=AXES, **traits), settings).commands).any(axis=0)
    assert [axis for axis, commanded in zip(AXES, used, strict=True) if commanded] == moved
    plan = ' '.join(describe(settings))
    assert [axis for axis in AXES if f' {axis} up to {settings.limit(axis):g} ' in plan] == moved


@pytest.mark.parametrize(('precision', 'short'), [(0.05, False), (0.04, True)])
def test_the_plan_calls_a_duration_too_short_only_if_the_widths_miss(precision, short):
    settings = floor(axes='x', precision=precision, duration=20)
    widths = AxisForecast(
        (0.023, 0.047), DesignModel(ASSUMED, 0.0, 0.02, 0.02), 'a robot', 'assumed'
    )
    plan = ' '.join(describe(settings, PrecisionForecast({('x',): widths}, 136.0)))
    assert ('too short' in plan) == short
    assert ('should use its whole duration' in plan) != short


UNCHECKED, UNGUARDED = 'wheel sizes will not be checked.', 'The scan does not stop the robot.'
SCAN, JOINTS = {'/scan': LASER_SCAN.name}, {'/joint_states': JOINT_STATE.name}


@pytest.mark.parametrize(
    ('given', 'sensors', 'text', 'warnings'),
    [
        ({}, {}, 'No lidar or IMU was found', [UNCHECKED]),
        ({}, JOINTS, 'It also records /joint_states. No lidar', [UNCHECKED]),
        ({'odometry': False}, {}, 'odometry is false', [UNCHECKED]),
        ({'reference_topic': 'mocap'}, JOINTS, 'records /joint_states and /mocap.', []),
        ({}, SCAN, 'set footprint_radius and scan_topic:=/scan.', [UNGUARDED]),
        ({'scan_topic': 'scan'}, SCAN, 'set footprint_radius.', [UNGUARDED]),
        ({'scan_topic': 'scan', 'footprint_radius': 0.2}, SCAN, 'It also records /scan.', []),
    ],
)
def test_the_plan_says_what_the_sensors_are_used_for(given, sensors, text, warnings):
    plan = ' '.join(describe(floor(**given), sensors=sensors))
    assert text in plan
    assert [one for one in (UNCHECKED, UNGUARDED) if one in plan] == warnings
