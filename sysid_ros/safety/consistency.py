"""Checks an odometry's pose and twist against each other while the robot drives.

In sound odometry one is a low-passed copy of the other, within a factor of 1.5. Each lag and frame
that the twist may have is a hypothesis, with a cumulative sum (CUSUM) of the travel that it leaves
unexplained. The odometry is at fault once every hypothesis has failed.

A velocity is a complex number: x + iy for translation, and real for rotation.
"""

import cmath
import math
from collections import deque
from typing import NamedTuple

from sysid_ros.bases.planar import AXES, UNITS, Twist, wrap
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
_GAP = 0.5  # s without messages, over which the twist cannot be integrated


class _Sample(NamedTuple):
    """Mean velocities over an interval."""

    seconds: float
    twist: complex
    body: complex  # of the pose, in the body frame
    world: complex  # of the pose, in the odometry frame


class _Sampler:
    """Cuts messages into intervals that end on a change of the pose, and takes out its jumps.

    Attributes:
        resolution: The smallest step of the pose so far.
    """

    def __init__(self, axis: str, noise: float, start: float) -> None:
        self.resolution = 0.0
        self._coarsest, self._noise = _RESOLUTION[axis], noise
        self._sums = [0j, 0j, 0j]  # travel in this interval, in the order of a sample
        self._unshown = 0j  # travel by the twist since the pose last changed
        self._time = self._begun = self._moved_at = start
        self._samples: deque[_Sample] = deque([_Sample(1.0, 0j, 0j, 0j)] * 2, maxlen=5)

    def take(self, time: float, twist: complex, body: complex, world: complex) -> _Sample | None:
        """Take a twist and a step of the pose. At an interval's end, return an earlier one."""
        travel, self._time = twist * (time - self._time), time
        self._sums = [a + b for a, b in zip(self._sums, (travel, body, world), strict=True)]
        self._unshown = 0j if world else self._unshown + travel
        if world:
            self._moved_at = time
            self.resolution = min(self.resolution or self._coarsest, abs(world))
        overdue = time - self._moved_at > _STALE and abs(self._unshown) > self._coarsest
        seconds = time - self._begun
        if seconds < _INTERVAL - 1e-6 or not (world or overdue):
            return None
        self._samples.append(_Sample(seconds, *(total / seconds for total in self._sums)))
        self._sums, self._begun = [0j, 0j, 0j], time
        return self._without_jump() if len(self._samples) == 5 else None

    def _without_jump(self) -> _Sample:
        """The middle sample. A jump, as an EKF makes, is far from the median and the twist."""
        samples = self._samples
        sample = samples[2]
        usual = min(samples, key=lambda one: sum(abs(one.world - two.world) for two in samples))
        if abs(sample.world - usual.world) <= self._noise:
            return sample
        mended = sample._replace(body=usual.body, world=usual.world)
        return min(
            sample, mended, key=lambda one: min(abs(one.twist - v) for v in (one.body, one.world))
        )


class _Hypothesis:
    """That the twist trails the pose by `lag`, and is in the world frame or the body frame."""

    def __init__(self, lag: float, smoothing: float, *, world: bool) -> None:
        self.world = world
        self.pose = self.twist = 0j  # aligned in time, and smoothed
        self.unexplained = 0.0
        self._lag, self._smoothing = lag, smoothing
        self._leading = self._change = 0j
        self._product = self._square = self._twist_square = 0.0

    def update(self, sample: _Sample) -> None:
        """Filter a sample."""
        seconds, twist, before = sample.seconds, sample.twist, self.pose
        pose = sample.world if self.world else sample.body
        if self._lag > 0:
            pose, self._leading = _low_pass(self._leading, pose, seconds, self._lag)
        elif self._lag < 0:
            twist, self._leading = _low_pass(self._leading, twist, seconds, -self._lag)
        kept = math.exp(-seconds / self._smoothing)
        self.pose, self.twist = pose + (before - pose) * kept, twist + (self.twist - twist) * kept
        self._change = (self.pose - before) / seconds

    def judge(self, seconds: float, noise: complex, filled: tuple[bool, bool]) -> None:
        """Add up what is unexplained, in the real and imaginary parts that the twist fills."""
        pose, twist, excess = self.pose, self.twist, 0.0
        slack = noise + _LAG_ERROR * abs(self._change) * (1 + 1j)
        if filled[0]:
            excess += _excess(twist.real, pose.real, slack.real)
            self._product += (twist * pose.conjugate()).real * seconds
            self._square += abs(pose) ** 2 * seconds
            self._twist_square += abs(twist) ** 2 * seconds
        if filled[1]:
            sideways = 0.0 if self.world else _SIDEWAYS * abs(pose.real)
            excess += _excess(twist.imag, pose.imag, slack.imag + sideways)
        self.unexplained = self.unexplained * math.exp(-seconds / _MEMORY) + excess * seconds

    @property
    def misfit(self) -> float:
        """The squared error so far, at the best scale. It is least for the twist's true lag."""
        return self._twist_square - self._product**2 / (self._square or 1.0)

    def ratio(self, noise: float) -> float:
        """Return the least-squares ratio of twist to pose, which is 1 until there is motion."""
        return (self._product + noise**2) / (self._square + noise**2)


class _TravelComparison:
    """All hypotheses on translation (`x`) or on rotation (`yaw`), after one low-pass.

    Attributes:
        severity: The least unexplained travel of any hypothesis. At 1, all have failed.
    """

    def __init__(self, settings: Settings, bands: NoiseFloor, axis: str, smoothing: float) -> None:
        def noise(name: str) -> float:
            """Two standard deviations after the low-pass. A pose's noise cancels sooner."""
            index, share = AXES.index(name), WINDOW / 2 / smoothing
            twist, pose = bands.velocity[index] * math.sqrt(share), bands.pose_velocity[index]
            return max(math.hypot(twist, pose * share) / 2, _LEAST_NOISE * settings.limit(name))

        self.axis = axis
        self.severity = 0.0
        self._smoothing = smoothing
        self._noise = complex(noise(axis), noise('y'))
        frames = (False, True) if axis == 'x' else (False,)
        self._hypotheses = [_Hypothesis(lag, smoothing, world=w) for w in frames for lag in _LAGS]
        self._best = self._hypotheses[0]

    @property
    def ratio(self) -> float:
        """The twist over the rate of the pose, so far."""
        return self._best.ratio(4 * self._noise.real)

    def update(self, sample: _Sample) -> None:
        """Filter a sample."""
        for one in self._hypotheses:
            one.update(sample)

    def judge(
        self, seconds: float, filled: tuple[bool, bool], resolution: float, swing: float
    ) -> None:
        """Test each hypothesis. `swing` is the sideways speed that turning explains."""
        noise = self._noise + resolution / self._smoothing * (1 + 1j)
        possible = [one for one in self._hypotheses if filled[0] or not one.world]
        for one in possible:
            one.judge(seconds, noise if one.world else noise + 1j * swing, filled)
        # The lag is constant, so one that earlier moves have ruled out excuses nothing.
        likely = []
        for world in (False, True):
            misfits = {one: one.misfit for one in possible if one.world == world}
            most = 2 * abs(min(misfits.values(), default=0.0)) + (2 * noise.real) ** 2
            likely += [one for one, misfit in misfits.items() if misfit <= most]
        self._best = min(likely, key=lambda one: one.unexplained)
        limit = _LIMIT * self._noise.real
        self.severity = self._best.unexplained / limit
        # Near a heading of π, a reversed twist fits the world frame. Once that has failed, it goes.
        if min((one.unexplained for one in possible if one.world), default=0.0) > limit:
            self._hypotheses = [one for one in possible if not one.world]

    def velocities(self) -> tuple[complex, complex]:
        """Return the pose's velocity in the body frame, and the twist."""
        one = min(self._hypotheses, key=lambda one: (one.world, one.unexplained))
        return one.pose, one.twist


class ConsistencyGuard:
    """Finds a pose and a twist that contradict each other.

    What a publisher leaves at zero is not compared, but for the sideways speed of a base that is
    never told to move sideways: if its pose does so, its heading is wrong.
    """

    def __init__(self, settings: Settings, observer: StateEstimator, bands: NoiseFloor) -> None:
        noise = {'x': max(bands.pose_velocity[:2]), 'yaw': bands.pose_velocity[2]}
        self._samplers = {a: _Sampler(a, 1.5 * noise[a], observer.seen_at) for a in noise}
        self._comparisons = [
            _TravelComparison(settings, bands, axis, seconds)
            for axis in noise
            for seconds in _SMOOTHING
        ]
        self._observer = observer
        self._sideways = 'y' in settings.axes
        self._pose, self._time = observer.pose, observer.seen_at
        self._blind_until = -math.inf
        self._turning = 0.0  # the recent peak of the turn rate

    @property
    def stretch(self) -> float:
        """The factor by which the twist shows more travel than the pose, or 1."""
        return min(max(self._comparisons[1].ratio, 1.0), _MAX_RATIO)

    def update(self) -> None:
        """Take the observer's newest message."""
        observer, before, step = self._observer, self._pose, self._observer.seen_at - self._time
        self._pose, self._time = pose, time = observer.pose, observer.seen_at
        if not any(pose):  # never filled in
            return
        if step > _GAP:
            self._blind_until = time + 2 * max(_SMOOTHING)
        faded = self._turning * math.exp(-step / max(_SMOOTHING))
        self._turning = max(faded, abs(observer.pose_velocity[2]))
        (vx, vy, rate), lives = observer.twist, observer.twist_lives
        turn = wrap(pose[2] - before[2])
        world = complex(pose[0] - before[0], pose[1] - before[1])
        body = world * cmath.exp(-1j * (before[2] + turn / 2))
        samples = {
            'x': self._samplers['x'].take(time, complex(vx, vy), body, world),
            'yaw': self._samplers['yaw'].take(time, rate, turn, turn),
        }
        filled = {'x': (lives[0], lives[1] or not self._sideways), 'yaw': (lives[2], False)}
        for one in self._comparisons:
            if sample := samples[one.axis]:
                one.update(sample)
                seconds = min(sample.seconds, _STALE) if time > self._blind_until else 0.0
                resolution = self._samplers[one.axis].resolution
                one.judge(seconds, filled[one.axis], resolution, LEVER * self._turning)

    def fault(self, command: Twist, severity: float = 1.0) -> Fault | None:
        """Return the fault of odometry whose contradiction has reached `severity`."""
        worst = max(self._comparisons, key=lambda one: one.severity)
        if worst.severity < severity:
            return None
        axis, (pose, twist) = worst.axis, worst.velocities()
        lives = self._observer.twist_lives[AXES.index(axis)]
        told = complex(*command[:2]) if axis == 'x' else command[2]
        said = f', and its twist says {_written(twist, axis)}' if lives else ''
        return Fault(
            f'The odometry contradicts itself: under a command of {_written(told, axis)} '
            f'{UNITS[axis]}, its {PARTS[axis][0]} changes by {_written(pose, axis)}{said}. '
            f'{self._cause(axis, pose, twist, lives)}. Correct or restart its publisher, or set '
            'odom_topic to other odometry.'
        )

    def _cause(self, axis: str, pose: complex, twist: complex, lives: bool) -> str:
        pose_still, twist_still = map(self._observer.unchanged, PARTS[axis])
        angle = abs(cmath.phase(pose * twist.conjugate()))
        if pose_still > _STALE:
            return f'Its {PARTS[axis][0]} is frozen'
        if lives and twist_still > _STALE:
            return f'The twist has not changed for {twist_still:.1f} s, and may be frozen'
        if not lives or math.pi / 6 < angle < 5 * math.pi / 6:
            return 'The position moves at an angle to the heading, so one of those is wrong'
        return f'One has the wrong {"sign" if angle > math.pi / 2 else "scale"}'


def _written(velocity: complex, axis: str) -> str:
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
    """How far two speeds are apart, beyond the largest ratio and the slack."""
    small, large = (twist, pose) if abs(twist) < abs(pose) else (pose, twist)
    return max(abs(large) / _MAX_RATIO - math.copysign(1, large) * small - slack, 0.0)
