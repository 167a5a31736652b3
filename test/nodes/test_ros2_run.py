"""The executables of `ros2 run`: parameters, remaps, /rosout, and the released names."""

import os
import re
import signal
import sys
import time
from pathlib import Path

import pytest
from lab import ROOT, alive, until
from released_graph import assert_released_graph

from sysid_ros import InputError

pytest.importorskip('rclpy', reason='rclpy is not installed')
from floor import DEADLINE, assert_stopped, start_driving
from geometry_msgs.msg import Twist
from rcl_interfaces.msg import Log

from sysid_ros.nodes.common.messages import latched
from sysid_ros.nodes.common.remaps import NODES
from sysid_ros.nodes.common.ros_arguments import read_settings, split_arguments

slow = pytest.mark.slow
INFO, ERROR = 20, 40
FLOOR = ('-p', 'robot:=floor', '-p', 'confirm:=true')


def test_the_watchdog_of_a_remapped_run_stops_the_remapped_topic(lab, tmp_path):
    params = tmp_path / 'params.yaml'
    params.write_text('/r1/calibrator: {ros__parameters: {max_speed: 0.11, confirm: true}}')
    rosout, unmapped = lab.listen(Log, '/rosout', latched(100)), lab.listen(Twist, '/r1/cmd_vel')
    remaps = ('-r', 'cmd_vel:=safe', '-r', '__ns:=/r1', '-r', '__node:=calibrator')
    run = lab.executable('calibrator', '--params-file', params, '-p', 'robot:=floor', *remaps)
    base = lab.robot('--namespace=r1', '--cmd-topic=safe')
    start_driving(lab, run, base, '/r1/sysid/start')
    moment = time.time()
    os.kill(run.nodes()['calibrator'], signal.SIGKILL)
    assert_stopped(base, run, moment, 'the watchdog stopped the robot')
    assert unmapped == []
    for text, node, level in (
        ('x up to 0.11 m/s', 'calibrator', INFO),
        ('Aborted: The calibrator died', 'watchdog', ERROR),
    ):
        logged = until(lambda text=text: [one for one in rosout if text in one.msg], text)
        assert [(one.name, one.level) for one in logged] == [(f'r1.sysid.{node}', level)]
        assert run.output.count(text) == 1


@pytest.mark.parametrize('name', ['SIGKILL', pytest.param('SIGSTOP', marks=slow)])
def test_losing_the_ros2_command_stops_the_robot(lab, name):
    """Like `ros2 run`, the shell passes no signal on."""
    calibrator = (sys.executable, ROOT / 'libexec' / 'calibrator', '--ros-args', *FLOOR)
    run, base = lab.start('sh', '-c', '"$@"; exit', 'sh', *calibrator), lab.robot()
    run.says('Waiting for')
    assert_released_graph(
        lab,
        '',
        nodes='calibrator recorder watchdog',
        topics='parameters estimate status events diagnostics',
        services='start stop',
    )
    start_driving(lab, run, base)
    nodes, moment = run.nodes(), time.time()
    run.process.send_signal(signal.Signals[name])
    until(lambda: not any(map(alive, nodes.values())), 'every node to exit')
    assert len(nodes) == 3
    assert 0 <= base.stopped_after(moment) < DEADLINE
    until(lambda: 'Aborted: Interrupted by SIGHUP' in run.output, 'the reason')


@slow
def test_a_watchdog_that_is_started_by_hand_outlasts_the_runs_own(lab):
    spare, base = lab.executable('watchdog'), lab.robot()
    spare.says('Guarding the next run in /sysid')
    run = lab.executable('calibrator', *FLOOR)
    start_driving(lab, run, base)
    moment = time.time()
    for node in ('calibrator', 'watchdog'):
        os.kill(run.nodes()[node], signal.SIGKILL)
    assert_stopped(base, spare, moment, 'the watchdog stopped the robot')


@pytest.mark.parametrize('node', NODES)
def test_ctrl_c_while_an_executable_starts_prints_no_traceback(lab, node):
    run = lab.executable(node)
    maps = Path(f'/proc/{run.process.pid}/maps')
    until(lambda: re.search('yaml|numpy', maps.read_text()) or run.output, 'the imports')
    run.process.send_signal(signal.SIGINT)
    run.wait()
    assert 'Traceback' not in run.output


@pytest.mark.parametrize('how', ['executable', pytest.param('module', marks=slow)])
def test_a_remap_that_conflicts_with_a_setting_is_refused(lab, how):
    words = ('-p', 'robot:=floor', '-p', 'cmd_topic:=nav', '-r', 'cmd_vel:=safe')
    if how == 'module':
        run = lab.start(sys.executable, '-m', 'sysid_ros.nodes.recorder', '--ros-args', *words)
    else:
        run = lab.executable('calibrator', *words)
    assert run.wait() == 2
    assert 'cmd_topic is /nav. Give only one of the two.' in run.output


BLOCKED = """
from sysid_ros.nodes.common.process import run_node

def work(process):
    for _ in range(100):
        process.console.note('x' * 10_000)
    process.spin_for(0.1)
    return 7

raise SystemExit(run_node('monitor', work, 'monitor'))
"""


def test_a_terminal_that_nobody_reads_does_not_hold_up_the_node(lab):
    reader, writer = os.pipe()
    with os.fdopen(reader), os.fdopen(writer, 'w') as full:
        assert lab.start(sys.executable, '-c', BLOCKED, stdout=full, stderr=full).wait() == 7


@pytest.fixture
def settings_from(lab, tmp_path, monkeypatch):
    monkeypatch.setenv('ROS_DOMAIN_ID', str(lab.domain))

    def read(words, params=''):
        file = tmp_path / 'params.yaml'
        file.write_text(params.replace('[', '{ros__parameters: {').replace(']', '}}'))
        argv = [str(file) if word == 'FILE' else word for word in words.split()]
        before = dict(os.environ)
        given = read_settings('calibrator', 'calibrate', split_arguments(argv), {})
        assert os.environ == before
        return given

    return read


@pytest.mark.parametrize(
    ('words', 'params', 'speed'),
    [
        ('', '/**: [max_speed: 0.1, max_disk: 1GB]', 0.1),
        ('', '/**: [max_speed: 0.3]\ncalibrator: [max_speed: 0.1]', 0.1),
        ('', '/**: [max_speed: 0.3]\n/sim/sysid/calibrator: [max_speed: 0.1]', 0.1),
        ('-p robot:=floor -r __ns:=/r1', '/r1/sysid/calibrator: [max_speed: 0.1]', 0.1),
        ('-r __ns:=/r1', '/r1/calibrator: [max_speed: 0.1]\n/r2/calibrator: [max_speed: 9]', 0.1),
        ('-p max_speed:=1', '/**/calibrator: [max_speed: 0.1]', 1.0),
        ('', '/**: [use_sim_time: false]', None),
    ],
)
def test_a_parameter_file_may_name_the_node_either_way(settings_from, words, params, speed):
    given = settings_from(f'--ros-args --params-file FILE {words}', params)
    assert given.get('max_speed') == speed


@pytest.mark.parametrize(
    ('words', 'params', 'remedy'),
    [
        ('--ros-args --params-file FILE', 'calibrater: [max_speed: 0.1]', 'sets nothing for /sim'),
        ('--ros-args --params-file FILE', 'max_speed: 0.1', 'ROS cannot read'),
        ('--ros-args --params-file /no/such.yaml', '', 'ROS cannot read'),
        ('--ros-args -p max_speed', '', 'ROS cannot read'),
        ('--ros-args -p max_sped:=0.1', '', 'Did you mean max_speed'),
        ('--ros-args -p max_disk:=1GB', '', 'a setting of record and monitor'),
        ('--max-speed 0.1', '', 'Give settings as --ros-args -p'),
        ('-p max_speed:=0.1', '', 'Give settings as --ros-args -p'),
        ('robot:=floor', '', 'robot is a parameter. Put -p before it'),
    ],
)
def test_a_setting_that_ros_would_pass_over_is_refused(settings_from, words, params, remedy):
    with pytest.raises(InputError, match=remedy):
        settings_from(words, params)
