"""The closed-loop test: track one speed profile with the identified, then the nominal model."""

import math
from collections.abc import Callable
from typing import Any

from sysid_ros.control.feedforward_pi import FeedforwardPI, PIGains
from sysid_ros.control.profile import Profile, peak_speed
from sysid_ros.experiment.motion_primitives import MotionPrimitives, Steps
from sysid_ros.experiment.online_estimators import OnlineEstimators, is_uncertain
from sysid_ros.motion.model import AxisModel
from sysid_ros.safety.stopping_distance import GAIN_BOUND
from sysid_ros.settings import Settings

SHORTEST_RUN = 40.0  # s of `duration`; less would leave too little to identify the robot
_TEST_TIME = (20.0, 40.0)  # s, the least and the most
_ATTEMPTS = 3
_SETTLING = 5.0  # s to wait for rest before a pass
_ROOM = 0.7  # of the radius, for the profile and a stop
_OVERSHOOT = 1.3  # of the profile's travel
_IDENTITY_MODEL = AxisModel(1.0, 1e-3)

_NO_TIME = 'the time ran out. Give a longer duration'
_UNCERTAIN = (
    'the live estimate was too vague to control by, as with weak brakes or a short duration'
)
_NO_ROOM = 'the profile did not fit the room. Give a larger radius'
_CONTRARY = 'the robot moved against its commands. Check its brakes, and use a level floor'
_GAPS = 'gaps in the odometry or in the commands broke it off. Lower the load on the network'


def closed_loop_time(settings: Settings) -> float:
    """Return the seconds of `duration` that are kept for the closed-loop test."""
    if not settings.closed_loop or settings.duration < SHORTEST_RUN:
        return 0.0
    return min(max(settings.duration / 3, _TEST_TIME[0]), _TEST_TIME[1])


class ClosedLoopTest:
    """Drives the closed-loop trials on the first axis, and records each that was completed.

    Attributes:
        missing: The models whose pass is still to be driven.
        skip_reason: Why they are missing, should the run end now, with the remedy.
    """

    def __init__(
        self,
        settings: Settings,
        motion: MotionPrimitives,
        estimators: OnlineEstimators,
        note: Callable[..., Any],
    ) -> None:
        self.axis = settings.axes[0]
        self.missing = ['identified', 'nominal'] if settings.closed_loop else []
        self.skip_reason = _NO_TIME
        if not closed_loop_time(settings):
            self.skip_reason = (
                f'the run is too short. Give a duration of {SHORTEST_RUN:g} s or more'
            )
        self._settings = settings
        self._motion = motion
        self._estimators = estimators
        self._note = note

    def generate(
        self, end: float, find_room: Callable[[], Steps[None]], one_way: bool
    ) -> Steps[None]:
        """Yield the commands of the test, which is to be over when `end` has been driven."""
        motion, settings = self._motion, self._settings
        estimate = self._estimators.estimate(self.axis)
        if not estimate or is_uncertain(estimate) or self.axis not in motion.probed:
            self.skip_reason = _UNCERTAIN
            return
        yield from motion.switch_to(self.axis)
        model, top = estimate.model, motion.top_level()
        gains = PIGains.tuned(estimate, settings, motion.period)
        peak = peak_speed(settings, self.axis, model, top)
        profile = Profile.trapezoid(peak, model.time_constant, one_way=one_way)
        while self.axis != 'yaw' and sum(self._needs(profile, model)) > _ROOM * settings.radius:
            profile = profile.scaled(0.9)
        models = {'identified': model, 'nominal': _nominal(settings)}
        failures = 0
        while self.missing and failures < _ATTEMPTS:
            if profile.peak < 1.5 * motion.noise:
                self.skip_reason = (
                    'the speeds that it could follow are lost in the noise. Allow higher ones, '
                    'and a larger radius'
                )
                return
            name, seconds = self.missing[0], model.delay + profile.seconds
            yield from motion.slow_down(_SETTLING)
            sign = yield from self._place(self._needs(profile, model), find_room, one_way)
            if motion.driven + seconds > end:
                return
            turned, bounds = profile.scaled(sign), (0.0 if one_way else -top, top)
            control = FeedforwardPI(models[name], gains, turned, motion.now + model.delay, bounds)
            motion.activity = f'on the {name} model'
            if skip_reason := (yield from self._pass(control, model.steady_gain, one_way)):
                self.skip_reason, failures = skip_reason, failures + 1
                if skip_reason == _NO_ROOM and name == 'identified':
                    profile = profile.scaled(0.7)
                continue
            times, speeds = list(turned.times), list(turned.speeds)
            self._note(
                'trial', axis=self.axis, model=name, start=control.start, times=times, speeds=speeds
            )
            self.missing.pop(0)
            self.skip_reason, failures = _NO_TIME, 0

    def _needs(self, profile: Profile, model: AxisModel) -> tuple[float, float]:
        """Return the metres of the profile's way out, and of a stop from its peak."""
        stopping = self._motion.geofence.stopping[self.axis]
        stop = stopping.distance(profile.peak, profile.peak / model.steady_gain)
        return _OVERSHOOT * profile.travel, stop

    def _place(
        self, needs: tuple[float, float], find_room: Callable[[], Steps[None]], one_way: bool
    ) -> Steps[float]:
        """Go where the profile fits, if it does not here. Return the direction to set out in."""
        motion, axis, (travel, stop) = self._motion, self.axis, needs

        def direction() -> float:
            if one_way or axis == 'yaw':
                return 1.0
            return -math.copysign(1, motion.geofence.outward(axis))

        def fits() -> bool:
            ahead, behind = (motion.geofence.room(axis, side * direction()) for side in (1, -1))
            return ahead >= travel + stop and (one_way or behind >= stop)

        if fits():
            return direction()
        if not one_way:
            yield from motion.go_back(may_reverse=True, axis=axis, until=fits)
        if not fits():
            yield from find_room()
        if not fits():
            yield from motion.go_back(may_reverse=not one_way, axis=axis, until=fits)
        yield from motion.slow_down(_SETTLING)
        return direction()

    def _pass(self, control: FeedforwardPI, gain: float, one_way: bool) -> Steps[str]:
        """Drive one pass. Return what broke it, if anything."""
        motion, lagging_sign = self._motion, 0.0
        state, index = motion.observed
        measured = commanded = noise = 0.0  # sums of speeds
        while motion.now < control.end:
            command = control.command(motion.now, state, index)
            if not motion.geofence.is_allowed(self.axis, command):
                return _NO_ROOM
            if not (yield from motion.send_unbroken(command)):
                return _GAPS
            if motion.is_contrary:  # were the profile to turn now, the guard would start afresh
                yield from motion.verify_response(math.copysign(1, motion.sent), abs(motion.sent))
                return _CONTRARY
            if motion.is_lagging and motion.sent:
                lagging_sign = math.copysign(1, motion.sent)
            measured += abs(state.velocity[index])
            commanded += gain * abs(motion.sent)
            noise += motion.noise
        # Feedback hides a gain that has grown, and a crawl hides a stall.
        if not noise / 2 < measured < GAIN_BOUND * (commanded + noise):
            lagging_sign = lagging_sign or 1.0
        # The profile may turn before the guards can tell a poor model from a robot that is stuck.
        if not lagging_sign or (yield from motion.verify_response(lagging_sign)):
            return ''
        verified = not one_way and (yield from motion.verify_response(-lagging_sign))
        return '' if verified else _NO_ROOM


def _nominal(settings: Settings) -> AxisModel:
    if settings.nominal_gain is None or settings.nominal_drag is None:
        return _IDENTITY_MODEL
    return AxisModel.from_gain_drag(settings.nominal_gain, settings.nominal_drag, settings.dt)
