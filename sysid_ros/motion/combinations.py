"""Which axes a log commands together, and whether an axis's steady gain depends on that."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from sysid_ros.bases import ALL_AXES, describe_combinations
from sysid_ros.data.arrays import inverse_gram
from sysid_ros.data.estimate import Estimate
from sysid_ros.data.log import Array, Log
from sysid_ros.motion.calibration import AxisCalibration
from sysid_ros.motion.checks.spec import Outcome, pass_or_warn
from sysid_ros.motion.dynamics.lag import ZeroOrderHold
from sysid_ros.motion.estimation.objective import GAIN, AxisFit
from sysid_ros.motion.estimation.series import AxisSegment, Mask, Series
from sysid_ros.motion.validation.residuals import normal_equations

COMBINATIONS_CHECK = 'combinations'
_COMMANDED = 0.1  # of an axis's largest command
_LEAST = 1.0  # s in which a combination counts as tested
_SIGMAS = 3.3  # which chance exceeds once in 1,000 times
_MATTERS = 0.03  # of the steady gain
_BITS = {axis: 1 << index for index, axis in enumerate(ALL_AXES)}

Codes = NDArray[np.uint8]


@dataclass(frozen=True)
class CombinationGains:
    """An axis's steady gain when it is commanded alone, and together with another.

    Attributes:
        combinations: Those of `alone`, and those of `together`.
        significant: The two differ by more than chance.
    """

    alone: Estimate
    together: Estimate
    combinations: tuple[tuple[str, ...], tuple[str, ...]]
    significant: bool

    @property
    def difference(self) -> float:
        """The difference of the two gains, as a share of the larger."""
        values = (self.alone.value, self.together.value)
        return abs(values[0] - values[1]) / max(map(abs, values))

    @property
    def matters(self) -> bool:
        """Whether the two gains differ significantly, and by enough to warn of."""
        return self.significant and self.difference > _MATTERS

    def __str__(self) -> str:
        return ' and '.join(
            f'{gain.value:.3f} ± {gain.high - gain.value:.3f} {describe_combinations(names)}'
            for gain, names in zip((self.alone, self.together), self.combinations, strict=True)
        )


@dataclass(frozen=True, eq=False)
class Combinations:
    """The set of commanded axes over time, named as in `x+yaw`.

    Attributes:
        codes: A bit for each commanded axis. None if the log has the commands of only one.
    """

    codes: ZeroOrderHold | None

    @classmethod
    def of(cls, log: Log) -> 'Combinations':
        parts = [part for part in log.segments if len(part.command_times)]
        largest: dict[str, float] = {}
        for part in parts:
            for axis, sent in part.commands.items():
                largest[axis] = max(largest.get(axis, 0.0), float(np.abs(sent).max()))
        if len(largest) < 2:
            return cls(None)
        changes = []
        for part in parts:
            codes = np.zeros(len(part.command_times))
            for axis, sent in part.commands.items():
                codes[np.abs(sent) > _COMMANDED * largest[axis]] += _BITS[axis]
            changes.append(ZeroOrderHold.compressed(part.command_times, codes))
        times = np.concatenate([one.times for one in changes])
        order = np.argsort(times, kind='stable')
        return cls(
            ZeroOrderHold(times[order], np.concatenate([one.levels for one in changes])[order])
        )

    def tested(self, series: Series) -> tuple[str, ...]:
        """Return the combinations that command the series' own axis for long enough."""
        counts = np.bincount(self._at(series))
        return tuple(
            _name(code) for code, n in enumerate(counts) if code and n * series.step >= _LEAST
        )

    def during(self, series: Series, names: Iterable[str], lasting: float = 0.0) -> Mask:
        """Mark the samples under those combinations, or up to `lasting` seconds after one."""
        codes = [sum(_BITS[axis] for axis in name.split('+')) for name in names]
        latest = np.where(np.isin(self._at(series), codes), series.times, -np.inf)
        return np.asarray(series.times - np.maximum.accumulate(latest) <= lasting)

    def gains(self, fit: AxisFit) -> CombinationGains | None:
        """Fit one more term: the response to the commands that come with another axis's.

        It is one Gauss-Newton step from `fit`, in which the model's other parameters move too.
        Return None unless the axis was tested both alone and together with another.
        """
        series, unit = fit.series, replace(fit.model.linear, steady_gain=1.0)
        tested = self.tested(series)
        alone = tuple(name for name in tested if name in ALL_AXES)
        together = tuple(name for name in tested if name not in ALL_AXES)
        if not (alone and together):
            return None
        # Commands too small to count get a term as well, so that they bear on neither gain.
        responses = [
            self._only(series, keep).predict(unit)
            for keep in (lambda codes: codes == 0, lambda codes: (codes & (codes - 1)) > 0)
        ]
        columns = [*-fit.differentiate(fit.free).T, *map(fit.innovation_filter, responses)]
        gram, cross = normal_equations(columns, fit.residuals)
        inverse = inverse_gram(gram)
        terms = inverse @ cross
        del columns

        # The noise is what remains beside the new terms, which would otherwise hide themselves.
        parts = series.split(series.values - terms[-2:] @ responses)
        segments = (
            replace(one, values=part) for one, part in zip(series.segments, parts, strict=True)
        )
        theta = fit.theta.copy()
        theta[fit.free] += terms[:-2]
        stepped = replace(fit, series=replace(series, segments=tuple(segments))).at(theta)
        noise = min(stepped.long_run_variance, fit.long_run_variance)  # the step may overshoot

        def gain(*indices: int) -> Estimate:
            value = fit.model.steady_gain + float(terms[list(indices)].sum())
            half = 1.96 * math.sqrt(abs(noise * inverse[np.ix_(indices, indices)].sum()))
            return Estimate(value, value - half, value + half)

        significant = bool(terms[-1] ** 2 > _SIGMAS**2 * noise * inverse[-1, -1])
        return CombinationGains(gain(GAIN), gain(GAIN, -1), (alone, together), significant)

    def _at(self, series: Series) -> Codes:
        codes = [self._own(segment, segment.centres) for segment in series.segments]
        return np.concatenate(codes)

    def _own(self, segment: AxisSegment, times: Array) -> Codes:
        """Return the codes at those times, and 0 where the segment's axis is not commanded."""
        codes = (self.codes.at(times) if self.codes else np.zeros(len(times))).astype(np.uint8)
        codes[codes & _BITS[segment.axis] == 0] = 0
        return codes

    def _only(self, series: Series, keep: Callable[[Codes], Mask]) -> Series:
        """Return the series, with zero in place of each command whose code is not kept."""
        assert self.codes
        segments = []
        for segment in series.segments:
            first, last = np.searchsorted(
                self.codes.times, (segment.commands.times[0], segment.times[-1])
            )
            times = np.union1d(segment.commands.times, self.codes.times[first:last])
            levels = segment.commands.at(times) * keep(self._own(segment, times))
            segments.append(replace(segment, commands=ZeroOrderHold.compressed(times, levels)))
        return replace(series, segments=tuple(segments))


def _name(code: int) -> str:
    return '+'.join(axis for axis, bit in _BITS.items() if code & bit)


def with_gains(result: AxisCalibration, gains: CombinationGains | None) -> AxisCalibration:
    """Add the check `combinations`. Where two gains differ, widen the interval to hold both."""
    if gains is None:
        return result
    checks = (*result.checks, _judge(gains).named(COMBINATIONS_CHECK))
    if not gains.significant:
        return replace(result, checks=checks)
    ends = (result.steady_gain, gains.alone, gains.together)
    low, high = max(0.0, min(one.low for one in ends)), max(one.high for one in ends)
    wider = replace(result.steady_gain, low=low, high=high)
    covariance = result.covariance
    if covariance:  # the prediction band and the interval of `gain` follow from it
        matrix = np.array(covariance.matrix)
        reach = max(abs(end - wider.value) for one in ends[1:] for end in (one.low, one.high))
        matrix[GAIN, GAIN] = max(matrix[GAIN, GAIN], (reach / 1.96) ** 2)
        covariance = replace(covariance, matrix=tuple(map(tuple, matrix.tolist())))
    return replace(result, checks=checks, steady_gain=wider, covariance=covariance).at(result.dt)


def _judge(gains: CombinationGains) -> Outcome:
    finding = f'The steady gain is {gains}'
    if not gains.significant:
        return pass_or_warn(f'{finding}, which do not differ significantly')
    return pass_or_warn(
        f'{finding}: they differ by {gains.difference:.1%}, and its interval holds both',
        gains.matters,
        'Use the figure for the way that you drive, and look for wheel slip, friction or a wheel '
        'at its speed limit.',
    )
