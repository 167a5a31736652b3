"""`sysid fit`."""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import Any

from sysid_ros.cli.display import open_display
from sysid_ros.cli.log_options import log_options
from sysid_ros.cli.progress import showing_progress
from sysid_ros.errors import InputError
from sysid_ros.progress import stage
from sysid_ros.settings import gather
from sysid_ros.store.files import save
from sysid_ros.store.folders import CALIBRATION, REPORT
from sysid_ros.store.locks import lock_folder
from sysid_ros.verdict import Verdict


def run_fit(options: argparse.Namespace, arguments: dict[str, Any]) -> int:
    """Fit the logs, show the result, and with `out` save it and its report."""
    given = gather('fit', arguments)
    if not options.logs:
        raise InputError('Give the logs to fit: bags (a folder, .mcap, .db3 or .bag) or tables.')
    if options.each:
        from sysid_ros.cli.fleet import run_fleet

        with lock_folder(given.get('out')):
            return run_fleet(options, given)
    if options.scheduler is not None:
        raise InputError('--scheduler spreads the logs of a fleet. Add --each, or leave it out.')
    with lock_folder(given.get('out'), CALIBRATION, REPORT):
        return _fit_together(options, given)


def _fit_together(options: argparse.Namespace, given: dict[str, Any]) -> int:
    # A fleet leaves these, which load slowly, to its workers.
    from sysid_ros.motion.fitting import fit_with_evidence
    from sysid_ros.workflows.reading import read_log
    from sysid_ros.workflows.run_result import write_report

    out, name = given.pop('out', None), given.pop('name', None)
    sources = log_options(options, given)
    with showing_progress():
        with stage(0.0, 0.15, 'Reading'):
            log = read_log(*options.logs, **sources)
        with stage(0.15, 0.85 if out else 1.0):
            examination = fit_with_evidence(log, **given)
        result = replace(examination.calibration, name=name or examination.calibration.name)
        text = ''
        if out:
            with stage(0.85, 1.0, 'Drawing the report'):
                save(result, Path(out) / CALIBRATION)
                report = write_report(replace(examination, calibration=result), Path(out))
            text = f'Saved {Path(out) / CALIBRATION}. {report}'
    with open_display(options.json) as display:
        display.show({'kind': 'result', 'calibration': result.to_dict(), 'text': text})
    return int(result.verdict == Verdict.FAIL)
