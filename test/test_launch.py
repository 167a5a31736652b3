"""The launch files, through the real `ros2 launch`."""

import os
import shutil
import signal
import time

import pytest
from lab import ROOT, alive, until

pytest.importorskip('launch_ros', reason='launch_ros is not installed: source a ROS 2 to run these')
if not shutil.which('ros2'):
    pytest.skip('the ros2 command is not installed', allow_module_level=True)

CALIBRATE = ROOT / 'launch' / 'calibrate.launch.py'
BRING_UP = f"""
from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, ExecuteProcess, IncludeLaunchDescription
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch_ros.actions import PushRosNamespace

def generate_launch_description():
    return LaunchDescription([
        DeclareLaunchArgument('params_file', default_value='nav2.yaml'),
        DeclareLaunchArgument('use_sim_time', default_value='false'),
        ExecuteProcess(cmd=['sleep', '300'], name='their_node'),
        PushRosNamespace('fleet'),
        IncludeLaunchDescription(
            PythonLaunchDescriptionSource({str(CALIBRATE)!r}),
            launch_arguments={{'duration': '15', 'stay': 'false'}}.items(),
        ),
    ])
"""


def test_launch_calibrates_and_the_ros2_tools_see_the_result(lab):
    launch = lab.start('ros2', 'launch', CALIBRATE)
    launch.says('stays published')
    assert 'Verdict: pass' in launch.output
    assert 'warn' not in launch.output.lower()

    def parameter():
        get = lab.start('ros2', 'param', 'get', '--no-daemon', '/sim/sysid/calibrator', 'x.drag')
        return get.wait() == 0 and get.stdout

    assert float(until(parameter, 'ros2 param').split()[-1]) == pytest.approx(3.4, rel=0.03)
    topic = ('/sim/sysid/parameters', 'rcl_interfaces/msg/ParameterEvent')
    qos = ('--qos-durability=transient_local', '--qos-reliability=reliable')
    echo = lab.start('ros2', 'topic', 'echo', '--no-daemon', '--once', *qos, *topic)
    assert echo.wait() == 0
    assert 'name: x.gain' in echo.stdout
    launch.process.send_signal(signal.SIGINT)
    assert launch.wait() == 0


def test_a_misspelt_argument_stops_the_launch(lab):
    launch = lab.start('ros2', 'launch', CALIBRATE, 'max_sped:=0.05')
    assert launch.wait() != 0
    assert 'Did you mean max_speed?' in launch.output
    assert 'process started' not in launch.output


def test_a_bring_up_can_include_it_and_outlives_it(lab, tmp_path):
    (tmp_path / 'calibrate.launch.py').write_text(BRING_UP)
    launch = lab.start('ros2', 'launch', tmp_path / 'calibrate.launch.py')
    launch.says('Published on /fleet/sim/sysid/parameters')
    until(lambda: launch.output.count('finished cleanly') == 3, 'our nodes to end')
    assert launch.process.poll() is None
    launch.process.send_signal(signal.SIGINT)
    launch.wait()


@pytest.mark.parametrize('name', ['SIGINT', 'SIGKILL'])
def test_a_signal_to_the_whole_launch_stops_the_robot(lab, name):
    base = lab.robot()
    launch = lab.start('ros2', 'launch', CALIBRATE, 'robot:=floor')
    base.moving()
    nodes, moment = launch.nodes(), time.time()
    os.killpg(launch.process.pid, signal.Signals[name])
    until(lambda: not any(map(alive, nodes.values())), 'every node to exit')
    assert base.stopped_after(moment) < 0.5


def test_the_record_file_records(lab, tmp_path):
    lab.robot()
    record = ROOT / 'launch' / 'record.launch.py'
    launch = lab.start('ros2', 'launch', record, f'out:={tmp_path / "run"}', 'duration:=10')
    assert launch.wait() == 0
    assert f'To calibrate from them: sysid fit {tmp_path / "run" / "bag"}' in launch.output
