"""Two ways to talk to Gazebo: through ros_gz_bridge, or by gz-transport's Python bindings."""

import contextlib
import importlib
import queue
import uuid
from collections import deque
from collections.abc import Iterator
from typing import Any, Protocol

from sysid_ros.bases.planar import Odometry, Twist, heading_of
from sysid_ros.errors import RunError
from sysid_ros.messages import ODOMETRY, TWIST
from sysid_ros.nodes.common.messages import (
    command_message,
    message_class,
    odometry_of,
    reliable,
    set_stamp,
    set_twist,
    stamp_ns,
)
from sysid_ros.nodes.common.process import NodeProcess
from sysid_ros.sim.child_process import ChildProcess
from sysid_ros.sim.gazebo import Topics

Reading = tuple[int, Odometry]  # with its stamp in ns

_REPLY_WAIT = 200  # ms; a request that takes longer is still carried out


class Bridge(Protocol):
    """A connection to a paused Gazebo world: commands and steps in, odometry out.

    Attributes:
        reference: The newest reading of the outside measure, if there is one.
    """

    reference: Reading | None

    def is_connected(self) -> bool:
        """Tell whether commands and requests will arrive. Raise a RunError if they never will."""

    def command(self, twist: Twist) -> None:
        """Send the robot a command."""

    def run_to(self, time: int) -> None:
        """Ask the world to run until a time in ns, and pause there."""

    def receive(self, timeout: float) -> Reading | None:
        """Return the next odometry, or None if it has not come yet."""


class _Bindings:
    """A `Bridge` through gz-transport's Python bindings."""

    def __init__(self, modules: tuple[str, str], topics: Topics) -> None:
        transport, msgs = modules

        def kind(module: str, name: str) -> Any:
            return getattr(importlib.import_module(f'{msgs}.{module}_pb2'), name)

        self._twist = kind('twist', 'Twist')
        self._request = kind('world_control', 'WorldControl')
        self._reply = kind('boolean', 'Boolean')
        self._topics = topics
        self._messages: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._node = importlib.import_module(transport).Node()
        self._publisher = self._node.advertise(topics.command, self._twist)
        self._node.subscribe(kind('odometry', 'Odometry'), topics.odometry, self._messages.put)
        self.reference: Reading | None = None
        if topics.reference:
            self._node.subscribe(kind('odometry', 'Odometry'), topics.reference, self._on_reference)

    def is_connected(self) -> bool:
        served = self._topics.control in self._node.service_list()
        return bool(served and self._publisher.has_connections())

    def command(self, twist: Twist) -> None:
        message = self._twist()
        set_twist(message, twist)
        self._publisher.publish(message)

    def run_to(self, time: int) -> None:
        request = self._request()
        request.run_to_sim_time.sec, request.run_to_sim_time.nsec = divmod(time, 1_000_000_000)
        self._node.request(self._topics.control, request, self._request, self._reply, _REPLY_WAIT)

    def receive(self, timeout: float) -> Reading | None:
        try:
            return self._reading(self._messages.get(timeout=timeout))
        except queue.Empty:
            return None

    def _on_reference(self, message: Any) -> None:
        self.reference = self._reading(message)

    @staticmethod
    def _reading(message: Any) -> Reading:
        stamp = message.header.stamp.sec * 1_000_000_000 + message.header.stamp.nsec
        position, turn, twist = message.pose.position, message.pose.orientation, message.twist
        pose = (position.x, position.y, heading_of(turn.x, turn.y, turn.z, turn.w))
        return stamp, Odometry(stamp / 1e9, pose, (twist.linear.x, twist.linear.y, twist.angular.z))

    def close(self) -> None:
        for topic in filter(None, (self._topics.odometry, self._topics.reference)):
            self._node.unsubscribe(topic)


class _RosGz:
    """A `Bridge` through a ros_gz_bridge process."""

    def __init__(
        self, process: NodeProcess, program: ChildProcess, names: Topics, service: Any
    ) -> None:
        node = process.node
        self._process = process
        self._program = program
        self._service = service
        self._messages: deque[Any] = deque()
        self._publisher = node.create_publisher(
            message_class(TWIST.name), names.command, reliable()
        )
        self._client = node.create_client(service, names.control)
        node.create_subscription(
            message_class(ODOMETRY.name), names.odometry, self._on_odometry, reliable(1000)
        )
        self.reference: Reading | None = None
        node.create_subscription(
            message_class(ODOMETRY.name), names.reference, self._on_reference, reliable()
        )

    def is_connected(self) -> bool:
        if self._program.has_ended:
            raise RunError(f'it exited. {self._program.error_summary()}')
        return bool(self._client.service_is_ready() and self._publisher.get_subscription_count())

    def command(self, twist: Twist) -> None:
        self._publisher.publish(command_message(TWIST.name, twist, 0))

    def run_to(self, time: int) -> None:
        request = self._service.Request()
        set_stamp(request.world_control.run_to_sim_time, time)
        self._client.call_async(request)

    def receive(self, timeout: float) -> Reading | None:
        if not self._messages:
            self._process.spin(timeout)
        if not self._messages:
            return None
        message = self._messages.popleft()
        return stamp_ns(message.header.stamp), odometry_of(message)

    def _on_odometry(self, message: Any) -> None:
        self._messages.append(message)

    def _on_reference(self, message: Any) -> None:
        self.reference = stamp_ns(message.header.stamp), odometry_of(message)


@contextlib.contextmanager
def connect_bindings(modules: tuple[str, str], topics: Topics) -> Iterator[Bridge]:
    """Connect in this process, given the names of the gz-transport and gz-msgs modules."""
    try:
        bridge = _Bindings(modules, topics)
    except (ImportError, TypeError) as error:  # protobuf's TypeError: it is too new for gz-msgs
        raise RunError(f'they do not load in this Python: {error}') from None
    with contextlib.closing(bridge):
        yield bridge


@contextlib.contextmanager
def connect_ros_gz(process: NodeProcess, program: str, topics: Topics) -> Iterator[Bridge]:
    """Start ros_gz_bridge's `parameter_bridge`, with its ROS side on hidden names of our own."""
    try:
        service = importlib.import_module('ros_gz_interfaces.srv').ControlWorld
    except ImportError as error:
        raise RunError(f'its messages do not load in this Python: {error}') from None
    hidden = process.settings.resolve(f'sysid/_bridge_{uuid.uuid4().hex[:8]}')
    names = Topics(*(f'{hidden}/{name}' for name in Topics._fields))
    remaps = zip((*topics, '__ns'), (*names, hidden), strict=True)
    with ChildProcess(
        program,
        f'{topics.command}@{TWIST.name}]gz.msgs.Twist',
        *(
            f'{one}@{ODOMETRY.name}[gz.msgs.Odometry'
            for one in (topics.odometry, topics.reference)
            if one
        ),
        f'{topics.control}@ros_gz_interfaces/srv/ControlWorld',
        '--ros-args',
        *(word for old, new in remaps if old for word in ('-r', f'{old}:={new}')),
    ) as child:
        yield _RosGz(process, child, names, service)
