"""`sysid fit`."""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import Any

from sysid_ros.cli.display import open_display
from sysid_ros.cli.sources import take_sources
from sysid_ros.errors import InputError
from sysid_ros.logs.reading import read_log
from sysid_ros.motion.fitting import examine
from sysid_ros.settings import gather
from sysid_ros.store.files import save
from sysid_ros.store.folders import CALIBRATION, REPORT, check_out
from sysid_ros.verdict import Verdict
from sysid_ros.workflows.conclusion import write_report


def run_fit(options: argparse.Namespace, arguments: dict[str, Any]) -> int:
    """Fit the logs, show the result, and with `out` save it and its report."""
    given = gather('fit', arguments)
    if not options.logs:
        raise InputError('Give the logs to fit: bags (a folder, .mcap, .db3 or .bag) or tables.')
    out, name = given.pop('out', None), given.pop('name', None)
    if out:
        check_out(Path(out), CALIBRATION, REPORT)
    sources = take_sources(options, given)
    with open_display(options.json) as display:
        examination = examine(read_log(*options.logs, **sources), **given)
        result = replace(examination.calibration, name=name or examination.calibration.name)
        text = ''
        if out:
            save(result, Path(out) / CALIBRATION)
            report = write_report(replace(examination, calibration=result), Path(out))
            text = f'Saved {Path(out) / CALIBRATION}. {report}'
        display.show({'kind': 'result', 'calibration': result.to_dict(), 'text': text})
    return int(result.verdict == Verdict.FAIL)
