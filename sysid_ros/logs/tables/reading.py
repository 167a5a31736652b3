"""`read_tables`: read the files of tables into the `Streams` of each log."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from sysid_ros.data.streams import Streams
from sysid_ros.errors import InputError
from sysid_ros.logs.records import ReadReport
from sysid_ros.logs.tables.columns import ColumnRole, Table
from sysid_ros.logs.tables.layout import read_layout
from sysid_ros.logs.tables.pairing import TOPIC_OPTIONS, matches_topic, missing_columns_error, pair
from sysid_ros.logs.tables.streams import extract_streams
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


def read_tables(
    paths: Sequence[Path], choice: ColumnSelection, beside_bags: bool
) -> dict[Path, Streams]:
    """Return the streams of each log under the first of its files.

    With `beside_bags`, a topic that no table has is taken to be meant for the bags.
    """
    tables = [Table(read_layout(path)) for path in paths]
    columns = _given(choice.command, choice.velocity)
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
    for sent, seen in pair(tables, columns, topics):
        reached(len(logs) / len(tables))
        own = [table.path for table in tables if table in (seen.table, sent and sent.table)]
        report = ReadReport(origin={'path': ' and '.join(map(str, own))})
        by_role, missing = extract_streams(sent, seen, times, report), {}
        if sent is None:
            error = missing_columns_error(seen.table, [ColumnRole.COMMAND], columns)
            missing[Role.COMMAND] = str(error)
        stamped = bool(by_role[Role.ODOMETRY].stamps.any())
        logs[own[0]] = report.attached_to(Streams(by_role, missing, stamped))
    return logs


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
