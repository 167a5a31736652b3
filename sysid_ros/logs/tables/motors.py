"""Choose one motor's voltage and velocity among the entries of a WPILib log."""

import math
import re
from dataclasses import replace

from sysid_ros.bases.channels import MOTOR
from sysid_ros.data.streams import Streams, join
from sysid_ros.errors import InputError
from sysid_ros.logs.records import ReadReport
from sysid_ros.logs.tables.columns import ColumnGroup, ColumnProduct, ColumnRole, Table
from sysid_ros.logs.tables.pairing import TableSide, missing_columns_error
from sysid_ros.logs.tables.streams import extract_streams
from sysid_ros.logs.tables.units import TO_SI
from sysid_ros.messages import Role
from sysid_ros.text import listing, shortened

_AXIS = MOTOR.axis_names[0]
_FORMS = ('wpilog', 'sysid json')
_ENTRY = re.compile(r'(.*/)?(voltage|velocity)(-.+)?', re.IGNORECASE)
_QUANTITIES = {ColumnRole.COMMAND: 'voltage', ColumnRole.VELOCITY: 'velocity'}
_RATE = re.compile(r'(\w+?)(?:s|(?<=ch)es)?[ _]?per[ _]?(second|minute)')
_RADIANS = {'radian': 1.0, 'rotation': 2 * math.pi, 'revolution': 2 * math.pi}
_RADIANS |= {'turn': 2 * math.pi, 'degree': math.pi / 180}
_METRES = {'meter': 1.0, 'foot': 0.3048, 'feet': 0.3048, 'inch': 0.0254}


def is_motor_log(table: Table) -> bool:
    """Whether a table is one of WPILib's, or their export, and has no commands for a base."""
    if not table.layout.is_long or any(ColumnRole.COMMAND in one.role for one in table.groups):
        return False
    return table.layout.form in _FORMS or any(name for _, name in _motors(table))


def motor_streams(table: Table, columns: dict[ColumnRole, str], time: str | None) -> Streams:
    """Return the streams of one motor. Naming its voltage or its velocity chooses it."""
    report = ReadReport(origin={'path': str(table.path)})
    by_role = extract_streams(*_sides(table, columns, report), {table: time}, report)
    commands, end = by_role[Role.COMMAND], by_role[Role.ODOMETRY].received[-1:]
    if commands.received[-1] < end[0]:  # a voltage may be logged only when it changes
        by_role[Role.COMMAND] = join([commands, replace(commands[-1:], received=end)])
    return report.attached_to(Streams(by_role, stamped=False))


def _sides(
    table: Table, columns: dict[ColumnRole, str], report: ReadReport
) -> tuple[TableSide, TableSide]:
    motors, terms = list(_motors(table).values()), {}
    for role, name in columns.items():
        if not (term := table.term(name)):
            raise missing_columns_error(table, [role], columns)
        terms[role] = term
        motors = [motor for motor in motors if motor[role] in term.places]
    if missing := [role for role in _QUANTITIES if role not in terms]:
        if not motors:
            raise missing_columns_error(table, missing, columns)
        if len(motors) > 1:
            names = [table.names[motor[ColumnRole.VELOCITY]] for motor in motors]
            raise InputError(
                f'{table.path} has several motors. Give --velocity one of {listing(names)}.'
            )
        terms |= {role: ColumnProduct((motors[0][role],)) for role in missing}
    voltage, velocity = (terms[role] for role in _QUANTITIES)
    if set(voltage.places) & set(velocity.places):
        raise InputError(
            f'One column of {table.path} is chosen twice. Give --command and --velocity one each.'
        )
    factor, remark = _to_si(table.units[velocity.places[0]])
    report.inform(
        'topics',
        f'{table.label(voltage)} was taken as the command, and {table.label(velocity)} as its '
        f'response. {remark}'.strip(),
    )
    terms[ColumnRole.VELOCITY] = replace(velocity, factor=factor * velocity.factor)
    sent, seen = (TableSide(table, ColumnGroup(role, {_AXIS: terms[role]})) for role in _QUANTITIES)
    return sent, seen


def _motors(table: Table) -> dict[tuple[str, str], dict[ColumnRole, int]]:
    """Return the places of each motor's two entries, by what stands before and after the words."""
    found: dict[tuple[str, str], dict[ColumnRole, int]] = {}
    roles = {quantity: role for role, quantity in _QUANTITIES.items()}
    for place in table.layout.numeric:
        if match := _ENTRY.fullmatch(table.names[place].lower()):
            found.setdefault((match[1] or '', match[3] or ''), {})[roles[match[2]]] = place
    return {key: motor for key, motor in found.items() if len(motor) == 2}


def _to_si(unit: str) -> tuple[float, str]:
    """Return the factor from a unit of velocity to rad/s or m/s, and what to say about it."""
    if unit in TO_SI:  # these are converted in any table
        return 1.0, '' if re.match('rad|deg|°|dps', unit) else 'It is linear, so read m for rad.'
    match = _RATE.fullmatch(
        {'rpm': 'rotation per minute', 'rps': 'rotation per second'}.get(unit, unit)
    )
    if not match or match[1] not in _RADIANS | _METRES:
        stated = f'The unit {shortened(unit)} is not known' if unit else 'The log states no unit'
        return 1.0, f'{stated}, so read its own unit for rad/s.'
    factor = (_RADIANS | _METRES)[match[1]] / (60 if match[2] == 'minute' else 1)
    remarks = ['It is linear, so read m for rad.'] if match[1] in _METRES else []
    if factor != 1:
        remarks.append(f'For gains in {unit}, multiply kV and kA by {factor:.5g}.')
    return factor, ' '.join(remarks)
