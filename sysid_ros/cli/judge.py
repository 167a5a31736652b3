"""`sysid validate` and `sysid compare`."""

import argparse
from typing import Any

from sysid_ros.cli.display import show_document
from sysid_ros.cli.progress import showing_progress
from sysid_ros.cli.sources import read_like, take_sources
from sysid_ros.errors import InputError
from sysid_ros.motion.changes import changes
from sysid_ros.motion.fields import plain
from sysid_ros.motion.progress import stage
from sysid_ros.motion.rungs.retest import validate
from sysid_ros.report.verdicts import change_lines, retest_lines
from sysid_ros.settings import gather
from sysid_ros.store.files import load
from sysid_ros.verdict import Verdict


def run_validate(options: argparse.Namespace, arguments: dict[str, Any]) -> int:
    """Test a calibration on new logs."""
    given = gather('validate', arguments)
    if len(options.logs) < 2:
        raise InputError('Give a calibration.yaml, and then the logs to test it on.')
    calibration = load(options.logs[0])
    sources = take_sources(options, given)
    with showing_progress():
        with stage(0.0, 0.3, 'Reading'):
            log = read_like(calibration, options.logs[1:], sources)
        with stage(0.3, 1.0, 'Validating'):
            result = validate(calibration, log, **given)
    show_document(result.to_dict(), retest_lines(result.to_dict()), options.json)
    return int(result.verdict == Verdict.FAIL)


def run_compare(options: argparse.Namespace) -> int:
    """Say what differs between two calibrations."""
    before, after = load(options.before), load(options.after)
    found = [
        plain(change) | {'relative': change.relative, 'significant': change.significant}
        for change in changes(before, after)
    ]
    document = {'format': 1, 'dt': before.dt, 'changes': found}
    show_document(document, change_lines(document), options.json)
    return 0
