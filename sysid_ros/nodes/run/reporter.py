"""Publishes a run's status, live estimates and events, and prints its progress."""

import time
from typing import Any

from std_msgs.msg import String

from sysid_ros.experiment.run import Run
from sysid_ros.logs.events import encode
from sysid_ros.nodes.common.messages import reliable
from sysid_ros.nodes.common.process import NodeProcess
from sysid_ros.nodes.common.result_publisher import ResultPublisher
from sysid_ros.nodes.common.status import Status
from sysid_ros.nodes.run.clock import RunClock
from sysid_ros.nodes.run.preflight import ResolvedTopics
from sysid_ros.settings.table import RECORDED_TOPICS
from sysid_ros.workflows.preparation import as_values

_INTERVAL = 0.25  # s between two reports of progress
_IDENTIFIED = {
    True: 'The precision is reached. The validation follows.',
    False: 'The time ran out before the precision was reached. The validation follows.',
}


class RunReporter:
    """Writes to the status and estimate topics, the terminal, and the bag's events.

    Attributes:
        events_sent: How many events the recorder must have before it closes the bag.
    """

    def __init__(self, process: NodeProcess, clock: RunClock) -> None:
        self.status = Status(process)
        self.results = ResultPublisher(process)
        self.events_sent = 0
        self._process = process
        self._clock = clock
        self._events = process.node.create_publisher(String, 'events', reliable(1000))
        self._reported = ('', 0.0)
        self._alarmed = False

    def event(self, kind: str, time_ns: int, **fields: Any) -> None:
        """Send an event to the bag."""
        self._events.publish(String(data=encode(kind, time_ns, **fields)))

    def update(self, run: Run, resolved: ResolvedTopics) -> None:
        """Publish the run's new events, and a few times a second its progress."""
        settings, to_ros = self._process.settings, self._clock.to_ros
        for event in run.events[self.events_sent :]:
            fields = dict(event.fields)
            if event.kind == 'start':
                fields = {name: resolved.topics.get(name) for name in RECORDED_TOPICS}
                fields |= {'settings': as_values('calibrate', settings)}
                fields |= {'sim_time': self._clock.by_odometry}
            else:
                fields |= {key: to_ros(fields[key]) for key in ('start', 'end') if key in fields}
            self.event(event.kind, to_ros(event.time), **fields)
            self.events_sent += 1
            if event.kind == 'precision':
                self._process.console.note(_IDENTIFIED[fields['reached']])
        if run.alarm and not self._alarmed:
            self._alarmed = True
            self._process.console.warn(run.alarm)
        phase, reported_at = self._reported
        if run.started and (phase != run.phase or time.monotonic() - reported_at >= _INTERVAL):
            self._reported = (run.phase, time.monotonic())
            self._progress(run)

    def _progress(self, run: Run) -> None:
        if run.phase == 'finished':
            return
        settings, estimates = self._process.settings, {}
        for axis in run.settings.axes:
            if known := run.learning.estimate(axis):
                model = known.model
                estimates[axis] = {
                    'gain': model.gain(settings.dt),
                    'drag': model.drag(settings.dt),
                    'steady_gain': model.steady_gain,
                    'time_constant': model.time_constant,
                    'delay': model.delay,
                    'response_time': model.response_time,
                }
        if estimates:
            self.results.estimate(estimates)
        if settings.shared and estimates:
            estimates = {', '.join(estimates): next(iter(estimates.values()))}
        phase = run.phase.value
        self.status.set(
            phase,
            reason=run.alarm or run.reason,
            progress=f'{run.progress:.3f}',
            activity=run.activity,
        )
        self._process.console.send(
            'progress',
            phase=phase,
            activity=run.activity,
            progress=run.progress,
            estimates=estimates,
        )
