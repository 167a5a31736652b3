"""The sentences and tables of a calibration's report.html."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

from sysid_ros.motion.calibration import Calibration
from sysid_ros.motion.fitting import FitWithEvidence
from sysid_ros.report import next_step, sensors
from sysid_ros.report.page.section import Section
from sysid_ros.report.summary import rows
from sysid_ros.store.folders import CALIBRATION
from sysid_ros.verdict import Check, ValidationResult, Verdict

SOURCES = {
    'sim': 'Built-in simulated robot',
    'gazebo': 'Simulated in Gazebo',
    'floor': 'Calibration run',
    'log': 'Fitted from a log',
}
_TEST_TITLES = {
    'one_step': 'One step ahead',
    'horizon': 'Further ahead',
    'other_commands': 'Other commands',
    'closed_loop': 'Closed loop',
    'bands': 'Prediction bands',
}
_DROPPED = {
    'no command': 'Measured while no command was known',
    'outside the run': 'From before or after the run; normal',
    'duplicate': 'Measured at the same time as another',
    'duplicate command': 'Sent at the same time as another; normal',
    'out of order': 'Stamped earlier than the one before',
    'stall': 'The robot was commanded to move, and stood still',
    'takeover': 'Something else was moving the robot',
    'unknown command': 'The commands fell silent',
    'isolated': 'Alone between two gaps',
    'spike': 'Far from both the model and its neighbours',
}
_MOST_ORIGINS = 60
_FIRST_SCREEN = 620  # characters


@dataclass(frozen=True)
class ListedCheck:
    """A sentence, with the axes that it is about."""

    axes: str
    verdict: Verdict
    detail: str


def next_command(calibration: Calibration) -> str:
    """Return the command to run next, from the folder of the report."""
    return next_step.command(next_step.after_result(calibration.to_dict(), CALIBRATION))


def reasons(calibration: Calibration) -> list[ListedCheck]:
    """Return each failure and then each warning, once."""
    found = _merge_axes({name: axis.checks for name, axis in calibration.axes.items()})
    if not calibration.axes:
        own = (one for one in calibration.reasons if not one.startswith('odometry: '))
        found = [ListedCheck('', Verdict.FAIL, reason) for reason in own]
    found += sensor_findings(calibration)
    return [one for grade in (Verdict.FAIL, Verdict.WARN) for one in found if one.verdict == grade]


def sensor_findings(calibration: Calibration) -> list[ListedCheck]:
    """Return what the terminal says of the odometry and the sensors."""
    found = sensors.findings(calibration.to_dict())
    return [ListedCheck(title, Verdict(verdict), detail) for title, verdict, detail in found]


def sensor_checks(calibration: Calibration) -> list[Check]:
    """Return every check of the odometry and the sensors, named for its section."""
    return [
        replace(check, name=f'{sensors.TITLES[name]}: {check.name}')
        for name, section in calibration.sections.items()
        for check in section.checks
    ]


def first_screen_count(findings: Sequence[ListedCheck]) -> int:
    """Return how many findings leave room for a chart on the first screen; at least one."""
    lengths = accumulate(len(one.detail) + 60 for one in findings)
    return max(1, sum(length <= _FIRST_SCREEN for length in lengths))


def reader_findings(fitted: FitWithEvidence) -> list[ListedCheck]:
    """Return what the log's reader noticed."""
    return _merge_axes(fitted.log.findings)


def _merge_axes(checks: Mapping[str, Sequence[Check]]) -> list[ListedCheck]:
    """Return each distinct check once, with all the axes that have it."""
    axes: dict[tuple[Verdict, str], list[str]] = {}
    for name, own in checks.items():
        for check in own:
            axes.setdefault((check.verdict, check.detail), []).append(name)
    return [ListedCheck(', '.join(filter(None, names)), *key) for key, names in axes.items()]


def table(calibration: Calibration, fits: Sequence[Section]) -> list[list[str]]:
    """Return the terminal's table, with one column for shared axes unless their slip differs."""
    columns = [list(column) for column in zip(*rows(calibration.to_dict()), strict=True)]
    by_axis, shown = {column[0]: column[1:] for column in columns[1:]}, columns[:1]
    for fit in fits:
        cells = [by_axis[axis] for axis in fit.axes]
        same = all(one == cells[0] for one in cells)
        shown += [[fit.name, *cells[0]]] if same else [[a, *by_axis[a]] for a in fit.axes]
    return [list(row) for row in zip(*shown, strict=True)]


def effects(section: Section) -> list[str]:
    """Return what the model has beyond its lag and delay."""
    named = [check for check in section.checks if check.name in ('structure', 'limits')]
    return [check.detail for check in named if section.result.accepted]


def validation_tests(section: Section) -> dict[str, ValidationResult]:
    """Return the tests on held-out data by their titles, or none if the fit failed."""
    validation = section.result.validation
    return {_TEST_TITLES[test.name]: test for test in validation.rungs} if validation else {}


def dropped(calibration: Calibration) -> list[tuple[str, int, str]]:
    """Return each reason for leaving samples out, with its count and any explanation."""
    counts = calibration.log.get('dropped', {})
    return [(why, counts[why], _DROPPED.get(why, '')) for why in counts]


def origin(fitted: FitWithEvidence) -> list[tuple[str, str]]:
    """Return where the data came from, as names and values."""
    log = fitted.log
    parts = [part.times for part in log.segments if len(part.times)]
    seconds = sum(float(times[-1] - times[0]) for times in parts)
    size = f'{sum(map(len, parts)):,} over {seconds:,.1f} s'
    entries = [('samples', size), ('segments', str(len(parts))), *_flatten('', log.origin)]
    if (more := len(entries) - _MOST_ORIGINS) > 0:
        entries[_MOST_ORIGINS:] = [('and', f'{more} more entries in calibration.yaml')]
    return entries


def _flatten(name: str, value: object) -> Iterator[tuple[str, str]]:
    if isinstance(value, Mapping):
        for key, one in value.items():
            if key != 'start_ns':
                yield from _flatten(f'{name} {key}'.replace('_', ' ').strip(), one)
    elif isinstance(value, list | tuple) and any(isinstance(one, Mapping) for one in value):
        for number, one in enumerate(value, 1):
            yield from _flatten(f'{name.removesuffix("s")} {number}', one.get('path', one))
    elif isinstance(value, list | tuple):
        yield name, ', '.join(map(str, value))
    elif value is not None:
        yield name, f'{value:.4g}' if isinstance(value, float) else str(value)
