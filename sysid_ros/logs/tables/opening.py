"""`open_tables`: recognise the format of each file that is no bag, and present it as a `Table`."""

from collections.abc import Sequence
from pathlib import Path

from sysid_ros.logs.tables import echo_yaml, headerless, long_form, sysid_json, wpilog
from sysid_ros.logs.tables.columns import Table
from sysid_ros.logs.tables.layout import TableLayout, read_head, table_layout


def open_tables(
    paths: Sequence[Path], columns: headerless.ColumnNames | None, wanted: Sequence[str]
) -> list[Table]:
    """Return a table for each file.

    `columns` are the names that the user gave to the columns, and `wanted` the signals chosen.
    """
    files = headerless.names_by_file(columns)
    # A comment must not rename columns that the user names, or chooses by their numbers.
    by_comment = not files and not any(name.lstrip('- ')[:1].isdigit() for name in wanted)
    layouts = [_layout(path, wanted, by_comment) for path in paths]
    if files and layouts:
        layouts = headerless.with_names(layouts, files)
    return [Table(long_form.pivoted(one) if _is_long(one, wanted) else one) for one in layouts]


def _layout(path: Path, wanted: Sequence[str], by_comment: bool) -> TableLayout:
    with path.open('rb') as file:
        start = file.read(1 << 16)
    if start.startswith(wpilog.MAGIC):
        return wpilog.wpilog_layout(path)
    if sysid_json.is_sysid_json(start):
        return sysid_json.json_layout(path)
    head = read_head(path)
    if echo_yaml.is_echo(head):
        return echo_yaml.echo_layout(head)
    # The values of a long table may be text or lists, so only its header shows its layout.
    if (layout := long_form.long_header(head)) and _is_long(layout, wanted):
        return layout
    layout = table_layout(head)
    return headerless.with_comment_names(layout, head) if by_comment else layout


def _is_long(layout: TableLayout, wanted: Sequence[str]) -> bool:
    """Whether a table is long, and the user has not chosen one of its own columns."""
    if layout.reader or not long_form.is_long(layout):
        return False
    return not any(map(Table(layout).term, wanted))
