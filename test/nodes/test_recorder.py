"""`sysid record`, beside somebody else's driving."""

import json
import os
import signal
import struct
import time

import bags
import numpy as np
import pytest
from lab import until

import sysid_ros
from sysid_ros.logs.recordings import Owner
from sysid_ros.logs.rotation import RotatingWriter
from sysid_ros.messages import ODOMETRY, TWIST, TWIST_STAMPED

pytest.importorskip('rclpy', reason='rclpy is not installed')
from floor import repeat
from rcl_interfaces.msg import Log
from rclpy.logging import LoggingSeverity
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64

from sysid_ros.nodes.common.messages import (
    command_message,
    latched,
    message_class,
    set_stamp,
)


def teleoperate(lab, kind, levels, hold=25):
    publisher = lab.node.create_publisher(message_class(kind.name), '/cmd_vel', 100)
    until(lambda: publisher.get_subscription_count() == 2, 'the base and the recorder')
    time.sleep(1)
    sent = np.repeat(levels, hold)
    for level in sent:
        publisher.publish(command_message(kind.name, (level, 0, 0), time.time_ns()))
        time.sleep(0.02)
    return sent


@pytest.mark.slow
def test_it_finds_the_types_and_keeps_both_clocks(lab, tmp_path):
    lab.robot('--stamped', '--best-effort', '--offset=37')
    recorder = lab.sysid('record', '--out', tmp_path / 'run')
    sent = teleoperate(lab, TWIST_STAMPED, [0, *[0.5, 0.5, -0.5, 0.2, -0.4, -0.4] * 3, 0])
    recorder.process.send_signal(signal.SIGINT)
    assert recorder.wait() == 0
    assert f'Recorded {len(sent)} on /cmd_vel' in recorder.stdout
    assert abs(sysid_ros.read_log(tmp_path / 'run').origin['clock_offset']) == pytest.approx(
        37, abs=0.1
    )
    fit = lab.sysid('fit', tmp_path / 'run', '--json')
    assert fit.wait() == 0
    found = json.loads(fit.stdout)['axes']['x']
    assert found['steady_gain']['value'] == pytest.approx(0.9, rel=0.03)
    assert found['response_time']['value'] == pytest.approx(0.45, rel=0.1)


def test_kill_9_loses_at_most_a_second(lab, tmp_path):
    lab.robot()
    recorder = lab.sysid('record', '--out', tmp_path / 'run')
    teleoperate(lab, TWIST, [0, *[0.5, 0.5, -0.5, 0.2, -0.4, -0.4] * 2])
    moment = time.time()
    os.kill(recorder.nodes()['recorder'], signal.SIGKILL)
    assert recorder.wait() == 3
    assert 'SIGKILL' in recorder.output
    log = sysid_ros.read_log(tmp_path / 'run')
    assert moment - (log.origin['start_ns'] / 1e9 + log.segments[-1].times[-1]) < 1
    fit = lab.sysid('fit', tmp_path / 'run', '--json')
    assert fit.wait() == 0
    assert json.loads(fit.stdout)['axes']['x']['steady_gain']['value'] == pytest.approx(
        0.9, rel=0.05
    )


def test_it_names_the_topics_that_it_could_have_had(lab, ros_home):
    lab.robot('--odom-topic=wheel/odom', '--cmd-topic=wheel/cmd')
    rosout = lab.listen(Log, '/rosout', latched(100))
    recorder = lab.executable('recorder', '--log-level', 'warn', '-r', 'cmd_vel:=safe')
    recorder.says('Nothing on /odom yet. The graph also has /wheel/odom.')
    assert 'Recording /safe, /odom.' in recorder.output  # the level applies to /rosout alone
    first = until(lambda: rosout, 'a warning')[0]
    assert (first.level, first.msg[:20]) == (LoggingSeverity.WARN, 'Nothing on /safe yet')
    recorder.process.send_signal(signal.SIGTERM)
    assert recorder.wait() == 3
    assert 'No message was recorded' in recorder.output
    assert not list(ros_home.rglob('bag'))


@pytest.mark.slow
def test_at_1_khz_it_keeps_each_message_with_its_time_and_rotates(lab, ros_home):
    root = ros_home / 'sysid' / 'robot'
    old, named = root / '2020-01-01_00-00-00', root / 'carpet'
    for run in (old, named):
        RotatingWriter(
            run / 'bag', cap=10**6, owner=Owner('robot', False), pooled=run == old
        ).close()
    publisher = lab.node.create_publisher(message_class(ODOMETRY.name), '/odom', 10)
    recorder = lab.sysid('record', '--max-disk', '2MB')
    until(publisher.get_subscription_count, 'the recorder')
    message, sent = message_class(ODOMETRY.name)(), []
    while len(sent) < 3000 or old.exists():
        assert len(sent) < 60_000
        sent.append(time.time_ns())
        set_stamp(message.header.stamp, sent[-1])
        publisher.publish(message)
        time.sleep(0.0008)
    recorder.process.send_signal(signal.SIGINT)
    assert recorder.wait() == 0
    assert 'The recordings have filled their 2 MB' in recorder.output
    assert (named / 'bag' / 'bag_0.db3').exists()
    (folder,) = root.glob('2*/bag')
    assert 1.4e6 < sum(file.stat().st_size for file in folder.iterdir()) <= 2e6
    kept = bags.read_back(folder)
    stamps = [s * 10**9 + n for s, n in (struct.unpack_from('<iI', one.data, 4) for one in kept)]
    assert stamps == sent[-len(kept) :]
    # The time at which a batch was taken would lie after the next message was sent.
    waits = np.array([one.received for one in kept]) - stamps
    assert waits.min() > 0
    assert np.mean(waits[:-1] < np.diff(stamps)) > 0.2


@pytest.mark.slow
def test_a_motor_is_recorded_and_never_driven(lab, tmp_path):
    lab.listen(Float64, '/command')
    repeat(lab, Float64, '/command', lambda: Float64(data=time.time() % 1))
    repeat(
        lab, JointState, '/joint_states', lambda: JointState(name=['j'], velocity=[time.time() % 1])
    )
    words = ('--command', '/command:data', '--velocity', '/joint_states:velocity[j]')
    run = lab.sysid('record', *words, '--out', tmp_path / 'run')
    run.says('The bag grows')
    run.process.send_signal(signal.SIGINT)
    assert run.wait() == 0
    assert "--velocity '/joint_states:velocity[j]'" in run.stdout.splitlines()[-1]
    assert sysid_ros.read_log(tmp_path / 'run').axes == ('joint',)
    refused = lab.sysid('calibrate', 'robot:=floor', 'cmd_topic:=command', 'dry_run:=true')
    assert (refused.wait(), 'does not drive joints' in refused.output) == (3, True)
