"""The compensator's publisher of commands, guarded by a watchdog in a process of its own."""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from typing import Any

from sysid_ros.errors import SysidError
from sysid_ros.nodes.common.heartbeat import PERIOD
from sysid_ros.nodes.common.messages import body_of, message_class, reliable, set_stamp
from sysid_ros.nodes.common.process import NodeProcess
from sysid_ros.nodes.common.sim_isolation import SimIsolation

_ZEROS = 3
_HEARTBEAT = 0.08  # s between two, at the least


class GuardedOutput:
    """Sends commands once the watchdog could stop the robot.

    Attributes:
        type: Of the messages, or '' until `open`.
        is_moving: The last command was not zero.
    """

    def __init__(self, process: NodeProcess) -> None:
        settings = process.settings
        self.topic, self.type, self.is_moving = settings.resolve(settings.cmd_topic), '', False
        self._node, self._isolation = process.node, SimIsolation(process.node, settings)
        self._publisher: Any = None
        self._stamped: Any = None  # a message of a type with a header
        self._zero: Any = None
        self._stamp, self._stamped_at, self._beat_at = 0, 0.0, 0.0
        self._guarded_type = ''
        place = {'cmd_topic': self.topic, 'namespace': f'/{settings.namespace}'}
        self._watchdog = subprocess.Popen(
            [
                sys.executable,
                *('-m', 'sysid_ros.nodes.command_watchdog', f'--settings={json.dumps(place)}'),
            ],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,  # to outlive a kill of our whole group
        )
        assert self._watchdog.stdin
        assert self._watchdog.stdout
        self._beats, self._replies = self._watchdog.stdin, self._watchdog.stdout
        for pipe in (self._beats, self._replies):
            os.set_blocking(pipe.fileno(), False)

    @property
    def is_ready(self) -> bool:
        """Whether the watchdog has been matched with a listener."""
        return bool(self.type) and self._guarded_type == self.type

    @property
    def is_heard(self) -> bool:
        """Whether anybody is matched with the publisher."""
        return bool(self._publisher and self._publisher.get_subscription_count())

    def open(self, kind: str) -> None:
        """Publish in this type from now on."""
        if self._publisher:
            self.stop()
            self._node.destroy_publisher(self._publisher)
        self._publisher = self._node.create_publisher(message_class(kind), self.topic, reliable())
        self.type, self._guarded_type = kind, ''
        self._zero, blank = body_of(message_class(kind)()), message_class(kind)()
        self._stamped = blank if hasattr(blank, 'header') else None

    def send(self, twist: Any, stamp: int, frame: str) -> None:
        """Publish a Twist or an AckermannDrive. Until the watchdog is ready, none that moves."""
        is_moving = bool(getattr(twist, 'speed', twist != self._zero))
        may_send = self.is_ready or (self._publisher and not is_moving)
        if not (may_send and self._isolation.may_publish(self._publisher)):
            return
        self._stamp, self._stamped_at = stamp, time.monotonic()
        if self._stamped:
            self._stamped.header.frame_id = frame
        was_moving, self.is_moving = self.is_moving, is_moving
        if is_moving and not was_moving:  # the watchdog must know before the robot does
            self._beat()
        self._publish(twist, stamp)
        if was_moving and not is_moving:
            self._beat()

    def stop(self) -> None:
        """Send a few zeros if the robot is told to move, and then nothing."""
        for number in range(_ZEROS if self.is_moving else 0):
            time.sleep(PERIOD / 2 if number else 0)
            self._publish(self._zero, self._stamp_now())
        self.is_moving = False

    def supervise(self) -> None:
        """Send the heartbeat if it is due. Raise a SysidError if the watchdog is gone."""
        if time.monotonic() - self._beat_at >= _HEARTBEAT:
            self._beat()
        if not self.is_ready:
            with suppress(BlockingIOError, IndexError):
                self._guarded_type = os.read(self._replies.fileno(), 4096).decode().split()[-1]

    def close(self) -> None:
        """Stop the robot, and let the watchdog end."""
        self.stop()
        with suppress(SysidError):
            self._beat()
        self._beats.close()
        with suppress(subprocess.TimeoutExpired):
            self._watchdog.wait(2.0)
        self._watchdog.kill()

    def _publish(self, twist: Any, stamp: int) -> None:
        if self._stamped:
            setattr(self._stamped, 'drive' if hasattr(twist, 'speed') else 'twist', twist)
            twist = self._stamped
            set_stamp(twist.header.stamp, stamp)
        self._publisher.publish(twist)

    def _stamp_now(self) -> int:
        """Return the time on the clock of the commands, which a base may judge their age by."""
        return self._stamp and self._stamp + round((time.monotonic() - self._stamped_at) * 1e9)

    def _beat(self) -> None:
        self._beat_at = time.monotonic()
        line = f'{self.type} {self.is_moving:d} {self._stamp_now()}\n' if self.type else ''
        state = os.waitid(os.P_PID, self._watchdog.pid, _GONE)
        with suppress(OSError):
            if not state:
                os.write(self._beats.fileno(), line.encode())
                return
        raise SysidError(
            "The compensator's watchdog has ended or hangs, so the robot was stopped. Run again."
        )


_GONE = os.WEXITED | os.WSTOPPED | os.WNOHANG | os.WNOWAIT
