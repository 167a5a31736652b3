"""The end of a live run: fit its bag, store the calibration and write the report."""

import os
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from sysid_ros.documents import write_atomically
from sysid_ros.errors import InputError
from sysid_ros.motion.calibration import Calibration
from sysid_ros.motion.fitting import FitWithEvidence, fit_with_evidence
from sysid_ros.report import next_step
from sysid_ros.report.page.assembly import render
from sysid_ros.settings import Settings
from sysid_ros.store.files import save
from sysid_ros.store.folders import CALIBRATION, REPORT
from sysid_ros.store.robot import RobotStore
from sysid_ros.workflows.reading import read_log


@dataclass(frozen=True)
class RunResult:
    """A run's own fit, and the robot's calibration with it, unless every axis failed."""

    fitted: FitWithEvidence
    current: Calibration | None

    @property
    def result(self) -> Calibration:
        return self.fitted.calibration


def store_of(settings: Settings) -> RobotStore:
    """Return the store that a run's result goes to."""
    return RobotStore(settings.name, simulated=settings.use_sim_time)


def finish_run(settings: Settings, bag: Path) -> RunResult:
    """Fit the bag as `sysid fit` would, write the result beside it, and update the store."""
    fitted, store = fit_with_evidence(read_log(bag)), store_of(settings)
    result = fitted.calibration
    try:
        save(result, bag.parent / CALIBRATION)
        current = store.accept(result)
    except InputError as error:
        refit = next_step.command(['fit', str(bag)])
        raise InputError(f'{error} The run is kept: `{refit}` gives its result.') from None
    if current:  # only now is the revision this run's, whatever else writes to the store
        result = replace(result, revision=current.revision)
        with suppress(InputError):  # the result is saved, and must still be published
            save(result, bag.parent / CALIBRATION)
    return RunResult(replace(fitted, calibration=result), current)


def write_report(fitted: FitWithEvidence, folder: Path) -> str:
    """Write report.html, and return a sentence that names it or says why there is none.

    Call it once the calibration is saved and published: no fault in here costs anything else.
    """
    path = folder / REPORT
    if os.path.lexists(path):
        return f'No report was written, since {path} exists already.'
    try:
        write_atomically(path, render(fitted))
    except ImportError as error:
        return f'No {REPORT} was written: {error}. Install matplotlib and jinja2.'
    except InputError as error:
        return f'No {REPORT} was written. {error}'
    except Exception as error:
        return f'No {REPORT} was written, through a bug in sysid_ros: {error!r}.'
    return f'Report: {path}'
