"""The calibrator node: drives the robot, then fits, stores and publishes the result."""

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
from sysid_ros.report import next_step
from sysid_ros.safety.faults import Fault, RealRobotDetected
from sysid_ros.settings import Settings
from sysid_ros.store.folders import BAG, CALIBRATION, REPORT
from sysid_ros.store.locks import acquire_lock, lock_folder
from sysid_ros.verdict import Verdict
from sysid_ros.workflows.run_result import finish_run, store_of, write_report

_LINGER = 0.3  # s for the last messages to reach subscribers before we exit


class Calibrator:
    """Runs one calibration from start to end. Stopping the robot always comes before saving."""

    def __init__(self, process: NodeProcess) -> None:
        self._process = process
        self._settings = process.settings
        self._clock = RunClock(process)
        self._reporter = RunReporter(process, self._clock)
        self._isolation = SimIsolation(process.node, self._settings)
        self._published = False

    def run(self) -> int:
        """Calibrate, and return the exit status: 0 pass or warn, 1 fail, 3 refused or aborted."""
        process, settings = self._process, self._settings
        with ExitStack() as outputs:
            status = self._calibrate(outputs)
        if settings.stay and self._published and not process.interruption:
            process.console.note('The robot is free. The result stays published until Ctrl-C.')
            try:
                while not process.interruption:
                    process.spin(0.1)
                    self._isolation.may_publish()
            except RealRobotDetected as detected:
                process.console.warn(f'The result is no longer published. {detected}')
                return status
        process.spin_for(_LINGER)
        return status

    def _calibrate(self, outputs: ExitStack) -> int:
        """Check every place that the result goes to, then drive the robot and fit."""
        process, settings = self._process, self._settings
        run, supervisor = Run(settings, script_for(settings)), Supervisor(process)
        try:
            with _lock_command_topic(settings):
                store = store_of(settings)
                store.next_revision()  # raises if it is damaged
                store.check_writable()
                outputs.enter_context(lock_folder(settings.out, BAG, CALIBRATION, REPORT))
                run.stored = store.current()
                RunDriver(process, run, self._clock, self._reporter, supervisor).drive()
        except InputError as error:
            run.abort(Fault(str(error)))
        except Exception:
            self._reporter.status.set('aborted', reason='A bug in sysid_ros; see its output.')
            supervisor.release(0)
            raise
        return self._finish(run, supervisor.release(self._reporter.events_sent))

    def _finish(self, run: Run, bag: Path | Fault) -> int:
        console = self._process.console
        if run.outcome is None:
            console.note('Dry run: all checks passed, and no command was sent.')
            self._reporter.status.set('done', reason='dry run')
            return 0
        if run.outcome != 'done':
            kept = Path(self._settings.out or '') / BAG
            parts = [self._real_robot_reason() or run.reason, run.unrest()]
            if run.started and kept.is_dir():
                parts.append(f'The bag is in {kept}.')
            return self._report_failure(run.outcome, ' '.join(filter(None, parts)))
        if warning := run.unrest():
            console.warn(warning)
        if isinstance(bag, Fault):
            return self._report_failure('aborted', str(bag))
        if run.forward_only and not self._settings.forward_only:
            console.warn('The base refused to reverse, so the run was finished forward-only.')
        if self._settings.tape:
            self._reporter.status.set('done', progress='1.000', out=str(bag.parent))
            console.note(f'The drive is over. Its bag is in {bag}.')
            if not next_step.is_under_sysid_command():
                console.note(next_step.line(next_step.after_tape_run(bag.parent)))
            return 0
        self._reporter.status.set('fitting', progress='1.000')
        try:
            return self._fit(bag, run.coverage.shortfall())
        except (InputError, RealRobotDetected) as error:
            return self._report_failure('aborted', str(error))

    def _real_robot_reason(self) -> str | None:
        """Return why a simulated run was refused, if a real robot turns up on the graph.

        A real robot's odometry can upset a simulated run before its node is discovered.
        """
        try:
            while not (self._process.interruption or self._isolation.may_publish()):
                self._process.spin(0.1)
        except RealRobotDetected as detected:
            return str(detected)
        return None

    def _fit(self, bag: Path, shortfall: str) -> int:
        finished = finish_run(self._settings, bag)
        result, text = finished.result, f'Saved {bag.parent / CALIBRATION}.'
        if finished.current:
            while not self._isolation.may_publish():
                self._process.spin(0.1)
            self._reporter.results.result(finished.current)
            self._published = True
            text += f' Published on {self._settings.resolve("sysid/parameters")}.'
        else:
            text += ' Nothing was published.'
        text = f'{shortfall} {text}'.strip()
        failed = result.verdict == Verdict.FAIL
        self._reporter.status.set(
            'failed' if failed else 'done',
            reason=' '.join([*result.reasons, shortfall]).strip(),
            progress='1.000',
            verdict=result.verdict.value,
            out=str(bag.parent),
        )
        text += f' {write_report(finished.fitted, bag.parent)}'
        self._process.console.send('result', calibration=result.to_dict(), text=text)
        return int(failed)

    def _report_failure(self, outcome: str, reason: str) -> int:
        self._reporter.status.set(outcome, reason=reason)
        self._process.console.send('stop', outcome=outcome, text=reason)
        return 3


def _lock_command_topic(settings: Settings) -> IO[str]:
    """Lock the command topic against a second run from this computer, until the file closes."""
    topic = settings.resolve(settings.cmd_topic)
    taken = f'Another calibration is driving {topic}. Wait for it, or set another namespace.'
    return acquire_lock(os.environ.get('ROS_DOMAIN_ID', '0') + topic, taken)


def main() -> int:
    """Run the calibrator node, and return its exit status."""
    return run_node('calibrator', lambda process: Calibrator(process).run(), 'calibrate')


if __name__ == '__main__':
    sys.exit(main())
