"""The forward pass of the neural ARX and latent-state models, shared by training and running.

All signals are scaled to a mean of 0 and a standard deviation of 1. `library` is numpy or torch. A
state has shape (members, k, width) and the inputs (steps, members, k, inputs). Each function
returns the outputs that follow, shape (steps, members, k, outputs).
"""

from collections.abc import Callable, Sequence
from typing import Any

from sysid_ros.identify.neural.network import Network
from sysid_ros.identify.nonlinear.lagged import LagLayout

PhysicsStep = Callable[[int, Any, Any], Any]  # from the step's number, x and u to the next outputs


def run(
    networks: Sequence[Network],
    lags: LagLayout,
    x: Any,
    u: Any,
    library: Any,
    physics: PhysicsStep | None,
) -> Any:
    """Simulate y(t + 1) = network(x, u) plus any physics, or with three networks a latent state."""
    if len(networks) > 1:
        return _run_latent(networks, x, u, library)
    outputs = []
    for step, inputs in enumerate(u):
        y = networks[0](library.concatenate([x, inputs], -1), library)
        if physics:
            y = y + physics(step, x, inputs)
        outputs.append(y)
        x = lags.shifted(x, inputs, y, library)
    return library.stack(outputs)


def _run_latent(networks: Sequence[Network], x: Any, u: Any, library: Any) -> Any:
    """Simulate z = encoder(x) at the start, then z(t + 1) = transition(z, u), y = decoder(z)."""
    encoder, transition, decoder = networks
    z, states = encoder(x, library), []
    for inputs in u:
        z = transition(library.concatenate([z, inputs], -1), library)
        states.append(z)
    # All steps are decoded at once, as one long batch for each member.
    y = decoder(library.concatenate(states, 1), library)
    return y.reshape(len(y), len(u), x.shape[1], -1).swapaxes(0, 1)
