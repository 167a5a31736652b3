"""Convert the chosen columns of one table or two into streams of commands and odometry."""

from dataclasses import replace

import numpy as np

from sysid_ros.bases.car import STEER
from sysid_ros.data.streams import Stream
from sysid_ros.errors import InputError
from sysid_ros.logs.clock import SECOND
from sysid_ros.logs.records import ReadReport
from sysid_ros.logs.tables.columns import Table
from sysid_ros.logs.tables.pairing import TableSide
from sysid_ros.logs.tables.poses import check_heading
from sysid_ros.logs.tables.steering import with_steering_columns, with_turn_rate
from sysid_ros.logs.tables.values import TableValues
from sysid_ros.messages import Role
from sysid_ros.text import listing, shortened


def extract_streams(
    sent: TableSide | None, seen: TableSide, clocks: dict[Table, str | None], report: ReadReport
) -> dict[Role, Stream]:
    """Return the odometry, and the commands if there are any.

    `clocks` names each table's column of time, or has None for the evident one.
    """
    chosen = seen.group
    if sent:
        sent, seen = with_steering_columns(sent, seen, report)
    groups = [side.group for side in (seen, sent) if side and side.table is seen.table]
    measuring = TableValues(seen.table, groups, clocks[seen.table], report)
    measured = measuring.measurements(seen.group)
    check_heading(seen.table, chosen, measured)
    measured = with_turn_rate(measured)
    report.origin.update(
        format=seen.table.layout.form, time=shortened(seen.table.names[measuring.clock(seen.group)])
    )
    streams = {Role.ODOMETRY: measured}
    if sent:
        together = sent.table is seen.table
        commanding = (
            measuring
            if together
            else TableValues(sent.table, [sent.group], clocks[sent.table], report)
        )
        commands = commanding.commands(sent.group, measured.received)
        _check_overlap(commands, measured)
        commands, measured = _common_axes(commands, measured, sent, report)
        if together and not measuring.own_clocks:
            commands = replace(commands, order=2 * commands.order)
            measured = replace(measured, order=2 * measured.order + 1)
        else:
            measured = replace(measured, order=measured.order + commands.order[-1] + 1)
        report.origin['columns'] = {
            axis: [sent.table.label(sent.group.twist[axis]), _label(seen, axis)]
            for axis in commands.twist
            if axis in measured.twist or measured.pose
        }
        streams = {Role.COMMAND: commands, Role.ODOMETRY: measured}
        _note_topic(sent, 'cmd_topic', 'command', report)
    _note_topic(seen, 'odom_topic', 'odometry', report)
    return streams


def _note_topic(side: TableSide, key: str, noun: str, report: ReadReport) -> None:
    if side.group.topic:
        report.origin[key] = side.group.topic
    if side.others or side.guessed:
        rather = f', rather than {listing(side.others)}' if side.others else ''
        name = side.group.topic or side.table.path.name
        report.inform('topics', f'{name} was taken as the {noun}{rather}.')


def _label(seen: TableSide, axis: str) -> str:
    return seen.table.label(seen.group.twist[axis]) if axis in seen.group.twist else 'pose'


def _check_overlap(commands: Stream, measured: Stream) -> None:
    spans = [(s.received.min() / SECOND, s.received.max() / SECOND) for s in (commands, measured)]
    if spans[0][0] > spans[1][1] or spans[1][0] > spans[0][1] + 1:
        sent, seen = (f'from {first:.3f} to {last:.3f} s' for first, last in spans)
        raise InputError(
            f'The commands of {commands.name} run {sent}, and the velocities of {measured.name} '
            f'{seen}. Give those of one drive, timed by one clock.'
        )


def _common_axes(
    commands: Stream, measured: Stream, sent: TableSide, report: ReadReport
) -> tuple[Stream, Stream]:
    """Leave out the axes that lack commands or measurements."""
    given, known = (
        {axis: values for axis, values in stream.twist.items() if not np.isnan(values).all()}
        for stream in (commands, measured)
    )
    both = [axis for axis in given if axis in known or measured.pose]
    turns = {'yaw': known.pop('yaw')} if STEER in given and 'yaw' in known.keys() - both else {}
    both += [STEER] if turns and STEER not in both else []
    if not both:
        raise InputError(
            f'{commands.name} has commands for {listing(list(given)) or "no axis"}, and '
            f'{measured.name} has velocities for {listing(list(known))}. Choose the columns of one '
            'axis with --command and --velocity.'
        )
    for axis in sorted(given.keys() - both):
        if np.nan_to_num(given[axis]).any() or not sent.group.topic:
            report.warn('table', f'{axis} is left out: it has commands but no velocities.')
    for axis in sorted(known.keys() - both):
        report.inform('table', f'{axis} is left out: it has velocities but no commands.')
    commands = replace(commands, twist={axis: given[axis] for axis in both})
    if measured.pose:
        return commands, measured
    return commands, replace(measured, twist={a: known[a] for a in both if a in known} | turns)
