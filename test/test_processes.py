"""The description behind the launch files and the commands. This needs no ROS."""

import json

import pytest

from sysid_ros import InputError
from sysid_ros.nodes.common.remaps import remaps_in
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


@pytest.mark.parametrize(
    ('words', 'remedy'),
    [
        ('-r cmd_vel:=safe', 'leave us on /r1/cmd_vel. Set cmd_topic:=safe instead'),
        ('--remap calibrator:/r1/odom:=/wheels', 'Set odom_topic:=/wheels instead'),
        ('rostopic://cmd_vel:=safe', 'Set cmd_topic:=safe instead'),
        ('-r parameters:=model', 'leave us on /r1/sysid/parameters'),
    ],
)
def test_a_remap_of_our_topics_is_refused(words, remedy):
    remaps = remaps_in(['node', '--ros-args', *words.split()])
    with pytest.raises(InputError, match=remedy):
        describe('calibrate', {'robot': 'floor', 'namespace': 'r1'}, remaps=remaps)


def test_a_remap_that_changes_nothing_for_us_is_let_be():
    words = '--ros-args -r /tf:=tf -r odom:=/r1/odom -r cmd_vel:=safe -r __ns:=/r1 -p start:=1'
    remaps = remaps_in(['node', *words.split()])
    assert len(remaps) == 4
    for given in ({'robot': 'floor', 'cmd_topic': 'safe'}, {'robot': 'sim'}):
        assert describe('calibrate', given | {'namespace': 'r1'}, remaps=remaps)
