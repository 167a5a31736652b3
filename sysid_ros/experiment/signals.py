"""Excitation signals as script moves: PRBS, chirp, multisine and filtered noise."""

import math
import random
from collections.abc import Callable, Iterator
from itertools import groupby, islice

import numpy as np

from sysid_ros.experiment.moves import Move, Wave

# Between two pieces of a curve, the sequencer can test a robot that seems not to follow.
_PIECE = 0.5  # s
_GRAIN = 0.02  # s between two values of filtered noise
_NOISE_SIGMAS = 2.0  # at which filtered noise is clipped
# By length of the shift register, the feedback that takes it through every state but zero.
TAPS = {
    3: 0b110, 4: 0b1100, 5: 0b10100, 6: 0b110000, 7: 0b1100000, 8: 0b10111000, 9: 0b100010000,
    10: 0b1001000000,
}  # fmt: skip


def prbs(draw: random.Random, time: float, bit: float, order: int, size: float) -> Iterator[Move]:
    """Yield a maximum-length sequence, from a random place in it."""

    def bits(state: int) -> Iterator[int]:
        while True:
            yield state & 1
            state = (state >> 1) ^ (TAPS[order] * (state & 1))

    count = math.ceil(time / bit - 1e-9)
    for high, run in groupby(islice(bits(draw.randrange(1, 2**order)), count)):
        level, seconds = size if high else -size, bit * len(list(run))
        yield Move('prbs', level, level, min(seconds, time))
        time -= seconds


def chirp(_: random.Random, time: float, band: tuple[float, float], size: float) -> Iterator[Move]:
    """Yield a sine that sweeps up through the band, with equal time for each octave."""
    growth = math.log(band[1] / band[0]) / time

    def curve(seconds: float) -> float:
        stretched = math.expm1(growth * seconds) / growth if growth else seconds
        return size * math.sin(math.tau * band[0] * stretched)

    return _pieces('chirp', curve, time)


def multisine(
    draw: random.Random, time: float, band: tuple[float, float], tones: int, size: float
) -> Iterator[Move]:
    """Yield equal sines at harmonics of the band's low end, with phases that keep the peak low."""
    most = math.floor(band[1] / band[0] + 1e-9)
    harmonics = np.unique(np.rint(np.geomspace(1, most, tones)))
    # A sum that repeats is a polynomial on the circle, so this grid finds its peak to 2 %.
    angles = np.linspace(0, math.tau, 16 * most, endpoint=False)[:, None] * harmonics
    sines, cosines = np.sin(angles), np.cos(angles)
    tries = np.array([[draw.uniform(0, math.tau) for _ in harmonics] for _ in range(16)]).T
    peaks = np.abs(sines @ np.cos(tries) + cosines @ np.sin(tries)).max(axis=0)
    phases, scale = tries[:, peaks.argmin()], size / float(peaks.min())
    rates = math.tau * band[0] * harmonics

    def curve(seconds: float) -> float:
        return max(-size, min(scale * float(np.sin(rates * seconds + phases).sum()), size))

    return _pieces('multisine', curve, time)


def noise(draw: random.Random, time: float, cutoff: float, size: float) -> Iterator[Move]:
    """Yield Gaussian noise through a first-order low-pass filter."""
    kept, value = math.exp(-math.tau * cutoff * _GRAIN), 0.0
    fresh = math.sqrt(1 - kept**2) * size / _NOISE_SIGMAS
    for index in range(math.ceil(time / _PIECE - 1e-9)):
        values = [value]
        for _ in range(round(_PIECE / _GRAIN)):
            values.append(value := kept * value + draw.gauss(0, fresh))
        curve = _through([max(-size, min(one, size)) for one in values])
        yield from _pieces('noise', curve, min(_PIECE, time - index * _PIECE))


def _through(values: list[float]) -> Callable[[float], float]:
    return lambda seconds: values[min(round(seconds / _GRAIN), len(values) - 1)]


def _pieces(kind: str, curve: Callable[[float], float], time: float) -> Iterator[Move]:
    for index in range(math.ceil(time / _PIECE - 1e-9)):
        offset = index * _PIECE
        seconds = min(_PIECE, time - offset)
        yield Wave(kind, curve(offset), curve(offset + seconds), seconds, curve, offset)
