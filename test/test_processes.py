"""The description behind the launch files and the commands. This needs no ROS."""

import json

import pytest

from sysid_ros import InputError
from sysid_ros.nodes.common.remaps import apply_remaps
from sysid_ros.processes import describe, launch_arguments
from sysid_ros.settings import complete, gather


def settings_in(process):
    options = dict(word.split('=', 1) for word in process.argv if word.startswith('--'))
    command = options['--command']
    return complete(command, gather(command, json.loads(options['--settings'])))


@pytest.mark.parametrize(
    ('command', 'arguments', 'names'),
    [
        ('calibrate', {}, ['calibrator', 'recorder', 'simulator']),
        ('calibrate', {'robot': 'floor'}, ['calibrator', 'recorder', 'watchdog']),
        ('record', {}, ['recorder']),
        ('record', {'robot': 'sim'}, ['recorder', 'simulator']),
    ],
)
def test_each_command_runs_its_nodes_with_the_same_settings(command, arguments, names, ros_home):
    processes = describe(command, arguments)
    assert [process.name for process in processes] == names
    assert [process.name for process in processes if process.leads] == names[:1]
    assert all(process.name in process.argv[2] for process in processes)
    (settings,) = {settings_in(process) for process in processes}
    assert settings.out.startswith(str(ros_home / 'sysid' / settings.name))
    assert not (ros_home / 'sysid' / settings.name).exists()


def test_a_bring_ups_own_world_and_gui_count_only_when_we_start_gazebo():
    theirs = {'world': 'warehouse.sdf', 'gui': 'true'}
    for robot, kept in (('floor', {}), ('gazebo', theirs)):
        arguments = launch_arguments('calibrate', {'robot': robot, **theirs}, included=True)
        assert arguments == {'robot': robot, **kept}


def test_text_reaches_the_nodes_as_it_was_typed():
    name = '$(id) "a": \'b\' ;--ros-args'
    assert settings_in(describe('calibrate', {'name': name})[0]).name == name


def test_the_callers_defaults_yield_to_the_config_file(tmp_path):
    (tmp_path / 'c.yaml').write_text('stay: false')
    assert settings_in(describe('calibrate', {}, {'stay': True})[0]).stay
    configured = describe('calibrate', {'config': tmp_path / 'c.yaml'}, {'stay': True})
    assert not settings_in(configured[0]).stay


@pytest.mark.parametrize('included', [False, True])
def test_a_misspelt_launch_argument_is_refused(included):
    arguments = launch_arguments('calibrate', {'max_sped': '0.05', 'seed': ''}, included=included)
    with pytest.raises(InputError, match='Did you mean max_speed'):
        describe('calibrate', arguments)


def test_only_an_including_file_may_have_arguments_of_its_own():
    theirs = {'params_file': 'nav2.yaml', 'max_speed': '0.1', 'launch-prefix': 'nice'}
    assert launch_arguments('calibrate', theirs, included=True) == {'max_speed': '0.1'}
    with pytest.raises(InputError, match='params_file'):
        describe('calibrate', launch_arguments('calibrate', theirs, included=False))


@pytest.mark.parametrize(
    ('given', 'namespace'),
    [
        ({'robot': 'floor'}, 'r1'),
        ({'robot': 'floor', 'namespace': 'r1'}, 'r1'),
        ({'robot': 'floor', 'namespace': 'base'}, 'r1/base'),
        ({'robot': 'floor', 'namespace': '/other'}, 'other'),
        ({}, 'r1/sim'),
        ({'namespace': 'r1'}, 'r1/sim'),
    ],
)
def test_a_pushed_namespace_is_followed_but_the_built_in_robot_keeps_apart(given, namespace):
    arguments = launch_arguments('calibrate', given | {'ros_namespace': '/r1'}, included=True)
    assert settings_in(describe('calibrate', arguments)[0]).namespace == namespace


FLOOR = {'robot': 'floor'}


def rules(text):
    return [tuple(word.split(':=')) for word in text.split()]


@pytest.mark.parametrize(
    ('given', 'remaps', 'topics'),
    [
        ({}, 'cmd_vel:=safe', '/safe /odom'),
        ({}, 'cmd_vel:=safe __ns:=/r1 __ns:=/r2', '/r1/safe /r1/odom'),
        ({'namespace': 'r1'}, 'calibrator:/r1/odom:=/wheels __ns:=/r1', '/r1/cmd_vel /wheels'),
        ({'namespace': 'r1'}, '/cmd_vel:=/safe __ns:=/', '/r1/cmd_vel /r1/odom'),
        ({}, 'rostopic://cmd_vel:=safe', '/safe /odom'),
        ({}, 'cmd_vel:=first cmd_vel:=second first:=third', '/first /odom'),
        ({}, 'cmd_vel:=/cmd_vel cmd_vel:=second', '/cmd_vel /odom'),
        ({'cmd_topic': 'safe'}, 'cmd_vel:=safe /tf:=tf /diagnostics:=own', '/safe /odom'),
        ({'cmd_topic': 'nav', 'applied_topic': 'cmd_vel'}, 'cmd_vel:=out', '/nav /odom /out'),
        ({'reference_topic': 'imu'}, 'imu:=/imu/data scan:=/front', '/cmd_vel /odom /imu/data'),
        ({}, 'smoother:cmd_vel:=safe rosservice://odom:=reset other:__ns:=/r1', '/cmd_vel /odom'),
        ({'robot': 'sim'}, 'cmd_vel:=/cmd_vel_nav', '/sim/cmd_vel /sim/odom'),
    ],
)
def test_a_bring_ups_remaps_become_the_settings_of_every_node(given, remaps, topics):
    processes = describe('calibrate', FLOOR | given, remaps=rules(remaps))
    assert [' '.join(settings_in(one).topics().values()) for one in processes] == [topics] * 3


@pytest.mark.parametrize(
    ('given', 'remaps', 'remedy'),
    [
        ({'cmd_topic': 'nav'}, 'cmd_vel:=safe', 'cmd_topic is /nav. Give only one of the two'),
        ({'namespace': 'r2'}, '__ns:=/r1', 'namespace is /r2. Give only one of the two'),
        ({}, 'watchdog:cmd_vel:=safe', 'Leave out `watchdog:`'),
        ({}, 'recorder:__ns:=/r1', 'Leave out `recorder:`'),
        ({}, 'cmd_vel:=~/safe', 'it sets cmd_topic, which must be a ROS name'),
        ({}, 'cmd_vel:=odom', 'cmd_topic and odom_topic are both odom'),
        ({}, '**/cmd_vel:=safe', 'no wildcards'),
        ({'namespace': 'r1'}, 'parameters:=model', '/r1/sysid/parameters keeps its name'),
        ({}, 'rosservice://~/stop:=halt', '/sysid/stop keeps its name'),
        ({'use_sim_time': 'true'}, '/clock:=/time', 'Publish the clock on /clock'),
    ],
)
def test_a_remap_that_cannot_become_a_setting_is_refused(given, remaps, remedy):
    with pytest.raises(InputError, match=remedy):
        describe('calibrate', FLOOR | given, remaps=rules(remaps))


@pytest.mark.parametrize(
    ('given', 'remaps', 'remedy'),
    [
        ({}, 'cmd_vel:=safe', 'To use your own robot, set robot:=floor'),
        (FLOOR, '__node:=mine', 'Keep the name calibrator'),
        (FLOOR, '/diagnostics:=own', '/diagnostics keeps its name'),
        (FLOOR, 'max_speed:=slow', 'max_speed is a parameter. Put -p before it'),
    ],
)
def test_a_remap_that_is_meant_for_us_is_never_passed_over(given, remaps, remedy):
    assert apply_remaps('calibrate', given, rules(remaps), 'calibrator', inherited=True) == given
    with pytest.raises(InputError, match=remedy):
        apply_remaps('calibrate', given, rules(remaps), 'calibrator')
