"""Recognise columns by their everyday names, such as `v`, `omega`, `target_speed` or `theta`.

These names are less sure than `cmd_x` and `vel_x`, so they only supply what those leave missing.
"""

import re
from collections.abc import Collection
from dataclasses import replace

from sysid_ros.bases.planar import AXES
from sysid_ros.logs.records import ReadReport
from sysid_ros.logs.tables.columns import (
    ColumnGroup,
    ColumnProduct,
    ColumnRole,
    Table,
    role_by_name,
)
from sysid_ros.logs.tables.pairing import TableSide
from sysid_ros.logs.tables.steering import HEADING
from sysid_ros.logs.tables.units import ANGLES, LENGTHS, TO_SI
from sysid_ros.text import join_words, shortened

_COMMAND, _VELOCITY = ColumnRole.COMMAND, ColumnRole.VELOCITY
_RATE = '(?:vel|velocity|speed|rate)'
_RATES = {
    'x': f'vx?|(?:vel|velocity|speed)x?|(?:lin|linear|forward){_RATE}?x?|vlin(?:ear)?',
    'y': f'vy|(?:vel|velocity|speed)y|(?:lin|linear){_RATE}?y|lateral{_RATE}',
    'yaw': f'wz?|omegaz?|ω|(?:ang|angular){_RATE}?z?|(?:yaw|theta|turn|heading)(?:{_RATE}|dot)'
    '|v(?:el)?(?:yaw|theta|th|ang|angular)|gyroz',
}
_MARKS = {
    _COMMAND: 'cmd(?:vel)?|command(?:ed)?|target|desired|des|setpoint|set|sp',
    _VELOCITY: 'vel|odom|meas|measured|actual|act|feedback',
}
_PLACE = '(?:pos|position|pose|odom|p)?'
_POSITION = {axis: f'{_PLACE}{axis}|{axis}(?:pos|position)' for axis in 'xy'}
_HEADING = f'{_PLACE}(?:yaw|theta|θ|heading|orientation)(?:angle)?|psi|th'
_QUATERNION = {f'q{part}': f'(?:q|quat|quaternion|orientation){part}' for part in 'xyzw'}


def wider_groups(table: Table, taken: Collection[int]) -> list[ColumnGroup]:
    """Return the table's groups, with what everyday names add. Places in `taken` are left out."""
    topics = [group for group in table.groups if group.topic]
    taken = {*taken, *table.evident}
    sent, seen = (_twist(table, role, taken) for role in (_COMMAND, _VELOCITY))
    bare, pose = _twist(table, None, taken), _pose(table, taken)
    is_marked = sent or seen or any(group.role is not ColumnRole.EITHER for group in table.groups)
    role = _VELOCITY if is_marked else role_by_name(table.path.stem)
    role = _VELOCITY if pose and role is not _COMMAND else role
    found = {_COMMAND: sent, _VELOCITY: seen}
    found[role] = bare | found.get(role, {})
    groups, plain = [], {group.role: group for group in table.groups if not group.topic}
    for own, twist in found.items():
        sure = plain.get(own, ColumnGroup(own, {}))
        terms = {axis: ColumnProduct((places[0],)) for axis, places in twist.items()} | sure.twist
        several = (tuple(p) for axis, p in twist.items() if len(p) > 1 and axis not in sure.twist)
        repeated = sure.duplicates or next(several, ())
        if terms or (pose and own is _VELOCITY):
            poses = pose if own is _VELOCITY else {}
            groups.append(ColumnGroup(own, terms, pose=poses, duplicates=repeated))
    if pose:  # a twist beside a pose is measured, unless its name says otherwise
        topics = [replace(g, role=_VELOCITY) if _VELOCITY in g.role else g for g in topics]
    return groups + topics


def with_missing_axes(
    sent: TableSide, seen: TableSide, is_chosen: bool, report: ReadReport
) -> tuple[TableSide, TableSide]:
    """Add the axes that everyday names supply, and report the columns that were so chosen.

    With `is_chosen`, the user has named the command, which is then the only one.
    """
    commands, measured, pose = dict(sent.group.twist), dict(seen.group.twist), seen.group.pose
    taken = sent.group.places | seen.group.places if sent.table is seen.table else set()
    offered = {} if sent.group.topic else _single(_twist(sent.table, _COMMAND, taken))
    if is_chosen or 'steer' in commands:  # a car's turn is found with its steering
        offered = {}
    spare: dict[str, ColumnProduct] = {}
    if not seen.group.topic:
        spare = _single(_twist(seen.table, None, taken) | _twist(seen.table, _VELOCITY, taken))
    for axis in AXES:
        if axis not in commands and axis not in offered:
            continue
        if axis not in measured and axis in spare:
            measured[axis] = spare[axis]
        elif axis not in measured and not (pose or seen.group.topic):
            pose = _pose(seen.table, taken)
            if not pose and axis == 'yaw' and (heading := _heading(seen.table, taken)):
                unit = seen.table.units[heading[0]]
                measured[HEADING] = ColumnProduct((heading[0],), ANGLES.get(unit, 1.0))
        if pose or axis in measured or (axis == 'yaw' and HEADING in measured):
            commands[axis] = commands.get(axis) or offered[axis]
    sent = replace(sent, group=replace(sent.group, twist=commands))
    seen = replace(seen, group=replace(seen.group, twist=measured, pose=pose))
    _note_guess(seen, 'measurements', report)
    if not is_chosen:
        _note_guess(sent, 'commands', report)
        _note_unused(sent, report)
    return sent, seen


def _note_guess(side: TableSide, noun: str, report: ReadReport) -> None:
    if side.group.places - side.table.evident:
        names = [side.table.label(ColumnProduct((p,))) for p in sorted(side.group.places)]
        report.inform('topics', f'The {noun} are taken from {join_words(names)}.')


def _note_unused(sent: TableSide, report: ReadReport) -> None:
    """Report columns that are named as commands of an axis that is left out."""
    table = sent.table
    for axis in () if sent.group.topic or 'steer' in sent.group.twist else _RATES:
        places = table.matching(re.compile(_marked(_RATES[axis], _COMMAND)))
        if places and axis not in sent.group.twist:
            report.inform(
                'topics',
                f'{shortened(table.names[places[0]])} is left out. To fit it, give it plain '
                f'numbers in SI units, call it cmd_{axis}, and its measurement vel_{axis}.',
            )


def _twist(table: Table, role: ColumnRole | None, taken: Collection[int]) -> dict[str, list[int]]:
    """The places of each axis's rate, of the names that mark this role or of those with no mark."""
    found = {}
    for axis, words in _RATES.items():
        if places := _matching(table, _marked(words, role) if role else words, TO_SI, taken):
            found[axis] = places
    if role is None:  # in u, v, w and in x, y, z, w these letters mean something else
        for axis, letter, others in (('x', 'v', 'u'), ('yaw', 'w', 'uz')):
            if any(map(table.has, others)):
                found[axis] = [p for p in found.get(axis, ()) if table.stems[p].lower() != letter]
    return {axis: places for axis, places in found.items() if places}


def _marked(words: str, role: ColumnRole) -> str:
    return f'(?:{_MARKS[role]})(?:{words})|(?:{words})(?:{_MARKS[role]})'


def _single(twist: dict[str, list[int]]) -> dict[str, ColumnProduct]:
    return {axis: ColumnProduct((places[0],)) for axis, places in twist.items() if len(places) == 1}


def _heading(table: Table, taken: Collection[int]) -> list[int]:
    places = _matching(table, _HEADING, ANGLES, taken)
    return places if len(places) == 1 else []


def _pose(table: Table, taken: Collection[int]) -> dict[str, int]:
    """The places of x and y, and of a heading or a quaternion; nothing if any is unclear."""
    found = {key: _matching(table, words, LENGTHS, taken) for key, words in _POSITION.items()}
    if heading := _heading(table, taken):
        found['yaw'] = heading
    else:
        parts = {key: _matching(table, words, (), taken) for key, words in _QUATERNION.items()}
        found |= {key: places for key, places in parts.items() if places or key in ('qz', 'qw')}
    is_clear = all(len(places) == 1 for places in found.values())
    return {key: places[0] for key, places in found.items()} if is_clear else {}


def _matching(
    table: Table, words: str, units: Collection[str], taken: Collection[int]
) -> list[int]:
    """The columns of numbers with such a name, and with one of these units or none."""
    if table.layout.delimiter == ' ' and len(table.names) > table.layout.width:
        return []  # a name with a space in it has shifted the others
    numeric = set(table.layout.numeric).difference(taken)
    places = [place for place in table.matching(re.compile(words)) if place in numeric]
    for unit in units if units is not TO_SI else ():  # as in x_mm and yaw_deg
        for place in table.matching(re.compile(f'(?:{words}){unit}')):
            if place in numeric and place not in places:
                table.units[place] = unit
                places.append(place)
    return [place for place in places if table.units[place] in ('', '-', *units)]
