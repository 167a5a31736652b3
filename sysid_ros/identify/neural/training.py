"""Training neural models on multi-step prediction error. Only this module uses PyTorch."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from sysid_ros.data.arguments import Array
from sysid_ros.errors import InputError
from sysid_ros.identify.neural import structures
from sysid_ros.identify.neural.network import Network
from sysid_ros.identify.neural.samples import Initialisation, Rows, TrainingData

_BATCH = 64  # runs for each member and iteration
_RATE = 0.02
_PRIOR_SCALE = 3.0  # size of a member's random linear map, in errors of the linear fit
_MAIN = 2.5  # the data's standard deviation along a main direction exceeds one over this
_VALIDATION_RUNS = 256  # validation runs
_VALIDATION_PERIOD = 20  # iterations between validations


@dataclass(frozen=True)
class TrainingOptions:
    """The training settings that all neural methods share."""

    hidden: tuple[int, ...]
    steps: int
    iterations: int
    members: int
    seed: int


def load_torch() -> Any:
    """Import and return torch, or raise an error that says how to install it."""
    try:
        import torch
    except ImportError:
        raise InputError(
            'Training a neural model needs PyTorch. Install the `neural` extra: '
            "pip install 'sysid_ros[neural]'."
        ) from None
    return torch


def train(
    samples: TrainingData, starts: Sequence[Initialisation], options: TrainingOptions
) -> list[Network]:
    """Return the trained networks, each member as it was at its lowest validation loss.

    All members train at once, each from its own weights and on its own batches. The runs grow from
    one step to `options.steps` over the first half. All randomness is from a private generator.
    """
    torch, random = load_torch(), np.random.default_rng(options.seed)
    with _single_threaded(torch):
        trainables = [_TrainableNetwork(torch, start, options, random) for start in starts]
        tensors = [tensor for trainable in trainables for tensor in trainable.tensors]
        loss, optimiser = _Loss(torch, samples), _Adam(torch, tensors)
        held, rows = samples.held_back(), samples.starts(options.steps)
        validation = random.permutation(rows[held[rows]] if held[rows].any() else rows)[
            :_VALIDATION_RUNS
        ]
        validation = np.tile(validation, (options.members, 1))
        training = rows[~held[rows]] if (~held[rows]).any() else rows
        short = np.flatnonzero(~held)
        best = [tensor.detach().clone() for tensor in tensors]
        least = torch.full((options.members,), math.inf, dtype=torch.float32)
        for done in range(options.iterations + 1):
            if done == options.iterations or (done and not done % _VALIDATION_PERIOD):
                with torch.no_grad():
                    found = loss([one.network() for one in trainables], validation, options.steps)
                    better = found < least
                    least[better] = found[better]
                    for kept, tensor in zip(best, tensors, strict=True):
                        kept[better] = tensor[better]
            if done == options.iterations:
                break
            share = done / options.iterations
            steps = round(options.steps ** min(1.0, 2 * share))
            pool = training if steps == options.steps else short[samples.remaining[short] >= steps]
            batch = random.choice(pool if len(pool) else training, (options.members, _BATCH))
            # The logarithm keeps the gradient's size as the runs grow and the errors shrink.
            total = loss([one.network() for one in trainables], batch, steps).sum()
            rate = _RATE * min(1.0, (done + 1) / 10) * (1 + math.cos(math.pi * share)) / 2
            optimiser.step(torch.autograd.grad(total, tensors), rate)
        if not bool(torch.isfinite(least).all()):
            raise InputError(f'Runs of {options.steps} steps diverge in training. Lower steps.')
        with torch.no_grad():
            for kept, tensor in zip(best, tensors, strict=True):
                tensor.copy_(kept)
            return [_as_numpy(trainable.network()) for trainable in trainables]


@contextmanager
def _single_threaded(torch: Any) -> Iterator[None]:
    """Work on one thread of the CPU with gradients on, and leave torch as it was."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.inference_mode(False), torch.enable_grad(), torch.device('cpu'):
            yield
    finally:
        torch.set_num_threads(threads)


def _tensor(torch: Any, values: Array) -> Any:
    return torch.from_numpy(np.array(values, dtype=np.float32))


def _as_numpy(network: Network) -> Network:
    def plain(tensor: Any) -> Array:
        return np.array(tensor.detach().numpy(), dtype=np.float64)

    weights, biases = (list(map(plain, part)) for part in (network.weights, network.biases))
    return Network(plain(network.linear), weights, biases)


class _TrainableNetwork:
    """A network in training: a change to its linear start, in units where weights are near 1.

    Members that differ only in their first weights extrapolate alike, and are wrong together. So
    each member of an ensemble keeps a random error in its linear map. Its perceptron learns to
    cancel that where there are data, and nowhere else.
    """

    def __init__(
        self,
        torch: Any,
        start: Initialisation,
        options: TrainingOptions,
        random: np.random.Generator,
    ) -> None:
        sizes = [len(start.linear), *options.hidden, len(start.bias)]
        shapes = [(options.members, *pair) for pair in pairwise(sizes)]
        weights = [random.normal(0, shape[1] ** -0.5, shape) for shape in shapes]
        biases = [random.normal(0, 0.5, (options.members, 1, size)) for size in sizes[1:]]
        weights[-1] *= 0.1
        biases[-1] *= 0.0
        change = np.zeros((options.members, *start.linear.shape))
        self._error = None
        if options.members > 1 and start.dynamic:
            # Only along the directions in which the data move, and not those of noise alone.
            main = (np.linalg.norm(start.whitening, axis=0) < _MAIN)[:, None]
            error = main * random.normal(
                0, _PRIOR_SCALE / math.sqrt(max(main.sum(), 1)), change.shape
            )
            self._free = _tensor(torch, 1.0 - main)
            self._error = _tensor(torch, error - error.mean(axis=0))
        self.tensors = [_tensor(torch, one).requires_grad_() for one in (change, *weights, *biases)]
        parts = start.linear, start.bias, start.whitening, start.sizes
        self._start = Initialisation(*(_tensor(torch, part) for part in parts))

    def network(self) -> Network:
        start, (change, *rest) = self._start, self.tensors
        if self._error is not None:
            change = self._error + self._free * change
        weights, biases = rest[: len(rest) // 2], rest[len(rest) // 2 :]
        return Network(
            start.linear + start.whitening @ change * start.sizes,
            [*weights[:-1], weights[-1] * start.sizes],
            [*biases[:-1], start.bias + biases[-1] * start.sizes],
        )


class _Loss:
    """The training loss: for each member, the logarithm of its runs' mean squared error."""

    def __init__(self, torch: Any, samples: TrainingData) -> None:
        self._torch, self._lags = torch, samples.lags
        self._x, self._u, self._y = (_tensor(torch, v) for v in (samples.x, samples.u, samples.y))
        self._physics = [
            _tensor(torch, v) for v in (samples.known, samples.jacobian) if v is not None
        ]

    def __call__(self, networks: Sequence[Network], starts: Rows, steps: int) -> Any:
        torch, outputs = self._torch, self._lags.outputs
        rows = torch.from_numpy(starts + np.arange(steps)[:, None, None])

        def physics(step: int, x: Any, _: Any) -> Any:
            # Linearised about the measured run, so that the user's function needs no gradient.
            (known, jacobian), at = self._physics, rows[step]
            away = x[..., :outputs] - self._x[at][..., :outputs]
            return known[at] + (away[..., None] * jacobian[at]).sum(-2)

        x, u, known = self._x[rows[0]], self._u[rows], physics if self._physics else None
        errors = structures.run(networks, self._lags, x, u, torch, known) - self._y[rows]
        return torch.log((errors**2).mean((0, 2, 3)) + 1e-12)


class _Adam:
    """Adam with each member's gradient clipped by itself, and skipped if it is not finite."""

    def __init__(self, torch: Any, tensors: Sequence[Any]) -> None:
        self._torch, self._tensors, self._count = torch, tensors, 0
        self._mean = self._square = 0.0

    def step(self, gradients: Sequence[Any], rate: float) -> None:
        torch = self._torch
        with torch.no_grad():
            gradient = torch.cat([part.flatten(1) for part in gradients], 1)
            size = gradient.norm(dim=1, keepdim=True)
            gradient = torch.where(torch.isfinite(size), gradient / size.clamp(min=1.0), 0.0)
            self._count += 1
            self._mean = 0.9 * self._mean + 0.1 * gradient
            self._square = 0.99 * self._square + 0.01 * gradient**2
            rms = torch.sqrt(self._square / (1 - 0.99**self._count)) + 1e-8
            move = rate / (1 - 0.9**self._count) * self._mean / rms
            parts = move.split([tensor[0].numel() for tensor in self._tensors], 1)
            for tensor, part in zip(self._tensors, parts, strict=True):
                tensor.sub_(part.reshape(tensor.shape))
