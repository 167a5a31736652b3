"""The life of one of our processes: its settings, its node, and the signals that end it."""

import argparse
import json
import os
import signal
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import rclpy
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.executors import SingleThreadedExecutor, TimeoutException
from rclpy.parameter import Parameter
from rclpy.signals import SignalHandlerOptions

from sysid_ros.errors import InputError, SysidError
from sysid_ros.nodes.common.console import Console
from sysid_ros.nodes.common.remaps import refuse_remaps, remaps_in
from sysid_ros.nodes.common.signals import ENDING, interrupted_by, unblock_signals
from sysid_ros.nodes.common.transport import configure_fast_dds
from sysid_ros.settings import Settings, complete, gather
from sysid_ros.workflows.preparation import as_values

_PARENT_CHECK = 0.05  # s
_COMRADE_LOST = 'Another process of this run has failed. Run again.'  # sent as SIGUSR2


class NodeProcess:
    """One node, spun by hand, so that its owner decides what happens when it must end.

    Attributes:
        command: `calibrate` or `record`.
        run_id: Tells this run's messages from those of an earlier one in the same namespace.
        interruption: Why the process should end, once it should.
        confirmed: SIGUSR1 has come: the `sysid` command saw Enter pressed.
    """

    def __init__(self, name: str, options: argparse.Namespace, console: Console) -> None:
        self.console = console
        self.command: str = options.command
        self.run_id: str = options.run
        self.interruption: str | None = None
        self.confirmed = False
        self._interrupted_at = self._checked_at = 0.0
        self._parent: int | None = options.parent
        for number in ENDING:
            signal.signal(number, self._on_signal)
        signal.signal(signal.SIGUSR1, self._on_confirm)
        signal.signal(signal.SIGUSR2, lambda *_: self._interrupt(_COMRADE_LOST))
        signal.signal(signal.SIGTTOU, signal.SIG_IGN)
        unblock_signals()
        configure_fast_dds()
        # rclpy's own handlers would shut the context down before we could send zeros.
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)

        given = json.loads(options.settings) if options.settings else _parameters(name)
        self.settings: Settings = complete(
            self.command, options.defaults | gather(self.command, given)
        )
        refuse_remaps(self.settings, remaps_in(sys.argv))
        # Only a robot in the user's own simulation needs /clock: our simulators stamp it all.
        follow_clock = self.settings.use_sim_time and self.settings.robot == 'floor'
        self.node = rclpy.create_node(
            name,
            namespace=self.settings.resolve('sysid'),
            use_global_arguments=False,
            parameter_overrides=[Parameter('use_sim_time', value=follow_clock)],
        )
        for key, value in as_values(self.command, self.settings).items():
            if key != 'use_sim_time':
                self.declare(key, value)
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(self.node)

    def declare(self, name: str, value: Any) -> None:
        """Show a value as a node parameter that outsiders cannot set."""
        if not self.node.has_parameter(name):
            self.node.declare_parameter(name, value, ParameterDescriptor(read_only=True))

    def spin(self, timeout: float) -> bool:
        """Run one callback, waiting at most `timeout` seconds. Return whether there was one."""
        self._check_parent()
        try:
            task, _, _ = self._executor.wait_for_ready_callbacks(timeout_sec=max(timeout, 0.0))
        except TimeoutException:
            return False
        task()
        task.result()  # raises what the callback raised
        return True

    def catch_up(self, seconds: float) -> None:
        """Run the callbacks that queued up while the computer was busy, for `seconds` at most."""
        end, misses = time.monotonic() + seconds, 0
        # The executor takes one message of each topic in a round, and ends each round with a miss.
        while misses < 2:
            misses = 0 if self.spin(0) else misses + 1
            if time.monotonic() >= end:
                return

    def _check_parent(self) -> None:
        if self._parent and time.monotonic() - self._checked_at > _PARENT_CHECK:
            self._checked_at = time.monotonic()
            if os.getppid() != self._parent:
                self._interrupt('The command that started the run has ended.')
            elif _suspended(self._parent):
                self._interrupt('The command that started the run was suspended.')

    def spin_for(self, seconds: float) -> None:
        """Run callbacks for a while, with every topic in its turn."""
        end, timeout, busy = time.monotonic() + seconds, seconds, False
        while (left := end - time.monotonic()) > 0:
            # A new timeout makes rclpy restart its round, so one busy topic would starve the rest.
            if not busy or timeout > left:
                timeout = left / 2 if busy else left
            busy = self.spin(timeout)

    def interrupted_for(self, seconds: float) -> bool:
        """Tell whether the process was asked to end at least so long ago."""
        return bool(self.interruption) and time.monotonic() - self._interrupted_at >= seconds

    def close(self) -> None:
        """Leave the ROS graph."""
        self._executor.shutdown(timeout_sec=0)
        self.node.destroy_node()
        rclpy.try_shutdown()

    def _on_signal(self, number: int, _: object) -> None:
        self._interrupt(interrupted_by(number))

    def _on_confirm(self, *_: object) -> None:
        self.confirmed = True

    def _interrupt(self, reason: str) -> None:
        if not self.interruption:
            self._interrupted_at, self.interruption = time.monotonic(), reason


def run_node(name: str, work: Callable[[NodeProcess], int], command: str, **defaults: Any) -> int:
    """Be the process of the node `name`, and return its exit status."""
    parser = argparse.ArgumentParser(prog=name, allow_abbrev=False)
    parser.add_argument('--command', default=command)
    parser.add_argument('--settings', help='JSON; without it, settings are node parameters')
    parser.add_argument('--run', default='')
    parser.add_argument('--parent', type=int)
    parser.add_argument('--news-fd', type=int)
    options, _ = parser.parse_known_args(sys.argv[1:], argparse.Namespace(defaults=defaults))
    console, session = Console(options.news_fd), None
    try:
        session = NodeProcess(name, options, console)
        return work(session)
    except SysidError as error:
        bad_input = isinstance(error, InputError) and session is None
        console.tell('stop', outcome='error', text=str(error))
        return 2 if bad_input else 3
    finally:
        console.close()
        if session:
            session.close()


def _parameters(name: str) -> dict[str, Any]:
    """Return what `--ros-args` gives a node that is started by hand."""
    probe = rclpy.create_node(name, automatically_declare_parameters_from_overrides=True)
    given = {key: entry.value for key, entry in probe.get_parameters_by_prefix('').items()}
    given.pop('start_type_description_service', None)
    if not given['use_sim_time']:
        del given['use_sim_time']
    if probe.get_namespace() != '/':
        given.setdefault('namespace', probe.get_namespace())
    probe.destroy_node()
    return given


def _suspended(process: int) -> bool:
    try:
        return Path(f'/proc/{process}/stat').read_bytes().rpartition(b')')[2].split()[0] == b'T'
    except (OSError, IndexError):
        return False
