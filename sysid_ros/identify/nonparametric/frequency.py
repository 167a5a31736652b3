"""The frequency response, by local polynomials on the spectra of whole experiments."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sysid_ros.data.arguments import Array, positive, vector
from sysid_ros.errors import InputError
from sysid_ros.identify.data import Signals, check_experiments

Complex = NDArray[np.complex128]

_TERMS = 3  # of each polynomial
_SPARE = 8  # fewest spectral lines beyond the unknowns
_POINTS = 200


@dataclass(frozen=True, eq=False)
class FrequencyResponse:
    """A measured frequency response. With one input and a flat y, every array has shape (n,).

    Attributes:
        frequencies: In Hz, or in cycles per sample without `dt`.
        response: The complex gain, shape (n, outputs, inputs). NaN where u has no power.
        radius: Of the circle around it that holds the true gain with 95 %. It may be infinite.
        coherence: The share of each output's power that the inputs explain, shape (n, outputs).
        resolution: The width of the band behind each point, in the unit of `frequencies`.
    """

    frequencies: Array
    response: Complex
    radius: Array
    coherence: Array
    resolution: float

    @property
    def gain_band(self) -> tuple[Array, Array]:
        """The lowest and highest gain within the 95 % confidence circle."""
        gain = np.nan_to_num(np.abs(self.response))
        return np.maximum(gain - self.radius, 0.0), gain + self.radius

    @property
    def phase_error(self) -> Array:
        """The largest phase error within the 95 % confidence circle, in radians."""
        with np.errstate(all='ignore'):
            share = self.radius / np.abs(self.response)
            return np.where(share < 1, np.arcsin(share), np.pi)


def frequency_response(
    u: Signals,
    y: Signals,
    frequencies: ArrayLike | None = None,
    *,
    resolution: float | None = None,
    dt: float | None = None,
) -> FrequencyResponse:
    """Estimate the frequency response by the local polynomial method.

    In Y = G U + T + V, T is the leakage from each experiment's two ends. Around each frequency, G
    and T are fitted as quadratics. So no window is needed, and offsets do no harm. It assumes no
    feedback, and a response with no peak narrower than `resolution`.

    Args:
        u: Inputs, shape (n,) or (n, inputs), or a list of such arrays for several experiments.
        y: Outputs, likewise.
        frequencies: In Hz, or cycles per sample without `dt`. By default 200, on a log scale.
        resolution: Width of the band behind each point, in that unit. Wider is less noisy.
        dt: Seconds between samples.
    """
    from scipy.special import fdtri

    data = check_experiments(u, y, dt)
    step, inputs, total = data.dt or 1.0, data.inputs, data.rows()
    needed = _TERMS * inputs + _SPARE
    data.require(2 * needed, 2 * _TERMS + 4)
    least = (needed + (_TERMS + 1) * len(data.u)) / total
    width = least + math.sqrt(total) / 8 / total
    if resolution is not None:
        width = positive('resolution', resolution) * step
        if width < least:
            raise InputError(
                f'resolution is {resolution:g}, and these data allow {least / step:.3g} at the '
                'finest. Widen it, or record more.'
            )
    width = min(width, 0.5)
    cycles = np.geomspace(1 / max(map(len, data.u)), 0.5, _POINTS)
    if frequencies is not None:
        cycles = vector('frequencies', frequencies) * step
        if not len(cycles) or cycles.min() < 0 or cycles.max() > 0.5 * (1 + 1e-9):
            raise InputError(f'Give frequencies from 0 to {0.5 / step:g}, half the sample rate.')
    spectra = [(len(one), np.fft.rfft(np.hstack([one, two]), axis=0)) for one, two in data]
    floor = 1e-11 * np.sqrt(sum((one**2).sum(axis=0) for one in data.u))
    floor = np.tile(floor, _TERMS)
    response = np.full((len(cycles), data.outputs, inputs), np.nan, dtype=np.complex128)
    radius, coherence = np.full(response.shape, np.inf), np.zeros(response.shape[:2])
    for index, centre in enumerate(cycles):
        rows, lines = _band(spectra, centre, width, inputs)
        regressors, measured = rows[:, : len(floor)], rows[:, len(floor) :]
        left, values, right = np.linalg.svd(regressors / floor, full_matrices=False)
        kept = values > 1
        freedom = lines - kept.sum()
        if freedom < 1:
            continue
        inverse_root = (right[kept].conj().T / values[kept] / floor[:, None])[:inputs]
        shares = left[:, kept].conj().T @ measured
        noise = (np.abs(measured - left[:, kept] @ shares) ** 2).sum(axis=0) / freedom
        fixed = (np.abs(right[kept, :inputs]) ** 2).sum(axis=0) > 1 - 1e-6
        variance = np.outer(noise, (np.abs(inverse_root) ** 2).sum(axis=1))
        response[index][:, fixed] = (inverse_root @ shares).T[:, fixed]
        radius[index][:, fixed] = np.sqrt(fdtri(2, 2 * freedom, 0.95) * variance)[:, fixed]
        power = (np.abs(measured) ** 2).sum(axis=0) / lines
        coherence[index] = np.clip(1 - noise / np.maximum(power, 1e-300), 0.0, 1.0) * (power > 0)
    pick: Any = np.s_[:, 0, 0] if data.flat and inputs == 1 else np.s_[:]
    shares = coherence[:, 0] if data.flat else coherence
    return FrequencyResponse(cycles / step, response[pick], radius[pick], shares, width / step)


def _band(
    spectra: list[tuple[int, Complex]], centre: float, width: float, inputs: int
) -> tuple[Complex, int]:
    """Return rows [U, U x, U x², Y] with the leakage projected out, and how many lines remain."""
    low = min(max(centre - width / 2, 0.0), 0.5 - width)
    outputs = spectra[0][1].shape[1] - inputs
    parts = [np.zeros((1, _TERMS * inputs + outputs), dtype=np.complex128)]
    for length, spectrum in spectra:
        lines = np.arange(math.floor(low * length) + 1, math.floor((low + width) * length) + 1)
        if len(lines) > _TERMS:
            powers = np.vander((lines / length - centre) / width, _TERMS, increasing=True)
            near = spectrum[lines] / math.sqrt(length)
            regressors = (powers[:, :, None] * near[:, None, :inputs]).reshape(len(lines), -1)
            rows, leak = np.hstack([regressors, near[:, inputs:]]), np.linalg.qr(powers)[0]
            parts.append(rows - leak @ (leak.T @ rows))
    return np.vstack(parts), sum(len(part) - _TERMS for part in parts[1:])
