"""Calibrations in real Gazebo, held against the physics of the world file."""

import json
import os
import sys
from pathlib import Path

import pytest
from gazebo_lab import WORLD, derive, processes_of, variant

from sysid_ros.sim.installation import bindings

STAND_IN = Path(__file__).parent / 'stand_in'


def calibrate(lab, *words):
    run = lab.sysid('calibrate', '--json', 'robot:=gazebo', *words, cwd=lab.folder)
    assert run.wait(600) == 0, run.output
    assert processes_of(lab) == {}
    return json.loads(run.stdout), run.output


def found(result, axis):
    return tuple(result['axes'][axis][name]['value'] for name in ('steady_gain', 'time_constant'))


def test_the_robot_is_found_as_its_world_says_and_a_heavier_one_moves_as_predicted(gazebo):
    result, _ = calibrate(gazebo, 'duration:=30')
    assert (result['source'], result['name']) == ('gazebo', 'gazebo')
    # Its mass is behind the axle, so it truly turns less on the reverse arcs that this run drives.
    warned = {
        (name, check['name'])
        for name, axis in result['axes'].items()
        for check in axis['checks']
        if check['verdict'] != 'pass'
    }
    assert warned <= {('yaw', 'combinations')}
    for axis, (gain, lag) in derive(WORLD).items():
        assert found(result, axis) == (pytest.approx(gain, 0.01), pytest.approx(lag, 0.05))

    changes = {"link[@name='chassis']//mass": 40, 'topic': 'a/go', 'plugin[2]/odom_topic': 'a/seen'}
    world = variant(gazebo.folder / 'my world; $(id).sdf', changes)
    topics = ('cmd_topic:=/a/go', 'odom_topic:=a/seen')
    heavy, _ = calibrate(gazebo, f'world:={world}', *topics, 'axes:=x', 'duration:=20')
    gain, lag = derive(world)['x']
    assert found(heavy, 'x') == (pytest.approx(gain, 0.01), pytest.approx(lag, 0.05))
    predicted = lag - derive(WORLD)['x'][1]
    assert predicted > 0.3
    assert found(heavy, 'x')[1] - found(result, 'x')[1] == pytest.approx(predicted, 0.05)


def install_bridge(lab, script):
    if not bindings():
        pytest.skip("gz-transport's Python bindings are not installed")
    program = lab.folder / 'ros' / 'lib' / 'ros_gz_bridge' / 'parameter_bridge'
    program.parent.mkdir(parents=True)
    program.write_text(f'#!/bin/sh\n{script}\n')
    program.chmod(0o755)
    for name, first in (('AMENT_PREFIX_PATH', lab.folder / 'ros'), ('PYTHONPATH', STAND_IN)):
        rest = lab.environment.get(name)
        lab.environment[name] = os.pathsep.join(filter(None, (str(first), rest)))


def test_ros_gz_bridge_is_preferred_and_a_stand_in_for_it_gives_the_same_robot(gazebo):
    install_bridge(gazebo, f'exec "{sys.executable}" "{STAND_IN}/parameter_bridge.py" "$@"')
    world = variant(gazebo.folder / 'fast.sdf', {'odom_publish_frequency': 250})
    result, output = calibrate(gazebo, f'world:={world}', 'axes:=x', 'duration:=12')
    assert 'Gazebo is up, through ros_gz_bridge.' in output
    assert 'at 50 Hz' in output
    assert found(result, 'x') == pytest.approx(derive(world)['x'], 0.05)


def test_a_broken_ros_gz_bridge_yields_to_the_bindings(gazebo):
    install_bridge(gazebo, 'echo "libgz-transport is missing"; exit 127')
    _, output = calibrate(gazebo, 'dry_run:=true')
    assert 'Cannot use ros_gz_bridge: it exited. libgz-transport is missing.' in output
    assert 'through the Python bindings' in output
    assert 'all checks passed' in output
