"""The test for an offset in the data, which a linear model lacks and which can ruin its fit."""

from dataclasses import replace
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from sysid_ros.data.arguments import Array
from sysid_ros.identify.data import Data
from sysid_ros.identify.fit_info import FitInfo
from sysid_ros.identify.linear.model import LinearModel
from sysid_ros.identify.linear.orders import Orders, solve_arx
from sysid_ros.identify.linear.polynomial import Polynomial
from sysid_ros.identify.notes import OFFSET

_SAMPLES = 2000  # from which a mean is judged
_CENTRED = 0.1  # a mean, as a share of the signal's size
_BLOCKS = 1000  # averages that stand for a long record
_LAGS = 20
_POLES = 8
_SIGMAS = 4.0
_NEGLIGIBLE = 0.2  # of an output's standard deviation
_BETTER = 0.6  # of the model's error

M = TypeVar('M', bound=LinearModel)


def with_offset_note(model: M, data: Data) -> M:
    """Return a model that was just fitted, with a note if an offset in `data` spoilt it.

    It did if an ARX model with a constant needs that constant, and runs far better than the model.
    Data that are centred on zero are spared the test.
    """
    stride = max(1, data.rows() // _SAMPLES)
    if any(_is_off_centre(part[::stride]) for part in (*data.u, *data.y)):
        with np.errstate(all='ignore'):
            if _has_harmful_offset(model, data):
                model._fit = replace(model._fit, notes=(OFFSET, *model.notes))
    return model


def _has_harmful_offset(model: LinearModel, data: Data) -> bool:
    """Return whether an ARX model with a constant needs it, and runs far better than `model`."""
    block = max(1, min(data.rows() // _BLOCKS, max(map(len, data.y)) // (5 * _LAGS)))
    kept = [tuple(x for x in parts if len(x) >= block) for parts in (data.u, data.y)]
    fine = Data(kept[0], kept[1])
    u = tuple(np.pad(_block_means(u, block), ((0, 0), (0, 1)), constant_values=1) for u in fine.u)
    coarse = Data(u, tuple(_block_means(y, block) for y in fine.y))
    if (found := _arx_with_constant(coarse)) is None:
        return False
    with_constant, needed = found
    own, theirs = _free_run_rms(model, fine, block), _free_run_rms(with_constant, coarse, 1)
    good = own <= np.maximum(theirs / _BETTER, _NEGLIGIBLE * np.vstack(data.y).std(axis=0))
    return bool((needed & ~good & np.isfinite(theirs)).any())


def _arx_with_constant(data: Data) -> tuple[Polynomial, NDArray[np.bool_]] | None:
    """Return an ARX model whose last input is constant, and which outputs need that input."""
    signals, none = data.inputs + data.outputs, (0,) * data.inputs
    lags = next((n for n in range(_LAGS, 0, -1) if data.rows(n) >= 5 * signals * (n + 1)), 0)
    if not lags:
        return None
    na = min(lags, _POLES)
    orders = Orders(data.outputs, na, (lags + 1,) * (data.inputs - 1) + (1,), 0, 0, none, none)
    found = solve_arx(data, orders)
    variance = found.inverse[-1, -1] * np.diag(found.squares) / (data.rows(lags) - orders.size)
    needed = (found.theta[-1] ** 2 > _SIGMAS**2 * variance) & ~found.undetermined[-1]
    if not needed.any():
        return None
    return Polynomial(orders, FitInfo.of('arx', data, values=found.theta.T.ravel())), needed


def _free_run_rms(model: LinearModel, data: Data, block: int) -> Array:
    """Return each output's root mean square error in a free run, on averages over blocks."""
    runs = zip(data.y, model.simulate(data.u, y=data.y), strict=True)
    residuals = np.vstack([_block_means(y - run.reshape(y.shape), block) for y, run in runs])
    return np.asarray(np.sqrt(np.mean(residuals**2, axis=0)))


def _is_off_centre(values: Array) -> bool:
    return any(one.sum() ** 2 > _CENTRED**2 * len(one) * (one @ one) for one in values.T)


def _block_means(values: Array, block: int) -> Array:
    whole = len(values) // block
    return np.asarray(values[: whole * block].reshape(whole, block, -1).mean(axis=1))
