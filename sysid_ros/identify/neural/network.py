"""A network's weights and its forward pass, on numpy arrays or torch tensors alike."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sysid_ros.identify.model_file import ModelFileReader


@dataclass(frozen=True, eq=False)
class Network:
    """A linear map plus a perceptron with tanh between its layers, for each of some members.

    Attributes:
        linear: Shape (members, in, out).
        weights: For each layer, shape (members, in, out).
        biases: For each layer, shape (members, 1, out).
    """

    linear: Any
    weights: Sequence[Any]
    biases: Sequence[Any]

    def __call__(self, x: Any, library: Any) -> Any:
        """Map shape (members, k, in) to (members, k, out)."""
        hidden = x
        for weight, bias in zip(self.weights[:-1], self.biases, strict=False):
            hidden = library.tanh(hidden @ weight + bias)
        return x @ self.linear + hidden @ self.weights[-1] + self.biases[-1]

    def stored(self) -> dict[str, Any]:
        pairs = zip(self.weights, self.biases, strict=True)
        return {'linear': self.linear, 'layers': [{'weight': w, 'bias': b} for w, b in pairs]}

    @classmethod
    def restore(cls, stored: ModelFileReader, members: int, sizes: tuple[int, int]) -> 'Network':
        weights, biases, width = [], [], sizes[0]
        for layer in stored.sections('layers'):
            weights.append(layer.array('weight', (members, width, None)))
            width = weights[-1].shape[2]
            biases.append(layer.array('bias', (members, 1, width)))
        if not weights or width != sizes[1]:
            raise stored.damaged('layers', 'has the wrong shape')
        return cls(stored.array('linear', (members, *sizes)), weights, biases)
