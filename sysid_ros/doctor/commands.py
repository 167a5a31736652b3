"""Diagnoses of the commands' way to the base: rival senders, losses and timeouts."""

import math
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from sysid_ros.data.log import Array
from sysid_ros.doctor import charts, fixes
from sysid_ros.doctor.case import Case, has_check
from sysid_ros.doctor.definition import (
    BY_MODEL,
    DRIVE,
    FINE,
    Diagnosis,
    Examined,
    Finding,
    Unchecked,
)
from sysid_ros.doctor.dropouts import dropouts
from sysid_ros.export.text import is_number

_FEWEST = 3  # times that something must happen, to be more than an accident
_JUMP = 0.15  # of an axis's largest command
_BRIEF = 0.3  # s
_FEWEST_FLIPS = 10
_LOST_MATTERS = 0.03  # of the commands
_PAUSED = 0.7  # of the change over the next two periods; across a loss, it is as large
_LONGEST_LOSS = 2.0  # s; a longer gap is a pause
_LONG_STALL = 10.0  # s; a shorter one may be an obstacle
_RATES = ('controller_frequency', 'smoothing_frequency')
_TIMEOUT, _USUAL_TIMEOUT = 'cmd_vel_timeout', 0.5  # s, diff_drive_controller's default
_SILENCE = Unchecked('with its wheels off the floor, kill the sender while it drives')


def _two_commanders(case: Case) -> Examined:
    if not case.is_driven:
        return DRIVE
    remedy = (
        'Find the senders with `ros2 topic info --verbose` on the command topic. Give each its own '
        'topic, and join them with twist_mux.'
    )
    if len(flips := _flips(case)) >= _FEWEST_FLIPS:
        return Finding(
            detail=f'The command jumps away and straight back {len(flips)} times, from '
            f'{flips[0]:.0f} s on.',
            cause='Two nodes publish on it, such as a controller and an idle joystick.',
            remedy=remedy,
            effect='The robot obeys one sender at its full speed, and stops when that one says so.',
            chart=partial(charts.response, case, '', at=flips[len(flips) // 2], span=4.0),
            is_serious=True,
            spoils=_spoilt_by_pulses(case),
        )
    if count := len(left_out := _left_out(case, 'takeover')):
        return Finding(
            detail=f'In {count} samples, from {left_out[0]:.0f} s on, the robot moves against or '
            'without its logged commands.',
            cause='Another sender drives it past this topic, as a joystick behind a mux does.',
            remedy=f'{remedy} If there is a mux already, give its output as --applied-topic.',
            effect='The controller alone drives the robot.',
            chart=partial(charts.response, case, '', at=float(left_out[0]) + 5),
        )
    return FINE


def _spoilt_by_pulses(case: Case) -> tuple[str, ...]:
    """Under pulses a robot reaches no full speed, which passes for a limit even in a good fit."""
    return BY_MODEL if case.has_poor_model else ('steady_gain', 'limits_mismatch')


def _flips(case: Case) -> Array:
    """Return the times of single commands that lie far from their two like neighbours."""
    parts = [part for part in case.sent_commands() if len(part[0]) > 2]
    tops = np.max([np.abs(levels).max(axis=1) for _, levels in parts] or [[1.0]], axis=0)
    found, turns = [np.zeros(0)], 0
    for times, levels in parts:
        shares = levels / np.where(tops > 0, tops, 1.0)[:, None]
        steps, speeds = np.diff(shares), np.abs(shares).max(axis=0)
        sizes = np.abs(steps).max(axis=0)
        size = np.minimum(sizes[1:], sizes[:-1])
        # A sampling planner dithers by less than its speed, and a tap on a key lasts longer.
        jumps = size > np.maximum(_JUMP, 0.6 * np.maximum(speeds[:-2], speeds[1:-1]))
        jumps &= np.diff(times)[1:] < np.where(speeds[:-2] > 0, _BRIEF, _BRIEF / 3)
        # Another sender replaces the whole command, while a twitch of a stick keeps the speed.
        jumps &= ~((steps[:, :-1] == 0) & (shares[:, :-2] != 0)).any(axis=0)
        back = np.abs(steps[:, 1:] + steps[:, :-1]).max(axis=0) < size / 4
        found.append(times[1:-1][jumps & back])
        turns += int(np.count_nonzero(jumps))
    flips = np.concatenate(found)
    return flips if len(flips) > turns / 2 else flips[:0]  # random commands come back by chance


def _gaps(case: Case) -> Array:
    """Return the intervals between commands other than zero.

    The rows are when each begins, its length, and the largest change of a command across it, and
    across the next two.
    """
    found = [np.zeros((4, 0))]
    for times, levels in case.sent_commands():
        moving = np.abs(levels).max(axis=0) > 0
        steps = np.diff(levels)
        ahead = np.roll(steps, -1, axis=1) + np.roll(steps, -2, axis=1)
        changes = (np.abs(one).max(axis=0) for one in (steps, ahead))
        rows = np.array([times[:-1], np.diff(times), *changes])
        found.append(rows[:, moving[:-1] & moving[1:]])
    return np.hstack(found)


def _missing(lengths: Array, changes: Array, ahead: Array, period: float) -> Array:
    """Return how many commands each interval lacks, if the sender has a steady rate."""
    counts: Array = np.maximum(np.floor(lengths / period + 0.3) - 1, 0)
    lone = (counts > 0) & (np.roll(counts, -1) + np.roll(counts, -2) == 0)
    is_steady = np.mean(np.abs(lengths / period - np.rint(lengths / period)) < 0.25) > 0.8
    # A joystick may send only when it moves: in steps of a few sizes, or no further across a gap.
    is_on_change = changes.all() and (
        len(np.unique(changes.round(6))) < len(changes) / 2
        or np.count_nonzero(changes[lone] < _PAUSED * ahead[lone]) > 0.6 * np.count_nonzero(lone)
    )
    if (long := counts > _FEWEST).any():
        # A held key pauses for a fixed time before it repeats, and a joystick while it rests.
        low, high = np.percentile(lengths[long], [25, 75])
        usual = np.median(changes)
        is_loss = np.median(changes[long]) > 1.5 * usual if usual else high > 1.2 * low
        counts[long] *= is_loss
    return np.asarray(counts * (is_steady and not is_on_change))


def _lost_commands(case: Case) -> Examined:
    if not case.fitted.evidence:
        return DRIVE
    remedy = "run the controller on the robot or use a cable, and check the computer's load."
    gaps = _gaps(case)
    _, lengths, *changes = gaps[
        :, gaps[1] < min(case.facts('command_timeout'), default=_LONGEST_LOSS)
    ]
    if case.has_messages and len(lengths) > 50:
        period = float(np.percentile(lengths, 35))
        missing = _missing(lengths, changes[0], changes[1], period)
        share = missing.sum() / (missing.sum() + len(missing))
        if share > _LOST_MATTERS and np.count_nonzero(missing) >= _FEWEST:
            in_log = any(has_check(axis, 'lost_commands') for axis in case.axes.values())
            return Finding(
                detail=f'{share:.0%} of the commands at {1 / period:.0f} Hz are missing, in gaps '
                f'of up to {lengths.max():.2f} s.',
                cause='The robot did get them, so the link to the recorder loses them.'
                if in_log
                else 'The network loses them, or the controller misses its rate.',
                remedy=f'To send them steadily, {remedy}',
                effect=f'No command is older than {period:.2f} s.',
                chart=partial(charts.command_intervals, case),
            )
    spans, left_out = dropouts(case), _left_out(case, 'stall')
    stood = len(left_out) * next(iter(case.fitted.evidence.values())).series.step
    if len(spans) >= _FEWEST:
        seconds, at = sum(end - start for start, end in spans), spans[0][0]
        seen = f'{len(spans)} times, for {seconds:.1f} s in all, the robot stops or keeps its speed'
    elif stood > _LONG_STALL:
        seen, at = f'For {stood:.0f} s, the robot stands', float(left_out[-1]) - 5
    else:
        return FINE if case.axes else DRIVE
    return Finding(
        detail=f'{seen} against commands that it obeys elsewhere.',
        cause='Those commands do not reach the base, or it is disabled or held by a safety stop.',
        remedy=f'See whether the base reports such stops. Otherwise, {remedy}',
        effect='The robot answers every command.',
        chart=partial(charts.response, case, '', at=at),
    )


def _left_out(case: Case, reason: str) -> Array:
    """Return the times of the samples that the fit leaves out, if `reason` is the main one."""
    dropped = case.fitted.log.dropped
    if dropped.get(reason, 0) <= (dropped.get('stall', 0) + dropped.get('takeover', 0)) / 2:
        return np.zeros(0)
    logs = (case.whole, case.fitted.log)
    whole, kept = (np.concatenate([part.times for part in one.segments]) for one in logs)
    return np.asarray(np.setdiff1d(whole, kept))


def _command_timeout(case: Case) -> Examined:
    if not case.fitted.evidence:
        return DRIVE
    stated = [node[_TIMEOUT] for node in case.files.nodes() if is_number(node.get(_TIMEOUT))]
    held = max(case.facts('longest_hold'), default=0.0) * case.has_messages
    if held > _LONGEST_LOSS or 0 in stated:
        return Finding(
            detail=f'With no new command, the robot drove on for {held:.1f} s.'
            if held > _LONGEST_LOSS
            else f'{_TIMEOUT} is zero, so the robot keeps its last command for ever.',
            cause='The base has no command timeout, or a long one.',
            remedy=f'Have it stop after {_USUAL_TIMEOUT} s ({_TIMEOUT} in ros2_control).',
            effect='It stops when a sender crashes or the network fails.',
            diff=fixes.by_rule(case, _usual_timeout),
            chart=partial(charts.command_intervals, case),
            is_serious=True,
        )
    timeout = min(case.facts('command_timeout'), default=math.inf)
    begins, lengths, *_ = _gaps(case)
    late = (lengths > timeout) & (lengths < timeout + _LONGEST_LOSS)
    if (count := np.count_nonzero(late)) < _FEWEST:
        return FINE if stated or timeout < math.inf else _SILENCE
    rate = float(max(10, math.ceil(4 / timeout)))

    def faster(node: Mapping[str, Any]) -> dict[str, float]:
        return {k: rate for k in _RATES if is_number(node.get(k)) and node[k] * timeout < 1.5}

    return Finding(
        detail=f'The base stops by itself {timeout:.2f} s after a command, and {count} times the '
        f'next came later: after {np.median(lengths[late]):.2f} s as a rule.',
        cause='The sender is too slow or stalls, so the robot stutters.',
        remedy=f'Send commands steadily at {rate:g} Hz or more, also when they do not change.',
        effect=f'It no longer brakes for {np.sum(lengths[late] - timeout):.1f} s of this log.',
        diff=fixes.by_rule(case, faster),
        chart=partial(charts.response, case, '', at=float(begins[late][count // 2]), span=8.0),
        spoils=_spoilt_by_pulses(case),
    )


def _usual_timeout(node: Mapping[str, Any]) -> dict[str, float]:
    is_long = is_number(node.get(_TIMEOUT)) and not 0 < node[_TIMEOUT] <= _USUAL_TIMEOUT
    return {_TIMEOUT: _USUAL_TIMEOUT} if is_long else {}


_UNSTEADY = ('oscillation', *BY_MODEL)
DIAGNOSES = (
    Diagnosis('two_commanders', _two_commanders, (*_UNSTEADY, 'lost_commands', 'command_timeout')),
    Diagnosis('lost_commands', _lost_commands, (*_UNSTEADY, 'command_timeout')),
    Diagnosis('command_timeout', _command_timeout, _UNSTEADY),
)
