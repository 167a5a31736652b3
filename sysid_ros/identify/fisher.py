"""The Fisher information of a model's parameters, and which of them data cannot separate."""

import math
from dataclasses import dataclass

import numpy as np

from sysid_ros.data.arguments import Array
from sysid_ros.errors import InputError
from sysid_ros.identify.data import Data, Signals, check_pairs
from sysid_ros.identify.model import Model
from sysid_ros.identify.regression import column_norms, r_factor
from sysid_ros.verdict import Verdict

_STEP = 1e-5  # of a parameter, for its derivative
_NULL = 1e-6  # a scaled singular value that such derivatives cannot tell from zero
_COLLINEAR = 0.1  # a scaled singular value below which parameters stand in for each other
_MAX_HALF_WIDTH = 0.25  # a half-width, as a share of the parameters that it concerns
_NEGLIGIBLE = 0.05  # of a combination's largest scaled entry, below which a parameter is left out


@dataclass(frozen=True, eq=False)
class Information:
    """The Fisher information in a data set, with a verdict on identifiability.

    Attributes:
        names: Of the parameters, in the order of `matrix`.
        matrix: The Fisher information. No unbiased fit has a covariance below its inverse.
        condition: Of that matrix with its diagonal scaled to ones, so that units do not count.
        indistinct: Changes of the parameters that the predictions hardly show. In `{'b1': 1.0,
            'b2': -1.0}`, b1 can rise by as much as b2 falls.
        verdict: `fail` if such a change does not show at all, and `warn` if noise hides it.
        detail: The same in a sentence.
    """

    names: tuple[str, ...]
    matrix: Array
    condition: float
    indistinct: tuple[dict[str, float], ...]
    verdict: Verdict
    detail: str

    def __str__(self) -> str:
        return f'{self.verdict}: {self.detail}'


def information(model: Model, u: Signals, y: Signals) -> Information:
    """Return the Fisher information Σ ψᵀ Λ⁻¹ ψ, for the prediction's Jacobian ψ and noise Λ.

    Λ is `model.noise`. It takes the one-step errors to be white, and each experiment's initial
    state to be unknown.

    Args:
        model: A fitted model with `parameters`.
        u: Inputs: those of the fit, or of another experiment that is to be judged.
        y: Outputs. For a planned experiment, `model.simulate(u)` will do.
    """
    if not isinstance(model, Model):
        raise InputError(f'model is {model!r:.40}. Give the result of a method, then u and y.')
    values, names = model._fit.values, model._fit.names
    if values is None or model.noise is None or not names:
        raise InputError(f'A model from {model.method} has no parameters. Fit it with state_space.')
    data = check_pairs(u, y)
    data.require(len(names) // data.outputs, model._warmup)
    root = r_factor(_jacobian(model, data, values, model.noise))
    norms = column_norms(root)
    _, singular, directions = np.linalg.svd(root / norms)
    null = singular <= _NULL * singular[0]
    found = [_by_name(names, one, norms) for one in _sparse_basis(directions[null])]
    for value, one in zip(singular[~null][::-1], directions[~null][::-1], strict=True):
        concerned = np.linalg.norm((values * norms)[np.abs(one) > _NEGLIGIBLE * np.abs(one).max()])
        if value < _COLLINEAR and _MAX_HALF_WIDTH * concerned * value < 1.96:
            found.append(_by_name(names, one, norms))
    condition = math.inf if null.any() else float(singular[0] / singular[-1]) ** 2
    verdict = Verdict.FAIL if null.any() else Verdict.WARN if found else Verdict.PASS
    detail = f'The data tell all {len(names)} parameters apart. The condition is {condition:.3g}.'
    if found:
        changes = '; '.join(', '.join(f'{k} {v:+.2g}' for k, v in one.items()) for one in found[:4])
        detail = (
            f'The data {"cannot" if null.any() else "hardly"} tell the model from one changed in '
            f'these proportions: {changes}. Use a richer input, or fewer parameters.'
        )
    return Information(names, root.T @ root, condition, tuple(found), verdict, detail)


def _jacobian(model: Model, data: Data, values: Array, noise: Array) -> Array:
    """Return the predictions' Jacobian in units of the noise, a column for each parameter."""

    def predicted(moved: Array) -> Array:
        runs = model._varied(moved).predict(data.u, data.y)
        return np.concatenate([run[model._warmup :] for run in runs]).reshape(-1, data.outputs)

    size = np.abs(np.vstack(data.y)).max(axis=0)
    floor = np.diag(1e-10 * np.diag(noise) + (1e-15 * size) ** 2 + 1e-300)
    weight, rounding = np.linalg.inv(np.linalg.cholesky(noise + floor)), 1e-13 * size
    columns = []
    for value, unit in zip(values, np.eye(len(values)), strict=True):
        # A value near zero says nothing of its scale, so the step grows until it shows.
        for step in _STEP * (abs(value) or 1e-9) * 100.0 ** np.arange(8):
            change = predicted(values + step * unit) - predicted(values - step * unit)
            if step > _STEP or not (np.abs(change) <= 1e6 * rounding).all():
                break
        change[:, (np.abs(change) <= rounding).all(axis=0)] = 0.0
        columns.append((change @ weight.T).ravel() / (2 * step))
    if not np.isfinite(columns).all():
        raise InputError('The predictions diverge on these data. Give a stable model.')
    return np.array(columns).T


def _sparse_basis(directions: Array) -> Array:
    """Return rows with the same span, each of which has few entries."""
    from scipy.linalg import qr

    if len(directions) < 2:
        return directions
    pivots = np.sort(qr(directions, pivoting=True)[2][: len(directions)])
    return np.asarray(np.linalg.solve(directions[:, pivots], directions))


def _by_name(names: tuple[str, ...], direction: Array, norms: Array) -> dict[str, float]:
    """Return the main entries of a direction in parameter space by name, the largest being ±1."""
    kept = np.flatnonzero(np.abs(direction) > _NEGLIGIBLE * np.abs(direction).max())
    change = (direction / norms)[kept]
    change /= np.abs(change).max() * np.sign(change[0])
    return {names[index]: float(part) for index, part in zip(kept, change, strict=True)}
