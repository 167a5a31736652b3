"""Live commands as plain clients of a real Fast DDS Discovery Server on loopback."""

import json
import shutil
import signal
import socket
import sys
from pathlib import Path

import pytest
from lab import ROOT, until

import sysid_ros
from sysid_ros.store.robot import RobotStore

pytest.importorskip('rclpy', reason='rclpy is not installed')
from floor import assert_aborted
from rclpy.utilities import get_rmw_implementation_identifier

if not get_rmw_implementation_identifier().startswith('rmw_fastrtps'):
    pytest.skip('the middleware is not Fast DDS', allow_module_level=True)

slow = pytest.mark.slow
VARIABLE = 'FASTRTPS_DEFAULT_PROFILES_FILE'  # every version reads this one
PREFIX = '44.53.00.5f.45.50.52.4f.53.49.4d.41'  # the GUID prefix of the server with id 0
PROFILE = """<?xml version="1.0" encoding="UTF-8"?>
<profiles xmlns="http://www.eprosima.com">
  <transport_descriptors><transport_descriptor>
    <transport_id>udp</transport_id><type>UDPv4</type>
    <interfaceWhiteList><address>127.0.0.1</address></interfaceWhiteList>
  </transport_descriptor></transport_descriptors>
  <participant profile_name="mine" is_default_profile="true"><rtps>
    <userTransports><transport_id>udp</transport_id></userTransports>
    <useBuiltinTransports>false</useBuiltinTransports>
    {}
  </rtps></participant>
</profiles>
"""
SERVER = """<prefix>{prefix}</prefix><builtin>
  <discovery_config><discoveryProtocol>SERVER</discoveryProtocol></discovery_config>
  <metatrafficUnicastLocatorList>{locator}</metatrafficUnicastLocatorList>
</builtin>"""
CLIENT = """<builtin><discovery_config>
  <discoveryProtocol>CLIENT</discoveryProtocol>
  <discoveryServersList>{}</discoveryServersList>
</discovery_config></builtin>"""
REMOTE_SERVER = """<RemoteServer prefix="{prefix}">
  <metatrafficUnicastLocatorList>{locator}</metatrafficUnicastLocatorList>
</RemoteServer>"""
IDLE_NODE = "import rclpy; rclpy.init(); n = rclpy.create_node('s'); print('ready'); rclpy.spin(n)"
SUBSCRIBER = """
import rclpy, sysid_ros
rclpy.init()
node = rclpy.create_node('planner')
client = sysid_ros.Client(node)
while not client.calibration:
    rclpy.spin_once(node, timeout_sec=0.1)
print('revision', client.calibration.revision)
"""


def use_server(lab, monkeypatch, how):
    """Start a server, and make each later process of the lab a plain client. Return the server."""
    with socket.socket(type=socket.SOCK_DGRAM) as free:
        free.bind(('127.0.0.1', 0))
        port = free.getsockname()[1]
    locator = f'<locator><udpv4><address>127.0.0.1</address><port>{port}</port></udpv4></locator>'
    address = {'prefix': PREFIX, 'locator': locator}
    server_file, client_file = lab.folder / 'server.xml', lab.folder / 'client.xml'
    server_file.write_text(PROFILE.format(SERVER.format(**address)))
    # The profiles keep every process on loopback. A TurtleBot 4 sets ROS_SUPER_CLIENT like this.
    lab.environment.pop('ROS_LOCALHOST_ONLY', None)
    lab.environment |= {'ROS_AUTOMATIC_DISCOVERY_RANGE': 'SUBNET', 'ROS_SUPER_CLIENT': 'False'}
    lab.environment[VARIABLE] = str(server_file)
    server = lab.start(sys.executable, '-u', '-c', IDLE_NODE)
    server.says('ready')

    version_3 = '/libfastdds.so' in Path(f'/proc/{server.process.pid}/maps').read_text()
    variable = 'FASTDDS_DEFAULT_PROFILES_FILE' if version_3 and how != 'old profile' else VARIABLE
    del lab.environment[VARIABLE]
    if how == 'folder':
        monkeypatch.chdir(lab.folder)
        client_file = lab.folder / f'DEFAULT_{variable.partition("_")[0]}_PROFILES.xml'
    else:
        lab.environment[variable] = str(client_file)
    if how == 'variable':
        lab.environment['ROS_DISCOVERY_SERVER'] = f'127.0.0.1:{port};'
        client_file.write_text(PROFILE.format(''))
    else:
        servers = locator if version_3 else REMOTE_SERVER.format(**address)
        client_file.write_text(PROFILE.format(CLIENT.format(servers)))
    return server


@pytest.fixture(params=['variable', 'profile'])
def server(request, lab, monkeypatch):
    return use_server(lab, monkeypatch, request.param)


@pytest.mark.parametrize(
    'how',
    ['variable', *(pytest.param(h, marks=slow) for h in ('profile', 'old profile', 'folder'))],
)
def test_the_robot_is_found(lab, monkeypatch, how):
    use_server(lab, monkeypatch, how)
    lab.robot()
    profiles = {path: path.read_bytes() for path in lab.folder.glob('*.xml')}
    run = lab.sysid('calibrate', 'robot:=floor', '--dry-run')
    assert run.wait() == 0, run.output
    assert 'Commands go to /base (Twist) on /cmd_vel' in run.output
    assert 'XMLPARSER' not in run.output
    assert {path: path.read_bytes() for path in profiles} == profiles


@slow
def test_a_robot_is_calibrated_and_a_plain_client_gets_the_result(lab, server, tmp_path):
    base = lab.robot()
    run = lab.sysid('calibrate', 'robot:=floor', 'axes:=x', '--stay', '--out', tmp_path / 'run')
    run.says('stays published')
    assert sysid_ros.load(tmp_path / 'run').axes['x'].accepted
    assert not any(base.commands()[-1]['command'])
    lab.start(sys.executable, '-c', SUBSCRIBER).says('revision 1')


@slow
def test_a_robot_is_recorded_and_monitored(lab, server, tmp_path):
    base = lab.robot('--stamped')
    recorder = lab.sysid('record', '--out', tmp_path / 'run')
    lab.sysid('monitor')
    lab.fixture('driver', '/cmd_vel')
    lab.start(sys.executable, '-c', SUBSCRIBER).says('revision 1')
    learned = RobotStore('robot', simulated=False).current().axes['x']
    assert learned.steady_gain.value == pytest.approx(0.9, rel=0.1)
    recorder.process.send_signal(signal.SIGINT)
    assert recorder.wait() == 0, recorder.output
    recorded = int(recorder.stdout.partition('Recorded ')[2].split()[0])
    assert 0 < recorded <= len(base.commands())


@slow
def test_a_node_that_is_started_by_hand_finds_the_robot(lab, server, tmp_path):
    lab.robot()
    words = ('--ros-args', '-p', f'out:={tmp_path / "run"}')
    recorder = lab.start(sys.executable, '-m', 'sysid_ros.nodes.recorder', *words)
    until((tmp_path / 'run' / 'bag').exists, 'the recorder to subscribe')
    assert 'XMLPARSER' not in recorder.output


@slow
def test_a_launch_file_finds_the_robot(lab, server):
    if not shutil.which('ros2'):
        pytest.skip('the ros2 command is not installed')
    lab.robot()
    file = ROOT / 'launch' / 'calibrate.launch.py'
    lab.start('ros2', 'launch', file, 'robot:=floor', 'dry_run:=true').says('all checks passed')


@slow
def test_a_mux_and_another_driver_are_still_refused(lab, server):
    base, mux = lab.robot(), lab.fixture('mux')
    assert_aborted(lab.sysid('calibrate', 'robot:=floor'), 'the output of the mux /twist_mux')
    assert base.commands() == []
    mux.end()
    lab.robot('--stamped', '--namespace=r2')
    lab.fixture('driver', '/r2/cmd_vel')
    run = lab.sysid('calibrate', 'robot:=floor', 'namespace:=r2')
    assert_aborted(run, 'Another node is commanding /r2/cmd_vel')


@slow
def test_a_simulated_run_sends_a_real_robot_nothing(lab, server):
    apart = lab.robot('--stamped')
    run = lab.sysid('calibrate', 'duration:=20', '--json')
    assert run.wait() == 0, run.output
    assert json.loads(run.stdout)['source'] == 'sim'
    # A plain client would never hear of this odometry, on a topic that we do not use.
    within = lab.robot('--stamped', '--namespace=r1', '--odom-topic=wheels/odom')
    run = lab.sysid('calibrate', 'namespace:=r1')
    assert_aborted(run, '/r1/base publishes odometry on /r1/wheels/odom')
    assert apart.commands() == within.commands() == []


@slow
@pytest.mark.parametrize('words', ['calibrate robot:=floor', 'calibrate', 'record'])
def test_a_server_that_is_down_is_named(lab, monkeypatch, words):
    use_server(lab, monkeypatch, 'variable').end()
    address = lab.environment['ROS_DISCOVERY_SERVER']
    lab.sysid(*words.split()).says(f'Discovery Server in ROS_DISCOVERY_SERVER={address}')


@slow
def test_a_client_profile_that_cannot_be_replaced_is_refused(lab, monkeypatch):
    use_server(lab, monkeypatch, 'folder')
    lab.environment[VARIABLE] = str(ROOT / 'config' / 'loopback.xml')
    run = lab.sysid('record')
    assert run.wait() == 2
    assert 'Change CLIENT to SUPER_CLIENT' in run.output
