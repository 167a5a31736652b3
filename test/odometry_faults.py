"""Odometry with one false signal, and sound odometry in the forms that real robots publish."""

import math
import random
from collections import deque
from dataclasses import dataclass, replace

import numpy as np
from campaign import random_base, random_settings
from numpy.lib.stride_tricks import sliding_window_view
from rig import STEP, drive

from sysid_ros.bases.planar import AXES, rotate, wrap

# The columns of (x, y, heading, vx, vy, turn rate) that are false. Seeds take them in turn.
POSITION, HEADING, LINEAR, TURN = (0, 1), (2,), (3, 4), (5,)
SIGNALS = {
    'position': (POSITION, POSITION, POSITION + HEADING),
    'heading': (HEADING,),
    'linear twist': (LINEAR, LINEAR, LINEAR + TURN),
    'turn rate': (TURN,),
    'pose only': (POSITION + HEADING, POSITION, HEADING),
}
# The range of the factor on the signal's motion, and whether seeds have it false from the start.
ERRORS = {
    'reversed': ((-1, -1), (True, False)),
    'frozen at the start': ((0, 0), (True,)),
    'frozen later': ((0, 0), (False,)),
    'too small': ((0.1, 0.5), (True, False)),
    'too large': ((2, 5), (True, False)),
}
NOISELESS = (0.0005, 0.0005, 0.002, 0.005, 0.005, 0.02)  # the resolution of each column


class Falsifier:
    """From `at` seconds after the start, multiplies the motion in some columns by `factor`."""

    def __init__(self, columns, factor, at, *, pose_only=False, resolution=None):
        self.columns, self.factor, self.at = columns, factor, at
        self.pose_only, self.resolution = pose_only, resolution
        self.onset = self.last = None

    def __call__(self, time, odometry):
        values = [*odometry.pose, *odometry.twist]
        if self.last:
            values[2] = self.last[2] + wrap(values[2] - self.last[2])
        self.last = list(values)
        if time >= self.at:
            self.onset = self.onset or list(values)
            for column in self.columns:
                fixed = self.onset[column] if column < 3 or not self.factor else 0.0
                values[column] = fixed + self.factor * (values[column] - fixed)
        if self.resolution:
            values = [round(v / q) * q for v, q in zip(values, self.resolution, strict=True)]
        twist = (0.0, 0.0, 0.0) if self.pose_only else tuple(values[3:])
        return odometry._replace(pose=(*values[:2], wrap(values[2])), twist=twist)


@dataclass
class Case:
    base: object
    settings: object
    falsifier: Falsifier
    trace: object
    moved: np.ndarray  # the true velocities in the body frame, a row for each step
    headings: np.ndarray

    @property
    def stopped(self):
        """When the last command other than zero ended."""
        return self.trace.last_motion or 0.0

    def evidence(self):
        """Return when the signals first showed what no sound odometry could, or infinity."""
        fault = self.falsifier
        axes = [axis for axis in (0, 2) if {axis, axis + 3} & set(fault.columns)]
        find = self._unanswered if fault.pose_only else self._contradiction
        return min(map(find, axes)) if self.trace.run.started else math.inf

    def _contradiction(self, axis):
        """The start of the first 0.5 s in which the false signal is far from the true one.

        Far is outside a factor of 1.5 of every true velocity from 0.7 s before to 0.3 s after, by
        more than the noise. A linear twist must be so in the world frame too.
        """
        fault, in_twist = self.falsifier, self.falsifier.columns[0] > 2
        if in_twist and not any(twist[axis] for _, twist in self.trace.measured):
            return math.inf  # a twist of zeros is pose-only odometry
        true = self.moved[:, axis]
        false = fault.factor * true
        if in_twist and not fault.factor and fault.onset:
            false = false + fault.onset[axis + 3]
        pose_noise, twist_noise = self.base.pose_noise * 2**0.5 / 0.2, self.base.noise / 10**0.5
        louder = max(fault.factor, 1)
        noise = math.hypot(pose_noise, twist_noise * louder)
        if not in_twist:
            noise = math.hypot(pose_noise * louder, twist_noise)
        margin = max(4 * noise, self.settings.limit(AXES[axis]) / 10)
        far = _far(false, true, margin)
        if axis == 0 and fault.factor < 0 and fault.at < 0:
            heading = self.headings
            far &= _far(false, true * np.cos(heading), margin) | (
                np.abs(true * np.sin(heading)) > 1.5 * margin
            )
        return self._first(far, 0.5)

    def _unanswered(self, axis):
        """With a pose alone: the start of the first command that is held and not followed.

        It is held for 1.2 s, twice the longest delay that a run assumes. It is one that has moved
        the robot before, or else the largest. A frozen pose cannot be told from a base that refuses
        to reverse, so there it is not backwards. A reversed pose must show a fifth of the limit.
        """
        sent, fault = np.array(self.trace.commands)[:, axis], self.falsifier
        if fault.factor < 0:
            speed = np.sign(sent) * self.moved[:, axis]
            return self._first(speed > self.settings.limit(AXES[axis]) / 5, 1.2, cut_short=True)
        if fault.factor:
            return math.inf  # a wrong scale looks like another gain
        first = np.flatnonzero(sent)[:1]
        seen = first.size and self.trace.times[first[0]] + 2 < self.trace.started + fault.at
        level = self.settings.limit(AXES[axis]) / (2 if seen else 1)
        signs = (1,) if axis == 0 else (1, -1)
        return min(self._first(sign * sent >= level, 1.2, cut_short=True) for sign in signs)

    def _first(self, condition, seconds, *, cut_short=False):
        """The start of the first span of that length in which the condition and the fault hold."""
        times = np.array(self.trace.times)
        condition = condition & (times >= self.trace.started + self.falsifier.at)
        last = times < self.stopped  # what the stop cut short counts as held
        if cut_short and last.any():
            condition[~last] = condition[last][-1]
        spans = sliding_window_view(condition, round(seconds / STEP)).all(axis=1)
        return times[spans.argmax()] if spans.any() else math.inf


def _far(false, true, margin):
    near = sliding_window_view(np.pad(true, (35, 15), 'edge'), 51)
    low, high = near.min(axis=1), near.max(axis=1)
    margin = margin * np.where(np.abs(false) > np.abs(true), 1.5, 1)
    return (false < np.minimum(low * 1.5, low / 1.5) - margin) | (
        false > np.maximum(high * 1.5, high / 1.5) + margin
    )


def false_case(signal, error, seed):
    """Drive a random robot. A third have no noise, but the steps of encoders.

    A fault that is not there from the start sets in within 12 s, or in a quarter on the first arc.
    """
    draw = random.Random(f'{signal} {error} {seed}')
    base = random_base(seed, plain=draw.random() < 0.5)
    resolution = NOISELESS if draw.random() < 1 / 3 else None
    if resolution:
        base.noise = base.pose_noise = 0.0
    (factors, onsets), columns = ERRORS[error], SIGNALS[signal]
    at, on_arc = -math.inf, False
    if not onsets[seed % len(onsets)]:
        on_arc = draw.random() < 1 / 4
        at = math.inf if on_arc else draw.uniform(3, 12)
    settings = replace(random_settings(seed), duration=60.0 if on_arc else 30.0)
    falsifier = Falsifier(
        columns[seed % len(columns)],
        draw.uniform(*factors),
        at,
        pose_only=signal == 'pose only',
        resolution=resolution,
    )
    headings = []

    def each_step(time, _, run):
        headings.append(base.heading)
        if on_arc and 'arcs' in run.activity:
            falsifier.at = min(falsifier.at, time + draw.uniform(0, 3))

    trace = drive(base, settings, spoil=falsifier, each_step=each_step)
    moved = np.array(trace.true)
    moved[:, 2] += base.veer * moved[:, 0]
    return Case(base, settings, falsifier, trace, moved, np.array(headings))


class Publisher:
    """Sound odometry with the habits that the seed picks. `form` names them."""

    FORMS = (
        'rolling mean',
        'low-pass',
        'filtered pose',
        'world frame',
        'pose jumps',
        'slow pose',
        'coarse',
        'pose only',
        'twist only',
        'no sideways twist',
        'slip',
        'noisy',
        'dead-band',
        'low rate',
    )

    def __init__(self, forms, draw, every):
        self.forms, self.draw, self.step = forms, draw, every * STEP
        self.twists = deque(maxlen=max(1, round(draw.uniform(0.1, 1.0) / self.step)))
        self.kept = math.exp(-self.step / draw.uniform(0.05, 0.5))
        self.pose_kept = math.exp(-self.step / draw.uniform(0.05, 0.25))
        self.slip, self.hold = draw.uniform(0.75, 1.33), draw.uniform(0.1, 0.3)
        self.twist, self.pose, self.held, self.shift = np.zeros(3), None, None, np.zeros(3)

    def __call__(self, time, odometry):
        forms, draw = self.forms, self.draw
        pose, twist = np.array(odometry.pose), np.array(odometry.twist)
        if 'no sideways twist' in forms:
            twist[1] = 0.0
        if 'world frame' in forms:
            twist[:2] = rotate(*twist[:2], pose[2])
        if 'slip' in forms:
            twist *= self.slip
        if 'rolling mean' in forms:
            self.twists.append(twist)
            twist = sum(self.twists) / len(self.twists)
        elif 'low-pass' in forms:
            twist = self.twist = twist + self.kept * (self.twist - twist)
        if 'filtered pose' in forms:
            behind = np.zeros(3) if self.pose is None else self.pose - pose
            pose = self.pose = pose + self.pose_kept * np.array([*behind[:2], wrap(behind[2])])
        if 'pose jumps' in forms:
            if time > 0.5 and draw.random() < self.step / 2:
                self.shift = np.array([draw.uniform(-0.03, 0.03) for _ in range(3)])
            pose = pose + self.shift
        if 'slow pose' in forms:
            if not self.held or odometry.stamp - self.held[0] >= self.hold:
                self.held = (odometry.stamp, pose)
            pose = self.held[1]
        if 'coarse' in forms:
            pose = np.round(pose / (0.01, 0.01, 0.0175)) * (0.01, 0.01, 0.0175)
        x, y, heading = (0.0, 0.0, 0.0) if 'twist only' in forms else pose.tolist()
        twist = (0.0, 0.0, 0.0) if 'pose only' in forms else tuple(twist.tolist())
        return odometry._replace(pose=(x, y, wrap(heading)), twist=twist)


def sound_case(form, seed, **given):
    """Drive a random robot with sound odometry of one form. Every third has no noise."""
    draw = random.Random(f'{form} {seed}')
    base, settings = random_base(seed, plain=seed % 2 == 0), random_settings(seed)
    if form == 'noisy':
        base.noise, base.pose_noise = draw.uniform(0.02, 0.05), draw.uniform(0.001, 0.005)
    elif seed % 3 == 0:
        base.noise = base.pose_noise = 0.0
    if form == 'dead-band':
        base.deadband = draw.uniform(0.1, 0.6) * min(settings.max_speed, 0.2)
    every = draw.choice([5, 10]) if form == 'low rate' else draw.choice([1, 1, 2, 5])
    publisher = Publisher((form,), draw, every)
    return settings, drive(base, replace(settings, **given), spoil=publisher, every=every)
