"""Exports to robot_localization: which fields of the odometry and the IMU to fuse.

A merge only adds what a filter lacks. It switches nothing off, and keeps the user's frames.
"""

import itertools
import re
from collections.abc import Iterator, Mapping
from typing import Any

from sysid_ros.errors import InputError
from sysid_ros.export import gyro
from sysid_ros.export.controllers import overruled_note
from sysid_ros.export.interface import Export, Request
from sysid_ros.export.measured import passed, section_caveats, usable_odometry
from sysid_ros.export.parameter_file import ParameterFile, node_name
from sysid_ros.export.rules import ParameterEdits
from sysid_ros.export.text import Note, node_section, origin, paragraphs, quoted, to_yaml, warning
from sysid_ros.export.variances import twist_diagonal
from sysid_ros.motion.calibration import Calibration
from sysid_ros.motion.wheels import Correction, odometry_ratios
from sysid_ros.sensors.result import ImuCalibration

# The entries of a `_config`. Each velocity is named for its pose, with a v.
_POSE = ('x', 'y', 'z', 'roll', 'pitch', 'yaw')
_FIELDS = (*_POSE, *(f'v{name}' for name in _POSE), 'ax', 'ay', 'az')
_RATES = {'x': 'vroll', 'y': 'vpitch', 'z': 'vyaw'}  # an IMU's config is in its own frame
_KINDS = ('odom', 'twist', 'pose', 'imu')
_NODE = 'ekf_filter_node'


def export(request: Request) -> Export:
    """Return the filter's parameters, as a file of their own or merged into the user's."""
    calibration = request.calibration
    if not (usable_odometry(calibration) or _imu(calibration)):
        raise InputError(
            'This calibration has no usable result for the odometry or an IMU, so there is nothing '
            'to export to ekf. Calibrate with a lidar, an IMU or reference_topic.'
        )
    if _odom_topic(calibration).endswith('odometry/filtered'):
        raise InputError(
            "The calibrated odometry is a filter's own output, which it must not fuse. Calibrate "
            "with odom_topic set to the wheels' odometry."
        )
    needs = list(_for_publishers(calibration))
    advice = [
        *section_caveats(calibration, 'odometry', 'sensors.imu'),
        Note(
            'use_control is not set. It predicts from the commands, which mislead the filter '
            'whenever the robot is blocked or another source drives it.'
        ),
    ]
    if request.user_file:
        text, summary, notes = _merge(calibration, request.user_file)
        is_empty = text == request.user_file.text
        return Export(text, [*summary, *needs], [*notes, *advice], is_empty)
    edits = ParameterEdits(None, lower_braking=False)
    fused = _propose(calibration, edits)
    notes = [*map(warning, edits.warnings), *map(Note, edits.notes), *advice]
    head = paragraphs([origin(calibration), *map(Note, [*fused, *needs]), *notes])
    return Export(head + node_section(_NODE, edits.values), [*fused, *needs], notes)


def _merge(calibration: Calibration, file: ParameterFile) -> tuple[str, list[str], list[Note]]:
    """Return the user's file with the missing inputs, a summary and the notes."""
    pattern = re.compile(rf'({"|".join(_KINDS)})0')
    routes = [route for route, own in file.nodes.items() if any(map(pattern.fullmatch, own))]
    routes = routes or [r for r in file.nodes if re.search('[eu]kf[^/]*$', node_name(r))]
    if not routes:
        raise InputError(
            'The file to merge has no node for ekf. It needs a filter of robot_localization, known '
            'by its odom0 or imu0. Give the file that holds it, or leave out --merge.'
        )
    summary, notes = list[str](), list[Note]()
    for route in routes:
        name, edits = node_name(route), ParameterEdits(file.in_force(route), lower_braking=False)
        fused = _propose(calibration, edits)
        if overruled := file.overruled(route) & set(edits.values):
            notes.append(warning(overruled_note(name, min(overruled)).text))
            fused, edits.values = [], {}
        for key, value in edits.values.items():
            file = file.changed(route, key, value)
        summary += [f'{name}: {line}' for line in fused or ['nothing changes.']]
        notes += [warning(f'{name}: {text}') for text in edits.warnings]
        notes += [Note(f'{name}: {text}') for text in edits.notes]
    return file.text, summary, notes


def _imu(calibration: Calibration) -> ImuCalibration | None:
    imu = calibration.sensors.imu
    return imu if imu and imu.accepted and imu.axis in _RATES else None


def _odom_topic(calibration: Calibration) -> str:
    logged = calibration.log.get('origin')
    topic = logged.get('odom_topic') if isinstance(logged, Mapping) else None
    return topic if topic and isinstance(topic, str) else '/odom'


def _propose(calibration: Calibration, edits: ParameterEdits) -> list[str]:
    """Add what a filter lacks to its edits, and return a line on each addition."""
    inputs, lines = _inputs(edits.current or {}), list[str]()
    if unread := [name for name, fields in inputs.items() if fields is None]:
        edits.warnings.append(
            f'{unread[0]}_config is not 15 switches, so what the filter fuses is not known. Write '
            'it as a list of true and false, and merge again.'
        )
        return lines
    fused = {name: fields or set() for name, fields in inputs.items()}
    if not fused:
        lines += _set_up(calibration, edits)
    elif edits.now('two_d_mode', False) is not True:
        edits.notes.append('two_d_mode is kept off. On a flat floor, set it to true.')
    if usable_odometry(calibration) or not fused:
        lines += _fuse_odometry(_odom_topic(calibration), fused, edits)
    if imu := _imu(calibration):
        lines += _fuse_gyro(calibration, imu, fused, edits)
    return lines


def _inputs(current: Mapping[str, Any]) -> dict[str, set[str] | None]:
    """Return the fields of each input, or None if they are unreadable. A gap ends the inputs."""
    found: dict[str, set[str] | None] = {}
    for kind in _KINDS:
        names = (f'{kind}{number}' for number in itertools.count())
        for name in itertools.takewhile(current.__contains__, names):
            config = current.get(f'{name}_config', [False] * len(_FIELDS))
            is_plain = isinstance(config, list) and list(map(type, config)) == [bool] * len(_FIELDS)
            found[name] = set(itertools.compress(_FIELDS, config)) if is_plain else None
    return found


def _set_up(calibration: Calibration, edits: ParameterEdits) -> Iterator[str]:
    """Give a filter that has no inputs yet the mode and the frames that it does not state."""
    sensors = (calibration.sensors.imu, calibration.sensors.scan)
    base = next((one.base_frame for one in sensors if one and one.base_frame), '')
    odom = str(edits.now('odom_frame', 'odom'))
    values: dict[str, bool | str] = {'two_d_mode': True, 'odom_frame': odom, 'world_frame': odom}
    values['base_link_frame'] = base or 'base_link'
    new = {key: value for key, value in values.items() if key not in (edits.current or ())}
    edits.values |= new
    edits.warnings.append(
        "The filter publishes the odometry's transform, so switch off the driver's "
        '(enable_odom_tf in ros2_control). Check that the frames are those of the driver.'
    )
    if new:
        yield f'Set {", ".join(f"{key} {to_yaml(value)}" for key, value in new.items())}.'


def _fuse_odometry(
    topic: str, fused: Mapping[str, set[str]], edits: ParameterEdits
) -> Iterator[str]:
    """Fuse the velocities that no input gives, and whose pose this one does not give either."""
    name = _input_of('odom', topic, fused, edits)
    own = fused.get(name, set())
    if own & set(_POSE):
        edits.notes.append(
            f"{name} still fuses the odometry's pose. Its error grows without bound while its "
            'covariance is constant, so vx, vy and vyaw are the better fields.'
        )
    given = set[str]().union(*fused.values())
    fields = [one for one in ('vx', 'vy', 'vyaw') if one not in given and one[1:] not in own]
    if name not in fused and not fields:
        edits.warnings.append(
            f'No input is {quoted(topic)}. It is not added, as the filter has its velocities from '
            'another topic, which may be the same odometry.'
        )
    yield from _fuse(name, topic, fields, fused, edits)


def _fuse_gyro(
    calibration: Calibration,
    imu: ImuCalibration,
    fused: Mapping[str, set[str]],
    edits: ParameterEdits,
) -> Iterator[str]:
    """Fuse the gyro's rate, unless an IMU already gives the heading or it could do harm."""
    rate, objection = _RATES[imu.axis], gyro.objection(calibration, imu)
    users = [n for n, fields in fused.items() if n.startswith('imu') and fields & {rate, rate[1:]}]
    if users:
        if objection:
            edits.warnings.append(f"{users[0]} is kept, but mind the gyro's errors: {objection}.")
        return
    odometry = usable_odometry(calibration)
    if odometry and odometry.gyro_heading:
        objection = "the odometry's heading is not from its wheels, and may hold this gyro already"
    if objection:
        edits.warnings.append(f'The gyro is not fused, as {objection}.')
        return
    if not imu.logged and imu.frame != imu.base_frame:
        edits.warnings.append(
            f'The log has no transform to {quoted(imu.frame)}. Publish one, or the filter drops '
            "the IMU's messages."
        )
    yield from _fuse(_input_of('imu', imu.topic, fused, edits), imu.topic, [rate], fused, edits)


def _input_of(kind: str, topic: str, fused: Mapping[str, set[str]], edits: ParameterEdits) -> str:
    """Return the input that reads a topic, in any namespace if it is relative, or a free one."""
    names, full = [name for name in fused if name.startswith(kind)], '/' + topic.lstrip('/')
    given = {name: str(edits.now(name, '')) for name in names}
    exact = (name for name in names if full == '/' + given[name].lstrip('/'))
    relative = (name for name in names if full.endswith('/' + given[name]))
    return next(itertools.chain(exact, relative), f'{kind}{len(names)}')


def _fuse(
    name: str, topic: str, fields: list[str], fused: Mapping[str, set[str]], edits: ParameterEdits
) -> Iterator[str]:
    """Switch fields of an input on, and add the input if it is new."""
    if not fields:
        return
    if name not in fused:
        ours = re.compile(rf'({name.rstrip("0123456789")}\d+)(_.*)?')
        matches = filter(None, map(ours.fullmatch, edits.current or ()))
        if idle := [match[0] for match in matches if match[1] not in fused]:
            edits.warnings.append(
                f'{quoted(topic)} is not added as {name}, since the file has {quoted(idle[0])} of '
                'an input that is not in use. Remove that, and merge again.'
            )
            return
        edits.values[name] = topic
    wanted = {*fused.get(name, ()), *fields}
    edits.values[f'{name}_config'] = [field in wanted for field in _FIELDS]
    yield f'Set {name} to fuse {", ".join(fields)} of {quoted(topic)}.'


def _for_publishers(calibration: Calibration) -> Iterator[str]:
    """Yield what the filter has no parameter for, and takes from the messages."""
    yield 'The filter weighs each message by its own covariance, and takes a zero for exact.'
    if odometry := usable_odometry(calibration):
        ratios = odometry_ratios(odometry)
        if twist := twist_diagonal(odometry, passed(calibration), ratios, Correction()):
            yield (
                f'The odometry as it stands needs {to_yaml(twist)} on the diagonal of '
                'twist.covariance. --to ros2_control writes that of the corrected wheels.'
            )
    if imu := _imu(calibration):
        yield from gyro.for_driver(calibration, imu)
