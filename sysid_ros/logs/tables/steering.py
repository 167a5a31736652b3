"""Find a car's steering command and its turn rate or heading among a table's other columns."""

import re
from dataclasses import replace

import numpy as np

from sysid_ros.bases.car import STEER
from sysid_ros.data.streams import Stream
from sysid_ros.logs.records import ReadReport
from sysid_ros.logs.tables.columns import ColumnProduct, ColumnRole, Table, role_by_name
from sysid_ros.logs.tables.pairing import TableSide
from sysid_ros.logs.tables.units import ANGLES

HEADING = 'heading'
_STEERING = re.compile('.*steer.*')
_TURN_RATE = re.compile(
    r'(.*(yawrate|turnrate|gyroz|angular(velocity)?z)|(vel|v)yaw|wz?|omega)(imu)?'
)
_HEADING = re.compile('(pose)?(yaw|heading|theta)')
_SPAN = 0.04  # s on either side of a sample, over which a heading is differenced


def with_steering_columns(
    sent: TableSide, seen: TableSide, report: ReadReport
) -> tuple[TableSide, TableSide]:
    """Add the one evident column of steering commands, and a measure of the turn, if both exist."""
    if 'x' not in sent.group.twist or 'yaw' in sent.group.twist or sent.table.has('wheel'):
        return sent, seen
    taken = sent.group.places | (seen.group.places if seen.table is sent.table else set())
    steering = sent.group.twist.get(STEER) or _column(sent.table, _STEERING, taken)
    if not steering:
        return sent, seen
    if not (seen.group.pose or {'yaw', STEER} & seen.group.twist.keys()):
        rate, heading = (_column(seen.table, one, set()) for one in (_TURN_RATE, _HEADING))
        if not (turn := rate or heading):
            return sent, seen
        seen = _with(seen, 'yaw' if rate else HEADING, turn)
        name = 'turn rate' if rate else 'heading'
        report.inform('topics', f'{seen.table.label(turn)} was taken as the {name}.', STEER)
    if STEER not in sent.group.twist:
        name, unit = sent.table.names[steering.places[0]], sent.table.units[steering.places[0]]
        report.inform('topics', f'{sent.table.label(steering)} was taken as its command.', STEER)
        report.origin['steering_column'] = sent.table.label(steering)
        if unit not in ANGLES and 'angle' not in name.lower():
            report.origin['steering_unit'] = 'unknown'
    unit = sent.table.units[steering.places[0]]
    return _with(sent, STEER, replace(steering, factor=_factor(unit))), seen


def with_turn_rate(measured: Stream) -> Stream:
    """Return the measurements, with central differences of any heading in its place."""
    twist = dict(measured.twist)
    if (heading := twist.pop(HEADING, None)) is None:
        return measured
    rows, twist['yaw'] = np.flatnonzero(np.isfinite(heading)), np.full(len(measured), np.nan)
    times, angles = (measured.received[rows] - measured.received[0]) / 1e9, np.unwrap(heading[rows])
    if len(rows) > 2 and (period := float(np.median(np.diff(times)))) > 0:
        reach = max(1, min(round(_SPAN / period), (len(rows) - 1) // 2))
        seconds, turns = (one[2 * reach :] - one[: -2 * reach] for one in (times, angles))
        whole = (seconds > reach * period) & (seconds < 4 * reach * period)
        twist['yaw'][rows[reach:-reach][whole]] = turns[whole] / seconds[whole]
    return replace(measured, twist=twist)


def _column(table: Table, pattern: re.Pattern[str], taken: set[int]) -> ColumnProduct | None:
    """Return the only column of numbers with such a name. Of several, that of a command."""
    places = [p for p in table.matching(pattern) if p in table.layout.numeric and p not in taken]
    if pattern is _STEERING:
        roles = {place: role_by_name(table.names[place]) for place in places}
        places = [p for p in places if roles[p] is ColumnRole.COMMAND] or [
            p for p in places if roles[p] is ColumnRole.EITHER
        ]
    return (
        ColumnProduct((places[0],), _factor(table.units[places[0]])) if len(places) == 1 else None
    )


def _factor(unit: str) -> float:
    return ANGLES.get(unit, 1.0)


def _with(side: TableSide, axis: str, term: ColumnProduct) -> TableSide:
    return replace(side, group=replace(side.group, twist={**side.group.twist, axis: term}))
