"""Checks an odometry's pose and twist against each other while the robot drives.

In sound odometry one is a low-passed copy of the other, within a factor of 1.5. Each lag and frame
that the twist may have is a hypothesis, with a cumulative sum (CUSUM) of the travel that it leaves
unexplained. The odometry is at fault once every hypothesis has failed.

A velocity is a complex number: x + iy for translation, and real for rotation.
"""

import cmath
import math
from collections import deque
from collections.abc import Iterator
from operator import attrgetter
from typing import NamedTuple

from sysid_ros.bases import UNITS
from sysid_ros.bases.planar import AXES, Twist, wrap
from sysid_ros.safety.faults import Fault
from sysid_ros.safety.noise_floor import NoiseFloor
from sysid_ros.safety.state_estimator import LEVER, PARTS, WINDOW, StateEstimator
from sysid_ros.settings import Settings

SUSPECT = 0.25  # the severity from which a contradiction is taken for the cause of other faults

# What sound odometry may do.
_MAX_RATIO = 1.5
_LAGS = (-0.3, -0.15, 0.0, 0.12, 0.25, 0.42, 0.65)  # s by which the twist may trail the pose
_LAG_ERROR = 0.08  # s by which the nearest of those may be off
_SIDEWAYS = 0.7  # sideways speed per forward speed: a heading that is off by 35°
_STALE = 0.45  # s for which a slow publisher may repeat its pose
_RESOLUTION = {'x': 0.016, 'yaw': 0.08}  # m and rad that a coarse pose may not show

_INTERVAL = 0.1  # s between two samples, at the least
_SMOOTHING = (0.25, 1.0)  # s of low-pass: one for a gross error, one for an error near the noise
_LEAST_NOISE = 0.02  # of the largest command
_LIMIT = 0.45  # s at the noise's speed, as the unexplained travel at which a hypothesis fails
_MEMORY = 4.0  # s in which unexplained travel is forgotten
_GAP = 0.12  # s without messages, and 2.5 usual periods, over which the twist is not known
_UNEXPLAINED = attrgetter('unexplained')


class _Sample(NamedTuple):
    """The mean velocities of an odometry's twist and pose over an interval."""

    seconds: float
    twist: complex
    body: complex  # of the pose, in the body frame
    world: complex  # of the pose, in the odometry frame
    doubt: float = 0.0  # travel by which the two may differ, after a gap or a repair


class _Sampler:
    """Cuts messages into intervals that end on a change of the pose, and takes out its jumps.

    Attributes:
        resolution: The smallest step of the pose so far.
    """

    def __init__(self, axis: str, noise: float, start: float) -> None:
        self.resolution = 0.0
        self._coarsest, self._noise = _RESOLUTION[axis], noise
        self._twist = self._body = self._world = 0j  # travel in this interval
        self._doubt = 0.0
        self._unshown = 0j  # travel by the twist since the pose last changed
        self._time = self._begun = self._moved_at = start
        self._samples: deque[_Sample] = deque([_Sample(1.0, 0j, 0j, 0j)] * 2, maxlen=5)
        self._held = 0  # the newest samples, which may hold a jump
        self._passed = 0j  # the pose's velocity in the last sample that was returned

    def take(
        self, time: float, twist: complex, body: complex, world: complex, *, after_gap: bool
    ) -> list[_Sample]:
        """Take a twist and a step of the pose. Return the intervals that are now complete."""
        travel, self._time = twist * (time - self._time), time
        self._doubt += max(abs(travel - body), abs(travel - world)) * after_gap
        self._twist += travel
        self._body += body
        self._world += world
        self._unshown = 0j if world else self._unshown + travel
        if world:
            self._moved_at = time
            self.resolution = min(self.resolution or self._coarsest, abs(world))
        overdue = time - self._moved_at > _STALE and abs(self._unshown) > self._coarsest
        seconds = time - self._begun
        if seconds < _INTERVAL - 1e-6 or not (world or overdue):
            return []
        means = (self._twist / seconds, self._body / seconds, self._world / seconds)
        self._samples.append(_Sample(seconds, *means, self._doubt))
        self._twist = self._body = self._world = 0j
        self._begun, self._doubt = time, 0.0
        self._held += 1
        return list(self._release())

    def _release(self) -> Iterator[_Sample]:
        """Yield the held samples. One that may be a jump waits for the two after it."""
        while self._held:
            sample = self._without_jump() if self._held == 3 else self._samples[-self._held]
            if self._held < 3 and abs(sample.world - self._passed) > self._noise:
                return
            self._held, self._passed = self._held - 1, sample.world
            yield sample

    def _without_jump(self) -> _Sample:
        """Return the middle sample, with any jump of the pose taken out.

        A jump, as an EKF makes, is far from the median and the twist. It may also be noise, which
        the neighbours would have cancelled.
        """
        samples = self._samples
        sample = samples[2]
        worlds = [one.world for one in samples]
        distances = [sum([abs(one - two) for two in worlds]) for one in worlds]
        usual = samples[distances.index(min(distances))]
        if abs(sample.world - usual.world) <= self._noise:
            return sample
        doubt = sample.doubt + self._noise * sample.seconds
        repaired = sample._replace(body=usual.body, world=usual.world, doubt=doubt)
        return min(
            sample, repaired, key=lambda one: min(abs(one.twist - v) for v in (one.body, one.world))
        )


class _Hypothesis:
    """The hypothesis that the twist trails the pose by `lag`, in the world or the body frame.

    Attributes:
        unexplained: The CUSUM of the travel that it does not explain.
        misfit: The squared error so far, at the best scale. It is least for the twist's true lag.
    """

    def __init__(self, lag: float, *, world: bool) -> None:
        self.world = world
        self.pose = self.twist = 0j  # aligned in time, and smoothed
        self.unexplained = self.misfit = 0.0
        self._lag = lag
        self._leading = self._change = 0j
        self._product = self._square = self._twist_square = 0.0

    def update(self, sample: _Sample, kept: float) -> None:
        """Align a sample's pose and twist, and smooth them, keeping the share `kept` of before."""
        (seconds, twist, body, world, _), before = sample, self.pose
        pose = world if self.world else body
        if self._lag > 0:
            pose, self._leading = _low_pass(self._leading, pose, seconds, self._lag)
        elif self._lag < 0:
            twist, self._leading = _low_pass(self._leading, twist, seconds, -self._lag)
        self.pose, self.twist = pose + (before - pose) * kept, twist + (self.twist - twist) * kept
        self._change = (self.pose - before) / seconds

    def accumulate(
        self, seconds: float, kept: float, noise: complex, filled: tuple[bool, bool]
    ) -> None:
        """Add up what is unexplained, in the real and imaginary parts that the twist fills."""
        pose, twist, excess = self.pose, self.twist, 0.0
        slack = _LAG_ERROR * abs(self._change)
        if filled[0]:
            excess += _excess(twist.real, pose.real, noise.real + slack)
            self._product += (twist * pose.conjugate()).real * seconds
            self._square += abs(pose) ** 2 * seconds
            self._twist_square += abs(twist) ** 2 * seconds
            self.misfit = self._twist_square - self._product**2 / (self._square or 1.0)
        if filled[1]:
            sideways = 0.0 if self.world else _SIDEWAYS * abs(pose.real)
            excess += _excess(twist.imag, pose.imag, noise.imag + slack + sideways)
        self.unexplained = self.unexplained * kept + excess * seconds

    def ratio(self, noise: float) -> float:
        """Return the least-squares ratio of twist to pose, which is 1 until there is motion."""
        return (self._product + noise**2) / (self._square + noise**2)


class _TravelComparison:
    """A bank of hypotheses on translation (`x`) or rotation (`yaw`), after one low-pass.

    Attributes:
        severity: The least unexplained travel of any hypothesis. At 1, all have failed.
    """

    def __init__(
        self, settings: Settings, noise_floor: NoiseFloor, axis: str, smoothing: float
    ) -> None:
        def noise(name: str) -> float:
            """Two standard deviations after the low-pass. A pose's noise cancels sooner."""
            index, share = AXES.index(name), WINDOW / 2 / smoothing
            twist, pose = (
                noise_floor.velocity[index] * math.sqrt(share),
                noise_floor.pose_velocity[index],
            )
            return max(math.hypot(twist, pose * share) / 2, _LEAST_NOISE * settings.limit(name))

        self.axis = axis
        self.severity = 0.0
        self._smoothing = smoothing
        self._doubt = 0.0  # the samples' doubt that is still in the filters
        self._noise = complex(noise(axis), noise('y'))
        self._body = [_Hypothesis(lag, world=False) for lag in _LAGS]
        self._world = [_Hypothesis(lag, world=True) for lag in _LAGS if axis == 'x']
        self._best = self._body[0]

    @property
    def ratio(self) -> float:
        """The twist over the rate of the pose, so far."""
        return self._best.ratio(4 * self._noise.real)

    def update(self, sample: _Sample) -> None:
        """Pass a sample through the filter of each hypothesis."""
        kept = math.exp(-sample.seconds / self._smoothing)
        self._doubt *= math.exp(-sample.seconds / (self._smoothing + _LAG_ERROR))
        self._doubt += sample.doubt
        for one in self._body + self._world:
            one.update(sample, kept)

    def accumulate(
        self, seconds: float, filled: tuple[bool, bool], resolution: float, swing: float
    ) -> None:
        """Update each hypothesis's CUSUM. `swing` is the sideways speed that turning explains."""
        noise = self._noise + (resolution + self._doubt) / self._smoothing * (1 + 1j)
        kept = math.exp(-seconds / _MEMORY)
        body, world = self._body, self._world if filled[0] else []
        likely = []
        for frame, allowance in ((body, noise + 1j * swing), (world, noise)):
            if not frame:
                continue
            for one in frame:
                one.accumulate(seconds, kept, allowance, filled)
            # The lag is constant, so one that earlier moves have ruled out excuses nothing.
            most = 2 * abs(min([one.misfit for one in frame])) + (2 * noise.real) ** 2
            likely += [one for one in frame if one.misfit <= most]
        self._best = min(likely, key=_UNEXPLAINED)
        limit = _LIMIT * self._noise.real
        self.severity = self._best.unexplained / limit
        # Near a heading of π, a reversed twist fits the world frame. Once that has failed, it goes.
        if world and min(map(_UNEXPLAINED, world)) > limit:
            self._world = []

    def velocities(self) -> tuple[complex, complex]:
        """Return the pose's velocity in the body frame, and the twist."""
        one = min(self._body, key=_UNEXPLAINED)
        return one.pose, one.twist


class ConsistencyGuard:
    """Detects odometry whose pose and twist contradict each other.

    What a publisher leaves at zero is not compared, but for the sideways speed of a base that is
    never commanded to move sideways: if its pose does so, its heading is wrong.

    Attributes:
        stretch: The factor by which the twist shows more travel than the pose, or 1.
    """

    def __init__(self, settings: Settings, state: StateEstimator, noise_floor: NoiseFloor) -> None:
        noise = {'x': max(noise_floor.pose_velocity[:2]), 'yaw': noise_floor.pose_velocity[2]}
        self._samplers = {a: _Sampler(a, 1.5 * noise[a], state.seen_at) for a in noise}
        self._comparisons = [
            _TravelComparison(settings, noise_floor, axis, seconds)
            for axis in noise
            for seconds in _SMOOTHING
        ]
        self._state = state
        self._sideways = 'y' in settings.axes
        self._pose, self._time = state.pose, state.seen_at
        self._turning = 0.0  # the recent peak of the turn rate
        self._worst = self._comparisons[0]
        self.stretch = 1.0

    def update(self) -> None:
        """Take the state estimator's newest message."""
        state, before, step = self._state, self._pose, self._state.seen_at - self._time
        self._pose, self._time = pose, time = state.pose, state.seen_at
        if not any(pose):  # never filled in
            return
        gap = step > _GAP and step > 2.5 * state.clock_sync.period
        faded = self._turning * math.exp(-step / max(_SMOOTHING))
        self._turning = max(faded, abs(state.pose_velocity[2]))
        (vx, vy, rate), has_twist = state.twist, state.has_twist
        turn = wrap(pose[2] - before[2])
        world = complex(pose[0] - before[0], pose[1] - before[1])
        body = world * cmath.exp(-1j * (before[2] + turn / 2))
        samples = {
            'x': self._samplers['x'].take(time, complex(vx, vy), body, world, after_gap=gap),
            'yaw': self._samplers['yaw'].take(time, rate, turn, turn, after_gap=gap),
        }
        if not (samples['x'] or samples['yaw']):
            return
        filled = {
            'x': (has_twist[0], has_twist[1] or not self._sideways),
            'yaw': (has_twist[2], False),
        }
        for one in self._comparisons:
            for sample in samples[one.axis]:
                one.update(sample)
                seconds = min(sample.seconds, _STALE)
                resolution = self._samplers[one.axis].resolution
                one.accumulate(seconds, filled[one.axis], resolution, LEVER * self._turning)
        self._worst = max(self._comparisons, key=attrgetter('severity'))
        self.stretch = min(max(self._comparisons[1].ratio, 1.0), _MAX_RATIO)

    def fault(self, command: Twist, severity: float = 1.0) -> Fault | None:
        """Return the fault of odometry whose contradiction has reached `severity`."""
        worst = self._worst
        if worst.severity < severity:
            return None
        axis, (pose, twist) = worst.axis, worst.velocities()
        has_twist = self._state.has_twist[AXES.index(axis)]
        commanded = complex(*command[:2]) if axis == 'x' else command[2]
        twist_text = f', and its twist says {_format_velocity(twist, axis)}' if has_twist else ''
        return Fault(
            'The odometry contradicts itself: under a command of '
            f'{_format_velocity(commanded, axis)} {UNITS[axis]}, its {PARTS[axis][0]} changes by '
            f'{_format_velocity(pose, axis)}{twist_text}. '
            f'{self._cause(axis, pose, twist, has_twist)}. Correct or restart its publisher, or '
            'set odom_topic to other odometry.'
        )

    def _cause(self, axis: str, pose: complex, twist: complex, has_twist: bool) -> str:
        pose_still, twist_still = map(self._state.unchanged_for, PARTS[axis])
        angle = abs(cmath.phase(pose * twist.conjugate()))
        if pose_still > _STALE:
            return f'Its {PARTS[axis][0]} is frozen'
        if has_twist and twist_still > _STALE:
            return f'The twist has not changed for {twist_still:.1f} s, and may be frozen'
        if not has_twist or math.pi / 6 < angle < 5 * math.pi / 6:
            return 'The position moves at an angle to the heading, so one of those is wrong'
        return f'One has the wrong {"sign" if angle > math.pi / 2 else "scale"}'


def _format_velocity(velocity: complex, axis: str) -> str:
    if axis == 'yaw':
        return f'{velocity.real:+.2f}'
    return f'({velocity.real:+.2f}, {velocity.imag:+.2f})'


def _low_pass(
    state: complex, value: complex, seconds: float, lag: float
) -> tuple[complex, complex]:
    """Return a first-order filter's mean output while `value` is held, and its last."""
    last = value + (state - value) * math.exp(-seconds / lag)
    return value + (state - last) * lag / seconds, last


def _excess(twist: float, pose: float, slack: float) -> float:
    """Return how far two speeds are apart, beyond the largest ratio and the slack."""
    small, large = (twist, pose) if abs(twist) < abs(pose) else (pose, twist)
    apart = large / _MAX_RATIO - small if large >= 0 else small - large / _MAX_RATIO
    return 0.0 if apart < slack else apart - slack
