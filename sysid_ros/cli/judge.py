"""`sysid validate` and `sysid compare`."""

import argparse
import json
import sys
from typing import Any

from sysid_ros.cli.sources import take_sources
from sysid_ros.errors import InputError
from sysid_ros.logs.reading import read_log
from sysid_ros.motion.changes import changes
from sysid_ros.motion.fields import plain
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
    result = validate(calibration, read_log(*options.logs[1:], **sources), **given)
    _show(result.to_dict(), retest_lines(result.to_dict()), options.json)
    return int(result.verdict == Verdict.FAIL)


def run_compare(options: argparse.Namespace) -> int:
    """Say what differs between two calibrations."""
    before, after = load(options.before), load(options.after)
    found = [
        plain(change) | {'relative': change.relative, 'significant': change.significant}
        for change in changes(before, after)
    ]
    document = {'format': 1, 'dt': before.dt, 'changes': found}
    _show(document, change_lines(document), options.json)
    return 0


def _show(document: dict[str, Any], lines: list[str], as_json: bool) -> None:
    print('\n'.join(lines), file=sys.stderr if as_json else sys.stdout)
    if as_json:
        print(json.dumps(document, indent=2))
