"""The guards, beside nodes that have no name on the graph or one that ROS does not allow."""

import shutil
import subprocess
import sys

import pytest
from lab import ROOT

pytest.importorskip('rclpy', reason='rclpy is not installed')
from floor import assert_aborted
from rclpy.utilities import get_rmw_implementation_identifier

if not get_rmw_implementation_identifier().startswith('rmw_fastrtps'):
    pytest.skip('the middleware is not Fast DDS', allow_module_level=True)

pytestmark = pytest.mark.slow
FIXTURES = ROOT / 'test' / 'fixtures'
# Node names travel on this topic, so in a partition of its own it reaches nobody.
SILENT = """<profiles><data_writer profile_name="ros_discovery_info"><propertiesPolicy><properties>
<property><name>partitions</name><value>apart</value></property>
</properties></propertiesPolicy></data_writer></profiles>"""
UNNAMED = 'the unnamed DDS participant'


@pytest.fixture
def stranger(lab):
    """Start a node by any name. For `unknown` and `bare`, the graph shows its placeholders."""
    if not shutil.which('cc'):
        pytest.skip('there is no C compiler')
    library, profile = lab.folder / 'any_name.so', lab.folder / 'silent.xml'
    subprocess.run(['cc', '-shared', '-fPIC', '-o', library, FIXTURES / 'any_name.c'], check=True)
    profile.write_text(SILENT)

    def start(name, *flags):
        words = ['env', f'LD_PRELOAD={library}']
        if name in ('unknown', 'bare'):
            words.append(f'FASTRTPS_DEFAULT_PROFILES_FILE={profile}')
        if name == 'bare':  # with no readable enclave, a participant is not taken for one of ROS
            flags += ('--ros-args', '--enclave', '/a;b')
        script = FIXTURES / 'endpoints.py'
        lab.start(*words, sys.executable, script, f'--name={name}', *flags).says('ready')

    return start


@pytest.mark.parametrize(
    ('name', 'namespace', 'shown'),
    [
        ('bare', '/', UNNAMED),
        ('unknown', '/', UNNAMED),
        ('my-base', '/', '/my-base may act on /r1/cmd_vel'),
        ('base', '/2 wheels', '/2 wheels/base may act on /r1/cmd_vel'),
        ('b\udcffse', '/', r"the name b'b\xffse' is not UTF-8"),
    ],
)
def test_any_listener_ends_a_simulated_run(lab, stranger, name, namespace, shown):
    stranger(name, f'--namespace={namespace}', '--listen', '/r1/cmd_vel')
    assert_aborted(lab.sysid('calibrate', 'namespace:=r1'), shown)


def test_unnamed_programs_are_told_apart_and_odd_topics_are_passed_over(lab, stranger):
    stranger('bare', '--command', '/cmd_vel', '/arm-cmd')
    stranger('bare', '--listen', '/one', '/other', '/3rd')
    lab.robot()
    run = lab.sysid('calibrate', 'robot:=floor', '--dry-run')
    assert run.wait() == 0, run.output


def test_an_unnamed_mux_is_refused(lab, stranger):
    stranger('bare', '--command', '/cmd_vel', '--listen', '/joy_vel', '/nav_vel')
    base, run = lab.robot(), lab.sysid('calibrate', 'robot:=floor')
    assert_aborted(run, f'the output of the mux {UNNAMED}')
    assert '(/joy_vel, /nav_vel)' in run.output
    assert base.commands() == []


def test_the_monitor_outlasts_a_name_that_cannot_be_read(lab, stranger):
    stranger('b\udcffse', '--odometry', '/odom')
    monitor = lab.sysid('monitor')
    monitor.says('is not UTF-8')
    monitor.process.terminate()
    assert monitor.wait() == 0, monitor.output
