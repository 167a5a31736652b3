"""The statistics of a fit that every model keeps: parameters, covariance and noise."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from sysid_ros.data.arguments import Array, frozen
from sysid_ros.identify.data import Data

_ARRAYS = ('noise', 'values', 'covariance', 'free_run_std', 'local_covariance')


@dataclass(frozen=True)
class Parameter:
    """A parameter's value with its 95 % interval, which is ±inf where nothing bounds it."""

    value: float
    low: float
    high: float


@dataclass(frozen=True, eq=False)
class FitInfo:
    """The results of a fit that all kinds of model share. Its field names are keys in files.

    Attributes:
        method: The function that made the model.
        flat: Whether outputs come back with shape (n,), as y was given.
        samples: How many the fit saw.
        noise: Covariance of the one-step errors, shape (outputs, outputs).
        names: Of the parameters, in the order of `values` and `covariance`.
        covariance: Its diagonal is infinite for a parameter that the data leave open.
        freedom: Degrees of freedom of the intervals' t distribution. None for a normal one.
        free_run_std: Error of a free run on the fitted data, shape (outputs,), for the bands.
        notes: Sentences on what the user should know about this fit.
        local_covariance: For the bands, where `covariance` also holds changes that no output shows.
    """

    method: str
    inputs: int
    outputs: int
    dt: float | None = None
    flat: bool = False
    samples: int = 0
    noise: Array | None = None
    names: tuple[str, ...] = ()
    values: Array | None = None
    covariance: Array | None = None
    freedom: float | None = None
    free_run_std: Array | None = None
    notes: tuple[str, ...] = ()
    local_covariance: Array | None = None

    def __post_init__(self) -> None:
        for key in _ARRAYS:
            if getattr(self, key) is not None:
                object.__setattr__(self, key, frozen(getattr(self, key)))

    @classmethod
    def of(cls, method: str, data: Data, **more: Any) -> 'FitInfo':
        """Return the record of a fit to `data`. `more` are the fields from `noise` on."""
        return cls(method, data.inputs, data.outputs, data.dt, data.flat, data.rows(), **more)

    def parameters(self) -> dict[str, Parameter]:
        """Return each parameter with its 95 % interval, from Student's t distribution."""
        if self.values is None:
            return {}
        widths = np.full(len(self.names), math.inf)
        if self.covariance is not None:
            from scipy.special import stdtrit

            quantile = stdtrit(self.freedom or 1e9, 0.975)
            widths = quantile * np.sqrt(np.maximum(np.diag(self.covariance), 0.0))
        return {
            name: Parameter(float(value), float(value - width), float(value + width))
            for name, value, width in zip(self.names, self.values, widths, strict=True)
        }
