"""Which parameters a drive can show, and what is assumed of the others."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from sysid_ros.bases.drives import ACKERMANN, MECANUM, SKID, TRICYCLE, TWO_SIDED
from sysid_ros.data.sensor_log import Array
from sysid_ros.sensors.dead_reckoning import TURN_RADIUS, OdometrySteps
from sysid_ros.sensors.estimation import Prior
from sysid_ros.sensors.measures import Measures
from sysid_ros.sensors.wheel_geometry import Geometry

GYRO_SCALE_TOLERANCE = 0.01  # the standard deviation that is assumed with nothing to check it by
_COUPLINGS = {  # for a base of unknown size
    **dict.fromkeys(TWO_SIDED, Prior(0.04, 0.05, True)),
    TRICYCLE: Prior(-0.3, 0.5, True),
    ACKERMANN: Prior(0.0, 0.02, True),
    MECANUM: Prior(0.15, 0.15, True),
}


@dataclass(frozen=True)
class Excitation:
    """What the odometry says that the robot did, beyond what its noise could feign.

    Attributes:
        drives: It travelled.
        turns: It turned, and not on one circle only.
        changes_speed: With `changes_turn_rate`: these show a sensor's time offset.
    """

    drives: bool
    turns: bool
    changes_speed: bool
    changes_turn_rate: bool

    @classmethod
    def of(cls, odometry: OdometrySteps) -> 'Excitation':
        """Judge the travel and the turn within each second."""

        def is_enough(metres: Array, total: float) -> bool:
            return bool(np.abs(metres[np.abs(metres) > 0.02]).sum() > total)

        driven, turned = odometry.each_second()
        drives = is_enough(driven, 0.3)
        curvature = driven @ turned / (driven @ driven) if drives else 0.0
        turns = is_enough(TURN_RADIUS * (turned - curvature * driven), 0.3)
        changes = (np.diff(one[:-1]) for one in (driven, TURN_RADIUS * turned))
        return cls(drives, turns, *(is_enough(one, 0.15) for one in changes))


def _stands_out(own: Array, *others: Array) -> bool:
    """Return whether enough of a motion, in m for each second, is no mix of the others."""
    columns = np.column_stack(others)
    rest = np.abs(own - columns @ np.linalg.lstsq(columns, own, rcond=None)[0])
    return bool(rest[rest > 0.02].sum() > 0.3)


def drive_priors(
    base: str, geometry: Geometry | None, odometry: OdometrySteps, measures: Measures
) -> dict[str, Prior]:
    """Return the priors of the corrections that only this kind of drive has."""
    found = {'coupling': Prior(geometry.coupling, 1e-6, True) if geometry else _COUPLINGS[base]}
    motions = odometry.each_second(odometry.travel.real, TURN_RADIUS * odometry.turns)
    if base == MECANUM and odometry.is_holonomic:
        is_shown = _stands_out(*odometry.each_second(odometry.travel.imag), *motions)
        is_seen = is_shown and any(map(measures.sees_travel, measures.guesses))
        has_both = is_seen and Excitation.of(odometry).drives
        found |= {'side': Prior(1.0, 0.2, not is_seen), 'side_veer': Prior(0.0, 0.1, not is_shown)}
        found['xy'] = Prior(0.0, 0.03, not has_both)
    if base == SKID and odometry.arc_turns[1]:
        (on_arcs,) = odometry.each_second(TURN_RADIUS * odometry.arc_turns[0])
        found |= {'widening': Prior(0.0, 0.2)} if _stands_out(on_arcs, *motions) else {}
    return found


def priors(measures: Measures, shown: Excitation, own: Mapping[str, Prior]) -> dict[str, Prior]:
    """Return every prior: at its first guess, or held if nothing can show it. `own` are given."""

    def prior(is_shown: object, guess: float, usual: float, deviation: float) -> Prior:
        return Prior(guess if is_shown else usual, deviation, is_held=not is_shown)

    guesses = measures.guesses
    turning = [name for name, guess in guesses.items() if guess.sees_turns]
    driving = [guess for guess in guesses.values() if guess.sees_driving]
    first = guesses[(turning or list(guesses))[0]]
    travel = next((guesses[name] for name in guesses if measures.sees_travel(name)), None)
    changes = shown.changes_speed or shown.changes_turn_rate
    # Without a turn, only the log can say which way is up. At one speed, a gyro's bias is a veer.
    shows_veer = shown.drives and (shown.turns or measures.oriented) and (travel or changes)
    found = {
        'speed': prior(shown.drives and driving, driving[0].speed if driving else 1.0, 1.0, 0.1),
        'turn': prior(shown.turns and turning, first.turn, 1.0, 0.2),
        'veer': prior(shows_veer, first.veer, 0.0, 0.1),
        **own,
    }
    for name, guess in guesses.items():
        is_timed = (shown.changes_speed and guess.sees_driving) or (
            shown.changes_turn_rate and guess.sees_turns
        )
        sensor = {'time_offset': prior(is_timed, guess.time_offset, 0.0, 0.3)}
        if measures.sees_travel(name):
            logged = measures.lidar.track.mounting if name == 'scan' and measures.lidar else None
            x, y, *_, yaw = logged.pose if logged else (0.0,) * 6
            sensor |= {
                'x': prior(shown.turns, guess.lever.real, x, 0.05 if logged else 0.3),
                'y': prior(shown.turns, guess.lever.imag, y, 0.05 if logged else 0.3),
                'yaw': prior(shown.drives, guess.yaw, yaw, 0.1 if logged else math.pi / 2),
            }
        if name == 'gyro':
            is_checked = shown.turns and bool(set(turning) - {name})
            scale = guess.turn / first.turn if is_checked else 1.0
            sensor['scale'] = prior(
                is_checked, scale, 1.0, 0.1 if is_checked else GYRO_SCALE_TOLERANCE
            )
            sensor['bias'] = Prior(guess.bias, 0.05)
        found |= {f'{name}.{key}': one for key, one in sensor.items()}
    return found
