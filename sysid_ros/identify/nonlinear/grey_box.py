"""Grey-box identification: fitting the parameters of the user's own equations."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from sysid_ros.data.arguments import Array, frozen, numbers, switch, vector
from sysid_ros.errors import InputError
from sysid_ros.identify.data import Data, Signals, check_experiments
from sysid_ros.identify.fit_info import FitInfo
from sysid_ros.identify.nonlinear.grey_box_model import GreyBox, GreyBoxContext, guess_state
from sysid_ros.identify.nonlinear.initial_state import column_scales
from sysid_ros.identify.nonlinear.robust_covariance import robust_covariance
from sysid_ros.identify.nonlinear.shooting import Shooting
from sysid_ros.identify.nonlinear.state_equations import MOST_SUBSTEPS, StateEquations
from sysid_ros.identify.nonlinear.user_functions import Function, name_of, probe_points
from sysid_ros.identify.regression import mark_undetermined

_SHORT, _SHORT_RUNS = 6, 100  # samples in each short run that finds a start, and how many runs
_ROUNDS = 8
_COARSE = 0.1  # of the noise: the most that halving the integration step may change
_STIFF = 'The equations are too stiff or abrupt to integrate well. Smooth them, as tanh does sign.'


def grey_box(
    u: Signals,
    y: Signals,
    dynamics: Function,
    parameters: Mapping[str, float | Sequence[float]],
    *,
    output: Function | None = None,
    x0: ArrayLike | None = None,
    continuous: bool = False,
    dt: float | None = None,
) -> GreyBox:
    """Fit the parameters p of your own equations, by least squares on their free run.

        x(t + 1) = dynamics(x(t), u(t), p)        y(t) = output(x(t), u(t), p) + v(t)

    Each experiment's first state is fitted too. The noise v may be autocorrelated, but must not
    reach u through a controller. The search is local.

    Args:
        u: Inputs, shape (n,) or (n, inputs), or a list of such arrays for several experiments.
        y: Outputs, likewise.
        dynamics: Gets arrays of shape (states,) and (inputs,), and p by name.
        parameters: For each name, a first guess, or (guess, low, high).
        output: By default the outputs are the first states.
        x0: A guess of the first state, which sets the number of states. Zeros, one for each output.
        continuous: Whether `dynamics` returns dx/dt. The inputs then hold between samples.
        dt: Seconds between samples.
    """
    data, name = check_experiments(u, y, dt), name_of('dynamics', dynamics)
    if output is not None:
        name_of('output', output)
    if switch('continuous', continuous) and data.dt is None:
        raise InputError('Continuous equations need the time between samples. Give dt.')
    values, bounds = _parse_parameters(parameters)
    rest = np.zeros(data.outputs) if x0 is None else frozen(vector('x0', x0))
    if len(rest) < (1 if output else data.outputs):
        raise InputError(
            f'x0 has {len(rest)} states for {data.outputs} outputs. Give more, or `output`.'
        )
    data.require(-(-(len(values) + len(rest) * len(data.y)) // data.outputs))
    step = data.dt if continuous else None
    equations = StateEquations(name, data.outputs, not output, values, step, 1, dynamics, output)
    starts = [guess_state(equations, rest, part) for part in data.y]
    equations.check(starts[0], data.u[0][0])
    first = np.array(list(values.values()))
    typical = np.where(first != 0, np.abs(first), np.minimum(bounds[1] - bounds[0], 1.0))
    problem = Shooting(equations, tuple(data), bounds, typical, np.concatenate(data.y).std(axis=0))
    with np.errstate(all='ignore'):
        problem, unknowns = _initialise(problem, np.concatenate([first, *starts]))
        return _model(*_refine(problem, unknowns), data, rest)


def _parse_parameters(parameters: object) -> tuple[dict[str, float], Array]:
    """Return the first guesses by name, and the bounds."""
    if not isinstance(parameters, Mapping) or not parameters:
        raise InputError(
            f'parameters is {parameters!r:.40}. Give a guess for each name, such as '
            "{'mass': 2.0}, or a guess with bounds, such as {'mass': (2.0, 0.0, 10.0)}."
        )
    values, bounds = {}, []
    for name, given in parameters.items():
        entry = numbers(f'The parameter {name!r:.40}', given, finite=False)
        if not isinstance(name, str) or entry.shape not in ((), (3,)):
            raise InputError(
                f'{name!r:.40} is {given!r:.40}. Give a name a guess, or (guess, low, high).'
            )
        value, low, high = entry.tolist() if entry.ndim else (float(entry), -math.inf, math.inf)
        if not (math.isfinite(value) and low <= value <= high and low < high):
            raise InputError(
                f'{name} is {given!r:.40}. Give (guess, low, high), with low below high and a '
                'finite guess between them.'
            )
        values[name] = value
        bounds.append((low, high))
    return values, np.array(bounds).T


def _initialise(problem: Shooting, unknowns: Array) -> tuple[Shooting, Array]:
    """Return the better of the guess and of a fit to short runs, which has fewer false minima."""
    while True:
        best = min((unknowns, _from_short_runs(problem, unknowns)), key=problem.cost)
        if problem.cost(best) < math.inf:
            return problem, best
        if (finer := _finer(problem)) is None:
            raise InputError(
                'The free run diverges, or gives NaN, from the first guess. Guess closer, check '
                'the signs in the equations, or cut the data into a list of shorter experiments.'
            )
        problem = finer


def _from_short_runs(problem: Shooting, unknowns: Array) -> Array:
    """Return the unknowns after a fit to short runs, or unchanged if those diverge."""
    count = len(problem.typical)
    if problem.equations.direct and problem.starts(unknowns).shape[1] == len(problem.scale):
        runs = [
            (u[row : row + _SHORT], y[row : row + _SHORT])
            for u, y in problem.parts
            for row in range(0, len(y), _SHORT)
        ]
        runs = runs[:: -(-len(runs) // _SHORT_RUNS)]
        short = replace(problem, parts=tuple(runs), known=np.array([y[0] for _, y in runs]))
        start = unknowns[:count]
    else:
        rows = max(50, max(len(y) for _, y in problem.parts) // 8)
        short = replace(problem, parts=tuple((u[:rows], y[:rows]) for u, y in problem.parts))
        start = unknowns
    if short.cost(start) == math.inf:
        return unknowns
    return np.concatenate([short.solve(start)[0], unknowns[len(start) :]])


def _refine(problem: Shooting, unknowns: Array) -> tuple[Shooting, Array, list[str]]:
    """Fit until each output is weighted by its own noise, and the integration is fine enough."""
    floor = 1e-3 * problem.scale
    for remaining in reversed(range(_ROUNDS)):
        unknowns, converged = problem.solve(unknowns)
        errors = np.concatenate(problem.errors(unknowns))
        noise = np.maximum(np.sqrt(np.mean(errors**2, axis=0)), floor / problem.scale)
        coarse = False
        if problem.equations.step:
            halved = replace(problem.equations, substeps=2 * problem.equations.substeps)
            change = np.concatenate(replace(problem, equations=halved).errors(unknowns)) - errors
            coarse = bool((np.sqrt(np.mean(change**2, axis=0)) > _COARSE * noise).any())
        finer = _finer(problem) if coarse else None
        if finer and finer.cost(unknowns) == math.inf:
            finer = None
        if not remaining or (not finer and noise.max() < 1.2 * noise.min()):
            break
        problem = replace(finer or problem, scale=problem.scale * noise)
    notes = [] if converged else ['The search stopped before it converged. Guess closer.']
    if coarse:
        notes.append(_STIFF)
    return problem, unknowns, notes


def _finer(problem: Shooting) -> Shooting | None:
    """Return the problem with half the integration step, or None if there is no finer one."""
    equations = problem.equations
    if not equations.step or equations.substeps >= MOST_SUBSTEPS:
        return None
    return replace(problem, equations=replace(equations, substeps=2 * equations.substeps))


def _model(
    problem: Shooting, unknowns: Array, notes: list[str], data: Data, rest: Array
) -> GreyBox:
    """Return the fitted model, with its robust covariance and warnings."""
    equations, count = problem.at(unknowns), len(problem.typical)
    names, values = tuple(equations.values or ()), unknowns[:count]
    errors = problem.errors(unknowns)
    jacobian, squares = [], np.zeros(count)
    for part in problem.jacobian(unknowns):
        own, states = np.split(part.reshape(-1, part.shape[2]), [count], axis=1)
        squares += (own**2).sum(axis=0)
        # What a change of the first state can imitate says nothing about the parameters.
        states = states / np.maximum(np.linalg.norm(states, axis=0), 1e-300)
        own = own - states @ np.linalg.lstsq(states, own, rcond=1e-6)[0]
        jacobian.append(own.reshape(*part.shape[:2], count))
    covariance, unknown = robust_covariance(jacobian, errors, np.sqrt(squares), len(unknowns))
    if unknown.any():
        notes.append(
            f'The data do not determine {", ".join(np.array(names)[unknown])}. Use a richer '
            'input, or put a known value for one of them into the equations.'
        )
    near = np.abs(problem.bounds - values).min(axis=0) <= 1e-2 * np.sqrt(np.diag(covariance))
    near |= np.abs(problem.bounds - values).min(axis=0) <= 1e-6 * problem.typical
    notes += [
        f'{name} ended at its bound, so the intervals do not hold. Widen it, or check the model.'
        for name in np.array(names)[near]
    ]
    residuals, freedom = np.concatenate(errors) * problem.scale, data.rows() * data.outputs
    noise = residuals.T @ residuals / len(residuals) * freedom / (freedom - len(unknowns))
    fit = FitInfo.of(
        'grey_box',
        data,
        noise=noise,
        names=names,
        values=values,
        covariance=mark_undetermined(covariance, unknown),
        freedom=freedom - len(unknowns),
        free_run_std=np.sqrt(np.diag(noise)),
        notes=tuple(notes),
    )
    runs = zip(data.u, problem.starts(unknowns), strict=True)
    rows = np.concatenate([np.hstack([equations.run(u, start), u]) for u, start in runs])
    rows = rows[np.isfinite(rows).all(axis=1)]
    return GreyBox(equations, _context(equations, rows, rest, problem.bounds), fit)


def _context(equations: StateEquations, rows: Array, rest: Array, bounds: Array) -> GreyBoxContext:
    states, mean = len(rest), rows.mean(axis=0)
    sizes, points = column_scales(rows[:, :states]), probe_points(rows)
    moves, u = np.diag(1e-5 * sizes), np.tile(mean[states:], (states, 1))
    up, down = (equations.advance(mean[:states] + move, u) for move in (moves, -moves))
    transition = np.nan_to_num((up - down).T / (2e-5 * sizes))
    results = equations.results(points, states)
    known = np.isfinite(results).all(axis=1)
    return GreyBoxContext(rest, sizes, bounds, transition, points[known], results[known])
