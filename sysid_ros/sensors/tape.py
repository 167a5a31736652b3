"""The odometry's errors from tape-measured distances between marks on the floor.

The floor is marked beside both wheels, before and after a drive. Five distances between the four
marks give the true end pose and the marks' spacing, and leave one over, which shows a slip of the
pen. The three numbers of the pose give the three corrections of the odometry.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np
from scipy.optimize import least_squares

from sysid_ros.data.estimate import Estimate
from sysid_ros.data.sensor_log import Array, PoseTrack
from sysid_ros.errors import InputError
from sysid_ros.sensors.dead_reckoning import UNCORRECTED, OdometrySteps, Values
from sysid_ros.sensors.odometry_checks import RATIOS, check, ratio_checks, vague_ratios
from sysid_ros.sensors.result import OdometryCalibration
from sysid_ros.sensors.wheel_geometry import DriverSizes
from sysid_ros.verdict import Verdict, worst

_TAPE = 0.0015  # m, the standard deviation of one distance, with its two marks
_SLIP = 0.001  # that of each correction from one drive to the next
_WIDEST = 0.1  # half-width beyond which an interval is open
_LEAST_AHEAD = 0.3  # m
_KEYS = ('speed', 'turn', 'veer')


def fit_tape(
    track: PoseTrack, distances: Sequence[float], sizes: DriverSizes, created: str
) -> OdometryCalibration:
    """Return the `odometry` section. Raise InputError if the drive or the distances are unusable.

    `distances` are in m: between the two start marks, then from start to end left to left, right
    to right, left to right, and right to left.
    """
    odometry, geometry = OdometrySteps.of_poses(track), sizes.geometry(sizes.base)
    coupling = geometry.coupling if geometry else distances[0] ** 2 / 4
    ahead, heading = check_drive(odometry)

    def values(found: Array) -> Values:
        return dict(zip(_KEYS, found.tolist(), strict=False)) | {'coupling': coupling}

    def errors(found: Array) -> Array:
        return (_distances(*_end(odometry, values(found)), found[3]) - distances) / _TAPE

    true_ahead, true_heading = _triangulate(distances)
    if not 1 / 3 < true_ahead / ahead < 3:
        raise InputError(
            f'By these distances the robot ended {true_ahead:.3g} m ahead, and by its odometry '
            f'{ahead:.3g} m. Give them in metres, or with cm or mm, in the order that is asked for.'
        )
    turn = 1 + math.remainder(true_heading - heading, math.tau) / heading
    fit = least_squares(errors, [true_ahead / ahead, turn, 0.0, distances[0]])
    if (apart := float(np.linalg.norm(fit.fun))) > 4:
        raise InputError(
            f'The five distances do not fit together, by about {2000 * _TAPE * apart:.0f} mm. '
            'Check their order, and measure again.'
        )
    information = fit.jac.T @ fit.jac + 1e-6 * np.eye(4)
    covariance = np.linalg.inv(information) + _SLIP**2 * np.eye(4)

    def estimate(function: Callable[[Values], float], unit: float = 1.0) -> Estimate:
        value = function(values(fit.x))
        slopes = (
            np.array([function(values(fit.x + 1e-6 * one)) - value for one in np.eye(4)]) / 1e-6
        )
        half = 1.96 * math.sqrt(slopes @ covariance @ slopes)
        half = half if half <= _WIDEST * unit else math.inf
        return Estimate(value, value - half, value + half)

    found = {key: estimate(lambda v, name=name: v[name]) for key, name in RATIOS.items()}  # type: ignore[misc]
    for key, size in geometry.true_sizes().items() if geometry else ():
        found[key] = estimate(size, 1.0 if 'offset' in key else abs(size(values(fit.x))))
    checks = list(ratio_checks(found))
    if vague_ratios(found):
        detail = 'So short a drive leaves small errors unseen. Repeat it with a larger radius.'
        checks.append(check('coverage', True, detail))
    assumed = (
        f'The intervals take each distance as right to {2000 * _TAPE:g} mm, and the true turn as '
        "within half a circle of the odometry's."
    )
    checks.append(check('tape', False, assumed))
    return OdometryCalibration(
        verdict=worst([Verdict.PASS, *(one.verdict for one in checks)]),
        created=created,
        checks=tuple(checks),
        base=geometry.base if geometry else sizes.base or 'differential',
        sources=('tape measure',),
        **found,  # type: ignore[arg-type]
    )


def check_drive(odometry: OdometrySteps) -> tuple[float, float]:
    """Return how far ahead the drive ends and how far it turns, if a tape can measure it."""
    end, heading = _end(odometry, UNCORRECTED)
    if odometry.breaks[-1]:
        raise InputError('The odometry has a gap or a jump, so its end is not known. Drive again.')
    if end.real < _LEAST_AHEAD or abs(heading) < math.pi:
        raise InputError(
            f'This drive ends {end.real:.2f} m ahead, and turns {math.degrees(heading):.0f}°. '
            'A tape needs a straight and then a full spin: calibrate with tape:=true.'
        )
    return end.real, heading


def _end(odometry: OdometrySteps, values: Values) -> tuple[complex, float]:
    """Return the pose of the axle's middle at the end, in its frame at the start."""
    path = odometry.corrected(values)
    places, headings = path.at(odometry.times[[0, -1]], -odometry.lever)
    return complex(places[1] - places[0]), float(headings[1])


def _distances(end: complex, heading: float, width: float) -> Array:
    left = 0.5j * width
    lefts, rights = (end + side * left * np.exp(1j * heading) for side in (1, -1))
    return np.abs([2 * left, lefts - left, rights + left, rights - left, lefts + left])


def _triangulate(distances: Sequence[float]) -> tuple[float, float]:
    """Return how far ahead the end marks are, and the heading that they show."""
    width, left_left, right_right, left_right, right_left = distances

    def mark(from_left: float, from_right: float) -> complex:
        across = (from_right**2 - from_left**2) / (2 * width)
        return complex(math.sqrt(max(from_left**2 - (across - width / 2) ** 2, 0.0)), across)

    left, right = mark(left_left, right_left), mark(left_right, right_right)
    return (left + right).real / 2, float(np.angle((left - right) / 1j))
