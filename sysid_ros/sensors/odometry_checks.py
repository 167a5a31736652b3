"""The checks of the `odometry` section: is the odometry off, and can the result be trusted?"""

import math
from collections.abc import Iterator, Mapping

from sysid_ros.bases.drives import ACKERMANN
from sysid_ros.data.estimate import Estimate, half_width
from sysid_ros.sensors.excitation import GYRO_SCALE_TOLERANCE
from sysid_ros.sensors.joint_fit import JointFit
from sysid_ros.sensors.result import OdometryCalibration
from sysid_ros.text import join_words
from sysid_ros.verdict import Check, Verdict

RATIOS = {'speed_ratio': 'speed', 'turn_ratio': 'turn', 'veer': 'veer'}  # and their fitted names
SIDEWAYS = {'side_ratio': 'side', 'side_veer': 'side_veer', 'xy_coupling': 'xy'}
# By key: no error, the error that matters, and the half-width beyond which a value is too vague.
TOLERANCES = {
    'speed_ratio': (1.0, 0.005, 0.01),
    'turn_ratio': (1.0, 0.005, 0.01),
    'veer': (0.0, 0.005, 0.02),
    'side_ratio': (1.0, 0.005, 0.01),
    'side_veer': (0.0, 0.005, 0.02),
    'xy_coupling': (0.0, 0.005, 0.02),
}
_NOUNS = {'speed_ratio': 'distance', 'turn_ratio': 'turns', 'veer': 'veer'}
_NOUNS |= {
    'side_ratio': 'sideways distance',
    'side_veer': 'sideways veer',
    'xy_coupling': 'coupling',
}
_MOST_OUTLIERS = 0.15


def is_off(found: Estimate, neutral: float, tolerance: float) -> bool:
    """Return whether an error is both large enough to matter, and well outside its interval."""
    return abs(found.value - neutral) > max(tolerance, 1.3 * half_width(found))


def check(name: str, warn: object, detail: str) -> Check:
    """Return a check that warns if `warn` is true, and else passes."""
    return Check(name, Verdict.WARN if warn else Verdict.PASS, detail)


def ratio_checks(ratios: Mapping[str, Estimate], base: str = '') -> Iterator[Check]:
    """Yield whether each ratio that was determined is off by enough to matter."""
    for key, (neutral, tolerance, _) in TOLERANCES.items():
        if key in ratios and half_width(ratios[key]) < math.inf:
            off = is_off(ratios[key], neutral, tolerance)
            if (key, base) == ('turn_ratio', ACKERMANN):  # a car turns only by travelling
                off = off and is_off(ratios[key], ratios['speed_ratio'].value, tolerance)
            yield check(key, off, _error_sentence(key, ratios[key], off))


def odometry_checks(
    fit: JointFit, result: OdometryCalibration, ratios: dict[str, Estimate]
) -> Iterator[Check]:
    """Yield the checks. `ratios` are those of the fit, even where the result leaves them out."""
    yield from ratio_checks(ratios, result.base) if result.speed_ratio else ()
    if ratios['turn_ratio'].value < 0:
        yield check(
            'direction',
            True,
            'The odometry turns against the robot. Check whether left and right are swapped, or '
            'the steering has the wrong sign.',
        )
    yield from _coverage(fit, ratios)
    if (arcs := result.arc_turn_ratio) and half_width(arcs) < math.inf:
        spot = ratios['turn_ratio'].value
        detail = (
            f'On arcs of {result.arc_radius:.2g} m radius, the effective separation is '
            f'{spot / arcs.value:.3f} times that on the spot.'
        )
        yield check('turn_radius', False, detail)
    if result.leans_on_wheels:
        yield check(
            'independence',
            True,
            f'{join_words(result.sources)} itself relies on the odometry, so the true errors may '
            'be larger than these. Record a laser scan or a gyro too.',
        )
    if result.gyro_heading:
        yield check(
            'heading_source',
            False,
            "The odometry's heading does not come from the logged wheels, so its turns and veer "
            "are a gyro's or a filter's. The wheel sizes are fitted to the wheel angles.",
        )
    elif result.separation and not result.from_wheel_angles:
        detail = "The sizes take the odometry's heading to come from its wheels, not from a gyro."
        yield check('heading_source', False, detail)
    outliers = float((fit.solution.weights < 0.5).mean())
    detail = f'{outliers:.0%} of the measured motion fits no steady wheel size, and is left out.'
    remedy = ' The wheels slip, or things move round the sensor. Drive gently, with nobody near.'
    yield check(
        'outliers', outliers > _MOST_OUTLIERS, detail + remedy * (outliers > _MOST_OUTLIERS)
    )
    if result.heading_drift_before is not None and result.heading_drift_after is not None:
        before = result.drift_before, result.heading_drift_before
        after = result.drift_after, result.heading_drift_after
        worse = any(
            (new or 0) > 1.5 * (old or 0) + 0.02 for old, new in zip(before, after, strict=True)
        )
        detail = (
            f'In {result.drift_seconds:g} s of held-out driving the odometry drifts by '
            f'{_drift(*before)}, and by {_drift(*after)} once corrected.'
        )
        remedy = ' So its error is not steady: calibrate again on one floor and load.'
        yield check('drift', worse, detail + remedy * worse)


def _drift(metres: float | None, radians: float) -> str:
    heading = f'{math.degrees(radians):.2f}°'
    return heading if metres is None else f'{1000 * metres:.0f} mm and {heading}'


def _error_sentence(key: str, found: Estimate, is_wrong: bool) -> str:
    if not is_wrong:
        error = found.value - TOLERANCES[key][0]
        unit = f'{error:+.3f} rad/m' if 'veer' in key else f'{error:+.1%}'
        return f"This drive shows no error in the odometry's {_NOUNS[key]} ({unit})."
    side, size = 'left' if found.value > 0 else 'right', abs(found.value)
    if 'veer' in key:
        lead = 'Going left, the' if key == 'side_veer' else 'The'
        return f'{lead} robot veers {side} by {size:.3f} rad/m, unseen by the odometry.'
    if key == 'xy_coupling':
        return f'Going ahead, the robot slides {side} by {size:.1%}, unseen by the odometry.'
    verb = {'speed_ratio': 'drives', 'side_ratio': 'moves sideways'}.get(key, 'turns')
    more = 'more' if verb == 'turns' else 'further'
    return (
        f'The robot {verb} {abs(abs(found.value) - 1) * 100:.1f} % '
        f'{more if abs(found.value) > 1 else "less"} than its odometry says.'
    )


def vague_ratios(ratios: Mapping[str, Estimate]) -> list[str]:
    """Return the keys of the ratios whose intervals are too wide to be of use."""
    return [
        k for k, (*_, most) in TOLERANCES.items() if k in ratios and half_width(ratios[k]) > most
    ]


def _coverage(fit: JointFit, ratios: dict[str, Estimate]) -> Iterator[Check]:
    """Say which ratios the drive leaves vague, and what to drive for them."""
    vague = vague_ratios(ratios)
    if not any(map(fit.measures.sees_travel, fit.measures.guesses)):
        vague = [key for key in vague if key not in ('speed_ratio', 'side_ratio', 'xy_coupling')]
        if half_width(ratios['turn_ratio']) < 0.01 + 2 * GYRO_SCALE_TOLERANCE:
            vague = [key for key in vague if key != 'turn_ratio']
        scale = f", and a gyro's scale is taken as right to {2 * GYRO_SCALE_TOLERANCE:.0%}"
        yield check(
            'distance',
            False,
            f'The wheel radius was not checked: only the heading was measured'
            f'{scale * ("gyro" in fit.measures.guesses)}. Record a laser scan too, or calibrate '
            'with tape:=true.',
        )
    if not vague:
        return
    scans, remedies = fit.solution.problem.sources.get('scan'), []
    if not fit.shown.drives:
        remedies.append('Drive straight as well, a metre or more each way.')
    elif not fit.shown.turns:
        remedies.append('Drive straights and turns as well, to both sides.')
    if scans and scans.is_complete.mean() < 0.5:
        remedies.append(
            'The scans look alike along one direction, as in a corridor, a round room or open '
            'space. Drive where the lidar sees corners or furniture.'
        )
    remedy = (
        ' '.join(remedies)
        or 'Drive for longer, with straights and turns, on a floor with good grip.'
    )
    nouns = join_words(_NOUNS[key] for key in vague)
    yield check('coverage', True, f'This drive leaves the true {nouns} uncertain. {remedy}')
