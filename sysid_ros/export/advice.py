"""Advice that goes with an export: on the steady gain, and on stopping distances."""

import math
from collections.abc import Iterable, Iterator

from sysid_ros.bases import SOLE_AXES
from sysid_ros.data.estimate import is_supported
from sysid_ros.export.measured import passed
from sysid_ros.export.text import Note, warning
from sysid_ros.motion.calibration import AxisCalibration, Calibration
from sysid_ros.motion.stopping import longest_stopping_distance
from sysid_ros.motion.wheels import is_large
from sysid_ros.verdict import Verdict

_GAIN_TOLERANCE = 0.05


def gain_notes(calibration: Calibration) -> Iterator[Note]:
    """Yield, for the axes whose steady gain is not 1, whether their commands may be scaled."""
    remedies: dict[Note, list[str]] = {}
    for name, axis in passed(calibration).items():
        gain = axis.steady_gain
        if name not in SOLE_AXES and abs(gain.value - 1) > _GAIN_TOLERANCE and is_supported(gain):
            remedies.setdefault(_remedy(axis), []).append(f'{gain.value:.3g} on {name}')
    for remedy, gains in remedies.items():
        yield Note(
            f'The steady gain ({", ".join(gains)}) has no parameter: the controller takes it to '
            f'be 1. {remedy.text}',
            remedy.is_warning,
        )


def _remedy(axis: AxisCalibration) -> Note:
    gain, ratio = axis.steady_gain, axis.speed_ratio
    if ratio and abs(ratio.value - 1) > _GAIN_TOLERANCE:
        return warning(
            'Do not scale commands by it: the reference shows that the odometry is off. Correct '
            'the odometry, and calibrate again.'
        )
    doubted = any(one.name == 'odometry' and one.verdict != Verdict.PASS for one in axis.checks)
    if not ratio and (doubted or is_large(gain.low) or is_large(gain.high)):
        return warning(
            'Do not scale commands by it: only the odometry says so, and a wrong unit or scale '
            'there looks the same. Check the true speed with a tape measure, or calibrate with '
            'reference_topic. Until then, doubt the speeds and distances given here too.'
        )
    return Note(
        "Correct it in the base's driver, or divide your commands by it. Then calibrate and export "
        "again, since limits are in the command's unit."
    )


def stopping_notes(calibration: Calibration, top_speeds: Iterable[float]) -> Iterator[Note]:
    """Yield each axis's stopping distances, from tested speeds and, for x, from `top_speeds`."""
    stated = False
    for name, axis in passed(calibration).items():
        tested = max(axis.envelope.speed.high, -axis.envelope.speed.low) if axis.envelope else 0.0
        speeds = {tested / 2, tested, *(top_speeds if name == 'x' else ())}
        stops = [
            f'{_distance(axis, speed)} from {speed:g} {axis.unit}'
            + (' (not tested: its brakes may be weaker)' if speed > 1.05 * tested else '')
            for speed in sorted({float(f'{one:.3g}') for one in speeds if 0 < one < math.inf})
        ]
        if stops and math.isinf(longest_stopping_distance(axis, min(speeds - {0.0}))):
            yield warning(
                f'{name}: the data do not bound its stopping distance. Measure that by hand.'
            )
        elif stops:
            stated = True
            yield warning(
                f'{name}: after a zero command, the robot stops within {", ".join(stops)}.'
            )
        if axis.offset:
            yield warning(
                f'{name}: its offset may keep it creeping at {axis.offset.value:.2g} {axis.unit}.'
            )
    if stated:
        yield warning(
            "Those distances take the whole model at each interval's cautious end. A stop zone of "
            'the collision monitor must reach that far beyond the footprint, plus the travel '
            'during one scan and the ramp of any limiter that comes after the monitor.'
        )


def _distance(axis: AxisCalibration, speed: float) -> str:
    distance = longest_stopping_distance(axis, speed)
    if math.isinf(distance):
        return 'a distance that the data do not bound'
    return f'{math.ceil(distance * 100) / 100:.2f} {axis.unit.removesuffix("/s")}'
