"""Everything that the calibrator tells the world about a run."""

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

    def __init__(self, session: NodeProcess, clock: RunClock) -> None:
        self.status = Status(session)
        self.publication = ResultPublisher(session)
        self.events_sent = 0
        self._session = session
        self._clock = clock
        self._events = session.node.create_publisher(String, 'events', reliable(1000))
        self._reported = ('', 0.0)
        self._alarmed = False

    def event(self, kind: str, time_ns: int, **fields: Any) -> None:
        """Send an event to the bag."""
        self._events.publish(String(data=encode(kind, time_ns, **fields)))

    def follow(self, run: Run, wiring: ResolvedTopics) -> None:
        """Pass on the run's new events, and now and then its progress."""
        settings, to_ros = self._session.settings, self._clock.to_ros
        for event in run.events[self.events_sent :]:
            fields = dict(event.fields)
            if event.kind == 'start':
                topics = ('cmd_topic', 'odom_topic', 'applied_topic', 'reference_topic')
                fields = {name: wiring.topics.get(name) for name in topics}
                fields |= {'settings': as_values('calibrate', settings)}
                fields |= {'sim_time': self._clock.by_odometry}
            else:
                fields |= {key: to_ros(fields[key]) for key in ('start', 'end') if key in fields}
            self.event(event.kind, to_ros(event.time), **fields)
            self.events_sent += 1
            if event.kind == 'precision':
                self._session.console.note(_IDENTIFIED[fields['reached']])
        if run.alarm and not self._alarmed:
            self._alarmed = True
            self._session.console.note(run.alarm)
        phase, reported_at = self._reported
        if run.started and (phase != run.phase or time.monotonic() - reported_at >= _INTERVAL):
            self._reported = (run.phase, time.monotonic())
            self._progress(run)

    def _progress(self, run: Run) -> None:
        if run.phase == 'finished':
            return
        settings, estimates = self._session.settings, {}
        for axis in settings.axes:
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
            self.publication.estimate(estimates)
        if settings.shared and estimates:
            estimates = {', '.join(estimates): next(iter(estimates.values()))}
        phase = run.phase.value
        self.status.set(
            phase,
            reason=run.alarm or run.reason,
            progress=f'{run.progress:.3f}',
            activity=run.activity,
        )
        self._session.console.tell(
            'progress',
            phase=phase,
            activity=run.activity,
            progress=run.progress,
            estimates=estimates,
        )
