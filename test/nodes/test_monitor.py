"""The monitor over real DDS, beside the built-in robot and somebody who drives it."""

import signal
import sys
from dataclasses import replace

import pytest
from everyday import Cart
from lab import until
from released_graph import assert_released_graph

import sysid_ros
from sysid_ros.store.robot import RobotStore

pytest.importorskip('rclpy', reason='rclpy is not installed')
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rcl_interfaces.msg import ParameterEvent
from rcl_interfaces.srv import GetParameters, SetParameters
from rclpy.parameter import Parameter
from std_srvs.srv import Trigger

from sysid_ros.nodes.common.messages import latched

ROBOT = ('sim_steady_gain:=1', 'sim_time_constant:=0.35', 'sim_delay:=0.1')
NOISE = ('sim_process_noise:=0', 'sim_sensor_noise:=0.02')


def store(name, *, simulated):
    result = Cart().calibration(structure='first-order')
    return RobotStore(name, simulated=simulated).accept(replace(result, name=name))


def set_parameter(lab, node, name, value):
    parameters = [Parameter(name, value=value).to_parameter_msg()]
    return lab.call(SetParameters, f'{node}/set_parameters', parameters=parameters).results[0]


def test_a_new_load_reaches_a_subscriber_and_outlives_the_monitor(lab, ros_home):
    store('sim', simulated=True)
    client = sysid_ros.Client(lab.node, '/sim/sysid/parameters')
    diagnostics = lab.listen(DiagnosticArray, '/sim/diagnostics')
    candidates = lab.listen(ParameterEvent, '/sim/sysid/candidate', latched(10))
    monitor = lab.sysid('monitor', 'robot:=sim', *ROBOT, *NOISE)
    lab.fixture('driver', '/sim/cmd_vel')
    assert until(lambda: client.calibration, 'the stored calibration').revision == 1
    assert 'no candidate' in lab.call(Trigger, '/sim/sysid/accept').message
    assert not set_parameter(lab, '/sim/sysid/simulator', 'load', -1.0).successful
    assert set_parameter(lab, '/sim/sysid/simulator', 'load', 1.6).successful

    until(lambda: candidates, 'a candidate')
    assert_released_graph(lab, '/sim', nodes='monitor simulator', topics='candidate', services='')

    def warnings():
        statuses = (one.status[0] for one in diagnostics)
        return ' '.join(one.message for one in statuses if one.level != DiagnosticStatus.OK)

    until(lambda: 'The response has changed' in warnings(), 'the warning')
    assert client.calibration.revision == 1
    assert lab.call(Trigger, '/sim/sysid/accept').success
    until(lambda: client.calibration.revision == 2, 'the new values')
    new = client.calibration.axes['x']
    assert new.time_constant.value == pytest.approx(1.6 * 0.35, rel=0.15)
    until(lambda: not candidates[-1].new_parameters, 'the candidate to go')
    shown = lab.call(GetParameters, '/sim/sysid/monitor/get_parameters', names=['x.drag'])
    assert shown.values[0].double_value == new.drag.value
    assert not set_parameter(lab, '/sim/sysid/monitor', 'x.drag', 1.0).successful
    publishers = lab.node.get_publisher_names_and_types_by_node('monitor', '/sim/sysid')
    assert not [topic for topic, types in publishers if 'Twist' in str(types)]

    monitor.end()
    lab.sysid('monitor', 'robot:=sim', *ROBOT, *NOISE).says('revision 2 is published')
    again = sysid_ros.Client(lab.node, '/sim/sysid/parameters')
    assert until(lambda: again.calibration, 'the calibration') == client.calibration


def test_it_says_what_it_lacks_and_follows_the_store(lab):
    status = lab.listen(DiagnosticStatus, '/sysid/status', latched(10))
    client = sysid_ros.Client(lab.node)
    monitor = lab.executable('monitor')
    monitor.says('it has no calibration yet')
    topics = 'parameters estimate status diagnostics'
    assert_released_graph(lab, '', nodes='monitor', topics=topics, services='accept')
    second = lab.sysid('monitor')
    store('robot', simulated=False)
    until(lambda: client.calibration, 'a calibration that was stored meanwhile')
    assert lab.sysid('history', '--restore', '1').wait() == 0
    until(lambda: client.calibration.revision == 2, 'the restored one')
    assert second.wait() == 3
    assert 'Another monitor is watching robot' in second.output
    until(lambda: status and status[-1].message.startswith('waiting: Nothing on /odom'), 'the hint')
    monitor.process.send_signal(signal.SIGINT)
    assert monitor.wait() == 0


@pytest.mark.slow
def test_two_robots_are_learned_and_updated_apart(lab, ros_home):
    clients, monitors = {}, {}
    for name, lag in (('left', 0.2), ('right', 0.5)):
        parameters = (f'namespace:={name}', *NOISE, f'sim_time_constant:={lag}')
        flags = [word for one in parameters for word in ('-p', one)]
        lab.start(sys.executable, '-m', 'sysid_ros.nodes.simulator', '--ros-args', *flags)
        monitors[name] = lab.sysid('monitor', f'namespace:={name}', 'update:=true')
        clients[name] = sysid_ros.Client(lab.node, f'/{name}/sysid/parameters')
    diagnostics = lab.listen(DiagnosticArray, '/diagnostics')
    lab.fixture('driver', '/left/cmd_vel', '/right/cmd_vel')

    def response(name):
        return clients[name].calibration and clients[name].calibration.axes['x'].response_time.value

    assert until(lambda: response('left'), 'a calibration') == pytest.approx(0.2, rel=0.12)
    assert until(lambda: response('right'), 'a calibration') == pytest.approx(0.5, rel=0.12)
    set_parameter(lab, '/left/sysid/simulator', 'load', 2.0)
    until(lambda: response('left') == pytest.approx(0.4, rel=0.1), 'the update')
    for monitor in monitors.values():
        monitor.process.send_signal(signal.SIGTERM)
        assert monitor.wait() == 0
    warned = {
        one.status[0].hardware_id for one in diagnostics if 'has changed' in one.status[0].message
    }
    assert warned == {'left'}
    assert not (ros_home / 'sysid' / 'right' / 'alarms').exists()
    (data,) = (ros_home / 'sysid' / 'left' / 'alarms').glob('*_change_x_left/data.csv')
    assert sysid_ros.read_log(data).axes[0] == 'x'


@pytest.mark.slow
def test_two_robots_are_calibrated_at_once(lab, ros_home):
    gains = {'left': 0.5, 'right': 0.9}
    runs = [
        lab.sysid('calibrate', f'namespace:={name}', f'sim_steady_gain:={gain}', 'duration:=30')
        for name, gain in gains.items()
    ]
    assert [run.wait() for run in runs] == [0, 0], [run.output for run in runs]
    for name, gain in gains.items():
        stored = RobotStore(name, simulated=True).current()
        assert (stored.name, stored.revision) == (name, 1)
        assert stored.axes['x'].steady_gain.value == pytest.approx(gain, rel=0.1)
