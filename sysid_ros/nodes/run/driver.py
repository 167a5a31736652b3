"""One live run, from the checks before moving to the robot's stop."""

import math
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from typing import Any

from rosgraph_msgs.msg import Clock
from std_srvs.srv import Trigger

from sysid_ros.bases.planar import ZERO
from sysid_ros.experiment.forecast import PrecisionForecast, forecast
from sysid_ros.experiment.plan import describe
from sysid_ros.experiment.run import Phase, Run
from sysid_ros.nodes.common.graph import Graph
from sysid_ros.nodes.common.messages import best_effort, stamp_ns
from sysid_ros.nodes.common.process import NodeProcess
from sysid_ros.nodes.common.sim_isolation import SimIsolation
from sysid_ros.nodes.common.transport import server_hint
from sysid_ros.nodes.run.clock import RunClock
from sysid_ros.nodes.run.preflight import ResolvedTopics, check_clocks, mux_advice, resolve_topics
from sysid_ros.nodes.run.reporter import RunReporter
from sysid_ros.nodes.run.robot_interface import RobotInterface
from sysid_ros.nodes.run.supervisor import Supervisor
from sysid_ros.safety.faults import Fault, RealRobotDetected

TICK = 0.02  # s between commands
COUNTDOWN = 3  # s
_DISCOVERY = {True: 8.0, False: 60.0}  # s to find a running robot, or one that we start
_NAMING = 5.0  # s for the name of an endpoint's node to follow the endpoint
_ARMING = 30.0  # s for our other processes to start
_BUTTON_WAIT = 30.0  # s for the dead-man button to be pressed or the area cleared
_LEAD_IN = 1.0  # s of rest at the start of the bag
_HURRIED_STOP = 2.0  # s of zeros after a signal; launch kills us after 5
_CLOCK_STALL = 0.3  # s of steady time without odometry, on simulation time
_CLOCK_LOST = {True: 10.0, False: 60.0}  # s after which the simulator counts as gone


class RunDriver:
    """Wires a `Run` to ROS. Every wait here keeps sending commands and checking for faults."""

    def __init__(
        self,
        session: NodeProcess,
        run: Run,
        clock: RunClock,
        bulletin: RunReporter,
        crew: Supervisor,
    ) -> None:
        self._session = session
        self._settings = session.settings
        self._run = run
        self._clock = clock
        self._bulletin = bulletin
        self._crew = crew
        self._graph = Graph(session.node)
        self._fence = SimIsolation(session.node, self._settings)
        self._intruded = False
        self._unnamed: dict[str, float] = {}  # DDS participants, and since when
        self._floor = self._settings.robot == 'floor'
        self._link: RobotInterface | None = None
        self._holding = False  # the built-in robot's clock waits until the crew is ready
        self._may_start = not self._settings.confirm
        self._command = ZERO
        self._stepped_at = self._sent_at = -math.inf
        self._sim_clock: float | None = None

    def perform(self) -> None:
        """Take the run to its end. However this returns, the last command was zero."""
        node = self._session.node
        services = [
            node.create_service(Trigger, 'start', self._on_start),
            node.create_service(Trigger, 'stop', self._on_stop),
        ]
        try:
            try:
                self._get_ready()
            except Fault as fault:
                self._run.abort(fault)
            while self._run.started and self._run.phase is not Phase.FINISHED:
                self._tick()
        finally:
            if self._link:
                # What passed for an observer until now may have had our commands.
                exposed = self._intruded and self._run.started
                self._link.close(stopped=self._run.phase is Phase.FINISHED and not exposed)
            for service in services:
                node.destroy_service(service)

    def _get_ready(self) -> None:
        settings, run, console = self._settings, self._run, self._session.console
        self._bulletin.status.set('checking')
        self._link = link = self._connect()
        lockstep = not self._floor and not settings.dry_run
        if lockstep:
            self._arm(link)
        self._wait(lambda: None if run.phase is Phase.READY else 'listening', math.inf)
        self._recheck(link)
        listeners = ', '.join(map(str, link.wiring.listeners))
        console.note(
            f'Odometry on {link.wiring.topics["odom_topic"]} at '
            f'{1 / run.observer.timing.period:.0f} Hz. '
            f'Commands go to {listeners} on {link.wiring.topics["cmd_topic"]}.'
        )
        plan = describe(settings, self._forecast())
        for line in filter(None, (*plan, mux_advice(self._graph, link.wiring))):
            console.note(line)
        if settings.dry_run:
            self._rehearse(link)
            return
        self._await_go_ahead()
        if not lockstep:
            self._recheck(link)
            self._arm(link)
        self._wait(run.objection, 0)
        run.start()

    def _forecast(self) -> PrecisionForecast:
        """On a busy computer this takes long enough to alarm the watchdog, so keep beating."""
        run = self._run
        with ThreadPoolExecutor(1) as pool:
            work = pool.submit(
                forecast, self._settings, run.script, run.stored, deepcopy(run.heard)
            )
            while not work.done():
                self._session.spin(TICK)
                self._crew.beat()
        return work.result()

    def _connect(self) -> RobotInterface:
        node, patience = self._session.node, _DISCOVERY[self._floor]
        clock = node.create_subscription(Clock, '/clock', self._on_clock, best_effort(1))
        self._link = link = RobotInterface(
            self._session, self._find_wiring(patience), self._clock, self._run
        )
        self._holding = True
        silent = (
            f'{link.wiring.topics["odom_topic"]} has a publisher, but no message came in '
            f'{patience:g} s. Check the base and the network; if it is simulated, unpause it.'
        )
        self._wait(lambda: silent if link.newest_stamp is None else None, patience)
        if self._floor and (self._settings.use_sim_time or self._graph.publishers('/clock')):
            end = time.monotonic() + patience / 2
            self._wait(lambda: 'clock' * (self._sim_clock is None and time.monotonic() < end), 60)
        node.destroy_subscription(clock)
        check_clocks(self._settings, link.newest_stamp or 0.0, self._sim_clock)
        self._holding = False
        return link

    def _recheck(self, link: RobotInterface) -> None:
        """Look at the graph again: discovery has had time, and nodes may have come or gone."""
        wiring = self._find_wiring(0)
        if wiring.types != link.wiring.types:
            raise Fault("The types of the robot's topics changed. Let it start up, then run again.")
        link.wiring = wiring

    def _find_wiring(self, patience: float) -> ResolvedTopics:
        """Check the graph until it passes, or raise its Fault after `patience` seconds."""
        self._await_fence()
        began, hint = time.monotonic(), server_hint()
        while True:
            try:
                self._wait(self._naming, math.inf)
                return resolve_topics(self._settings, self._graph)
            except Fault:
                if self._run.outcome or time.monotonic() - began >= patience:
                    raise
            if hint and time.monotonic() - began > _DISCOVERY[True]:
                self._session.console.note(f'Still waiting for the robot.{hint}')
                hint = ''
            self._tick()

    def _naming(self) -> str | None:
        """A mux is traced by its node's name, so give each late name time. Some never come."""
        now = time.monotonic()
        unnamed = self._graph.unnamed_on_commands() if self._floor else ()
        waited = [now - self._unnamed.setdefault(one, now) for one in unnamed]
        return 'naming' if min(waited, default=_NAMING) < _NAMING else None

    def _await_fence(self) -> None:
        self._wait(lambda: None if self._fence.clear() else 'looking round', math.inf)

    def _await_go_ahead(self) -> None:
        session = self._session
        if not self._may_start:
            service = self._settings.resolve('sysid/start')
            text = f'Waiting for `ros2 service call {service} std_srvs/srv/Trigger`.'
            self._bulletin.status.set('waiting', reason=text)
            session.confirmed = False
            session.console.tell('confirm', text=text)
            self._wait(lambda: None if self._may_start or session.confirmed else text, math.inf)
        self._await_guards(_BUTTON_WAIT)
        if self._floor and not self._settings.confirm:
            self._bulletin.status.set('countdown')
            for left in range(COUNTDOWN, 0, -1):
                session.console.note(f'Driving in {left} s.')
                self._pause(1.0)

    def _await_guards(self, patience: float) -> None:
        if objection := self._run.objection():
            self._bulletin.status.set('waiting', reason=objection)
            self._session.console.note(f'Waiting: {objection}')
            self._wait(self._run.objection, patience)

    def _rehearse(self, link: RobotInterface) -> None:
        """Make the checks that a real run makes after its plan, as far as they need no command."""
        patience = _DISCOVERY[True]
        self._await_guards(patience)
        if topic := link.wiring.topics.get('reference_topic'):
            silent = f'{topic} has a publisher, but no message came. Check that it is sent.'
            self._wait(lambda: None if link.reference_heard else silent, patience)
        self._wait(self._crew.absent, _ARMING)
        if topic := link.wiring.topics.get('applied_topic'):
            self._session.console.note(f'Only a real run can show that commands reach {topic}.')

    def _arm(self, link: RobotInterface) -> None:
        """Send zeros until the base, the recorder and the watchdog are all known to hear us."""
        self._holding = not self._floor
        link.open()
        self._crew.arm(link)

        def unready() -> str | None:
            self._bulletin.event('hello', self._clock.ros_now())
            return link.unconnected(self._graph) or self._crew.unready()

        self._wait(unready, _ARMING)
        self._clock.reset()
        if not self._holding:
            self._pause(_LEAD_IN)
        self._holding = False

    def _pause(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        self._wait(lambda: 'pausing' if time.monotonic() < end else None, math.inf)

    def _wait(self, obstacle: Callable[[], str | None], patience: float) -> None:
        """Tick until `obstacle` has nothing to say. After `patience` seconds it is a Fault."""
        end = time.monotonic() + patience
        while not self._run.outcome:
            reason = obstacle()
            if not reason:
                return
            if time.monotonic() >= end:
                raise Fault(reason)
            self._tick()
        raise Fault(self._run.reason)

    def _tick(self) -> None:
        """Take messages until the next command is due, then check, step and send."""
        clock, run, link = self._clock, self._run, self._link
        period = TICK * (2 if clock.simulated else 1)
        while (left := self._sent_at + period - time.monotonic()) > 0 and not self._due():
            self._session.spin(left)
        self._session.catch_up(0 if clock.by_odometry else 2 * TICK)
        self._sent_at = max(min(self._sent_at + period, time.monotonic()), time.monotonic() - TICK)
        now = clock.now()
        if link and not self._holding and now != self._stepped_at:
            self._stepped_at, self._command = now, run.step(now)
        self._supervise()
        cleared = self._cleared()
        if link:
            stalled = self._floor and time.monotonic() - clock.heard_at > self._stall_limit()
            command = self._command if run.driving and not stalled else ZERO
            if cleared:
                link.send(command, stamped=self._stamp())
            elif link.last_sent != ZERO:
                # A base that matched between the last check and its publish has that command.
                link.send(ZERO, stamped=False)
            self._crew.beat()
            self._bulletin.follow(run, link.wiring)

    def _cleared(self) -> bool:
        """Whether a command may go out. Until it may, a simulator of ours waits for it."""
        try:
            cleared = self._link.cleared_by(self._fence) if self._link else self._fence.clear()
        except RealRobotDetected as intrusion:
            self._withdraw(intrusion)
            return False
        return cleared and not self._intruded

    def _withdraw(self, intrusion: RealRobotDetected) -> None:
        """End at once: the simulator has fallen silent, so it will never show rest."""
        self._intruded = True
        self._run.abort(intrusion)
        self._run.finish()

    def _stamp(self) -> bool:
        return self._floor or not self._holding

    def _stall_limit(self) -> float:
        return _CLOCK_STALL if self._clock.simulated else math.inf

    def _due(self) -> bool:
        """On simulation time, a command is due whenever that clock has moved on."""
        if not self._clock.simulated or self._holding or not self._link:
            return False
        passed = self._clock.now() - self._stepped_at
        return passed != 0 if self._clock.by_odometry else not 0 <= passed < TICK * 0.99

    def _supervise(self) -> None:
        session, run = self._session, self._run
        silence = time.monotonic() - self._clock.heard_at
        lost = self._clock.simulated and _CLOCK_LOST[self._floor] < silence < math.inf
        try:
            if session.interruption:
                raise Fault(session.interruption)
            if lost:
                raise Fault('The simulation has stopped. Unpause or restart it, then run again.')
            self._crew.check()
            if run.driving:
                self._clock.check()
        except RealRobotDetected as intrusion:
            self._withdraw(intrusion)
        except Fault as fault:
            run.abort(fault)
        if lost or session.interrupted_for(_HURRIED_STOP):
            run.finish()

    def _on_clock(self, message: Any) -> None:
        self._sim_clock = stamp_ns(message.clock) / 1e9

    def _on_start(self, _: Any, response: Any) -> Any:
        response.success = self._run.phase is Phase.READY
        self._may_start |= response.success
        response.message = (
            'Starting.' if response.success else f'The run is {self._run.phase.value}.'
        )
        return response

    def _on_stop(self, _: Any, response: Any) -> Any:
        self._run.abort(Fault('The stop service was called.'))
        response.success, response.message = True, 'Stopping.'
        return response
