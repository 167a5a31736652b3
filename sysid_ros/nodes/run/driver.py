"""The calibrator's control loop, from the checks before moving to the robot's stop."""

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
from sysid_ros.experiment.script import script_for
from sysid_ros.nodes.common.graph import Graph
from sysid_ros.nodes.common.messages import best_effort, is_installed, stamp_ns
from sysid_ros.nodes.common.process import NodeProcess
from sysid_ros.nodes.common.sensor_topics import find_sensors
from sysid_ros.nodes.common.sim_isolation import SimIsolation
from sysid_ros.nodes.common.transport import discovery_server_hint
from sysid_ros.nodes.run.clock import RunClock
from sysid_ros.nodes.run.preflight import (
    ResolvedTopics,
    check_clocks,
    is_car,
    mux_advice,
    resolve_topics,
)
from sysid_ros.nodes.run.reporter import RunReporter
from sysid_ros.nodes.run.robot_interface import RobotInterface
from sysid_ros.nodes.run.supervisor import Supervisor
from sysid_ros.safety.faults import Fault, RealRobotDetected
from sysid_ros.settings.car import as_car

TICK = 0.02  # s between commands
COUNTDOWN = 3  # s
_DISCOVERY_TIMEOUT = {True: 8.0, False: 60.0}  # s to find a running robot, or one that we start
_NAME_TIMEOUT = 5.0  # s for the name of an endpoint's node to follow the endpoint
_ARM_TIMEOUT = 30.0  # s for our other processes to start
_BUTTON_WAIT = 30.0  # s for the dead-man button to be pressed or the area cleared
_LEAD_IN = 1.0  # s of rest at the start of the bag
_HURRIED_STOP = 2.0  # s of zeros after a signal; launch kills us after 5
_CLOCK_STALL = 0.3  # s of steady time without odometry, on simulation time
_CLOCK_LOST = {True: 10.0, False: 60.0}  # s after which the simulator counts as gone


class RunDriver:
    """Steps a `Run` from ROS topics. Every wait keeps sending commands and checking for faults."""

    def __init__(
        self,
        process: NodeProcess,
        run: Run,
        clock: RunClock,
        reporter: RunReporter,
        supervisor: Supervisor,
    ) -> None:
        self._process = process
        self._settings = process.settings
        self._run = run
        self._clock = clock
        self._reporter = reporter
        self._supervisor = supervisor
        self._graph = Graph(process.node)
        self._isolation = SimIsolation(process.node, self._settings)
        self._real_robot_found = False
        self._unnamed: dict[str, float] = {}  # DDS participants, and since when
        self._floor = self._settings.robot == 'floor'
        self._robot: RobotInterface | None = None
        self._holding = False  # the built-in robot's clock waits until all nodes are ready
        self._may_start = not self._settings.confirm
        self._command = ZERO
        self._stepped_at = self._sent_at = -math.inf
        self._sim_clock: float | None = None

    def drive(self) -> None:
        """Take the run to its end. However this returns, the last command was zero."""
        node = self._process.node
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
            if self._robot:
                # What passed for an observer until now may have had our commands.
                exposed = self._real_robot_found and self._run.started
                self._robot.close(stopped=self._run.phase is Phase.FINISHED and not exposed)
            for service in services:
                node.destroy_service(service)

    def _get_ready(self) -> None:
        self._reporter.status.set('checking')
        self._robot = robot = self._connect()
        settings, run, console = self._settings, self._run, self._process.console
        lockstep = not self._floor and not settings.dry_run
        if lockstep:
            self._arm(robot)
        self._wait_until(lambda: run.phase is Phase.READY)
        self._recheck(robot)
        listeners = ', '.join(map(str, robot.resolved.listeners))
        console.note(
            f'Odometry on {robot.resolved.topics["odom_topic"]} at '
            f'{1 / run.observer.clock_sync.period:.0f} Hz. '
            f'Commands go to {listeners} on {robot.resolved.topics["cmd_topic"]}.'
        )
        found = find_sensors(settings, self._graph)
        sensors = {topic: kind for topic, kind in found.items() if is_installed(kind)}
        plan = describe(settings, self._forecast(), sensors)
        for line in filter(None, (*plan, mux_advice(self._graph, robot.resolved))):
            console.note(line)
        if settings.dry_run:
            self._check_dry_run(robot)
            return
        self._await_start()
        if not lockstep:
            self._recheck(robot)
            self._arm(robot)
        self._wait(run.objection, 0)
        run.start()

    def _forecast(self) -> PrecisionForecast:
        """Predict the precision in a thread, while the heartbeat goes on.

        On a busy computer it takes long enough to alarm the watchdog.
        """
        run = self._run
        with ThreadPoolExecutor(1) as pool:
            work = pool.submit(forecast, run.settings, run.script, run.stored, deepcopy(run.heard))
            while not work.done():
                self._process.spin(TICK)
                self._supervisor.send_heartbeat()
        return work.result()

    def _connect(self) -> RobotInterface:
        node, timeout = self._process.node, _DISCOVERY_TIMEOUT[self._floor]
        clock = node.create_subscription(Clock, '/clock', self._on_clock, best_effort(1))
        resolved = self._resolve_topics(timeout)
        if is_car(self._settings, resolved):
            self._settings = self._process.settings = as_car(self._settings)
            self._run.configure(self._settings, script_for(self._settings))
        self._robot = robot = RobotInterface(self._process, resolved, self._clock, self._run)
        self._holding = True
        silent = (
            f'{robot.resolved.topics["odom_topic"]} has a publisher, but no message came in '
            f'{timeout:g} s. Check the base and the network; if it is simulated, unpause it.'
        )
        self._wait(lambda: silent if robot.newest_stamp is None else None, timeout)
        if self._floor and (self._settings.use_sim_time or self._graph.publishers('/clock')):
            end = time.monotonic() + timeout / 2
            self._wait_until(lambda: self._sim_clock is not None or time.monotonic() >= end)
        node.destroy_subscription(clock)
        check_clocks(self._settings, robot.newest_stamp or 0.0, self._sim_clock)
        self._holding = False
        return robot

    def _recheck(self, robot: RobotInterface) -> None:
        """Look at the graph again: discovery has had time, and nodes may have come or gone."""
        resolved = self._resolve_topics(0)
        if resolved.types != robot.resolved.types:
            raise Fault("The types of the robot's topics changed. Let it start up, then run again.")
        robot.resolved = resolved

    def _resolve_topics(self, timeout: float) -> ResolvedTopics:
        """Check the graph until it passes, or raise its Fault after `timeout` seconds."""
        self._wait_until(self._isolation.may_publish)
        began, hint = time.monotonic(), discovery_server_hint()
        while True:
            try:
                self._wait_until(self._has_waited_for_names)
                return resolve_topics(self._settings, self._graph)
            except Fault:
                if self._run.outcome or time.monotonic() - began >= timeout:
                    raise
            if hint and time.monotonic() - began > _DISCOVERY_TIMEOUT[True]:
                self._process.console.warn(f'Still waiting for the robot.{hint}')
                hint = ''
            self._tick()

    def _has_waited_for_names(self) -> bool:
        """Tell whether each unnamed DDS participant has had time to announce its node's name.

        A mux is traced by that name, which may be late or never come.
        """
        now = time.monotonic()
        unnamed = self._graph.unnamed_on_commands() if self._floor else ()
        waited = [now - self._unnamed.setdefault(one, now) for one in unnamed]
        return all(seconds >= _NAME_TIMEOUT for seconds in waited)

    def _await_start(self) -> None:
        process = self._process
        if not self._may_start:
            service = self._settings.resolve('sysid/start')
            text = f'Waiting for `ros2 service call {service} std_srvs/srv/Trigger`.'
            self._reporter.status.set('waiting', reason=text)
            process.confirmed = False
            process.console.send('confirm', text=text)
            self._wait_until(lambda: self._may_start or process.confirmed)
        self._await_guards(_BUTTON_WAIT)
        if self._floor and not self._settings.confirm:
            self._reporter.status.set('countdown')
            for left in range(COUNTDOWN, 0, -1):
                process.console.note(f'Driving in {left} s.')
                self._pause(1.0)

    def _await_guards(self, timeout: float) -> None:
        if objection := self._run.objection():
            self._reporter.status.set('waiting', reason=objection)
            self._process.console.warn(f'Waiting: {objection}')
            self._wait(self._run.objection, timeout)

    def _check_dry_run(self, robot: RobotInterface) -> None:
        """Make the checks that a real run makes after its plan, as far as they need no command."""
        timeout = _DISCOVERY_TIMEOUT[True]
        self._await_guards(timeout)
        if topic := robot.resolved.topics.get('reference_topic'):
            silent = f'{topic} has a publisher, but no message came. Check that it is sent.'
            self._wait(lambda: None if robot.has_reference else silent, timeout)
        self._wait(self._supervisor.absence_reason, _ARM_TIMEOUT)
        if topic := robot.resolved.topics.get('applied_topic'):
            self._process.console.note(f'Only a real run can show that commands reach {topic}.')

    def _arm(self, robot: RobotInterface) -> None:
        """Send zeros until the base, the recorder and the watchdog are all known to hear us."""
        self._holding = not self._floor
        robot.open()
        self._supervisor.arm(robot)

        def unready() -> str | None:
            self._reporter.event('hello', self._clock.ros_now())
            return robot.unconnected_reason(self._graph) or self._supervisor.unready_reason()

        self._wait(unready, _ARM_TIMEOUT)
        self._clock.reset()
        if not self._holding:
            self._pause(_LEAD_IN)
        self._holding = False

    def _pause(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        self._wait_until(lambda: time.monotonic() >= end)

    def _wait_until(self, condition: Callable[[], bool]) -> None:
        self._wait(lambda: None if condition() else 'waiting', math.inf)

    def _wait(self, blocker: Callable[[], str | None], timeout: float) -> None:
        """Tick until `blocker` returns no reason to wait. After `timeout` seconds raise a Fault."""
        end = time.monotonic() + timeout
        while not self._run.outcome:
            reason = blocker()
            if not reason:
                return
            if time.monotonic() >= end:
                raise Fault(reason)
            self._tick()
        raise Fault(self._run.reason)

    def _tick(self) -> None:
        """Take messages until the next command is due, then check, step and send."""
        clock, run, robot = self._clock, self._run, self._robot
        period = TICK * (2 if clock.simulated else 1)
        while (left := self._sent_at + period - time.monotonic()) > 0 and not self._is_due():
            self._process.spin(left)
        self._process.catch_up(0 if clock.by_odometry else 2 * TICK)
        self._sent_at = max(min(self._sent_at + period, time.monotonic()), time.monotonic() - TICK)
        now = clock.now()
        if robot and not self._holding and now != self._stepped_at:
            self._stepped_at, self._command = now, run.step(now)
        self._supervise()
        allowed = self._may_send()
        if robot:
            stalled = self._floor and time.monotonic() - clock.received_at > self._stall_limit()
            command = self._command if run.driving and not stalled else ZERO
            if allowed:
                robot.send(command, stamped=self._is_stamped())
            elif robot.last_sent != ZERO:
                # A base that matched between the last check and its publish has that command.
                robot.send(ZERO, stamped=False)
            self._supervisor.send_heartbeat()
            self._reporter.update(run, robot.resolved)

    def _may_send(self) -> bool:
        """Tell whether a command may go out. Until it may, a simulator of ours waits for it."""
        try:
            allowed = (
                self._robot.may_publish(self._isolation)
                if self._robot
                else self._isolation.may_publish()
            )
        except RealRobotDetected as detected:
            self._abort_simulation(detected)
            return False
        return allowed and not self._real_robot_found

    def _abort_simulation(self, detected: RealRobotDetected) -> None:
        """End the run at once: the simulator has stopped publishing, so it will never show rest."""
        self._real_robot_found = True
        self._run.abort(detected)
        self._run.finish()

    def _is_stamped(self) -> bool:
        return self._floor or not self._holding

    def _stall_limit(self) -> float:
        return _CLOCK_STALL if self._clock.simulated else math.inf

    def _is_due(self) -> bool:
        """Tell whether simulation time has moved on far enough for the next command."""
        if not self._clock.simulated or self._holding or not self._robot:
            return False
        passed = self._clock.now() - self._stepped_at
        return passed != 0 if self._clock.by_odometry else not 0 <= passed < TICK * 0.99

    def _supervise(self) -> None:
        process, run = self._process, self._run
        silence = time.monotonic() - self._clock.received_at
        lost = self._clock.simulated and _CLOCK_LOST[self._floor] < silence < math.inf
        try:
            if process.interruption:
                raise Fault(process.interruption)
            if lost:
                raise Fault('The simulation has stopped. Unpause or restart it, then run again.')
            self._supervisor.check()
            if run.driving:
                self._clock.check()
        except RealRobotDetected as detected:
            self._abort_simulation(detected)
        except Fault as fault:
            run.abort(fault)
        if lost or process.interrupted_for(_HURRIED_STOP):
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
