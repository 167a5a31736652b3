"""The result of a calibration, and its form as a document."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime, timezone
from typing import Any

from sysid_ros.axes import AXES
from sysid_ros.errors import InputError
from sysid_ros.identify.arguments import positive
from sysid_ros.motion.fields import Fields, plain
from sysid_ros.motion.model import AxisModel
from sysid_ros.verdict import Check, Verdict

__all__ = [
    'FORMAT',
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
# These are in a document only where they were measured.
_OUTSIDE = ('speed_ratio', 'reference_steady_gain', 'reference_response_time', 'veer')


@dataclass(frozen=True)
class Estimate:
    """A value with its 95 % interval. An open end is infinite; an unknown value is NaN."""

    value: float
    low: float
    high: float


UNKNOWN = Estimate(math.nan, -math.inf, math.inf)


@dataclass(frozen=True)
class Recursive:
    """Gain and drag as the recursive estimator had them at the end of the log."""

    gain: float
    drag: float


@dataclass(frozen=True)
class Noise:
    """Standard deviations of what the commands do not explain.

    Attributes:
        process: Of the true velocity about the model's. It fades with the time constant.
        sensor: Of one velocity reading.
        pose: Of one position reading, in m or rad, where the fit was to the pose.
    """

    process: float
    sensor: float
    pose: float | None = None


@dataclass(frozen=True)
class Covariance:
    """The covariance of the named parameters, in their own units."""

    parameters: tuple[str, ...]
    matrix: tuple[tuple[float, ...], ...]

    def correlation(self, first: str, second: str) -> float:
        """Return the correlation of two parameters, or 0 if either has no spread."""
        i, j = self.parameters.index(first), self.parameters.index(second)
        scale = math.sqrt(self.matrix[i][i]) * math.sqrt(self.matrix[j][j])
        return max(-1.0, min(1.0, self.matrix[i][j] / scale)) if scale else 0.0


@dataclass(frozen=True)
class Range:
    """The least and the greatest value seen."""

    low: float
    high: float


@dataclass(frozen=True)
class Envelope:
    """The commands and the speeds that were tested. Outside them the model is a guess."""

    command: Range
    speed: Range


@dataclass(frozen=True, kw_only=True)
class AxisCalibration:
    """The result for one axis. If it failed, its estimates are unknown and `checks` says why.

    Attributes:
        dt: The step, in seconds, at which `gain`, `drag` and `recursive` are stated.
        fit_percent: 100 * (1 - |v - v̂| / |v - mean v|) of a free run on held-out data.
        method: 'prediction-error', 'output-error' or 'recursive'; None if the axis failed.
        condition: Condition number of the scaled moment matrix of velocity and command.
        residual_std: Root mean square of the free run's error over the whole log.
        unit: Of the velocity.
        speed_ratio: The true speed, by the reference, over the odometry's. None if not measured.
        reference_steady_gain: With `reference_response_time`, the fit to the reference.
        veer: Of x: the turn that the odometry misses, in rad per metre driven.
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
    speed_ratio: Estimate | None = None
    reference_steady_gain: Estimate | None = None
    reference_response_time: Estimate | None = None
    veer: Estimate | None = None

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
        return AxisModel(self.steady_gain.value, self.time_constant.value, self.delay.value)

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

    def __post_init__(self) -> None:
        axes = {k: v if v.dt == self.dt else v.at(self.dt) for k, v in self.axes.items()}
        object.__setattr__(self, 'axes', axes)

    def to_dict(self) -> dict[str, Any]:
        """Return the document of calibration.yaml: plain values, valid as strict JSON."""
        document = {'format': FORMAT, **plain(self)}
        document['axes'] = {
            name: {key: axis[key] for key in (*_AXIS_KEYS, *filter(axis.get, _OUTSIDE))}
            for name, axis in document['axes'].items()
        }
        if not self.wheel_factors:
            del document['wheel_factors']
        return document

    @classmethod
    def from_dict(cls, document: object) -> 'Calibration':
        """Read what `to_dict` gives. Raise InputError if it is damaged, newer or unphysical."""
        if not isinstance(document, Mapping) or 'format' not in document:
            raise InputError(
                'This is not a calibration: it has no `format`. Give a calibration.yaml.'
            )
        top = Fields(document)
        version = top.count('format', least=1)
        if version > FORMAT:
            raise InputError(
                f'The calibration has format {version}, and this sysid_ros reads up to {FORMAT}. '
                'Upgrade sysid_ros.'
            )
        dt, axes = top.positive('dt'), top.section('axes')
        for name in axes.values:
            if name not in AXES:
                raise top.damaged('axes', f'has {name!r:.40}, which is none of {", ".join(AXES)}')
        return cls(
            name=top.text('name'),
            source=top.text('source'),
            revision=top.count('revision'),
            created=top.date('created'),
            verdict=top.verdict('verdict'),
            reasons=tuple(top.entries('reasons', Fields.text)),
            dt=dt,
            axes={name: _read_axis(axes.section(name), dt) for name in axes.values},
            wheel_factors=top.optional('wheel_factors', _read_factors) or {},
            log=plain(top.section('log').values) if top.has('log') else {},
        )


_MULTIPLIERS = (
    'wheel_separation_multiplier', 'left_wheel_radius_multiplier', 'right_wheel_radius_multiplier',
)  # fmt: skip
_AXIS_KEYS = (
    'verdict', *QUANTITIES, 'recursive', 'fit_percent', 'checks', 'created', 'structure', 'method',
    'condition', 'residual_std', 'noise', 'covariance', 'envelope', 'unit',
)  # fmt: skip


def _read_axis(axis: Fields, dt: float) -> AxisCalibration:
    verdict = axis.verdict('verdict')
    estimates: dict[str, Any] = {}
    if verdict != Verdict.FAIL:
        estimates = {key: _read_estimate(axis, key) for key in QUANTITIES}
        estimates |= {key: axis.optional(key, _read_estimate) for key in _OUTSIDE}
    result = AxisCalibration(
        verdict=verdict,
        dt=dt,
        created=axis.date('created'),
        unit=axis.text('unit'),
        recursive=axis.optional('recursive', _read_recursive),
        fit_percent=axis.optional('fit_percent', Fields.number),
        checks=tuple(axis.entries('checks', _read_check)),
        structure=axis.text('structure'),
        method=axis.optional('method', Fields.text),
        condition=axis.optional('condition', Fields.size),
        residual_std=axis.optional('residual_std', Fields.size),
        noise=axis.optional('noise', _read_noise),
        covariance=axis.optional('covariance', _read_covariance),
        envelope=axis.optional('envelope', _read_envelope),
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


def _read_estimate(parent: Fields, key: str) -> Estimate:
    part = parent.section(key)
    value = {'delay': part.size, 'veer': part.number}.get(key, part.positive)('value')
    low, high = part.optional('low', Fields.number), part.optional('high', Fields.number)
    estimate = Estimate(
        value, -math.inf if low is None else low, math.inf if high is None else high
    )
    if not estimate.low <= value <= estimate.high:
        raise parent.damaged(key, 'lies outside its own interval')
    return estimate


def _read_factors(parent: Fields, key: str) -> dict[str, Estimate]:
    part = parent.section(key)
    return {name: _read_estimate(part, name) for name in _MULTIPLIERS if part.has(name)}


def _read_recursive(parent: Fields, key: str) -> Recursive:
    part = parent.section(key)
    return Recursive(part.number('gain'), part.positive('drag'))


def _read_check(parent: Fields, key: str) -> Check:
    part = parent.section(key)
    return Check(part.text('name'), part.verdict('verdict'), part.text('detail'))


def _read_noise(parent: Fields, key: str) -> Noise:
    part = parent.section(key)
    return Noise(part.size('process'), part.size('sensor'), part.optional('pose', Fields.size))


def _read_covariance(parent: Fields, key: str) -> Covariance:
    part = parent.section(key)
    names = tuple(part.entries('parameters', Fields.text))
    rows = tuple(part.entries('matrix', lambda row, i: tuple(row.entries(i, Fields.number))))
    if (
        not {'steady_gain', 'time_constant'} <= set(names)
        or len(rows) != len(names)
        or any(len(row) != len(names) or row[i] < 0 for i, row in enumerate(rows))
    ):
        raise parent.damaged(key, "is not a covariance of the model's parameters")
    return Covariance(names, rows)


def _read_envelope(parent: Fields, key: str) -> Envelope:
    part = parent.section(key)
    ranges = []
    for name in ('command', 'speed'):
        ends = part.section(name)
        ranges.append(Range(ends.number('low'), ends.number('high')))
        if ranges[-1].low > ranges[-1].high:
            raise part.damaged(name, 'has its low end above its high end')
    return Envelope(*ranges)
