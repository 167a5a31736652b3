"""Reading the logs or tables of `sysid identify`, and ranking the methods on them."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from pathlib import Path
from typing import Any

from sysid_ros.errors import InputError
from sysid_ros.logs.bags.bag import is_bag
from sysid_ros.logs.records import ReadReport
from sysid_ros.logs.tables.signals import Signals, read_signals
from sysid_ros.progress import stage
from sysid_ros.report.ranking.records import PHYSICAL, Ranking
from sysid_ros.verdict import Check
from sysid_ros.workflows.ranking.methods import RankingOptions
from sysid_ros.workflows.ranking.robot import rank_robot
from sysid_ros.workflows.ranking.table import rank_tables
from sysid_ros.workflows.reading import read_log

_READING = 0.1  # of the work


def from_robot(
    paths: Sequence[Path],
    sources: Mapping[str, Any],
    axes: Sequence[str] | None,
    options: RankingOptions,
) -> tuple[list[Ranking], list[str]]:
    """Return a robot's rankings and the reader's notes. `sources` has `read_log`'s keywords."""
    try:
        with stage(0.0, _READING, 'Reading'):
            log = read_log(*paths, odometry=False, **sources)
    except InputError as error:
        if any(sources[key] for key in sources if key != 'time') or not all(map(_is_table, paths)):
            raise
        raise InputError(
            f"{error} If it is no robot's log, name its columns with --input and --output instead."
        ) from None
    with stage(_READING, 1.0):
        return rank_robot(log, axes, options), _findings(log.findings)


def from_tables(
    paths: Sequence[Path],
    inputs: Sequence[str],
    outputs: Sequence[str],
    time: str | None,
    headers: Sequence[str] | None,
    options: RankingOptions,
) -> tuple[list[Ranking], list[str]]:
    """Return the ranking for the named columns of any tables, and the reader's notes."""
    if list(options.methods) == [PHYSICAL]:
        raise InputError("Only a robot's log has a physical model. Give --methods another.")
    notes, named = ReadReport(), headers or ['']
    if len(named) not in (1, len(paths)):
        raise InputError('Give --columns once for each table, in their order, or once for all.')
    with stage(0.0, _READING, 'Reading'):
        tables = [
            read_signals(path, [*inputs, *outputs], time, notes, header or None)
            for path, header in zip(paths, cycle(named))
        ]
    known: dict[bytes, Signals] = {}
    for table in tables:
        if (first := known.setdefault(table.values.tobytes(), table)) is not table:
            raise InputError(
                f'{table.path} repeats the data of {first.path}, so it would score its own fit. '
                'Give each table once.'
            )
    with stage(_READING, 1.0):
        ranking = rank_tables(tables, len(inputs), options, notes)
    dropped = [f'Rows left out ({reason}): {count}.' for reason, count in notes.dropped.items()]
    return [ranking], _findings(notes.findings) + dropped


def _is_table(path: Path) -> bool:
    try:
        return path.is_file() and not is_bag(path)
    except OSError:
        return False


def _findings(findings: Mapping[str, Sequence[Check]]) -> list[str]:
    return [
        f'{axis}: {check.detail}' if axis else check.detail
        for axis, checks in findings.items()
        for check in checks
    ]
