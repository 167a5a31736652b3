"""The result of a calibration, and its form in calibration.yaml."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime, timezone
from typing import TYPE_CHECKING, Any, TypeVar

from numpy.typing import ArrayLike

from sysid_ros.bases import ALL_AXES
from sysid_ros.data.arguments import positive
from sysid_ros.data.estimate import UNKNOWN, Estimate
from sysid_ros.data.fields import DocumentReader, read_check, to_plain
from sysid_ros.data.log import Array
from sysid_ros.effects import EFFECTS, needs_full_command, parse, quantities
from sysid_ros.errors import InputError
from sysid_ros.motion.model import AxisModel
from sysid_ros.motion.prediction_bands import half_width
from sysid_ros.motion.result.estimates import (
    Covariance,
    Envelope,
    Noise,
    Range,
    Recursive,
    read_combinations,
    read_covariance,
    read_envelope,
    read_estimate,
    read_noise,
    read_recursive,
)
from sysid_ros.motion.result.trial import TrialResult, read_trial
from sysid_ros.motion.result.validation import ValidationResults, read_validation_results
from sysid_ros.motion.steering.geometry import SteeringGeometry, read_geometry
from sysid_ros.sensors.result import (
    CheckedSection,
    OdometryCalibration,
    SensorCalibrations,
    section_document,
    section_reader,
)
from sysid_ros.verdict import Check, Verdict

__all__ = [
    'FORMAT',
    'OPTIONAL',
    'QUANTITIES',
    'AxisCalibration',
    'Calibration',
    'Covariance',
    'Envelope',
    'Estimate',
    'Noise',
    'Range',
    'Recursive',
]

# Rises only when a key changes its meaning or goes. Readers skip keys that they do not know.
FORMAT = 1
QUANTITIES = ('gain', 'drag', 'steady_gain', 'time_constant', 'delay', 'response_time')
# These are in a document only where they were found.
OPTIONAL = (
    *quantities(),
    'speed_ratio',
    'reference_steady_gain',
    'reference_response_time',
    'veer',
)

T = TypeVar('T')


def _add_effect_fields(cls: type[T]) -> type[T]:
    """Give a class, before `dataclass` sees it, a field for each number that an effect can have."""
    for key in quantities():
        if key in cls.__annotations__ or hasattr(cls, key):
            raise TypeError(f'An effect has the key {key}, which a result uses. Give it another.')
        cls.__annotations__ = {**cls.__annotations__, key: Estimate | None}
        setattr(cls, key, None)
    return cls


@dataclass(frozen=True, kw_only=True)
@_add_effect_fields
class AxisCalibration:
    """The result for one axis. If it failed, its estimates are unknown and `checks` says why.

    Attributes:
        dt: The step, in seconds, at which `gain`, `drag` and `recursive` are stated.
        fit_percent: 100 * (1 - |v - v̂| / |v - mean v|) of a free run on held-out data.
        method: 'prediction-error', 'output-error' or 'recursive'; None if the axis failed.
        condition: Condition number of the scaled moment matrix of velocity and command.
        residual_std: Root mean square of the free run's error over the whole log.
        unit: Of the velocity.
        structure: The model's effects. Each has a field named by its key, such as `deadband`,
            which is an Estimate, or None where the effect was not found.
        full_command: With the effect `curve`, the command at which `steady_gain` holds.
        speed_ratio: The true speed, by the reference, over the odometry's. None if not measured.
        reference_steady_gain: With `reference_response_time`, the fit to the reference.
        veer: Of x: the turn that the odometry misses, in rad per metre driven.
        monitored: The monitor learned it from everyday driving.
        combinations: The sets of axes with which it was tested, such as `x` and `x+yaw`. Empty
            if that is not known.
        geometry: Of steer: the bicycle model by which its angle was measured.
    """

    verdict: Verdict
    dt: float
    created: str
    unit: str
    gain: Estimate = UNKNOWN
    drag: Estimate = UNKNOWN
    steady_gain: Estimate = UNKNOWN
    time_constant: Estimate = UNKNOWN
    delay: Estimate = UNKNOWN
    response_time: Estimate = UNKNOWN
    recursive: Recursive | None = None
    fit_percent: float | None = None
    checks: tuple[Check, ...] = ()
    structure: str = 'first-order'
    method: str | None = None
    condition: float | None = None
    residual_std: float | None = None
    noise: Noise | None = None
    covariance: Covariance | None = None
    envelope: Envelope | None = None
    validation: ValidationResults | None = None
    full_command: float | None = None
    speed_ratio: Estimate | None = None
    reference_steady_gain: Estimate | None = None
    reference_response_time: Estimate | None = None
    veer: Estimate | None = None
    monitored: bool = False
    combinations: tuple[str, ...] = ()
    geometry: SteeringGeometry | None = None

    if TYPE_CHECKING:  # the effects' fields

        def __getattr__(self, key: str) -> Estimate | None: ...

    @property
    def effects(self) -> dict[str, Estimate]:
        """The estimate of each effect in `structure`, by the effect's name."""
        return {name: getattr(self, EFFECTS[name].key) for name in parse(self.structure)}

    @property
    def accepted(self) -> bool:
        """Whether the values may be used: the verdict is `pass` or `warn`."""
        return self.verdict != Verdict.FAIL

    @property
    def model(self) -> AxisModel:
        """The model to simulate with. A failed axis has none, and raises InputError."""
        if not self.accepted:
            why = next((c.detail for c in self.checks if c.verdict == Verdict.FAIL), '')
            raise InputError(f'This axis failed its calibration, so it has no model. {why}'.strip())
        found = self.effects
        effects = {name: estimate.value for name, estimate in found.items()}
        core = (self.steady_gain.value, self.time_constant.value, self.delay.value)
        least = max((found[name].high for name in found if EFFECTS[name].is_threshold), default=0.0)
        least = max(least, self.command_floor.value) if self.command_floor else least
        return AxisModel(*core, effects, self.full_command or 1.0, self.envelope, least)

    def predict(
        self, command_times: ArrayLike, commands: ArrayLike, times: ArrayLike, v0: float = 0.0
    ) -> tuple[Array, Array]:
        """Return what `model.simulate` does, and the half-width of its 95 % band.

        The band is for the measured velocity. Outside the envelope it means little, and an
        ExtrapolationWarning is issued.
        """
        model, query = self.model, (command_times, commands, times, v0)
        velocities = model.simulate(*query, warn=True)
        error = self.residual_std or 0.0
        return velocities, half_width(lambda m: m.simulate(*query), model, error, self.covariance)

    def at(self, dt: float) -> 'AxisCalibration':
        """Return this result with gain and drag, and their intervals, stated at another step."""
        dt = positive('dt', dt)
        if not self.accepted:
            return replace(self, dt=dt)
        steady, lag = self.steady_gain, self.time_constant
        drag = Estimate(*(_drag(end, dt) for end in (lag.value, lag.high, lag.low)))
        # Drag falls as the time constant rises. With no covariance, assume the worst.
        link = 1.0
        if self.covariance:
            link = -self.covariance.correlation('steady_gain', 'time_constant')
        gain = steady.value * drag.value
        below = _sum(1 - steady.low / steady.value, 1 - drag.low / drag.value, link)
        above = _sum(steady.high / steady.value - 1, drag.high / drag.value - 1, link)
        recursive = self.recursive
        if recursive and dt != self.dt:
            kept = max(0.0, 1 - recursive.drag * self.dt) ** (dt / self.dt)
            rate = (1 - kept) / dt
            recursive = Recursive(recursive.gain / recursive.drag * rate, rate)
        return replace(
            self,
            dt=dt,
            gain=Estimate(gain, max(0.0, gain * (1 - below)), gain * (1 + above)),
            drag=drag,
            recursive=recursive,
        )


def _drag(time_constant: float, dt: float) -> float:
    return -math.expm1(-dt / time_constant) / dt if time_constant > 0 else 1 / dt


def _sum(first: float, second: float, correlation: float) -> float:
    """Return the half-width of a sum of two correlated errors."""
    if math.isinf(first) or math.isinf(second):
        return math.inf
    return math.sqrt(max(0.0, first * first + second * second + 2 * correlation * first * second))


def now() -> str:
    """Return the present time as `created` states it."""
    return datetime.now(timezone.utc).strftime('%Y-%m-%dT%H:%M:%SZ')


@dataclass(frozen=True, kw_only=True)
class Calibration:
    """The result for one robot. An axis given at another `dt` is restated at this one.

    Attributes:
        source: 'sim', 'gazebo', 'floor' or 'log'.
        revision: Rises with each accepted result of this name; 0 if it was never stored.
        created: ISO 8601, in UTC.
        reasons: One sentence for each warning or failure, led by its axis.
        dt: The step, in seconds, at which gain and drag are stated.
        wheel_factors: By the name of a multiplier of diff_drive_controller, what to multiply the
            value that it had during this run by. Only those that were measured.
        log: `origin`, where the data came from, and `dropped`, samples left out by reason.
        odometry: The true wheels and motion, if the log has an outside measure. Like each of
            `sensors`, it has a verdict of its own.
        trial: The figure of eight of a run with `trial:=true`.
        base: The kind of drive, such as `ackermann`, if it was given or the log shows it.
    """

    name: str = 'robot'
    source: str = 'log'
    revision: int = 0
    created: str = field(default_factory=now)
    verdict: Verdict
    reasons: tuple[str, ...] = ()
    dt: float
    axes: Mapping[str, AxisCalibration]
    wheel_factors: Mapping[str, Estimate] = field(default_factory=dict)
    log: Mapping[str, Any] = field(default_factory=dict)
    odometry: OdometryCalibration | None = None
    sensors: SensorCalibrations = field(default_factory=SensorCalibrations)
    trial: TrialResult | None = None
    base: str | None = None

    def __post_init__(self) -> None:
        axes = {k: v if v.dt == self.dt else v.at(self.dt) for k, v in self.axes.items()}
        object.__setattr__(self, 'axes', axes)

    @property
    def sections(self) -> dict[str, CheckedSection]:
        """Those of `odometry`, `sensors.scan` and `sensors.imu` that it has, by these names."""
        found = {f'sensors.{name}': one for name, one in vars(self.sensors).items()}
        return {name: one for name, one in ({'odometry': self.odometry} | found).items() if one}

    def to_dict(self) -> dict[str, Any]:
        """Return the document of calibration.yaml: plain values, valid as strict JSON."""
        document = {'format': FORMAT, **to_plain(self)}
        document['axes'] = {
            name: {
                key: axis[key] for key in (*_AXIS_KEYS, *filter(axis.get, (*OPTIONAL, *_SOMETIMES)))
            }
            for name, axis in document['axes'].items()
        }
        for key in ('wheel_factors', 'base'):
            if not document[key]:
                del document[key]
        for key in ('odometry', 'sensors', 'trial'):
            del document[key]
            if section := getattr(self, key):
                document[key] = section_document(section)
        return document

    @classmethod
    def from_dict(cls, document: object) -> 'Calibration':
        """Read what `to_dict` gives. Raise InputError if it is damaged, newer or unphysical."""
        if not isinstance(document, Mapping) or 'format' not in document:
            raise InputError(
                'This is not a calibration: it has no `format`. Give a calibration.yaml.'
            )
        top = DocumentReader(document)
        version = top.count('format', least=1)
        if version > FORMAT:
            raise InputError(
                f'The calibration has format {version}, and this sysid_ros reads up to {FORMAT}. '
                'Upgrade sysid_ros.'
            )
        dt, axes = top.positive('dt'), top.section('axes')
        for name in axes.values:
            if name not in ALL_AXES:
                raise top.damaged(
                    'axes', f'has {name!r:.40}, which is none of {", ".join(ALL_AXES)}'
                )
        return cls(
            name=top.text('name'),
            source=top.text('source'),
            revision=top.count('revision'),
            created=top.date('created'),
            verdict=top.verdict('verdict'),
            reasons=tuple(top.entries('reasons', DocumentReader.text)),
            dt=dt,
            axes={name: _read_axis(axes.section(name), dt) for name in axes.values},
            wheel_factors=top.optional('wheel_factors', _read_factors) or {},
            log=to_plain(top.section('log').values) if top.has('log') else {},
            odometry=top.optional('odometry', section_reader(OdometryCalibration)),
            sensors=top.optional('sensors', section_reader(SensorCalibrations))
            or SensorCalibrations(),
            trial=top.optional('trial', read_trial),
            base=top.optional('base', DocumentReader.text),
        )


_MULTIPLIERS = (
    'wheel_separation_multiplier', 'left_wheel_radius_multiplier', 'right_wheel_radius_multiplier',
)  # fmt: skip
_SOMETIMES = ('full_command', 'monitored', 'combinations', 'geometry')
_AXIS_KEYS = (
    'verdict', *QUANTITIES, 'recursive', 'fit_percent', 'checks', 'created', 'structure', 'method',
    'condition', 'residual_std', 'noise', 'covariance', 'envelope', 'unit', 'validation',
)  # fmt: skip


def _read_axis(axis: DocumentReader, dt: float) -> AxisCalibration:
    verdict = axis.verdict('verdict')
    estimates: dict[str, Any] = {}
    if verdict != Verdict.FAIL:
        estimates = {key: read_estimate(axis, key) for key in QUANTITIES}
        estimates |= {key: axis.optional(key, read_estimate) for key in OPTIONAL}
        estimates['full_command'] = axis.optional('full_command', DocumentReader.positive)
        _check_structure(axis)
    result = AxisCalibration(
        verdict=verdict,
        dt=dt,
        created=axis.date('created'),
        unit=axis.text('unit'),
        recursive=axis.optional('recursive', read_recursive),
        fit_percent=axis.optional('fit_percent', DocumentReader.number),
        checks=tuple(axis.entries('checks', read_check)),
        structure=axis.text('structure'),
        method=axis.optional('method', DocumentReader.text),
        condition=axis.optional('condition', DocumentReader.size),
        residual_std=axis.optional('residual_std', DocumentReader.size),
        noise=axis.optional('noise', read_noise),
        covariance=axis.optional('covariance', read_covariance),
        validation=axis.optional('validation', read_validation_results),
        envelope=axis.optional('envelope', read_envelope),
        monitored=axis.values.get('monitored') is True,
        combinations=axis.optional('combinations', read_combinations) or (),
        geometry=axis.optional('geometry', read_geometry),
        **estimates,
    )
    if result.accepted:
        # Some readers take one form and some the other, so an edit of only one must not pass.
        model = result.model
        implied = {
            'drag': model.drag(dt),
            'gain': model.gain(dt),
            'response_time': model.response_time,
        }
        for key, value in implied.items():
            if not math.isclose(estimates[key].value, value, rel_tol=0.01):
                raise axis.damaged(
                    key,
                    f'is {estimates[key].value:.4g}, but steady_gain, time_constant, delay and dt '
                    f'give {value:.4g}',
                )
    return result


def _check_structure(axis: DocumentReader) -> None:
    """Refuse a structure whose numbers are missing, and numbers that the structure lacks."""
    try:
        names = parse(axis.text('structure'))
    except ValueError:
        raise axis.damaged('structure', 'is unknown to this sysid_ros') from None
    needed = {effect.key: False for effect in EFFECTS.values()}
    needed |= {EFFECTS[name].key: True for name in names}
    needed['full_command'] = needs_full_command(names)
    for key, is_needed in needed.items():
        if axis.has(key) != is_needed:
            raise axis.damaged(key, 'is missing' if is_needed else 'is not in `structure`')


def _read_factors(parent: DocumentReader, key: str) -> dict[str, Estimate]:
    part = parent.section(key)
    return {name: read_estimate(part, name) for name in _MULTIPLIERS if part.has(name)}


def axes_by_pose(calibration: Calibration) -> frozenset[str]:
    """Return the axes that were fitted to the odometry's pose although it had a twist."""
    origin = calibration.log.get('origin')
    chosen = origin.get('velocity_source') if isinstance(origin, Mapping) else None
    return frozenset(map(str, chosen)) if isinstance(chosen, Mapping) else frozenset()
