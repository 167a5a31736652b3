"""The options of a fit: an argument, else a setting of the logged run, else a default."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sysid_ros.bases import ALL_AXES
from sysid_ros.data.arguments import positive, weight
from sysid_ros.effects import parse
from sysid_ros.errors import InputError
from sysid_ros.motion.model import AxisModel
from sysid_ros.sensors.wheel_geometry import DriverSizes

_LOSSES = ('auto', 'free-run', 'one-step')
_SOURCES = ('sim', 'gazebo', 'floor')
_DEFAULTS = {
    'dt': 0.25,
    'shared': False,
    'forgetting': 0.98,
    'refine': True,
    'structure': 'auto',
    'loss': 'auto',
}


@dataclass(frozen=True)
class Options:
    """The options of a fit. `axes` is None for all that were commanded, `effects` for `auto`."""

    name: str
    source: str
    dt: float
    axes: tuple[str, ...] | None
    shared: bool
    forgetting: float
    refine: bool
    effects: tuple[str, ...] | None
    loss: str
    nominal: AxisModel | None
    sizes: DriverSizes = field(default_factory=DriverSizes)

    @classmethod
    def of(cls, settings: Mapping[str, Any], **arguments: Any) -> 'Options':
        """Return checked options from a logged run's settings and the arguments, which win."""
        given = _present(arguments)
        recorded = {**_DEFAULTS, **_present(settings)}
        values = {**recorded, **given}
        if not (isinstance(values['loss'], str) and values['loss'] in _LOSSES):
            raise InputError(f'loss is {values["loss"]!r:.40}. Give one of {", ".join(_LOSSES)}.')
        refine, effects = _switch('refine', values['refine']), _effects(values['structure'])
        if effects and not refine:
            raise InputError(
                'The recursive estimate has no effects. Set structure to auto, or refine to true.'
            )
        # A run's nominal values were stated at that run's step.
        own = 'nominal_gain' in given or 'nominal_drag' in given
        return cls(
            name=str(values.get('name') or 'robot'),
            source=values['robot'] if values.get('robot') in _SOURCES else 'log',
            dt=positive('dt', values['dt']),
            axes=_axes(values['axes']) if 'axes' in values else None,
            shared=_switch('shared', values['shared']),
            forgetting=weight('forgetting', values['forgetting']),
            refine=refine,
            effects=effects if refine else (),
            loss=values['loss'],
            nominal=_nominal(values if own else recorded),
            sizes=DriverSizes.of(values),
        )


def _present(values: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}


def _switch(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f'{name} is {value!r:.40}. Give true or false.')
    return bool(value)


def _effects(structure: object) -> tuple[str, ...] | None:
    try:
        return None if structure == 'auto' else parse(str(structure))
    except ValueError as expected:
        raise InputError(f'structure is {structure!r:.60}. Give {expected}.') from None


def _axes(value: object) -> tuple[str, ...]:
    names = [name.strip() for name in value.split(',')] if isinstance(value, str) else value
    names = list(names) if isinstance(names, Iterable) else []
    if not names or not all(isinstance(name, str) and name in ALL_AXES for name in names):
        raise InputError(f'axes is {value!r:.40}. Give one or more of {", ".join(ALL_AXES)}.')
    return tuple(axis for axis in ALL_AXES if axis in names)


def _nominal(values: Mapping[str, Any]) -> AxisModel | None:
    missing = [key for key in ('nominal_gain', 'nominal_drag') if key not in values]
    if len(missing) == 2:
        return None
    if missing:
        raise InputError(f'{missing[0]} is missing. Give nominal_gain and nominal_drag together.')
    gain, drag = (positive(key, values[key]) for key in ('nominal_gain', 'nominal_drag'))
    dt = positive('dt', values['dt'])
    if drag * dt >= 1:
        # Such a model settles within one step. The nearest lag is none at all.
        return AxisModel(gain / drag, dt / 100)
    return AxisModel.from_gain_drag(gain, drag, dt)
