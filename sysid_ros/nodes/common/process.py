"""What every node's process shares: its settings, its rclpy node, and the signals that end it."""

import argparse
import json
import signal
import sys
import time
from collections.abc import Callable
from typing import Any

import rclpy
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.executors import SingleThreadedExecutor, TimeoutException
from rclpy.parameter import Parameter
from rclpy.signals import SignalHandlerOptions

from sysid_ros.errors import InputError, SysidError
from sysid_ros.nodes.common.console import Console
from sysid_ros.nodes.common.ros_arguments import (
    read_settings,
    refusing_bad_arguments,
    split_arguments,
)
from sysid_ros.nodes.common.signals import ENDING, interrupted_by, parent_loss, unblock_signals
from sysid_ros.nodes.common.transport import configure_fast_dds
from sysid_ros.settings import Settings, complete, gather
from sysid_ros.workflows.preparation import as_values

_PARENT_CHECK = 0.05  # s
_PEER_FAILED = 'Another process of this run has failed. Run again.'  # sent as SIGUSR2


class NodeProcess:
    """One node, spun by hand, so that its owner decides what happens when it must end.

    Attributes:
        command: The live command, such as `calibrate`.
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
        signal.signal(signal.SIGUSR2, lambda *_: self._interrupt(_PEER_FAILED))
        signal.signal(signal.SIGTTOU, signal.SIG_IGN)
        unblock_signals()

        arguments = split_arguments(options.ros_words)
        given = options.defaults | gather(self.command, json.loads(options.settings))
        given = read_settings(name, self.command, arguments, given)
        self.settings: Settings = complete(self.command, given)
        configure_fast_dds()
        with refusing_bad_arguments():
            # rclpy's own handlers would shut the context down before we could send zeros.
            rclpy.init(
                args=['--ros-args', *arguments.others],
                signal_handler_options=SignalHandlerOptions.NO,
            )
        # Only a robot in the user's own simulation needs /clock: our simulators stamp it all.
        follow_clock = self.settings.use_sim_time and self.settings.robot == 'floor'
        self.node = rclpy.create_node(
            name,
            namespace=self.settings.resolve('sysid'),
            use_global_arguments=False,
            parameter_overrides=[Parameter('use_sim_time', value=follow_clock)],
        )
        if '--disable-rosout-logs' not in arguments.others:
            console.copy_to_rosout(self.node)
        values = as_values(self.command, self.settings)
        del values['use_sim_time']
        self.node.declare_parameters(
            '', [(*item, ParameterDescriptor(read_only=True)) for item in values.items()]
        )
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(self.node)

    def spin(self, timeout: float) -> bool:
        """Run one callback, waiting at most `timeout` seconds. Return whether there was one."""
        self.check_parent()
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

    def check_parent(self) -> None:
        """Set `interruption` if the process that started us is gone or suspended."""
        if self._parent and time.monotonic() - self._checked_at > _PARENT_CHECK:
            self._checked_at = time.monotonic()
            if reason := parent_loss(self._parent):
                self._interrupt(reason)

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
    """Create the node `name`, call `work` with it, and return the exit status."""
    parser = argparse.ArgumentParser(prog=name, allow_abbrev=False)
    parser.add_argument('--command', default=command)
    parser.add_argument('--settings', default='{}', help='JSON; by hand, use --ros-args -p')
    parser.add_argument('--run', default='')
    parser.add_argument('--parent', type=int)
    parser.add_argument('--console-fd', type=int)
    options, ros_words = parser.parse_known_args(sys.argv[1:])
    options.defaults, options.ros_words = defaults, ros_words
    console, process = Console(options.console_fd), None
    try:
        process = NodeProcess(name, options, console)
        return work(process)
    except SysidError as error:
        bad_input = isinstance(error, InputError) and process is None
        console.send('stop', outcome='error', text=str(error))
        return 2 if bad_input else 3
    finally:
        console.close()
        if process:
            process.close()
