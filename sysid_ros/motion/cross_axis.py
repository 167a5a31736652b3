"""What driving does to the measured turning, and the reverse: a veer, or a reversed encoder."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sysid_ros.data.arrays import inverse_gram, regress, sample_rows
from sysid_ros.data.estimate import Estimate, is_supported
from sysid_ros.data.log import Array, Log
from sysid_ros.motion.calibration import AxisCalibration
from sysid_ros.motion.dynamics.lag import ZeroOrderHold
from sysid_ros.verdict import Check, Verdict

ENCODER_CHECK, VEER_CHECK = 'encoder_reversed', 'veer'
VEER_MATTERS = 0.02  # rad/m
_PAIR = ('x', 'yaw')
_LAGS = (0.05, 0.15, 0.4, 1.0)  # s
_POOR_FIT = 50.0  # percent
_CROSSED, _OWN = 0.5, 0.25  # shares of a velocity's variance
_BLOCKS = 20
_LEAST_PIVOT = 1.5  # rad/m, of wheels 1.3 m apart


class CrossedAxes(NamedTuple):
    """The side of a reversed wheel, and a clause with the gains that show it."""

    side: str
    seen: str


def with_cross_axis_checks(
    log: Log, results: Mapping[str, AxisCalibration]
) -> dict[str, AxisCalibration]:
    """Return the results with a veer noted, or as failures if an encoder counts backwards."""
    found = dict(results)
    if crossed := crossed_axes(log, results):
        detail = (
            f'{crossed.seen}: the {crossed.side} encoder counts backwards, or that motor runs '
            'backwards. Reverse its sign in the driver.'
        )
        check = Check(ENCODER_CHECK, Verdict.FAIL, detail)
        for name in found.keys() & _PAIR:
            old = found[name]
            kept = {key: getattr(old, key) for key in ('dt', 'created', 'unit', 'envelope')}
            found[name] = AxisCalibration(verdict=Verdict.FAIL, checks=(check,), **kept)
    elif veer := shown_veer(log, results):
        checks = (*found['x'].checks, Check(VEER_CHECK, Verdict.PASS, describe_veer(veer)))
        found['x'] = replace(found['x'], checks=checks)
    return found


def crossed_axes(log: Log, results: Mapping[str, AxisCalibration]) -> CrossedAxes | None:
    """Return which wheel is reversed, if each command shows on the other axis alone.

    With the left wheel reversed, the odometry turns left when the robot drives forward.
    """
    axes = [name for name in _PAIR if name in results]
    fits = (results[name].fit_percent or 0.0 for name in axes if results[name].accepted)
    if not axes or max(fits, default=0.0) > _POOR_FIT:
        return None
    options = [_lagged_commands(log, axes, lag) for lag in _LAGS]
    if len(options[0][0]) < 50:
        return None
    commands, measured = min(
        options, key=lambda one: sum(regress(one[0], v)[1] / (v @ v or 1.0) for v in one[1].T)
    )
    gains = np.array([regress(commands, values)[0] for values in measured.T])
    shares = gains**2 * commands.var(axis=0) / np.maximum(measured.var(axis=0), 1e-18)[:, None]
    own = [(_PAIR.index(name), column) for column, name in enumerate(axes)]
    across = {name: gains[1 - row, column] for name, (row, column) in zip(axes, own, strict=True)}
    is_crossed = all(shares[1 - r, c] > _CROSSED and shares[r, c] < _OWN for r, c in own)
    if not is_crossed or len(signs := set(np.sign(list(across.values())))) > 1:
        return None
    words = {'x': '1 m/s as a turn of {:.2g} rad/s', 'yaw': '1 rad/s as a speed of {:.2g} m/s'}
    seen = ', and '.join(words[name].format(gain) for name, gain in across.items())
    return CrossedAxes(
        'left' if signs == {1} else 'right', f'The odometry shows a command of {seen}'
    )


def pivot_ratio(log: Log) -> float | None:
    """Return the turn per metre of an odometry that pivots on one wheel, whatever is commanded."""
    commands, measured = _lagged_commands(log, list(_PAIR), _LAGS[1])
    if len(measured) < 50:
        return None
    (ratio,), left = regress(measured[:, :1], measured[:, 1])
    asked = regress(commands[:, :1], commands[:, 1])[0][0]
    is_tied = left < 0.03 * (measured[:, 1] @ measured[:, 1]) and abs(ratio) > _LEAST_PIVOT
    return float(ratio) if is_tied and abs(ratio - asked) > abs(ratio) / 2 else None


def shown_veer(log: Log, results: Mapping[str, AxisCalibration]) -> Estimate | None:
    """Return the uncommanded turn to the left in rad per metre by the odometry, if it matters."""
    if not ('x' in results and results['x'].accepted) or 'steer' in results:
        return None
    if 'yaw' in results:
        veer = results['yaw'].coupling_x
    elif any(np.any(part.commands.get('yaw', 0.0)) for part in log.segments):
        return None
    else:
        veer = _turn_per_metre(_lagged_commands(log, [], 0.0)[1])
    is_large = veer and abs(veer.value) > VEER_MATTERS and is_supported(veer, 0.0)
    return veer if is_large else None


def describe_veer(veer: Estimate) -> str:
    """Return the sentence for what `shown_veer` found."""
    return (
        f'Told to drive straight, the robot veers {"left" if veer.value > 0 else "right"} by '
        f'{abs(veer.value):.3f} rad/m, which the odometry shows.'
    )


def _lagged_commands(log: Log, axes: list[str], lag: float) -> tuple[Array, Array]:
    """Return these commands after a lag, and the speed and turn rate with spikes cut, by rows."""
    blocks = [np.zeros((0, len(axes) + 2))]
    for part in log.segments:
        if len(part.command_times) and part.velocities.keys() >= {*_PAIR}:
            levels = (part.commands.get(a, 0 * part.command_times) for a in axes)
            held = (ZeroOrderHold.compressed(part.command_times, one) for one in levels)
            columns = [one.lagged(lag, part.times) for one in held]
            blocks.append(np.column_stack([*columns, *(part.velocities[a] for a in _PAIR)]))
    rows = np.concatenate(blocks)
    rows = rows[np.isfinite(rows).all(axis=1)]
    rows = rows[sample_rows(len(rows))]
    if len(rows):
        reach = 2 * np.percentile(np.abs(rows), 99, axis=0)
        rows = rows.clip(-reach, reach)
    return rows[:, :-2], rows[:, -2:]


def _turn_per_metre(measured: Array) -> Estimate | None:
    """Regress the turn rate on the speed, in block means, beside a gyro's constant bias."""
    if len(measured) < 5 * _BLOCKS:
        return None
    speeds, turns = np.array([part.mean(axis=0) for part in np.array_split(measured, _BLOCKS)]).T
    columns = np.column_stack([speeds, np.ones(_BLOCKS)])
    terms, left = regress(columns, turns)
    half = 2.1 * math.sqrt(left / (_BLOCKS - 2) * abs(inverse_gram(columns.T @ columns)[0, 0]))
    return Estimate(float(terms[0]), float(terms[0] - half), float(terms[0] + half))
