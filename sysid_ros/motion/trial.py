"""A drive under a controller, made to test a model."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Trial:
    """One whole pass of a speed profile. Its samples are in none of the log's segments.

    Attributes:
        model: Which one the controller was built on.
        times: Of the measurements, on the log's clock.
        wanted: The profile's velocity at those times.
        measured: The odometry's, finite.
    """

    axis: str
    model: Literal['identified', 'nominal']
    times: NDArray[np.float64]
    wanted: NDArray[np.float64]
    measured: NDArray[np.float64]
