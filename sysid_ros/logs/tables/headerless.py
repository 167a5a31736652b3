"""Name the columns of a table with no header, by `--columns` or by a comment above the rows."""

import re
from collections.abc import Sequence
from dataclasses import replace

from sysid_ros.errors import InputError
from sysid_ros.logs.tables.cells import CellKind, kind
from sysid_ros.logs.tables.columns import Table
from sysid_ros.logs.tables.layout import Head, TableLayout
from sysid_ros.text import shortened

ColumnNames = str | Sequence[str] | Sequence[Sequence[str]]

# Likely names by the number of columns: of a whole log, of its commands, and of its measurements.
_WHOLE = {3: 'cmd_x,vel_x', 5: 'cmd_x,cmd_yaw,vel_x,vel_yaw', 6: 'cmd_x,cmd_yaw,x,y,yaw'}
_COMMANDS = {2: 'cmd_x', 3: 'cmd_x,cmd_yaw'}
_MEASURED = {2: 'vel_x', 3: 'vel_x,vel_yaw', 4: 'x,y,yaw', 8: 'x,y,z,qx,qy,qz,qw'}
_WIDEST_EXAMPLE = 30


def names_by_file(columns: ColumnNames | None) -> list[list[str]]:
    """Return the names for each file from `a,b`, `['a', 'b']`, `['a,b', 'c,d']` or nested lists."""
    given = [columns] if isinstance(columns, str) else columns or []
    try:
        files = [one.split(',') if isinstance(one, str) else list(one) for one in given]
        files = [[' '.join(name.split()) for name in names] for names in files]
    except (TypeError, AttributeError):
        raise InputError("columns holds no names. Give such as 'time,cmd_x,vel_x'.") from None
    if files and all(len(names) == 1 for names in files):
        return [[name for (name,) in files]]
    return files


def is_unnamed(layout: TableLayout, alone: bool) -> bool:
    """Whether a table's columns have only their numbers for names.

    Any six numbers look like the Twist of `ros2 topic echo --csv`, which is of no use `alone`.
    """
    return not layout.has_header and layout.names[0] in ('1', 'linear.x' if alone else '1')


def with_names(layouts: Sequence[TableLayout], files: Sequence[Sequence[str]]) -> list[TableLayout]:
    """Give the names to every table in order, or else to those without a header.

    A single list of names serves all of those.
    """
    unnamed = [layout for layout in layouts if not layout.has_header]
    chosen = layouts if len(files) == len(layouts) else unnamed or layouts
    if len(files) not in (1, len(chosen)):
        raise InputError(
            f'--columns is given {len(files)} times for {len(chosen)} '
            f'table{"s" * (len(chosen) > 1)}. Give it once for each, in their order.'
        )
    names = {layout: files[place % len(files)] for place, layout in enumerate(chosen)}
    return [_renamed(one, names[one]) if one in names else one for one in layouts]


def with_comment_names(layout: TableLayout, head: Head) -> TableLayout:
    """Take the names in the line above the rows, if it has a time and one for each column."""
    if layout.has_header and (layout.delimiter != ' ' or len(layout.names) == layout.width):
        return layout
    if not (layout.has_header or is_unnamed(layout, alone=True)):
        return layout
    rows = (row for row in head.rows[layout.delimiter] if row.start >= layout.skip)
    first = next((row.start for row in rows if CellKind.TEXT not in row.kinds), layout.skip)
    above = [line.strip('#%/ \t\n') for line in head.lines[:first]]
    line = next(filter(None, reversed(above)), '')[:2000]
    for separator in (r'\s*[,;|]\s*', r'\s{2,}|\t', r'\s+(?![\s(\[])'):
        names = re.split(separator, line)
        if len(names) == layout.width and all(kind(name) is CellKind.TEXT for name in names):
            named = _renamed(replace(layout, skip=first), names)
            if Table(named).matching(re.compile('t|time|timestamp')):
                return named
    return layout


def check_named(layouts: Sequence[TableLayout]) -> None:
    """Refuse tables without names, with options that the user can paste."""
    if not (unnamed := [layout for layout in layouts if is_unnamed(layout, len(layouts) == 1)]):
        return
    options = [
        f'--columns {_likely_names(layout, place, len(layouts))}'
        for place, layout in enumerate(layouts)
        if not layout.has_header
    ]
    raise InputError(
        f'{unnamed[0].path} has no header, so its columns are called 1 to {unnamed[0].width}. '
        f'Name them, with _ for one to leave out. Check this guess: {" ".join(options[:10])}'
    )


def _likely_names(layout: TableLayout, place: int, count: int) -> str:
    if layout.width == 3 and 1 not in layout.numeric:
        return 'time,name,value'
    likely = _WHOLE if count == 1 else _WHOLE | _MEASURED | ({} if place % 2 else _COMMANDS)
    fewer = max((width for width in likely if width <= layout.width), default=0)
    names = ['time', *likely.get(fewer, 'cmd_x').split(',')]
    return ','.join(names + ['_'] * (min(layout.width, _WIDEST_EXAMPLE) - len(names)))


def _renamed(layout: TableLayout, names: Sequence[str]) -> TableLayout:
    if layout.reader:
        raise InputError(f'{layout.path} names its own fields, so --columns does not apply to it.')
    filled = [p for row in layout.sample for p, cell in enumerate(row) if cell.strip()]
    least = min(layout.width, max(filled, default=layout.width) + 1)  # rows may end in a delimiter
    if not least <= len(names) <= layout.width:
        raise InputError(
            f'{layout.path} has {least} columns, and --columns {shortened(",".join(names))} names '
            f'{len(names)}. Give --columns once for each table, in their order, with _ for a '
            'column to leave out.'
        )
    return replace(
        layout,
        names=tuple(names),
        units=(*layout.units, *[''] * len(names))[: len(names)],
        numeric=tuple(
            p for p in range(len(names)) if p in layout.numeric or p >= len(layout.names)
        ),
    )
