"""`sysid doctor` with no log, beside a robot that somebody else drives."""

import json
import time

import pytest

pytest.importorskip('rclpy', reason='rclpy is not installed')


def test_it_listens_sends_nothing_and_keeps_no_file(lab, ros_home):
    lab.robot('--stamped', '--offset=37')
    lab.fixture('driver', 'cmd_vel')
    doctor, publishers = lab.sysid('doctor', 'duration:=10', '--json'), set()
    doctor.says('Listening for 10 s')
    while doctor.process.poll() is None and 'Recorded' not in doctor.output:
        publishers |= {one.node_name for one in lab.node.get_publishers_info_by_topic('/cmd_vel')}
        time.sleep(0.2)
    assert doctor.wait() in (0, 1), doctor.output
    found = {one['name']: one['detail'] for one in json.loads(doctor.stdout)['findings']}
    assert '37 s ahead' in found['clock_offset']
    assert publishers - {'_NODE_NAME_UNKNOWN_'} == {'driver'}
    assert not list(ros_home.rglob('bag'))


@pytest.mark.slow
def test_with_no_robot_it_says_so(lab):
    doctor = lab.sysid('doctor', 'duration:=10', '--json')
    assert doctor.wait() == 3
    assert 'nothing to diagnose' in json.loads(doctor.stdout)['reasons'][0]
