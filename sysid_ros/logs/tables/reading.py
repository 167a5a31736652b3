"""`read_tables`: read the files of tables into the `Streams` of each log."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from sysid_ros.data.streams import Streams
from sysid_ros.errors import InputError
from sysid_ros.logs.records import ReadReport
from sysid_ros.logs.tables.columns import ColumnRole, Table
from sysid_ros.logs.tables.headerless import ColumnNames, check_named
from sysid_ros.logs.tables.motors import is_motor_log, motor_streams
from sysid_ros.logs.tables.opening import open_tables
from sysid_ros.logs.tables.pairing import (
    TOPIC_OPTIONS,
    TableSide,
    matches_topic,
    missing_columns_error,
    pair,
)
from sysid_ros.logs.tables.streams import extract_streams
from sysid_ros.logs.tables.synonyms import wider_groups, with_missing_axes
from sysid_ros.logs.tables.wheels import WheelColumns
from sysid_ros.messages import Role
from sysid_ros.progress import reached
from sysid_ros.text import listing, shortened


@dataclass(frozen=True)
class ColumnSelection:
    """The columns and the topics that the user named."""

    time: str | None
    command: str | None
    velocity: str | None
    cmd_topic: str | None
    odom_topic: str | None
    names: ColumnNames | None = None


def read_tables(
    paths: Sequence[Path], choice: ColumnSelection, beside_bags: bool, sensors: bool = False
) -> dict[Path, Streams]:
    """Return the streams of each log under the first of its files.

    With `beside_bags`, a topic that no table has is taken to be meant for the bags. With
    `sensors`, wheel angles and reference poses are read too.
    """
    columns = _given(choice.command, choice.velocity)
    tables = open_tables(paths, choice.names, list(columns.values()))
    if not columns:
        check_named([table.layout for table in tables])
    topics = _given(choice.cmd_topic, choice.odom_topic)
    for role, name in list(topics.items()):
        if not any(matches_topic(own, name) for table in tables for own in _topics(table, columns)):
            if not beside_bags:
                raise _no_topic_error(tables, role, name)
            del topics[role]
    # Tables from different tools need not agree on the name of the time.
    timed = [t for t in tables if choice.time and t.find(choice.time) is not None] or tables
    times = {table: choice.time if table in timed else None for table in tables}
    logs: dict[Path, Streams] = {}
    for table in filter(is_motor_log, tables):
        logs[table.path] = motor_streams(table, columns, times[table])
    wheels = {table: one for table in tables if sensors and (one := WheelColumns.of(table)).found}
    for table, found in wheels.items():
        if not _is_for_dynamics(found, columns, len(tables) == 1):
            reached(len(logs) / len(tables))
            report = ReadReport(origin={'path': str(table.path)})
            stretches = found.read(times[table], report)
            logs[table.path] = report.attached_to(Streams({}, sensors=stretches))
    for sides in _pairs([table for table in tables if table.path not in logs], columns, topics):
        sent, seen = sides
        reached(len(logs) / len(tables))
        own = [table.path for table in tables if table in (seen.table, sent and sent.table)]
        report = ReadReport(origin={'path': ' and '.join(map(str, own))})
        if sent and ColumnRole.VELOCITY not in columns:
            sent, seen = with_missing_axes(sent, seen, bool(columns), report)
        by_role, missing = extract_streams(sent, seen, times, report), {}
        if sent is None:
            error = missing_columns_error(seen.table, [ColumnRole.COMMAND], columns)
            missing[Role.COMMAND] = str(error)
        stamped = bool(by_role[Role.ODOMETRY].stamps.any())
        streams = Streams(by_role, missing, stamped)
        if seen.table in wheels:
            streams = _with_wheels(streams, wheels[seen.table], times[seen.table], report)
        logs[own[0]] = report.attached_to(streams)
    return logs


def _pairs(
    tables: list[Table], columns: dict[ColumnRole, str], topics: dict[ColumnRole, str]
) -> list[tuple[TableSide | None, TableSide]]:
    """Pair the tables by their evident columns or, if those fall short, by everyday names too."""
    pairs = []
    with suppress(InputError):
        pairs = pair(tables, columns, topics)
        if all(sent for sent, _ in pairs):
            return pairs
    for table in tables:
        terms = filter(None, map(table.term, columns.values()))
        table.groups = wider_groups(table, {place for term in terms for place in term.places})
    try:
        return pair(tables, columns, topics)
    except InputError:
        if not pairs:
            raise
        return pairs


def _is_for_dynamics(wheels: WheelColumns, columns: dict[ColumnRole, str], alone: bool) -> bool:
    """Whether a table with columns of wheels is meant to give velocities or commands as well."""
    table = wheels.table
    if columns and (alone or wheels.missing or any(map(table.term, columns.values()))):
        return True
    if wheels.missing and any(group.twist for group in wider_groups(table, ())):
        return True
    return any(wheels.missing or ColumnRole.VELOCITY in group.role for group in table.groups)


def _with_wheels(
    streams: Streams, wheels: WheelColumns, time: str | None, report: ReadReport
) -> Streams:
    """Add the wheels to a table's velocities. A fault in them does not cost the dynamics' fit."""
    try:
        return replace(streams, sensors=wheels.read(time, ReadReport()))
    except InputError as error:
        if len(wheels.found) > len(wheels.missing):  # fewer may have these names by chance
            report.inform('table', str(error))
            missing = {role: f'{text} {error}' for role, text in streams.missing.items()}
            return replace(streams, missing=missing)
        return streams


def _given(command: str | None, velocity: str | None) -> dict[ColumnRole, str]:
    both = {ColumnRole.COMMAND: command, ColumnRole.VELOCITY: velocity}
    return {role: name for role, name in both.items() if name}


def _topics(table: Table, columns: dict[ColumnRole, str]) -> list[str]:
    """The table's topics. Where columns are named, its file stands for one too."""
    topics = [group.topic for group in table.groups if group.topic]
    return [*topics, table.path.stem] if columns else topics


def _no_topic_error(tables: list[Table], role: ColumnRole, name: str) -> InputError:
    option, names = TOPIC_OPTIONS[role], [own for table in tables for own in _topics(table, {})]
    if not names:
        return InputError(f'{tables[0].path} has no topics, so {option} does not apply. Omit it.')
    return InputError(
        f'No table has the topic {shortened(name)}. Give {option} one of {listing(names)}.'
    )
