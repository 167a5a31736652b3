"""The calibrator: drives the robot, then fits, stores and publishes the result."""

import os
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import IO

from sysid_ros.errors import InputError
from sysid_ros.experiment.run import Run
from sysid_ros.experiment.script import script_for
from sysid_ros.nodes.common.process import NodeProcess, run_node
from sysid_ros.nodes.common.sim_isolation import SimIsolation
from sysid_ros.nodes.run.clock import RunClock
from sysid_ros.nodes.run.driver import RunDriver
from sysid_ros.nodes.run.reporter import RunReporter
from sysid_ros.nodes.run.supervisor import Supervisor
from sysid_ros.safety.faults import Fault, RealRobotDetected
from sysid_ros.settings import Settings
from sysid_ros.store.folders import BAG, CALIBRATION, REPORT
from sysid_ros.store.locks import acquire_lock, lock_folder
from sysid_ros.verdict import Verdict
from sysid_ros.workflows.run_result import finish_run, store_of, write_report

_LINGER = 0.3  # s for the last messages to reach subscribers before we exit


class Calibrator:
    """The node. Stopping the robot always comes before saving."""

    def __init__(self, session: NodeProcess) -> None:
        self._session = session
        self._settings = session.settings
        self._clock = RunClock(session)
        self._bulletin = RunReporter(session, self._clock)
        self._fence = SimIsolation(session.node, self._settings)
        self._published = False

    def work(self) -> int:
        """Return the exit status: 0 pass or warn, 1 fail, 3 refused or aborted."""
        session, settings = self._session, self._settings
        with ExitStack() as outputs:
            status = self._calibrate(outputs)
        if settings.stay and self._published and not session.interruption:
            session.console.note('The robot is free. The result stays published until Ctrl-C.')
            try:
                while not session.interruption:
                    session.spin(0.1)
                    self._fence.clear()
            except RealRobotDetected as intrusion:
                session.console.note(f'The result is no longer published. {intrusion}')
                return status
        session.spin_for(_LINGER)
        return status

    def _calibrate(self, outputs: ExitStack) -> int:
        """Every place that the result goes to is checked before the robot moves."""
        session, settings = self._session, self._settings
        run, crew = Run(settings, script_for(settings)), Supervisor(session)
        try:
            with _claim(settings):
                store = store_of(settings)
                store.next_revision()  # raises if it is damaged
                store.check_writable()
                outputs.enter_context(lock_folder(settings.out, BAG, CALIBRATION, REPORT))
                run.stored = store.current()
                RunDriver(session, run, self._clock, self._bulletin, crew).perform()
        except InputError as error:
            run.abort(Fault(str(error)))
        except Exception:
            self._bulletin.status.set('aborted', reason='A bug in sysid_ros; see its output.')
            crew.release(0)
            raise
        return self._conclude(run, crew.release(self._bulletin.events_sent))

    def _conclude(self, run: Run, bag: Path | Fault) -> int:
        console = self._session.console
        if run.outcome is None:
            console.note('Dry run: all checks passed, and no command was sent.')
            self._bulletin.status.set('done', reason='dry run')
            return 0
        if run.outcome != 'done':
            kept = Path(self._settings.out or '') / BAG
            parts = [self._intrusion() or run.reason, run.unrest()]
            parts.append(f'The bag is in {kept}.' * (run.started and kept.is_dir()))
            return self._give_up(run.outcome, ' '.join(filter(None, parts)))
        if warning := run.unrest():
            console.note(warning)
        if isinstance(bag, Fault):
            return self._give_up('aborted', str(bag))
        if run.forward_only and not self._settings.forward_only:
            console.note('The base refused to reverse, so the run was finished forward-only.')
        self._bulletin.status.set('fitting', progress='1.000')
        try:
            return self._fit(bag, run.coverage.shortfall())
        except (InputError, RealRobotDetected) as error:
            return self._give_up('aborted', str(error))

    def _intrusion(self) -> str | None:
        """A real robot's odometry can upset a simulated run before its node is discovered."""
        try:
            while not (self._session.interruption or self._fence.clear()):
                self._session.spin(0.1)
        except RealRobotDetected as intrusion:
            return str(intrusion)
        return None

    def _fit(self, bag: Path, shortfall: str) -> int:
        conclusion = finish_run(self._settings, bag)
        result, text = conclusion.result, f'Saved {bag.parent / CALIBRATION}.'
        if conclusion.current:
            while not self._fence.clear():
                self._session.spin(0.1)
            self._bulletin.publication.result(conclusion.current)
            self._published = True
            text += f' Published on {self._settings.resolve("sysid/parameters")}.'
        else:
            text += ' Nothing was published.'
        text = f'{shortfall} {text}'.strip()
        failed = result.verdict == Verdict.FAIL
        self._bulletin.status.set(
            'failed' if failed else 'done',
            reason=' '.join([*result.reasons, shortfall]).strip(),
            progress='1.000',
            verdict=result.verdict.value,
            out=str(bag.parent),
        )
        text += f' {write_report(conclusion.examination, bag.parent)}'
        self._session.console.tell('result', calibration=result.to_dict(), text=text)
        return int(failed)

    def _give_up(self, outcome: str, reason: str) -> int:
        self._bulletin.status.set(outcome, reason=reason)
        self._session.console.tell('stop', outcome=outcome, text=reason)
        return 3


def _claim(settings: Settings) -> IO[str]:
    """Lock the command topic against a second run from this computer, until the file closes."""
    topic = settings.resolve(settings.cmd_topic)
    taken = f'Another calibration is driving {topic}. Wait for it, or set another namespace.'
    return acquire_lock(os.environ.get('ROS_DOMAIN_ID', '0') + topic, taken)


def main() -> int:
    """Be the calibrator's process."""
    return run_node('calibrator', lambda session: Calibrator(session).work(), 'calibrate')


if __name__ == '__main__':
    sys.exit(main())
