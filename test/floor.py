"""Steps that the tests on the fixture robot share."""

from lab import alive, until
from std_srvs.srv import Trigger

DEADLINE = 0.5  # s; the product's promise, not a measure of this machine
_WAITING = 'Waiting for `ros2 service call'


def _start(lab, words):
    return lab.sysid('calibrate', 'robot:=floor', '--confirm', '--out', lab.folder / 'run', *words)


def waiting(lab, *words):
    """Start a run, and return it once it has passed its checks and waits for the start service."""
    run = _start(lab, words)
    run.says(_WAITING)
    return run


def start_driving(lab, run, base, service='/sysid/start'):
    """Call the start service once the run waits for it, and return when the base moves."""
    run.says(_WAITING)
    assert base.commands() == []
    assert lab.call(Trigger, service).success
    base.moving()
    run.nodes()


def driving(lab, *words, robot=()):
    """Start a base and a run on it, and return both once it moves."""
    run = _start(lab, words)  # first, since it takes longer to start
    base = lab.robot(*robot)
    start_driving(lab, run, base)
    return base, run


def assert_aborted(run, reason):
    assert run.wait() == 3, run.output
    until(lambda: not any(map(alive, run.nodes().values())), 'every node to exit')
    assert reason in run.output
    assert 'Traceback' not in run.output


def assert_stopped(base, run, moment, reason):
    assert_aborted(run, reason)
    assert 0 <= base.stopped_after(moment) < DEADLINE


def repeat(lab, kind, topic, make):
    """Publish what `make` returns, if anything, 20 times a second."""
    publisher = lab.node.create_publisher(kind, topic, 10)
    lab.node.create_timer(0.05, lambda: (message := make()) and publisher.publish(message))
    return publisher
