"""The `status` topic, and its copy on /diagnostics."""

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue

from sysid_ros.nodes.common.messages import latched, reliable
from sysid_ros.nodes.common.process import NodeProcess

_ERRORS = ('refused', 'aborted', 'failed')


class Status:
    """Publishes a node's phase: at each change, and once a second on /diagnostics."""

    def __init__(self, process: NodeProcess, subject: str = 'run', topic: str = 'status') -> None:
        node, settings = process.node, process.settings
        self._node = node
        self._status = DiagnosticStatus(
            name=f'{node.get_fully_qualified_name()}: {subject}', hardware_id=settings.name
        )
        self._publisher = node.create_publisher(DiagnosticStatus, topic, latched())
        # A simulated run keeps off the real robot's diagnostics too.
        shared = '/diagnostics' if settings.robot == 'floor' else settings.resolve('diagnostics')
        self._diagnostics = node.create_publisher(DiagnosticArray, shared, reliable())
        node.create_timer(1.0, self._repeat)

    def set(self, phase: str, *, reason: str = '', warn: bool = False, **values: str) -> None:
        """Publish a phase. The message is the phase, followed by any reason."""
        status, changed = self._status, not self._status.message.startswith(phase)
        if phase in _ERRORS:
            status.level = DiagnosticStatus.ERROR
        else:
            warned = 'verdict' in values and (values['verdict'] == 'warn' or bool(reason))
            status.level = DiagnosticStatus.WARN if warned or warn else DiagnosticStatus.OK
        status.message = f'{phase}: {reason}' if reason else phase
        values = {'phase': phase, 'reason': reason, **values}
        status.values = [KeyValue(key=key, value=value) for key, value in values.items()]
        self._publisher.publish(status)
        if changed:
            self._repeat()

    def _repeat(self) -> None:
        array = DiagnosticArray(status=[self._status])
        array.header.stamp = self._node.get_clock().now().to_msg()
        self._diagnostics.publish(array)
