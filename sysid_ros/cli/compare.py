"""`sysid compare`: list the differences between two calibrations."""

import argparse

from sysid_ros.cli.display import add_json_flag, show_document
from sysid_ros.report import next_step

PURPOSE = 'say what changed between two calibrations'


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.add_argument('before', metavar='A', help="a calibration.yaml, or a run's folder")
    parser.add_argument('after', metavar='B', help='a later one')
    add_json_flag(parser)


def run(options: argparse.Namespace) -> int:
    """Print each value before and after, and whether it moved by more than its intervals."""
    from sysid_ros.data.fields import to_plain
    from sysid_ros.motion.compare import changes
    from sysid_ros.report.verdicts import change_lines
    from sysid_ros.store.files import load

    before, after = load(options.before), load(options.after)
    found = [
        to_plain(change) | {'relative': change.relative, 'significant': change.significant}
        for change in changes(before, after)
    ]
    if found and all(change['significant'] is False for change in found):
        step = next_step.after_use(after.to_dict())
    else:
        step = next_step.after_result(after.to_dict(), options.after)
    document = {'format': 1, 'dt': before.dt, 'changes': found}
    show_document(document, [*change_lines(document), next_step.line(step)], options.json)
    return 0
