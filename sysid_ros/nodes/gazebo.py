"""The gazebo node: starts gz-sim, steps it from one odometry message to the next, and ends it."""

import contextlib
import math
import sys
import time

from sysid_ros.bases.planar import ZERO, Twist
from sysid_ros.errors import RunError
from sysid_ros.nodes.common.process import NodeProcess, run_node
from sysid_ros.nodes.sim.bridges import Bridge, Reading, connect_bindings, connect_ros_gz
from sysid_ros.nodes.sim.interface import SimInterface
from sysid_ros.sim.child_process import ChildProcess
from sysid_ros.sim.gazebo import Server, Topics, isolate
from sysid_ros.sim.installation import bindings, check_installation, gz_command, parameter_bridge

_POLL = 0.05  # s
_CONNECT_TIMEOUT = 20.0  # s for a bridge
_ODOMETRY_TIMEOUT = 30.0  # s for the next odometry
_SECOND = 1_000_000_000
_SHORTEST_STRIDE = _SECOND // 50  # faster odometry is thinned: each stride costs a round trip


class _RunEnded(Exception):
    """The run has ended while we were waiting for Gazebo."""


class Gazebo:
    """Keeps the world paused at the stamp of its last odometry, until the command for it comes."""

    def __init__(self, process: NodeProcess, interface: SimInterface, server: Server) -> None:
        self._process = process
        self._interface = interface
        self._server = server
        self._window: ChildProcess | None = None

    def run(self, stack: contextlib.ExitStack) -> None:
        """Run until the calibration ends, or a signal comes. `stack` gets all that must end."""
        topics = self._server.find_topics(self._idle)
        if self._process.settings.gui:
            self._window = stack.enter_context(ChildProcess(gz_command(), 'sim', '-g'))
        bridge = self._connect(topics, stack)
        now, stride = self._measure_period(bridge, topics)
        command: Twist = ZERO
        speed = 1.0 if self._window else math.inf
        while True:
            self._check()
            bridge.command(command)
            bridge.run_to(now)
            stamp, odometry = self._reading_from(bridge, now, topics)
            if stamp != now:
                raise RunError(
                    f'Odometry on {topics.odometry} was due at {now / 1e9:g} s, but came at '
                    f'{stamp / 1e9:g} s. It needs one publisher, at a steady rate. In the '
                    'window, leave the play and reset buttons alone.'
                )
            self._interface.reference = bridge.reference
            command = self._interface.exchange(now, odometry, stride / 1e9, speed)
            now += stride

    def _connect(self, topics: Topics, stack: contextlib.ExitStack) -> Bridge:
        """Return the first bridge that works."""
        process, bridges, failures = self._process, {}, []
        if program := parameter_bridge():
            bridges['ros_gz_bridge'] = connect_ros_gz(process, program, topics)
        if modules := bindings():
            bridges[f'the Python bindings {modules[0]}'] = connect_bindings(modules, topics)
        for name, connection in bridges.items():
            try:
                with contextlib.ExitStack() as attempt:
                    bridge, end = (
                        attempt.enter_context(connection),
                        time.monotonic() + _CONNECT_TIMEOUT,
                    )
                    while not bridge.is_connected():
                        if time.monotonic() > end:
                            raise RunError(f'no connection came in {_CONNECT_TIMEOUT:g} s.')
                        self._idle()
                    stack.push(attempt.pop_all())
            except RunError as error:
                failures.append(f'Cannot use {name}: {str(error).rstrip(". ")}.')
            else:
                process.console.note(' '.join([*failures, f'Gazebo is up, through {name}.']))
                return bridge
        raise RunError(
            f'{" ".join(failures)} Install a bridge that matches this Gazebo and this Python, or '
            'run `make gazebo` in the sysid_ros folder with no other Gazebo on PATH.'
        )

    def _measure_period(self, bridge: Bridge, topics: Topics) -> tuple[int, int]:
        """Let the robot settle, and return a future odometry stamp and the stride, in ns."""
        stamps: list[int] = []
        goal, end, again = 0, time.monotonic() + _ODOMETRY_TIMEOUT, 0.0
        while len(stamps) < 4:
            self._check()
            if time.monotonic() > end:
                raise self._timeout_error(topics)
            if time.monotonic() > again:
                goal, again = goal + _SECOND, time.monotonic() + 1.0
                bridge.run_to(goal)
            if (reading := bridge.receive(_POLL)) and reading[0] not in stamps:
                stamps.append(reading[0])
        period = abs(stamps[-1] - stamps[-2])
        first = stamps[-1] + ((goal - stamps[-1]) // period + 1) * period
        return first, period * max(_SHORTEST_STRIDE // period, 1)

    def _reading_from(self, bridge: Bridge, due: int, topics: Topics) -> Reading:
        """Return the first odometry with a stamp of `due` or later."""
        received_at = time.monotonic()
        while time.monotonic() - received_at < _ODOMETRY_TIMEOUT:
            if reading := bridge.receive(_POLL):
                if reading[0] >= due:
                    return reading
                received_at = time.monotonic()
            else:
                self._check()
        raise self._timeout_error(topics)

    def _timeout_error(self, topics: Topics) -> RunError:
        return RunError(
            f'Gazebo sent no steady odometry on {topics.odometry} for {_ODOMETRY_TIMEOUT:g} s. '
            'Check that the world runs in `gz sim -r`, and that one plugin publishes there, at a '
            f'fixed <odom_publish_frequency> such as 50.{self._server.error_suffix()}'
        )

    def _idle(self) -> None:
        self._process.spin_for(_POLL)
        if self._interface.is_over:
            raise _RunEnded

    def _check(self) -> None:
        self._process.spin(0)
        if self._interface.is_over:
            raise _RunEnded
        if self._server.has_ended:
            raise RunError(f'Gazebo has exited. Run again.{self._server.error_suffix()}')
        if self._window and self._window.has_ended:
            how = self._window.error_summary()
            self._process.console.warn(
                f"Gazebo's window has closed; the run goes on. {how}".strip()
            )
            self._window = None


def _run(process: NodeProcess) -> int:
    check_installation()
    isolate()
    interface = SimInterface(process)
    process.console.note('Starting Gazebo.')
    with contextlib.suppress(_RunEnded), contextlib.ExitStack() as stack:
        Gazebo(process, interface, stack.enter_context(Server(process.settings))).run(stack)
    return 0


def main() -> int:
    """Run the gazebo node, and return its exit status. Started by hand, it keeps real time."""
    return run_node('gazebo', _run, 'record', robot='gazebo')


if __name__ == '__main__':
    sys.exit(main())
