"""`sysid validate`: test whether a calibration still describes the robot in new logs."""

import argparse

from sysid_ros.cli.display import add_json_flag, show_document
from sysid_ros.cli.log_options import log_options
from sysid_ros.cli.progress import showing_progress
from sysid_ros.errors import InputError
from sysid_ros.progress import stage
from sysid_ros.report import next_step
from sysid_ros.settings import gather
from sysid_ros.verdict import Verdict

PURPOSE = 'test a calibration on new logs; needs no ROS'


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's own flags."""
    parser.add_argument('--explain', action='store_true', help='also print each test that passed')
    add_json_flag(parser)


def run(options: argparse.Namespace) -> int:
    """Score the calibration on the logs, and print the verdict."""
    from sysid_ros.motion.revalidation import validate
    from sysid_ros.report.verdicts import revalidation_lines
    from sysid_ros.store.files import load
    from sysid_ros.workflows.reading import read_log

    given = gather('validate', options.settings)
    if len(options.logs) < 2:
        raise InputError('Give a calibration.yaml, and then the logs to test it on.')
    path, *logs = options.logs
    calibration, sources = load(path), log_options(options, given)
    with showing_progress():
        with stage(0.0, 0.3, 'Reading'):
            log = read_log(*logs, like=calibration, odometry=False, **sources)
        with stage(0.3, 1.0, 'Validating'):
            result = validate(calibration, log, **given)
    if result.verdict == Verdict.PASS:
        step = next_step.after_result(calibration.to_dict(), path)
    elif any(axis.verdict for axis in result.axes.values()):
        step = next_step.with_out(
            ['fit', *map(next_step.as_argument, logs), *next_step.flags(sources)]
        )
    else:  # these logs could test nothing, so they would give no fit either
        step = next_step.check_robot(calibration.to_dict())
    document = result.to_dict()
    lines = revalidation_lines(document, explain=options.explain)
    show_document(document, [*lines, next_step.line(step)], options.json)
    return int(result.verdict == Verdict.FAIL)
