"""The launch files, through the real `ros2 launch`."""

import json
import os
import shutil
import signal
import sys
import time

import pytest
from exports import axis, robot
from lab import ROOT, alive, until

from sysid_ros.store.files import save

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


def remapping_bring_up(folder):
    text = BRING_UP.replace('PushRosNamespace', 'SetRemap').replace("'fleet'", "'cmd_vel', 'safe'")
    (folder / 'remap.launch.py').write_text(text)
    return folder / 'remap.launch.py'


def test_a_bring_ups_remap_of_the_commands_reaches_the_watchdog(lab, tmp_path):
    base = lab.robot('--cmd-topic=safe')
    launch = lab.start('ros2', 'launch', remapping_bring_up(tmp_path), 'robot:=floor')
    base.moving()
    moment = time.time()
    os.kill(launch.nodes()['calibrator'], signal.SIGKILL)
    launch.says('the watchdog stopped the robot')
    launch.process.send_signal(signal.SIGINT)
    launch.wait()
    assert base.stopped_after(moment) < 0.5


def test_a_bring_ups_remap_that_conflicts_with_a_setting_is_refused(lab, tmp_path):
    words = ('robot:=floor', 'cmd_topic:=nav')
    launch = lab.start('ros2', 'launch', remapping_bring_up(tmp_path), *words)
    assert launch.wait() != 0
    assert 'cmd_topic is /nav. Give only one of the two.' in launch.output
    assert 'calibrator' not in launch.output


def test_a_colcon_build_gives_the_launch_files_and_the_ros2_command(lab, tmp_path):
    if not shutil.which('colcon'):
        pytest.skip('colcon is not installed')
    litter = shutil.ignore_patterns('.*', '__pycache__', '*.egg-info', 'build', 'install', 'log')
    shutil.copytree(ROOT, tmp_path / 'src' / 'sysid_ros', ignore=litter)
    paths = lab.environment['PYTHONPATH'].split(os.pathsep)
    lab.environment['PYTHONPATH'] = os.pathsep.join(path for path in paths if path != str(ROOT))
    build = lab.start('colcon', 'build', cwd=tmp_path)
    assert build.wait() == 0, build.output

    def installed(*words):
        return lab.start('sh', '-c', '. install/setup.sh && exec "$@"', 'sh', *words, cwd=tmp_path)

    where = installed(sys.executable, '-c', 'import sysid_ros; print(sysid_ros.__file__)')
    assert where.wait() == 0
    assert where.stdout.startswith(str(tmp_path / 'install'))

    launch = installed(
        'ros2', 'launch', 'sysid_ros', 'calibrate.launch.py', 'stay:=false', 'out:=run'
    )
    assert launch.wait() == 0
    assert 'Verdict: pass' in launch.output
    unknown = installed('ros2', 'launch', 'sysid_ros', 'calibrate.launch.py', 'colour:=red')
    assert unknown.wait() != 0
    assert "'colour'" in unknown.output

    run = installed('ros2', 'run', 'sysid_ros', 'calibrator', '--ros-args', '-p', 'dry_run:=true')
    assert run.wait() == 0, run.output
    assert 'all checks passed' in run.output

    fit = installed('ros2', 'sysid', 'fit', 'run/bag', '--json', 'dt:=0.25')
    assert fit.wait() == 0, fit.output
    assert json.loads(fit.stdout)['axes']['x']['drag']['value'] == pytest.approx(3.4, rel=0.03)
    wrong = installed('ros2', 'sysid', 'calibrate', '--max-sped', '1')
    assert wrong.wait() == 2
    assert 'Did you mean max_speed?' in wrong.output
    manual = installed('ros2', 'sysid', 'calibrate', '--help')
    assert manual.wait() == 0
    assert 'usage: ros2 sysid calibrate' in manual.stdout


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
    assert f'sysid fit {tmp_path / "run" / "bag"}' in launch.output


def test_the_monitor_file_publishes_the_stored_calibration(lab):
    assert lab.sysid('calibrate', 'duration:=15').wait() == 0
    launch = lab.start('ros2', 'launch', ROOT / 'launch' / 'monitor.launch.py', 'robot:=sim')
    launch.says('revision 1 is published')
    setting = ('ros2', 'param', 'set', '--no-daemon', '/sim/sysid/simulator', 'load', '2.0')
    until(
        lambda: (done := lab.start(*setting)).wait() == 0 and 'success' in done.stdout, 'the load'
    )
    accept = lab.start('ros2', 'service', 'call', '/sim/sysid/accept', 'std_srvs/srv/Trigger')
    accept.says('There is no candidate')
    launch.process.send_signal(signal.SIGINT)
    assert launch.wait() == 0


def test_the_compensate_file_compensates_and_a_killed_launch_stops_the_robot(lab, tmp_path):
    save(robot(x=axis(0.9, 0.35, 0.1)), tmp_path / 'calibration.yaml')
    file, base = ROOT / 'launch' / 'compensate.launch.py', lab.robot('--cmd-topic=wheels')
    launch = lab.start('ros2', 'launch', file, f'calibration:={tmp_path}', 'cmd_topic:=wheels')
    lab.start(
        'ros2',
        'topic',
        'pub',
        '-r20',
        '/cmd_vel_wanted',
        'geometry_msgs/msg/Twist',
        '{linear: {x: 0.3}}',
    )
    launch.says('steady gain 0.90 to 1')
    base.moving()
    moment = time.time()
    os.killpg(launch.process.pid, signal.SIGKILL)
    until(lambda: not any(base.commands()[-1]['command']), 'a zero')
    assert base.stopped_after(moment) < 0.5
