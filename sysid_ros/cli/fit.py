"""`sysid fit`: identify a robot from recorded logs, or with `--each` a fleet of them."""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import Any

from sysid_ros.cli.display import add_json_flag, open_display
from sysid_ros.cli.log_options import log_options
from sysid_ros.cli.progress import showing_progress
from sysid_ros.errors import InputError
from sysid_ros.progress import stage
from sysid_ros.report import next_step
from sysid_ros.settings import gather
from sysid_ros.store.folders import CALIBRATION, REPORT
from sysid_ros.store.locks import lock_folder
from sysid_ros.verdict import Verdict

PURPOSE = 'identify a robot from bags or tables; needs no ROS'


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's own flags."""
    parser.add_argument('--each', action='store_true', help='fit each log by itself: a fleet')
    parser.add_argument(
        '--scheduler', metavar='ADDRESS', help='with --each: work on this Dask cluster'
    )
    add_json_flag(parser)


def run(options: argparse.Namespace) -> int:
    """Fit the logs, show the result, and with `out` save it and its report."""
    given = gather('fit', options.settings)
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
    from sysid_ros.motion.fitting import fit_with_evidence
    from sysid_ros.store.files import save
    from sysid_ros.workflows.reading import read_log
    from sysid_ros.workflows.run_result import write_report

    out, name = given.pop('out', None), given.pop('name', None)
    sources = log_options(options, given)
    with showing_progress():
        with stage(0.0, 0.15, 'Reading'):
            log = read_log(*options.logs, **sources)
        with stage(0.15, 0.85 if out else 1.0):
            fitted = fit_with_evidence(log, **given)
        result = replace(fitted.calibration, name=name or fitted.calibration.name)
        document, text = result.to_dict(), ''
        if out:
            with stage(0.85, 1.0, 'Drawing the report'):
                save(result, Path(out) / CALIBRATION)
                report = write_report(replace(fitted, calibration=result), Path(out))
            text = f'Saved {Path(out) / CALIBRATION}. {report}'
    step = next_step.after_result(document, out) if out else next_step.with_out(options.argv)
    with open_display(options.json) as display:
        display.show({'kind': 'result', 'calibration': document, 'text': text, 'next': step})
    return int(result.verdict == Verdict.FAIL)
