"""Diagnoses of how the base answers its commands, from the effects that the fit found."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from sysid_ros.bases import UNITS
from sysid_ros.bases.planar import AXES
from sysid_ros.data.estimate import Estimate
from sysid_ros.doctor import charts
from sysid_ros.doctor.case import Case
from sysid_ros.doctor.definition import DRIVE, FINE, Diagnosis, Examined, Finding, Unchecked
from sysid_ros.motion.estimation.series import Series
from sysid_ros.report.page.section import has_speed_commands

_MATTERS = 0.05  # of the largest command
_SMALL = Unchecked('drive with small commands too')
_FAR_GAIN = 2.0
_STILL = 0.03  # of the commanded speed


def _small_commands(case: Case, key: str) -> Iterator[tuple[str, Estimate, float]]:
    """Yield each axis with such an edge that matters, and the share of its commands under it."""
    for name, axis in case.axes.items():
        if (edge := getattr(axis, key)) and axis.envelope:
            sizes = np.abs(case.fitted.evidence[name].series.commands())
            if edge.value > _MATTERS * sizes.max() and edge.low > _MATTERS / 2 * sizes.max():
                yield name, edge, float(np.mean(sizes[sizes > 0] < edge.value))


def _has_small_commands(case: Case) -> Examined:
    for name in case.axes:
        sizes = np.abs(case.fitted.evidence[name].series.commands())
        if np.any((sizes > 0) & (sizes < 0.3 * sizes.max())):
            return FINE
    return _SMALL if case.axes else DRIVE


def _unit(case: Case, axis: str) -> str:
    return f' {UNITS[axis]}' if has_speed_commands(case.whole) else ''


def _deadband(case: Case) -> Examined:
    if not (found := list(_small_commands(case, 'deadband'))):
        return _has_small_commands(case)
    edges = ' and '.join(
        f'{edge.value:.2g}{_unit(case, name)} on {name}' for name, edge, _ in found
    )
    name, _, share = max(found, key=lambda one: one[2])
    return Finding(
        detail=f'Commands under {edges} hardly move the robot.',
        cause='Friction holds the motors, or the driver ignores small commands.',
        remedy='Add that much feedforward (kS) in the driver, or run `sysid compensate`.',
        effect=f'The {share:.0%} of its commands on {name} that it now ignores move it, so it can '
        'creep to its goal.',
        chart=partial(charts.steady_response, case, name),
    )


def _command_floor(case: Case) -> Examined:
    if not (found := list(_small_commands(case, 'command_floor'))):
        return _has_small_commands(case)
    name, floor, share = max(found, key=lambda one: one[2])
    return Finding(
        detail=f'Commands on {name} under {floor.value:.2g}{_unit(case, name)}, other than zero, '
        'are raised to that.',
        cause='The driver, or a node before it, enforces a least speed.',
        remedy='Lower or remove that least speed. If the motors need it, run `sysid compensate`.',
        effect=f'The {share:.0%} of its commands that it now exceeds are obeyed, so it overshoots '
        'and weaves less.',
        chart=partial(charts.steady_response, case, name),
    )


def _no_response(case: Case) -> Examined:
    commanded = [name for name in case.calibration.axes if name in AXES]
    if not (commanded and has_speed_commands(case.whole)):
        return None
    still = [name for name in commanded if name not in case.axes and _is_still(case, name)]
    if not still:
        return FINE if case.axes else DRIVE
    cause = (
        'The base listens for the other of Twist and TwistStamped or on another topic, drops '
        'commands with old stamps, is locked by a mux, or has its motors off.'
    )
    return Finding(
        detail=f'The odometry shows no motion under the commands on {" and ".join(still)}.',
        cause=cause
        if still == commanded
        else 'The base has no such axis, or a limit of zero on it.',
        remedy='`sysid calibrate robot:=floor dry_run:=true` checks types, topics and clocks.'
        if still == commanded
        else "Check the driver's limits. A car cannot turn on the spot: give it base:=ackermann.",
        effect='The robot moves as it is told.',
        chart=partial(charts.response, case, '', *still),
        is_serious=True,
    )


def _is_still(case: Case, axis: str) -> bool:
    if len(series := Series.of(case.whole, [axis])) < 20:
        return False
    asked, values = series.commands(), series.values
    is_told = np.count_nonzero(np.abs(asked) > max(0.05, 5 * series.std)) * series.step > 2
    return bool(is_told and abs(values @ asked) < _STILL * (asked @ asked))


def _steady_gain(case: Case) -> Examined:
    if not case.has_messages or not case.axes.keys() & AXES:
        return None
    for name in filter(case.axes.__contains__, AXES):
        axis = case.axes[name]
        gain, back = axis.steady_gain, axis.reverse_ratio
        if gain.high < 1 / _FAR_GAIN or gain.low > _FAR_GAIN * 0.75:
            detail = f'On {name}, the robot reaches {gain.value:.3g} times the commanded speed.'
            cause = 'The driver has a wrong scale or unit, in its commands or in its odometry.'
            remedy = 'Time it over a measured distance, and correct whichever of the two is wrong.'
        elif back and back.high < 1 / _FAR_GAIN:
            detail = f'Backwards on {name}, the robot reaches {back.value:.2g} times its speed.'
            cause = 'The base limits reversing, as a Create 3 does.'
            remedy = 'Keep the planner from reversing.'
        else:
            continue
        return Finding(
            detail=detail,
            cause=cause,
            remedy=remedy,
            effect='The robot moves as its planner expects.',
            chart=partial(charts.steady_response, case, name),
        )
    return FINE


NO_RESPONSE = Diagnosis('no_response', _no_response)
DIAGNOSES = (
    Diagnosis('command_floor', _command_floor, symptoms=('oscillation', 'steady_gain')),
    Diagnosis('deadband', _deadband, symptoms=('oscillation',)),
    Diagnosis('steady_gain', _steady_gain, symptoms=('oscillation',)),
)
