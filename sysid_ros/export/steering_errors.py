"""The errors of a car's steering that the data support a correction of."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sysid_ros.data.estimate import is_supported
from sysid_ros.export.text import Note, warning
from sysid_ros.motion.calibration import Calibration
from sysid_ros.motion.steering.section import SOURCE_CHECK
from sysid_ros.motion.wheels import NEGLIGIBLE, is_reversed

_LEAST_OFFSET = 0.002  # rad
_FARTHEST = 2.0  # times or over one; beyond it, a wrong unit or topic is the likelier cause


@dataclass(frozen=True)
class SteeringErrors:
    """True angle = `ratio` * commanded angle + `offset`. The default corrects nothing.

    Attributes:
        notes: What is not corrected, and why.
    """

    ratio: float = 1.0
    offset: float = 0.0
    notes: tuple[Note, ...] = ()

    @classmethod
    def of(cls, calibration: Calibration) -> 'SteeringErrors':
        odometry = calibration.odometry
        if not (odometry and odometry.accepted and (offset := odometry.steering_offset)):
            return cls(notes=(warning('The steering was not measured, so it is not corrected.'),))
        if doubts := [one.detail for one in odometry.checks if one.name == SOURCE_CHECK]:
            return cls(notes=(warning(f'The steering is not corrected. {doubts[0]}'),))
        ratio, notes = odometry.curvature_ratio, []
        if is_reversed(odometry) or (ratio and not 1 / _FARTHEST < ratio.value < _FARTHEST):
            text = 'The car turns far from its commands, so the steering is not corrected.'
            return cls(notes=(warning(f'{text} Check the wheelbase, the units and the signs.'),))
        if not (ratio and odometry.wheelbase):
            notes.append(
                warning('The steering was fitted without wheelbase. Give it, and fit again.')
            )
        is_off = ratio and is_supported(ratio) and abs(ratio.value - 1) > NEGLIGIBLE
        pulls = is_supported(offset, 0.0) and abs(offset.value) > _LEAST_OFFSET
        return cls(ratio.value if ratio and is_off else 1.0, offset.value * pulls, tuple(notes))


def origin_of(calibration: Calibration) -> Mapping[str, Any]:
    """Return where a calibration's data came from, as far as it says."""
    origin = calibration.log.get('origin')
    return origin if isinstance(origin, Mapping) else {}
