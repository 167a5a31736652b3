"""The results of `sysid identify` as dataclasses, and their JSON document."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sysid_ros.data.log import Array
from sysid_ros.identify import Model
from sysid_ros.motion.model import AxisModel
from sysid_ros.verdict import Verdict, worst

FORMAT = 1
PHYSICAL = 'physical'
POOR = 50.0  # percent of fit
CLOSE = 2.0  # points of fit that are not worth a more complex model


@dataclass(frozen=True, eq=False)
class MethodResult:
    """One method's model and its score on the held-out data.

    Attributes:
        settings: Its orders, as the method's keyword arguments.
        fits: For each output, in percent. `run` is the free run at the scored samples.
        failure: Why there is no score.
    """

    method: str
    model: Model | AxisModel | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    fits: Array | None = None
    run: Array | None = None
    notes: tuple[str, ...] = ()
    failure: str | None = None

    @property
    def fit(self) -> float:
        return -math.inf if self.fits is None else float(self.fits.mean())


@dataclass(frozen=True, eq=False)
class Split:
    """The training experiments and the scored samples of one ranking.

    Attributes:
        step: Seconds between the models' samples, if known.
        u: With `y`, the training experiments, less `offsets`.
        offsets: What was taken from the inputs, and from the outputs.
        times: Of the scored samples, in seconds or rows. `measured` has their outputs.
        breaks: The scored samples at which a new free run begins.
    """

    step: float | None
    u: list[Array]
    y: list[Array]
    offsets: tuple[Array, Array]
    times: Array
    measured: Array
    breaks: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Ranking:
    """The methods' results on one axis of a robot, or on one table, best first.

    Attributes:
        axis: None for a table.
        warnings: What in the data may make the ranking wrong.
        failure: Why no method could be tried.
    """

    axis: str | None
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    split: Split | None = None
    entries: tuple[MethodResult, ...] = ()
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    failure: str | None = None

    @property
    def scored(self) -> list[MethodResult]:
        return [entry for entry in self.entries if entry.fits is not None]

    @property
    def physical(self) -> MethodResult | None:
        return next((entry for entry in self.scored if entry.method == PHYSICAL), None)

    @property
    def is_physical_enough(self) -> bool:
        """Whether `sysid fit` accepts the physical model, and no other is clearly better."""
        physical = self.physical
        if not (physical and self.is_useful) or physical.settings['verdict'] == 'fail':
            return False
        return self.entries[0].fit - physical.fit < CLOSE

    @property
    def is_useful(self) -> bool:
        """Whether some model beats the mean."""
        return any(entry.fit > 0 for entry in self.entries)

    @property
    def unexplained(self) -> list[str]:
        """The outputs that the best model fits poorly."""
        fits = self.entries[0].fits if self.entries else None
        return [name for row, name in enumerate(self.outputs) if fits is None or fits[row] < POOR]

    @property
    def verdict(self) -> Verdict:
        if not self.is_useful:
            return Verdict.FAIL
        return Verdict.WARN if self.warnings or self.unexplained else Verdict.PASS

    def file_of(self, entry: MethodResult) -> str | None:
        """Return where a model is saved, within the output folder."""
        stem = entry.method if self.axis is None else f'{self.axis}_{entry.method}'
        return f'models/{stem}.json' if isinstance(entry.model, Model) else None


def document(rankings: list[Ranking], notes: list[str], saved: bool) -> dict[str, Any]:
    """Return the JSON document of the rankings. With `saved`, it names each model's file."""
    return {
        'format': FORMAT,
        'verdict': worst(ranking.verdict for ranking in rankings).value,
        'notes': notes,
        'rankings': [_ranking(ranking, saved) for ranking in rankings],
    }


def _ranking(ranking: Ranking, saved: bool) -> dict[str, Any]:
    split = ranking.split
    return {
        'axis': ranking.axis,
        'verdict': ranking.verdict.value,
        'inputs': list(ranking.inputs),
        'outputs': list(ranking.outputs),
        'step': split and split.step,
        'input_offsets': split and split.offsets[0].tolist(),
        'output_offsets': split and split.offsets[1].tolist(),
        'training_samples': sum(map(len, split.y)) if split else 0,
        'scored_samples': len(split.times) if split else 0,
        'notes': list(ranking.notes),
        'doubts': list(ranking.warnings),
        'failure': ranking.failure,
        'models': [
            {
                'method': entry.method,
                'fit_percent': None if entry.fits is None else entry.fit,
                'fits': None if entry.fits is None else entry.fits.tolist(),
                'settings': {k: np.asarray(v).tolist() for k, v in entry.settings.items()},
                'notes': list(entry.notes),
                'failure': entry.failure,
                'file': ranking.file_of(entry) if saved else None,
            }
            for entry in ranking.entries
        ],
    }
