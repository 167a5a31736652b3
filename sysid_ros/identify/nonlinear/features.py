"""The basis functions that lift a state into the feature space of a Koopman model."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from sysid_ros.data.arguments import Array
from sysid_ros.errors import InputError
from sysid_ros.identify.model_file import ModelFileReader
from sysid_ros.identify.nonlinear.lagged import LagLayout, Scaling
from sysid_ros.identify.nonlinear.user_functions import (
    Function,
    call_checked,
    name_of,
    probe_points,
    unbound_error,
    verify,
)

SETS = ('quadratic', 'cubic', 'trig', 'friction', 'rbf')

_MOST = 500  # features
_CENTRES = 30


@dataclass(frozen=True, eq=False)
class Features:
    """The lifting z = [x, 1, the built-in sets of features, the user's own].

    Attributes:
        centres: Of the Gaussians, as states. `widths` has their width along each entry.
        name: Of the user's function, if there is one. It gave `results` at the states `points`.
    """

    lags: LagLayout
    sets: tuple[str, ...]
    centres: Array
    widths: Array
    points: Array
    results: Array
    name: str | None = None
    function: Function | None = None

    @classmethod
    def of(
        cls,
        given: str | Function | Sequence[str | Function],
        lags: LagLayout,
        x: Array,
        scaling: Scaling,
    ) -> 'Features':
        """Return the features that the user asked for, suited to the fitted states `x`."""
        items = list(given) if isinstance(given, list | tuple) else [given]
        own = [item for item in items if callable(item)]
        named = [item for item in items if isinstance(item, str) and item in SETS]
        if len(own) > 1 or len(own) + len(named) < len(items):
            raise InputError(
                f'features is {given!r:.60}. Give one of {", ".join(SETS)}, one function, or a '
                'list of those.'
            )
        sets = tuple(name for name in SETS if name in named)
        if (size := _count_products(sets, lags.width)) > _MOST:
            raise InputError(
                f'That is {size} features, and the most is {_MOST}. Lower na and nb, or choose '
                'other features.'
            )
        centres, widths = x[:0], scaling.sizes[: lags.width]
        if 'rbf' in sets:
            centres, widths = _gaussians(x, widths)
        features = cls(lags, sets, centres, widths, x[:0], np.zeros((0, 0)))
        if not own:
            return features
        name, points = name_of('features', own[0]), probe_points(x)
        results = _call_user_features(own[0], points)
        return replace(features, points=points, results=results, name=name, function=own[0])

    @cached_property
    def names(self) -> list[str]:
        plain = self.lags.names()
        names = [*plain, '1']
        for factors in self._factors:
            names += ['*'.join(plain[index] for index in term) for term in factors]
        if 'trig' in self.sets:
            angles = plain[: self.lags.na * self.lags.outputs]
            names += [f'{function}({name})' for function in ('sin', 'cos') for name in angles]
        if 'friction' in self.sets:
            names += [f'sign({name})' for name in plain] + [f'{name}*|{name}|' for name in plain]
        names += [f'rbf{index}' for index in range(len(self.centres))]
        return names + [f'own{index}' for index in range(self.results.shape[1])]

    def lift(self, x: Array) -> Array:
        """Return the lifted state z for each row of `x`."""
        parts = [x, np.ones((len(x), 1)), *(x[:, terms].prod(axis=2) for terms in self._factors)]
        if 'trig' in self.sets:
            angles = x[:, : self.lags.na * self.lags.outputs]
            parts += [np.sin(angles), np.cos(angles)]
        if 'friction' in self.sets:
            parts += [np.sign(x), x * np.abs(x)]
        if len(self.centres):
            parts.append(np.exp(-0.5 * (((x[:, None] - self.centres) / self.widths) ** 2).sum(2)))
        if self.name is not None:
            if self.function is None:
                raise unbound_error(self.name)
            parts.append(_call_user_features(self.function, x))
        return np.concatenate(parts, axis=1)

    def bound(self, function: Function) -> 'Features':
        """Return the features with the user's function, if it gives the saved results."""
        name_of('features', function)
        if self.name is None:
            raise InputError('This model has only built-in features. Use it as it is.')
        verify(self.name, _call_user_features(function, self.points), self.results)
        return replace(self, function=function)

    def stored(self) -> dict[str, Any]:
        keys = ('sets', 'centres', 'widths', 'points', 'results', 'name')
        return {key: getattr(self, key) for key in keys}

    @classmethod
    def restore(cls, stored: ModelFileReader, lags: LagLayout) -> 'Features':
        sets, points = stored.texts('sets'), stored.array('points', (None, lags.width))
        if not set(sets) <= set(SETS) or _count_products(sets, lags.width) > _MOST:
            raise stored.damaged('sets', 'holds features that this release does not know')
        return cls(
            lags,
            sets,
            stored.array('centres', (None, lags.width)),
            stored.array('widths', (lags.width,)),
            points,
            stored.array('results', (len(points), None)),
            stored.text('name') if stored.has('name') else None,
        )

    @cached_property
    def _factors(self) -> list[Any]:
        """For each degree, the entries of x that each product multiplies."""
        return [
            np.array(list(combinations_with_replacement(range(self.lags.width), degree)))
            for degree in _degrees(self.sets)
        ]


def _degrees(sets: Sequence[str]) -> range:
    return range(2, 4 if 'cubic' in sets else 3 if 'quadratic' in sets else 2)


def _count_products(sets: Sequence[str], width: int) -> int:
    return sum(math.comb(width + degree - 1, degree) for degree in _degrees(sets))


def _gaussians(x: Array, sizes: Array) -> tuple[Array, Array]:
    """Return centres that cover the states, each as far as can be from those before, and widths."""
    scaled = x / sizes
    chosen = [int(((scaled - scaled.mean(axis=0)) ** 2).sum(axis=1).argmin())]
    distances = np.linalg.norm(scaled - scaled[chosen[0]], axis=1)
    while len(chosen) < min(_CENTRES, len(x) // 10) and distances.max() > 1e-6:
        chosen.append(int(distances.argmax()))
        distances = np.minimum(distances, np.linalg.norm(scaled - scaled[chosen[-1]], axis=1))
    return x[chosen], sizes * max(2 * distances.max(), 0.3)


def _call_user_features(function: Function, x: Array) -> Array:
    found = np.atleast_2d(call_checked('features(x)', function, x.T.copy()))
    if found.ndim != 2 or found.shape[1] != len(x):
        raise InputError(
            f'features(x) returned shape {found.shape} for x of shape {x.T.shape}. Return a list '
            'of arrays, each shaped like x[0], as in [np.sin(x[0]), x[0] * x[1]].'
        )
    return found.T
