"""Diagnoses of the controller against the robot: oscillation, limits and stopping distance."""

import math
import re
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

from sysid_ros.bases import UNITS
from sysid_ros.bases.car import STEER
from sysid_ros.doctor import charts, fixes
from sysid_ros.doctor.case import Case, has_check
from sysid_ros.doctor.definition import DRIVE, FINE, Diagnosis, Examined, Finding, Unchecked
from sysid_ros.doctor.weaving import weaves
from sysid_ros.export import nav2_tuning, stop_zones
from sysid_ros.export.measured import limits
from sysid_ros.export.rules import entry_of, is_array
from sysid_ros.export.text import Value, is_number, rounded
from sysid_ros.motion.stopping import longest_stopping_distance, stopping_distance
from sysid_ros.report.page.section import has_speed_commands

_LEAST_WEAVE = {'yaw': 0.08, STEER: 0.03, 'x': 0.05}  # amplitudes
_BEYOND = 1.15  # times a limit
_STEADY = 0.25  # s over which a command's rate of change is taken
_PLANNED = {
    'x': re.compile(r'\.(vx_max|max_vel_x|desired_linear_vel|max_linear_vel)$'),
    'yaw': re.compile(r'\.(wz_max|max_vel_theta)$'),
}
_DRIVE_KEYS = {'x': 'linear.x', 'yaw': 'angular.z'}
_RATE_KEYS = r'^max_(ac|de)cel$|\.a[xyz]_m(ax|in)$|\.(acc|decel)_lim_'
_LONG_STOP, _SLOW_STOP = 0.5, 1.0  # m, and s of travel at full speed
_FASTEST = 5.0  # m/s; a table's larger speeds may be in another unit
_MARGIN = 1.1


def _oscillation(case: Case) -> Examined:
    if case.whole.settings or not case.is_driven:
        return Unchecked('record it while its controller follows a path')
    for name, least in _LEAST_WEAVE.items():
        if name in case.fitted.log.axes and (found := weaves(case.fitted.log, name, least)):
            break
    else:
        return FINE
    worst = max(found, key=lambda one: one.swings)
    seconds, notes = sum(one.end - one.start for one in found), list[str]()

    def longer(node: Mapping[str, Any]) -> Mapping[str, Value]:
        values, prediction = nav2_tuning.tune_lookahead(case.calibration, case.files.distro, node)
        notes.extend([prediction] * bool(values))
        return values

    diff = fixes.by_rule(case, longer) if name == 'yaw' else ''
    return Finding(
        detail=f'For {seconds:.0f} s, {name} swings by ±{worst.size:.2f} {UNITS[name]} every '
        f'{worst.period:.1f} s, {math.degrees(worst.lag):.0f}° behind its command.',
        cause=f'The controller is too eager for a robot that answers '
        f'{worst.lag / (2 * math.pi) * worst.period:.2f} s late.',
        remedy='Lengthen its lookahead, lower its gain or speed, or run `sysid compensate`.',
        effect=f'{notes[0]}.' if notes else 'The swings die down.',
        diff=diff,
        chart=partial(charts.response, case, '', name, at=(worst.start + worst.end) / 2),
    )


def _limits_mismatch(case: Case) -> Examined:
    if not (names := [name for name in _PLANNED if name in case.axes]):
        return None if case.axes else DRIVE
    details, caps, has_rates = [], {}, False
    for name in names:
        unit, found = UNITS[name], limits(case.axes[name])
        cap = min((found.speed or math.inf, *_downstream_speeds(case, name)))
        sent = case.fitted.evidence[name].series.full_command if found.speed else 0.0
        asked = max(
            (sent, *(node[k] for node in case.files.nodes() for k in _speed_keys(node, name)))
        )
        if asked > _BEYOND * cap:
            caps[name] = rounded(cap)
            details.append(f'{name} is asked for {asked:.2g} {unit} and stops at {cap:.2g}')
        for word, limit, rate in zip(
            ('speed up', 'brake'), (found.accel, found.brake), _rates(case, name), strict=True
        ):
            if limit and rate > _BEYOND**2 * limit and has_check(case.axes[name], 'limits'):
                has_rates = True
                details.append(
                    f'{name} is asked to {word} at {rate:.2g} {unit}² and does {limit:.2g}'
                )
    if not details:
        is_unclear = any(  # at one speed, a limit looks like a low gain
            len(case.fitted.evidence[name].series.command_sizes()) < 3
            and case.axes[name].steady_gain.high < 1 / _BEYOND
            for name in names
        )
        return Unchecked('drive at several speeds') if is_unclear else FINE

    def slower(node: Mapping[str, Any]) -> dict[str, Value]:
        return {k: cap for a, cap in caps.items() for k in _speed_keys(node, a) if node[k] > cap}

    worst = next(iter(caps), names[0])
    text = '; '.join(details)
    return Finding(
        detail=f'The commands go beyond the robot: {text}.',
        cause="The controller's limits are above those of the base, or of a limiter on the way.",
        remedy="Lower the controller's limits to those, or raise the base's if it can do more."
        + ' A lower rate can slow starts and stops further; a diff has only those that do not.'
        * has_rates,
        effect='The robot drives the curves that were planned, instead of wider or later ones.',
        diff=fixes.by_export(case, 'nav2', _RATE_KEYS, slower)
        if has_rates
        else fixes.by_rule(case, slower),
        chart=partial(charts.response, case, 'The velocity cannot keep up.', worst),
    )


def _speed_keys(node: Mapping[str, Any], axis: str) -> list[str]:
    return [key for key, value in node.items() if _PLANNED[axis].search(key) and is_number(value)]


def _downstream_speeds(case: Case, axis: str) -> Iterator[float]:
    """Yield the speed limits that the files give a velocity smoother and the drive."""
    prefix = _DRIVE_KEYS[axis]
    for node in case.files.nodes():
        if is_array(tops := node.get('max_velocity')) and tops and tops[entry_of(axis)] > 0:
            yield tops[entry_of(axis)]
        top = node.get(f'{prefix}.max_velocity')
        is_on = node.get(f'{prefix}.has_velocity_limits', case.files.distro != 'humble')
        if is_on and top and is_number(top) and top > 0:
            yield top


def _rates(case: Case, axis: str) -> list[float]:
    """Return how fast a controller's commands rise and fall. Steps show no plan, and give zero."""
    found: list[list[np.ndarray]] = [[np.zeros(0)], [np.zeros(0)]]
    for part in case.fitted.log.segments:
        times, sizes = part.command_times, np.abs(part.commands[axis])
        if len(times) < 10:
            continue
        steps = np.diff(sizes)
        later = np.minimum(np.searchsorted(times, times[:-1] + _STEADY), len(times) - 1)
        rates = (sizes[later] - sizes[:-1]) / (times[later] - times[:-1])
        for side, sign in zip(found, (1, -1), strict=True):
            is_ramp = (sign * steps > 0) & (sign * np.roll(steps, -1) > 0)
            side.append(sign * rates[is_ramp])
    joined = map(np.concatenate, found)
    return [float(np.percentile(one, 90)) if len(one) > 10 else 0.0 for one in joined]


def _stopping_distance(case: Case) -> Examined:
    if 'x' not in case.axes or not (axis := case.axes['x']).envelope:
        return DRIVE if 'x' in case.calibration.axes or not case.calibration.axes else None
    top = max(axis.envelope.speed.high, -axis.envelope.speed.low)
    if not (case.has_messages or (has_speed_commands(case.whole) and top < _FASTEST / 2)):
        return None
    planned = max(
        (node[k] for node in case.files.nodes() for k in _speed_keys(node, 'x')), default=0.0
    )
    allowed = min((planned, limits(axis).speed or math.inf, *_downstream_speeds(case, 'x')))
    top = max(top, axis.steady_gain.value * min(allowed, _FASTEST))
    front, zones = stop_zones.front_of(list(case.files.nodes())), list[tuple[float, float]]()
    for node in case.files.nodes():
        if zone := stop_zones.longest_zone(node):
            before = zone.reach + stopping_distance(axis.model, top)
            zones.append((zone.reach - front, top * stop_zones.slowdown(node, before)))
    room, top = min(zones, default=(None, top))
    stop = stopping_distance(axis.model, top)
    needed = _MARGIN * min(longest_stopping_distance(axis, top), 2 * stop)
    seen = f'From {top:.2g} m/s, the robot takes {stop:.2f} m to stop'
    cause = (
        f'It brakes at only {axis.brake_limit.value:.2g} m/s².'
        if axis.brake_limit
        else f'It answers {axis.response_time.value:.2f} s late.'
    )
    if room is not None:
        finding = Finding(
            detail=f"{seen}, and the collision monitor's stop zone leaves it {room:.2f} m.",
            cause=cause,
            remedy=f'Lengthen the zone to {needed:.2f} m ahead of the robot, or drive slower.',
            effect='It stops before an obstacle that enters the zone, instead of hitting it.',
            diff=fixes.by_rule(case, partial(stop_zones.lengthened, front + needed)),
            chart=partial(charts.stops, case, top, room),
            is_serious=True,
        )
        return finding if room < stop else FINE
    if stop < max(_LONG_STOP, _SLOW_STOP * top):
        return Unchecked(f'it takes {stop:.2f} m, and --params has no fixed stop zone to compare')
    return Finding(
        detail=f'{seen}.',
        cause=cause,
        remedy=f'Give it a stop zone of {needed:.2f} m, or drive slower.',
        effect=f'From half that speed, it takes {stopping_distance(axis.model, top / 2):.2f} m.',
        chart=partial(charts.stops, case, top, None),
    )


STOPPING = Diagnosis('stopping_distance', _stopping_distance)
DIAGNOSES = (
    Diagnosis('limits_mismatch', _limits_mismatch, symptoms=('oscillation',)),
    Diagnosis('oscillation', _oscillation),
)
