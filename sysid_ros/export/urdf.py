"""Exports the lidar's pose as the origin of its joint. A pose is x, y, z, roll, pitch and yaw."""

import math
import warnings
from collections.abc import Iterator, Sequence
from xml.sax.saxutils import quoteattr

import numpy as np
from scipy.spatial.transform import Rotation

from sysid_ros.data.estimate import is_supported
from sysid_ros.data.sensor_log import Array
from sysid_ros.errors import InputError
from sysid_ros.export.interface import Export, Request
from sysid_ros.export.measured import section_caveats
from sysid_ros.export.merge_file import MergeFile
from sysid_ros.export.robot_description import Joint, read_joints
from sysid_ros.export.text import Note, origin, paragraphs, quoted, warning
from sysid_ros.motion.wheels import is_closed
from sysid_ros.sensors.result import ScanCalibration
from sysid_ros.text import join_words, printable

_NEGLIGIBLE = 0.002  # m, rad or s
_DIGITS = 5


def export(request: Request) -> Export:
    """Return the lidar's joint, or the user's robot description with its origin changed."""
    calibration = request.calibration
    scan = calibration.sensors.scan
    if not (scan and scan.accepted):
        cause = 'The lidar failed its calibration' if scan else 'This calibration has no lidar'
        remedy = 'Its checks say why.' if scan else 'Calibrate from a log that has a LaserScan.'
        raise InputError(f'{cause}, so there is nothing to export to urdf. {remedy}')
    if scan.frame and scan.frame == scan.base_frame:
        raise InputError(
            f"The scans are stamped with the base's own frame, {quoted(scan.frame)}, so no joint "
            'places them. Give the lidar a frame of its own, and calibrate again.'
        )
    advice = [*_timing(scan), *section_caveats(calibration, 'sensors.scan')]
    if file := request.merge_file:
        text, summary, notes = _merge(scan, file)
        return Export(text, [summary], [*notes, *advice], is_empty=text == file.text)
    parent, before, place = _as_logged(scan)
    after, moved, notes = _corrected(scan, before, place)
    if not scan.logged:
        text = 'The log has no transform to the lidar. Its height, and all that is not set, is 0.'
        notes.append(warning(text))
    notes += advice
    child = scan.frame or 'laser'
    text = (
        f'<!--\n{paragraphs([origin(calibration), *notes], "  ")}-->\n'
        f'<joint name={_attribute(child + "_joint")} type="fixed">\n'
        f'  <parent link={_attribute(parent)}/>\n'
        f'  <child link={_attribute(child)}/>\n'
        f'  {_origin_tag(after)}\n'
        '</joint>\n'
    )
    return Export(text, [_summary(child, parent, after, moved)], notes, is_empty=not moved)


def _merge(scan: ScanCalibration, file: MergeFile) -> tuple[str, str, list[Note]]:
    """Return the user's file with the joint's origin changed, a summary and the notes."""
    logged_parent, logged_origin, logged_place = _as_logged(scan)

    def refusal(cause: str) -> InputError:
        by_hand = _origin_tag(_corrected(scan, logged_origin, logged_place)[0])
        return InputError(
            f'In {file.origin}, {cause}. Set the origin of {quoted(scan.frame)} yourself: from '
            f'{quoted(logged_parent)} it is {by_hand}'
            + ('.' if scan.logged else ', apart from its height.')
        )

    joints = read_joints(file)
    own = [one for one in joints if _is_link(one.child, scan.frame)]
    if len(own) != 1:
        raise refusal(
            "several joints have the lidar's frame as their child"
            if own
            else "no joint has the lidar's frame as its child. A macro or another file may make it"
        )
    joint = own[0]
    is_as_logged = bool(scan.logged) and (
        '$' in joint.parent or _is_link(joint.parent, logged_parent)
    )
    place = _place(joints, joint.parent, scan.base_frame or logged_parent)
    if place is None and is_as_logged:
        place = logged_place
    if place is None:
        raise refusal("no fixed joints with plain numbers lead from the base to the lidar's parent")
    computed = [index for index, value in enumerate(joint.origin) if math.isnan(value)]
    before = [logged_origin[i] if i in computed else v for i, v in enumerate(joint.origin)]
    after, moved, notes = _corrected(scan, before, place)
    words = {i: _word(new) for i, new in enumerate(after) if new != before[i]}
    if computed and (not is_as_logged or words.keys() & computed):
        raise refusal("xacro computes the origin of the lidar's joint")
    text = joint.changed(words) if words else file.text
    return text, _summary(joint.child, joint.parent, after, moved), notes


def _is_link(link: str, frame: str) -> bool:
    """Return whether a link has this frame, to which robot_state_publisher may add a prefix."""
    return f'/{frame}'.endswith(f'/{link}')


def _as_logged(scan: ScanCalibration) -> tuple[str, Sequence[float], Array]:
    """Return the lidar's parent, its origin, and the parent's transform from the base."""
    if not (logged := scan.logged):
        return scan.base_frame or 'base_link', [0.0] * 6, np.eye(4)
    place = _matrix(logged.pose) @ np.linalg.inv(_matrix(logged.origin))
    return logged.parent, logged.origin, place


def _place(joints: Sequence[Joint], link: str, base: str) -> Array | None:
    """Return a link's transform from the base, if fixed joints with plain numbers join them."""

    def upwards(name: str) -> Iterator[tuple[str, Array]]:
        transform: Array = np.eye(4)
        for _ in range(len(joints) + 1):
            yield name, transform
            above = [one for one in joints if _is_link(one.child, name)]
            if len(above) != 1 or not above[0].is_fixed or math.isnan(sum(above[0].origin)):
                return
            name, transform = above[0].parent, _matrix(above[0].origin) @ transform

    over_base = list(upwards(base))
    for name, transform in upwards(link):
        for other, to_base in over_base:
            if _is_link(name, other):
                place: Array = np.linalg.inv(to_base) @ transform
                return place
    return None


def _corrected(
    scan: ScanCalibration, before: Sequence[float], place: Array
) -> tuple[list[float], list[str], list[Note]]:
    """Return the new origin, what has moved in the base's frame, and notes on what has not."""
    present = place @ _matrix(before)
    pose, moved, notes = _pose(present), list[str](), list[Note]()
    if (present[2, 2] < 0) != scan.upside_down:
        pose[3] = math.pi if scan.upside_down else 0.0
        moved.append(f'roll to {pose[3]:.4f} rad')
    for index, name, unit in ((0, 'x', 'm'), (1, 'y', 'm'), (5, 'yaw', 'rad')):
        found = getattr(scan, name)
        if not (found and is_closed(found)):
            notes.append(warning(f'{name} is not set, as the data do not determine it.'))
            continue
        step = _difference(index, found.value, pose[index])
        if abs(step) > _NEGLIGIBLE and is_supported(found, found.value - step):
            pose[index] = found.value
            moved.append(f'{name} by {step:+.4f} {unit}')
        else:
            text = (
                f'{name} is kept, as the measured {found.value:.4f} {unit} ({found.low:.4f} to '
                f'{found.high:.4f}) is too near to it for a change to help.'
            )
            notes.append(Note(text))
    if scan.logged and np.trace(present[:3, :3].T @ _matrix(pose)[:3, :3]) < 0:
        text = (
            'This turns the lidar round or over. Odometry that runs backwards or turns the wrong '
            'way would look the same, so first check that it counts forwards and left as positive.'
        )
        notes.append(warning(text))
    after = _pose(np.linalg.inv(place) @ _matrix(pose))
    if np.allclose(_matrix(after)[:3, :3], _matrix(before)[:3, :3], rtol=0, atol=1e-9):
        after[3:] = before[3:]  # the same rotation has other angles too
    pairs = enumerate(zip(after, before, strict=True))
    kept = [old if abs(_difference(i, new, old)) < 10**-_DIGITS else new for i, (new, old) in pairs]
    return kept, moved, notes


def _difference(index: int, new: float, old: float) -> float:
    return new - old if index < 3 else math.remainder(new - old, math.tau)


def _matrix(pose: Sequence[float]) -> Array:
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = Rotation.from_euler('xyz', pose[3:]).as_matrix(), pose[:3]
    return matrix


def _pose(matrix: Array) -> list[float]:
    with warnings.catch_warnings():
        warnings.simplefilter('ignore')  # at a pitch of 90°, any of the equal answers will do
        angles = Rotation.from_matrix(matrix[:3, :3]).as_euler('xyz')
    return [*map(float, matrix[:3, 3]), *map(float, angles)]


def _timing(scan: ScanCalibration) -> Iterator[Note]:
    offset = scan.time_offset
    if offset and is_closed(offset) and is_supported(offset, 0.0):
        yield Note(
            f'A URDF has no place for the time offset. Add {offset.value:.4f} s to the stamps of '
            f"{quoted(scan.topic)}, in the lidar's driver or in a node that republishes them.",
            is_warning=abs(offset.value) > _NEGLIGIBLE,
        )


def _summary(child: str, parent: str, pose: Sequence[float], moved: Sequence[str]) -> str:
    joint = f'origin of {quoted(child)} in {quoted(parent)}'
    if not moved:
        return f'The {joint} is kept: the data show no better one.'
    return f'Set the {joint} to {_origin_tag(pose)}, which moves {join_words(moved)} on the base.'


def _origin_tag(pose: Sequence[float]) -> str:
    words = list(map(_word, pose))
    return f'<origin xyz="{" ".join(words[:3])}" rpy="{" ".join(words[3:])}"/>'


def _word(value: float) -> str:
    return f'{round(value, _DIGITS) + 0.0:.{_DIGITS}f}'.rstrip('0').rstrip('.')


def _attribute(name: str) -> str:
    """Return a name from a log in quotes, with nothing that XML refuses or xacro would run."""
    return quoteattr(printable(name).replace('$', r'\x24'))
