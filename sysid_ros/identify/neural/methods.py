"""Neural identification methods. Each starts from a linear fit, and learns its residual."""

from collections.abc import Sequence

from sysid_ros.data.arguments import count, whole
from sysid_ros.errors import InputError
from sysid_ros.identify.data import Data, Signals, check_experiments
from sysid_ros.identify.fit_info import FitInfo
from sysid_ros.identify.model import Model
from sysid_ros.identify.neural.model import Neural
from sysid_ros.identify.neural.physics import Physics, physics_of
from sysid_ros.identify.neural.samples import TrainingData, lagged_start, latent_start
from sysid_ros.identify.neural.training import TrainingOptions, load_torch, train
from sysid_ros.identify.nonlinear.lagged import LagLayout
from sysid_ros.identify.nonlinear.user_functions import Function

_FEWEST = 30  # runs to train on


def neural_arx(
    u: Signals,
    y: Signals,
    na: int = 1,
    nb: int = 1,
    *,
    steps: int = 20,
    hidden: Sequence[int] = (32, 32),
    iterations: int = 600,
    members: int = 1,
    seed: int = 0,
    dt: float | None = None,
) -> Neural:
    """Fit a neural ARX model, y(t + 1) = network(x(t), u(t)), to runs of `steps` samples.

    The state x is y(t), ..., y(t - na + 1), then u(t - 1), ..., u(t - nb + 1).

    Args:
        u: Inputs, shape (n,) or (n, inputs), or a list of such arrays for several experiments.
        y: Outputs, likewise.
        na: Number of past outputs.
        nb: Number of past inputs.
        steps: Length of the runs whose error is the loss.
        hidden: The width of each hidden layer.
        iterations: Steps of the optimiser.
        members: More than one gives an ensemble, which warns when it extrapolates.
        seed: Of the first weights and the batches.
        dt: Seconds between samples.
    """
    options = _check_options(hidden, steps, iterations, members, seed)
    data = check_experiments(u, y, dt)
    return _fit('neural_arx', data, LagLayout.checked(data, na, nb), options)


def neural_residual(
    u: Signals,
    y: Signals,
    physics: Model | Function,
    na: int = 1,
    nb: int = 1,
    *,
    steps: int = 20,
    hidden: Sequence[int] = (32, 32),
    iterations: int = 600,
    members: int = 1,
    seed: int = 0,
    dt: float | None = None,
) -> Neural:
    """Fit y(t + 1) = physics(y(t), u(t)) + network(x(t), u(t)). The physics stays as it is.

    Args:
        u: Inputs, shape (n,) or (n, inputs), or a list of such arrays for several experiments.
        y: Outputs, likewise. They must be the whole state of the physics.
        physics: A grey-box model, a linear one, or a function from y and u to the next y.
        na: Number of past outputs that the network sees.
        nb: Number of past inputs that the network sees.
        steps: Length of the runs whose error is the loss.
        hidden: The width of each hidden layer.
        iterations: Steps of the optimiser.
        members: More than one gives an ensemble, which warns when it extrapolates.
        seed: Of the first weights and the batches.
        dt: Seconds between samples. By default that of `physics`.
    """
    options = _check_options(hidden, steps, iterations, members, seed)
    data = check_experiments(u, y, physics.dt if dt is None and isinstance(physics, Model) else dt)
    lags = LagLayout.checked(data, na, nb)
    x, inputs, _ = lags.transitions(data)
    prior = physics_of(physics, x[:, : data.outputs], inputs, data.dt)
    return _fit('neural_residual', data, lags, options, physics=prior)


def neural_state_space(
    u: Signals,
    y: Signals,
    order: int,
    lags: int | None = None,
    *,
    steps: int = 20,
    hidden: Sequence[int] = (32, 32),
    iterations: int = 600,
    members: int = 1,
    seed: int = 0,
    dt: float | None = None,
) -> Neural:
    """Fit a model with a latent state z, for a plant of which only a part is measured.

        z = encoder(x) at the start        z(t + 1) = transition(z, u)        y = decoder(z)

    The state x is y(t), ..., y(t - lags + 1), then u(t - 1), ..., u(t - lags + 1).

    Args:
        u: Inputs, shape (n,) or (n, inputs), or a list of such arrays for several experiments.
        y: Outputs, likewise.
        order: The length of z.
        lags: Number of samples that the encoder sees. By default three times the order.
        steps: Length of the runs whose error is the loss.
        hidden: The width of each hidden layer, in each of the three networks.
        iterations: Steps of the optimiser.
        members: More than one gives an ensemble, which warns when it extrapolates.
        seed: Of the first weights and the batches.
        dt: Seconds between samples.
    """
    options = _check_options(hidden, steps, iterations, members, seed)
    data = check_experiments(u, y, dt)
    order = count('order', order)
    reach = 3 * order if lags is None else count('lags', lags)
    layout = LagLayout.checked(data, reach, reach)
    if layout.width < order:
        raise InputError(f'{reach} lags cannot show {order} states. Raise lags, or lower order.')
    return _fit('neural_state_space', data, layout, options, order=order)


def _check_options(
    hidden: Sequence[int], steps: int, iterations: int, members: int, seed: int
) -> TrainingOptions:
    load_torch()
    if not isinstance(hidden, list | tuple) or not hidden:
        raise InputError(f"hidden is {hidden!r:.40}. Give each layer's width, such as (32, 32).")
    return TrainingOptions(
        tuple(count('hidden', width) for width in hidden),
        count('steps', steps),
        count('iterations', iterations),
        count('members', members),
        whole('seed', seed),
    )


def _fit(
    method: str,
    data: Data,
    lags: LagLayout,
    options: TrainingOptions,
    physics: Physics | None = None,
    order: int = 0,
) -> Neural:
    if (runs := data.rows(lags.reach + options.steps - 1)) < max(_FEWEST, order):
        raise InputError(
            f'Too little data: it holds {runs} runs of {options.steps} steps, and training needs '
            f'{max(_FEWEST, order)}. Record more, or lower steps.'
        )
    samples = TrainingData.of(data, lags, physics)
    starts = latent_start(samples, order, options.steps) if order else lagged_start(samples)
    model = Neural(
        train(samples, starts, options), physics, lags, samples.scaling, FitInfo.of(method, data)
    )
    model._assess(data)
    return model
