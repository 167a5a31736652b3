"""The normal equations of the recursive estimator, and their solution for a model."""

import math
from dataclasses import dataclass

import numpy as np

from sysid_ros.data.log import Array
from sysid_ros.motion.model import AxisModel

# Candidate delays, in seconds. The estimate interpolates between neighbours.
DELAYS = np.concatenate((np.arange(0, 30, 2), np.arange(30, 121, 5))) / 100

# Columns of a row: ∫v, Δv, then for each delay ∫command, then for each delay ∫simulated velocity,
# and last the sum of ∫v and Δv that the filter turns back into v.
_AREA, _CHANGE = 0, 1
_COMMAND = 2 + np.arange(len(DELAYS))
_SIMULATED = _COMMAND + len(DELAYS)
WIDTH = 3 + 2 * len(DELAYS)
_VELOCITY = WIDTH - 1
_TERMS = 2 + len(DELAYS)

_FEWEST_ROWS = 8
_WALK = 12  # candidate delays, each way
_EARLY = 6.0  # seconds of informative data, until which quite another model may fit as well
_RIVAL_LAGS = np.geomspace(0.05, 4.0, 20)[:, None]
_SHORTEST, _LONGEST = 1e-3, 100.0  # time constants, s


@dataclass(frozen=True)
class Tracked:
    """A recursive estimate, with approximate standard errors."""

    model: AxisModel
    steady_gain_sd: float
    response_time_sd: float


@dataclass(frozen=True, eq=False)
class WeightedSums:
    """The recursive estimator's state: weighted sums over the informative rows.

    Attributes:
        gram: Of the products of a row's columns, shape (WIDTH, WIDTH).
        lagged: Of the products of a row's terms with those of the row before.
        totals: Of 1, the step, the command's size and the filter's pole.
    """

    gram: Array
    lagged: Array
    totals: Array

    @classmethod
    def empty(cls) -> 'WeightedSums':
        return cls(np.zeros((WIDTH, WIDTH)), np.zeros((_TERMS, _TERMS)), np.zeros(4))

    @classmethod
    def of(
        cls, rows: Array, earlier: Array, weights: Array, steps: Array, sizes: Array, pole: float
    ) -> 'WeightedSums':
        weighted = rows.T * weights
        count = weights.sum()
        totals = np.array((count, weights @ steps, weights @ sizes, count * pole))
        return cls(weighted @ rows, weighted[:_TERMS] @ earlier[:, :_TERMS], totals)

    def plus(self, other: 'WeightedSums', keep: float = 1.0) -> 'WeightedSums':
        """Return the other's sums added to `keep` times these."""
        return WeightedSums(
            keep * self.gram + other.gram,
            keep * self.lagged + other.lagged,
            keep * self.totals + other.totals,
        )

    @property
    def seconds(self) -> float:
        return float(self.totals[1])

    @property
    def command_size(self) -> float:
        return float(self.totals[2] / self.totals[0]) if self.totals[0] else 0.0


def solve(sums: WeightedSums) -> Tracked | None:
    """Return the estimate that the sums give, or None if they give no stable model."""
    count = sums.totals[0]
    if count < _FEWEST_ROWS:
        return None
    step = sums.seconds / count
    with np.errstate(all='ignore'):
        node = _likeliest_delay(sums.gram)
        for _ in range(2):
            cell, gain, lag, share = _between_delays(sums.gram, node)
            delay = DELAYS[cell] + share * (DELAYS[cell + 1] - DELAYS[cell])
            if not lag < 0:
                break
            # A negative lag with a longer delay is the mirror image of the true solution.
            node = int(np.argmin(np.abs(DELAYS - (delay + 2 * lag))))
        if not -step / 2 - min(delay, 0.1) < lag < _LONGEST:
            return None
        gain_sd, time_sd = _standard_errors(sums, cell, gain, lag, share)
        if sums.seconds < _EARLY:
            gain_off, time_off = _ambiguity(sums, step, gain, lag + delay)
            gain_sd, time_sd = max(gain_sd, gain_off / 3), max(time_sd, time_off / 3)
    if not (math.isfinite(gain_sd + time_sd) and abs(gain) > 2 * gain_sd):
        return None
    # The trapezoid rule turns a time constant T into (step / 2) / tanh(step / 2T).
    ratio = step / (2 * lag) if lag > step / 2 else 1.0
    time_constant = step / (2 * math.atanh(ratio)) if ratio < 1 else 0.0
    if time_constant < _SHORTEST:
        time_constant, delay = _SHORTEST, max(0.0, delay + lag - step / 2)
    # That holds for commands that change at a sample, and is off by this much for others.
    time_sd = math.hypot(time_sd, min(step**2 / (16 * time_constant), step / 3))
    return Tracked(AxisModel(float(gain), time_constant, float(delay)), gain_sd, time_sd)


def _likeliest_delay(gram: Array) -> int:
    """Return the candidate whose instruments explain most of the velocity.

    The equation's own error would not do: under process noise it is least for too long a lag.
    """
    power, cross = gram[_COMMAND, _COMMAND], gram[_SIMULATED, _COMMAND]
    by_command = gram[_VELOCITY, _COMMAND]
    rest = gram[_VELOCITY, _SIMULATED] - by_command * cross / power
    explained = by_command**2 / power + rest**2 / (gram[_SIMULATED, _SIMULATED] - cross**2 / power)
    return int(np.argmax(np.where(explained <= 1.001 * gram[_VELOCITY, _VELOCITY], explained, 0.0)))


def _at_delay(gram: Array, node: int) -> tuple[float, float]:
    """Solve ∫v = gain * ∫a - lag * Δv at one candidate delay."""
    instruments = gram[[_COMMAND[node], _SIMULATED[node]]]
    (a, b, y), (c, d, z) = instruments[:, [_COMMAND[node], _CHANGE, _AREA]]
    return (y * d - b * z) / (a * d - b * c), (c * y - a * z) / (a * d - b * c)


def _between_delays(gram: Array, node: int) -> tuple[int, float, float, float]:
    """Walk from a candidate delay to where the instruments leave no error.

    Returns the candidate at or below that delay, the gain, the lag, and the share of the way to
    the next candidate.
    """
    for direction in (1, -1):
        for _ in range(_WALK):
            cell = node if direction > 0 else node - 1
            if not 0 <= cell < len(DELAYS) - 1:
                break
            inverse, instruments = _system(gram, cell)
            near, far, lag = inverse @ gram[instruments, _AREA]
            share = far / (near + far)
            if 0 <= share <= 1:
                return cell, near + far, lag, share
            if not (share > 1 if direction > 0 else share < 0):
                break
            node += direction
    cell = min(node, len(DELAYS) - 2)
    return cell, *_at_delay(gram, node), float(node - cell)


def _system(gram: Array, cell: int) -> tuple[Array, list[int]]:
    """Invert the equations for the gains at two neighbouring delays and the lag."""
    instruments = [_COMMAND[cell], _COMMAND[cell + 1], _SIMULATED[cell]]
    matrix = gram[instruments][:, [_COMMAND[cell], _COMMAND[cell + 1], _CHANGE]] * (1, 1, -1)
    try:
        return np.asarray(np.linalg.inv(matrix), dtype=np.float64), instruments
    except np.linalg.LinAlgError:
        return np.full((3, 3), np.nan), instruments


def _ambiguity(sums: WeightedSums, step: float, gain: float, time: float) -> tuple[float, float]:
    """Return how far the models that fit about as well differ in steady gain and response time.

    The start of a slow, strong response looks like the whole of a fast, weak one.
    """
    gram, lags = sums.gram, _RIVAL_LAGS + step / 2
    count, pole = sums.totals[0], sums.totals[3] / sums.totals[0]
    products = gram[_AREA, _COMMAND] + lags * gram[_CHANGE, _COMMAND]
    gains = np.nan_to_num(products / gram[_COMMAND, _COMMAND], posinf=0.0, neginf=0.0)
    squares = gram[_AREA, _AREA] + lags * (2 * gram[_AREA, _CHANGE] + lags * gram[_CHANGE, _CHANGE])
    # The variance that a reading's unit noise leaves in the filtered equation.
    new, old = lags + step / 2, lags - step / 2
    costs = np.abs(squares - gains * products) / (new**2 + (new * pole - old) ** 2 / (1 - pole**2))
    close = costs <= costs.min() * (1 + 9 / (count - 3) + count**-0.5)
    if not close.any():
        return math.inf, math.inf
    return float(np.abs(gains - gain)[close].max()), float(
        np.abs(lags + DELAYS - time)[close].max()
    )


def _standard_errors(
    sums: WeightedSums, cell: int, gain: float, lag: float, share: float
) -> tuple[float, float]:
    """Return the standard errors of the steady gain and of the response time."""
    count, _, _, poles = sums.totals
    error = np.zeros(_TERMS)
    error[[_AREA, _CHANGE, _COMMAND[cell], _COMMAND[cell + 1]]] = (
        1, lag, gain * (share - 1), -gain * share,
    )  # fmt: skip
    squares = max(float(error @ sums.gram[:_TERMS, :_TERMS] @ error), 0.0)
    # Process noise makes the error persist, for about as long as the filter remembers.
    carried = float(error @ sums.lagged @ error)
    persistence = min(max(carried / squares, 0.0), 1.0) if squares else 0.0
    variance = squares / (count - 3) * (1 + 2 * persistence / (1 - (poles / count) ** 1.5))
    inverse, instruments = _system(sums.gram, cell)
    width = (DELAYS[cell + 1] - DELAYS[cell]) / gain
    jacobian = np.array(((1, 1, 0), (-share * width, (1 - share) * width, 1))) @ inverse
    variances = (jacobian @ sums.gram[instruments][:, instruments] * jacobian).sum(axis=1)
    gain_sd, time_sd = np.sqrt(np.abs(variance * variances))
    return float(gain_sd), float(time_sd)
