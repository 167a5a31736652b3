"""`sysid validate` and `sysid compare`."""

import argparse
from typing import Any

from sysid_ros.cli.display import show_document
from sysid_ros.cli.log_options import log_options, read_like
from sysid_ros.cli.progress import showing_progress
from sysid_ros.errors import InputError
from sysid_ros.motion.compare import changes
from sysid_ros.motion.result.fields import to_plain
from sysid_ros.motion.revalidation import validate
from sysid_ros.progress import stage
from sysid_ros.report.verdicts import change_lines, revalidation_lines
from sysid_ros.settings import gather
from sysid_ros.store.files import load
from sysid_ros.verdict import Verdict


def run_validate(options: argparse.Namespace, arguments: dict[str, Any]) -> int:
    """Test a calibration on new logs."""
    given = gather('validate', arguments)
    if len(options.logs) < 2:
        raise InputError('Give a calibration.yaml, and then the logs to test it on.')
    calibration = load(options.logs[0])
    sources = log_options(options, given)
    with showing_progress():
        with stage(0.0, 0.3, 'Reading'):
            log = read_like(calibration, options.logs[1:], sources)
        with stage(0.3, 1.0, 'Validating'):
            result = validate(calibration, log, **given)
    show_document(result.to_dict(), revalidation_lines(result.to_dict()), options.json)
    return int(result.verdict == Verdict.FAIL)


def run_compare(options: argparse.Namespace) -> int:
    """Say what differs between two calibrations."""
    before, after = load(options.before), load(options.after)
    found = [
        to_plain(change) | {'relative': change.relative, 'significant': change.significant}
        for change in changes(before, after)
    ]
    document = {'format': 1, 'dt': before.dt, 'changes': found}
    show_document(document, change_lines(document), options.json)
    return 0
