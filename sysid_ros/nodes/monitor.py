"""The monitor node: tracks the calibration of a robot that others drive.

It has no publisher that could move the robot.
"""

import ctypes
import math
import queue
import sys
import threading
import time
import traceback
from pathlib import Path
from typing import Any

from std_srvs.srv import Trigger

from sysid_ros.errors import InputError
from sysid_ros.monitoring.events import Alarm
from sysid_ros.motion.calibration import Calibration
from sysid_ros.nodes.common.discovery import explain_silence, type_on_graph
from sysid_ros.nodes.common.graph import Graph
from sysid_ros.nodes.common.message_queue import Arrival, MessageQueue
from sysid_ros.nodes.common.process import NodeProcess, run_node
from sysid_ros.nodes.common.result_publisher import ResultPublisher
from sysid_ros.nodes.common.status import Status
from sysid_ros.report.monitor_state import State, state_of
from sysid_ros.store.alarms import ALARMS, AlarmRecorder
from sysid_ros.store.folders import robot_folder
from sysid_ros.store.locks import acquire_lock
from sysid_ros.store.robot import RobotStore
from sysid_ros.workflows.message_decoder import MessageDecoder
from sysid_ros.workflows.monitor_service import MonitorService

_PERIOD = 0.4  # s
_SILENCE = 5.0  # s without odometry
_BACKLOG = 1500  # periods of messages that may wait for a long fit
_LIBC = ctypes.CDLL(None)
_TRIM = 10.0  # s between returns of free memory
_UNSTEADY = "The odometry's stamps keep slipping against our clock, so nothing is learned."
_UPSTREAM = "is a compensator's input, so nothing is learned. Set cmd_topic to its output."
_CLOCK = {False: 'For a simulated robot, set use_sim_time:=true.', True: 'Check that /clock runs.'}


class MonitorNode:
    """Feeds commands and odometry to a `MonitorService`, and publishes what it finds.

    A fit can take seconds, so a second thread analyses the data while this one serves ROS.
    """

    def __init__(self, process: NodeProcess) -> None:
        self._process, settings = process, process.settings
        self._settings = settings
        self._graph, self._messages = Graph(process.node), MessageQueue(process)
        self._status = Status(process, 'calibration')
        self._results = ResultPublisher(process)
        names = ('applied_topic' if settings.applied_topic else 'cmd_topic', 'odom_topic')
        self._wanted = {settings.topics()[name]: settings.topic_types(name) for name in names}
        self._commands, self._odometry = self._wanted
        self._types: dict[str, str] = {}
        self._received_at = time.monotonic()
        self._accept_name = settings.resolve('sysid/accept')
        self._last_alarm, self._is_upstream = '', False
        folder = Path(settings.out or robot_folder(settings.name)) / ALARMS
        self._service = MonitorService(
            settings,
            RobotStore(settings.name, simulated=settings.use_sim_time),
            AlarmRecorder(folder, settings.max_disk, settings.name),
            self._on_alarm,
            process.console.note,
        )
        self._service.check_outputs(folder)
        self._decoder = MessageDecoder(settings)
        self._state = state_of(self._service.monitor, self._service.dt, (), self._accept_name)
        self._queue: queue.Queue[list[Arrival]] = queue.Queue()
        self._shown: dict[str, object] = {}
        process.node.create_service(Trigger, 'accept', self._on_accept)

    def run(self) -> int:
        """Run until a signal comes or `duration` has passed."""
        process, current = self._process, self._service.current
        has = (
            f'revision {current.revision} is published' if current else 'it has no calibration yet'
        )
        process.console.note(
            f'Watching {self._commands} and {self._odometry} of {self._settings.name}; {has}. '
            'Ctrl-C ends it.'
        )
        worker = threading.Thread(target=self._analyse, daemon=True)
        worker.start()
        end = time.monotonic() + self._settings.duration
        while not process.interruption and time.monotonic() < end and worker.is_alive():
            self._publish()
            self._subscribe()
            arrivals = self._messages.collect(_PERIOD)
            if any(one.topic == self._odometry for one in arrivals):
                self._received_at = time.monotonic()
            self._is_upstream = self._graph.feeds_compensator(self._commands)
            if self._queue.qsize() < _BACKLOG and not self._is_upstream:
                self._queue.put(arrivals)
        self._service.close()
        return 0 if worker.is_alive() else 3

    def _subscribe(self) -> None:
        for topic in self._wanted.keys() - self._types.keys():
            if type_name := type_on_graph(self._graph, topic, self._wanted[topic]):
                self._types[topic] = type_name
                self._messages.add(topic, type_name)

    def _analyse(self) -> None:
        trimmed_at = time.monotonic()
        while True:
            if time.monotonic() - trimmed_at > _TRIM:
                trimmed_at = time.monotonic()
                _return_free_memory()
            arrivals = self._queue.get()
            sent, seen = (
                [(one.time, one.data) for one in arrivals if one.topic == topic]
                for topic in self._wanted
            )
            service = self._service
            if service.by_pose != self._decoder.by_pose:
                self._decoder = MessageDecoder(self._settings, service.by_pose)
            try:
                jumped, *rows = self._decoder.rows(sent, self._types.get(self._commands, ''), seen)
                if jumped:
                    service.restart()
                service.take(*rows)
            except Exception as error:  # the calibration must stay published, whatever the data
                traceback.print_exc()
                self._decoder = MessageDecoder(self._settings)
                service.recover(f'A bug in sysid_ros made the monitor begin again: {error!r}.')
            self._state = state_of(service.monitor, service.dt, service.offered, self._accept_name)

    def _publish(self) -> None:
        service, state = self._service, self._with_faults(self._state)
        current, candidate = service.current, service.candidate
        if current and self._is_new('current', current):
            self._results.result(current)
        if self._is_new('candidate', candidate):
            self._results.candidate(candidate)
        if state.estimates:
            self._results.estimate(state.estimates, service.dt)
        values = {'revision': str(current.revision if current else 0), 'alarm': self._last_alarm}
        if self._shown.get('status') != (status := (state.phase, state.reason, values)):
            self._shown['status'] = status
            self._status.set(state.phase, reason=state.reason, warn=not state.healthy, **values)
        if state.phase == 'waiting' and self._shown.get('hint') != state.reason:
            self._process.console.warn(state.reason)
        self._shown['hint'] = state.reason

    def _is_new(self, key: str, calibration: Calibration | None) -> bool:
        before, self._shown[key] = self._shown.get(key, math.nan), calibration
        return before is not calibration

    def _with_faults(self, state: State) -> State:
        silent = time.monotonic() - self._received_at > _SILENCE
        if silent:
            reason = explain_silence(self._graph, self._odometry, self._wanted[self._odometry])
        elif self._is_upstream:
            reason = f'{self._commands} {_UPSTREAM}'
        elif self._decoder.is_unsteady:
            reason = f'{_UNSTEADY} {_CLOCK[self._settings.use_sim_time]}'
        elif self._commands not in self._types and self._service.monitor.disturbance:
            reason = explain_silence(self._graph, self._commands, self._wanted[self._commands])
        elif trouble := self._service.problem:
            return State('troubled', f'{trouble} {state.reason}'.strip(), state.estimates)
        else:
            return state
        return State('waiting', reason, state.estimates)

    def _on_alarm(self, alarm: Alarm, folder: Path | None) -> None:
        self._last_alarm = f'{time.strftime("%Y-%m-%d %H:%M:%S")} {alarm.axis}: {alarm.detail}'
        self._process.console.warn(f'{self._last_alarm} The data will be in {folder}.')

    def _on_accept(self, _: Any, response: Any) -> Any:
        try:
            response.message = f'Revision {self._service.accept().revision} is current.'
            response.success = True
            self._process.console.note(f'The candidate was accepted. {response.message}')
            self._publish()
        except InputError as error:
            response.message = str(error)
        return response


def _return_free_memory() -> None:
    """Hand free heap memory back to the system.

    Left alone, glibc keeps all that the largest fit or backlog so far has needed.
    """
    if hasattr(_LIBC, 'malloc_trim'):
        _LIBC.malloc_trim(0)


def _run(process: NodeProcess) -> int:
    settings = process.settings
    taken = f'Another monitor is watching {settings.name}. End it, or set another name.'
    with acquire_lock(f'monitor {settings.use_sim_time} {settings.name}', taken):
        return MonitorNode(process).run()


def main() -> int:
    """Run the monitor node, and return its exit status."""
    return run_node('monitor', _run, 'monitor')


if __name__ == '__main__':
    sys.exit(main())
