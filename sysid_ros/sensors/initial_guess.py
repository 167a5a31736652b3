"""A first estimate of the odometry's errors and of one sensor's pose and clock, from no guess.

Over a short span with the measured turn φ, a sensor at the lever `m` moves by

    A * distance * exp(iφ/2) + M * (exp(iφ) - 1),    A = speed * exp(-i yaw),  M = m * exp(-i yaw)

and φ = turn * the odometry's turn + veer * distance + bias * seconds. That is linear in all but the
time offset, which is searched on a grid. A sensor that is upside down has a negative `turn`.
"""

from dataclasses import dataclass

import numpy as np

from sysid_ros.data.sensor_log import Array
from sysid_ros.sensors.dead_reckoning import OdometrySteps
from sysid_ros.sensors.displacements import Displacements

LONGEST_OFFSET = 1.5  # s
_OFFSETS = np.linspace(-LONGEST_OFFSET, LONGEST_OFFSET, 61)
_ROUGH = 0.005**2 * np.eye(3)  # m² and rad² that the linear form may be off by
_MOST_SPANS = 300
_SEEN = 0.2  # of the precision that a full view would give, from which a kind of motion shows
# Re A, Im A, Re M, Im M, turn, veer, bias
_PRIOR_WEIGHTS = np.diag(1 / np.array([0.5, 0.5, 0.3, 0.3, 2.0, 0.1, 0.1]) ** 2)


@dataclass(frozen=True)
class SensorGuess:
    """What one sensor's short displacements say, in the sensor's own frame.

    Attributes:
        misfit: The typical error over the typical motion, while the robot moves. Near 1 or above,
            the sensor does not follow the odometry. It is 0 if the robot hardly moves.
        sees_turns: `turn` comes from the data. A lidar in the middle of a round room sees none.
        sees_driving: The same for `speed`, which a lidar does not see along a corridor.
    """

    speed: float
    turn: float
    veer: float
    lever: complex
    yaw: float
    time_offset: float
    bias: float
    misfit: float
    sees_turns: bool
    sees_driving: bool


def initial_guess(odometry: OdometrySteps, short: Displacements, yaw: float) -> SensorGuess:
    """Fit displacements of under a second. What they leave open stays near `yaw` and no error."""
    rows = np.arange(len(short))[:: 1 + len(short) // _MOST_SPANS]
    short, turned = short[rows], short.measured[rows, 2]
    start, end = short.start + _OFFSETS[:, None], short.end + _OFFSETS[:, None]
    forward, sideways, turns = (
        odometry.between(steps, start, end)
        for steps in (odometry.travel.real, odometry.travel.imag, odometry.turns)
    )
    travel = (forward + 1j * sideways) * np.exp(0.5j * turned)
    swing = np.broadcast_to(np.exp(1j * turned) - 1, travel.shape)
    planar = np.stack([travel, 1j * travel, swing, 1j * swing], axis=-1)
    design = np.zeros((*travel.shape, 3, 7))
    design[..., 0, :4], design[..., 1, :4] = planar.real, planar.imag
    design[..., 2, 4:] = np.stack([turns, forward, end - start], axis=-1)
    whiten = np.linalg.inv(np.linalg.cholesky(short.noise + short.unseen + _ROUGH))
    design, measured = whiten @ design, (whiten @ short.measured[..., None])[..., 0]
    prior = np.array([np.cos(yaw), -np.sin(yaw), 0, 0, 1, 0, 0])
    terms, errors = _robust_regression(design, measured, prior)
    # Of offsets that fit alike, as in steady driving, the least is taken.
    best = int(np.argmin(np.log1p(errors**2 / 9).sum(axis=1) + (_OFFSETS / 0.5) ** 2))
    moving = np.linalg.norm(design[best] @ prior, axis=1) > 4
    misfit = 0.0
    if np.count_nonzero(moving) >= 10:
        seen = np.linalg.norm(measured - design[best, ..., 6] * terms[best, 6], axis=1)
        misfit = float((np.median(errors[best, moving]) + 1e-3) / (np.median(seen[moving]) + 1e-3))
    scale, lever = complex(*terms[best, :2]), complex(*terms[best, 2:4])
    yaw, (turn, veer, bias) = -float(np.angle(scale)), terms[best, 4:].tolist()
    lever = lever * np.exp(1j * yaw) - odometry.lever
    parts = design[best, ..., 4], design[best, ..., :2] @ terms[best, :2]
    whole = np.linalg.norm([turns[best], abs(scale * travel[best])], axis=1) / np.sqrt(_ROUGH[0, 0])
    sees = (np.linalg.norm(parts, axis=(1, 2)) > _SEEN * whole).tolist()
    return SensorGuess(
        abs(scale), turn, veer, lever, yaw, float(_OFFSETS[best]), bias, misfit, *sees
    )


def _robust_regression(design: Array, measured: Array, prior: Array) -> tuple[Array, Array]:
    """Return the terms and the size of each span's error, for every time offset at once."""
    weights, flat = np.ones(design.shape[:2]), design.reshape(len(design), -1, 7)
    for _ in range(4):
        weighted = (flat * np.repeat(weights, 3, axis=1)[..., None]).transpose(0, 2, 1)
        target = weighted @ measured.ravel() + _PRIOR_WEIGHTS @ prior
        terms = np.linalg.solve(weighted @ flat + _PRIOR_WEIGHTS, target[..., None])
        errors = np.linalg.norm((flat @ terms).reshape(design.shape[:3]) - measured, axis=2)
        typical = np.median(errors, axis=1, keepdims=True)
        weights = 1 / (1 + errors**2 / (9 + 4 * typical**2))
    return terms[..., 0], errors
