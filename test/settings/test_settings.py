from pathlib import Path

import pytest
from lab import ROOT

from sysid_ros import AxisModel, InputError
from sysid_ros.settings import SPECS, complete, gather, near_miss


def settings(command='calibrate', **given):
    return complete(command, gather(command, given))


def test_calibrate_defaults_to_the_built_in_robot_in_its_own_namespace():
    sim = settings()
    assert (sim.robot, sim.name, sim.axes, sim.shared) == ('sim', 'sim', ('x', 'y'), True)
    assert (sim.resolve(sim.cmd_topic), sim.clock_topic) == ('/sim/cmd_vel', '/sim/clock')
    assert (sim.max_speed, sim.nominal_gain, sim.nominal_drag) == (1, 3, 3)
    model = AxisModel(sim.sim_steady_gain, sim.sim_time_constant)
    assert (model.gain(0.25), model.drag(0.25)) == pytest.approx((2.2, 3.4))


def test_the_robot_in_the_room_has_its_own_store_and_errors_that_follow_its_wheels():
    room = settings(sim_room='true', wheel_radius='0.1', sim_right_radius='0.11')
    assert (room.name, room.namespace, room.axes) == ('sim_room', 'sim', ('x', 'yaw'))
    sizes = (room.sim_left_radius, room.sim_right_radius, room.sim_separation)
    assert sizes == pytest.approx((0.0976, 0.11, 1.06 * room.wheel_separation))
    assert settings('monitor', robot='sim', sim_room='true').axes == ('x', 'yaw')


def test_a_real_robot_gets_cautious_defaults():
    real = settings(robot='floor')
    assert (real.max_speed, real.max_turn_rate, real.radius, real.duration) == (0.2, 1, 1, 60)
    assert (real.name, real.axes, real.resolve(real.odom_topic)) == ('robot', ('x', 'yaw'), '/odom')
    assert settings('record').robot == 'floor'
    assert settings(robot='floor', namespace='/a/b/').name == 'a/b'


def test_a_robot_in_gazebo_keeps_off_a_real_robots_topics():
    ours = settings(robot='gazebo')
    assert (ours.name, ours.clock_topic, ours.use_sim_time) == ('gazebo', '/gazebo/clock', True)
    assert (ours.max_speed, ours.radius, ours.gui) == (0.5, 5, False)
    theirs = settings(robot='gazebo', world='room.sdf', cmd_topic='/cmd_vel')
    assert theirs.resolve(theirs.cmd_topic) == '/gazebo/cmd_vel'
    assert (theirs.max_speed, theirs.radius) == (0.2, 1)


def test_the_nominal_model_of_the_built_in_robot_is_restated_at_dt():
    fine = settings(dt='0.05')
    model = AxisModel.from_gain_drag(fine.nominal_gain, fine.nominal_drag, 0.05)
    assert (model.gain(0.25), model.drag(0.25)) == pytest.approx((3, 3))


def test_an_argument_beats_the_config_file_which_beats_the_default():
    config = Path(__file__).parent / 'samples' / 'format_1.yaml'
    mixed = settings(config=config, max_speed='0.1')
    assert (mixed.max_speed, mixed.radius, mixed.duration) == (0.1, 0.8, 60)
    assert (mixed.robot, mixed.name, mixed.axes) == ('floor', 'my_robot', ('x', 'yaw'))
    assert 'radius' not in gather('fit', {'config': config})
    assert settings(config=ROOT / 'config' / 'example.yaml').robot == 'floor'


def test_a_ros_parameter_file_is_a_config_and_its_paths_are_relative_to_it(tmp_path):
    (tmp_path / 'mine.yaml').touch()
    (tmp_path / 'c.yaml').write_text('/**:\n  ros__parameters: {script: mine.yaml, out: here}')
    read = settings(config=tmp_path / 'c.yaml')
    assert (read.script, read.out) == (str(tmp_path / 'mine.yaml'), str(tmp_path / 'here'))


@pytest.mark.parametrize(
    ('given', 'message'),
    [
        ({'max_sped': '0.05'}, 'Did you mean max_speed'),
        ({'max_speed': '0,1'}, 'decimal point'),
        ({'max_speed': 'nan'}, 'plain number'),
        ({'max_speed': True}, 'plain number'),
        ({'max_speed': '-1'}, 'from 0.01 to 20'),
        ({'stay': 'maybe'}, 'true or false'),
        ({'axes': 'x,w'}, 'some of x, y, yaw'),
        ({'seed': '1.5'}, 'whole number'),
        ({'cmd_topic': 'cmd_vel'}, 'add robot:=floor'),
        ({'namespace': '/'}, 'needs a namespace'),
        ({'robot': 'floor', 'odom_topic': 'a b'}, 'ROS name'),
        ({'robot': 'floor', 'sim_delay': '1'}, 'built-in robot'),
        ({'robot': 'floor', 'footprint_radius': '0.2'}, 'needs scan_topic'),
        ({'robot': 'floor', 'deadman_topic': 'joy'}, 'deadman_button go together'),
        ({'sim_gyro_bias': '0'}, 'Add sim_room:=true'),
        ({'sim_room': 'true', 'sim_drive': 'holonomic'}, 'Leave out sim_room, or sim_drive'),
        ({'robot': 'floor', 'applied_topic': '/cmd_vel'}, 'its own topic'),
        ({'robot': 'floor', 'shared': 'true'}, 'another unit'),
        ({'world': 'room.sdf'}, 'Add robot:=gazebo'),
        ({'robot': 'floor', 'gui': 'true'}, 'Add robot:=gazebo'),
        ({'robot': 'gazebo', 'namespace': '/'}, 'needs a namespace'),
        ({'robot': 'gazebo', 'applied_topic': 'out'}, 'bridges only'),
        ({'robot': 'gazebo', 'sim_delay': '1'}, 'built-in robot'),
        ({'nominal_gain': '3', 'nominal_drag': '5'}, 'must be under 1'),
        ({'sim_drive': 'differential', 'axes': 'y'}, 'cannot move along y'),
    ],
)
def test_a_bad_setting_is_refused_with_the_remedy(given, message):
    with pytest.raises(InputError, match=message):
        settings(**given)


@pytest.mark.parametrize(
    ('text', 'message'),
    [
        ('max_sped: 0.1', 'Did you mean max_speed'),
        ('max_speed: 0.1\nmax_speed: 1', 'given twice'),
        ('format: 2', 'Upgrade'),
        ('max_speed = 0.1', 'holds no settings'),
    ],
)
def test_a_bad_config_file_is_refused_by_name(tmp_path, text, message):
    (tmp_path / 'c.yaml').write_text(text)
    with pytest.raises(InputError, match=f'c.yaml.*{message}'):
        settings(config=tmp_path / 'c.yaml')


def test_near_misses_are_told_from_other_names():
    slips = ['max_sped', 'max_speeed', 'max-speed', 'Max_Speed', 'raduis', 'maxspeed']
    others = ['max_speed', 'max_speed_x', 'params_file', 'robots', 'namespaces', 'config2', 'map']
    assert [name for name in slips + others if near_miss(name)] == slips


def test_the_manual_lists_every_setting():
    manual = (ROOT / 'docs' / 'settings.md').read_text()
    assert [name for name in SPECS if f'`{name}`' not in manual] == []
