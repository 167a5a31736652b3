"""Tunes Nav2's Regulated Pure Pursuit, rotation shim, spin and MPPI dead-band critic.

Each `_Tuning` method restates how that plugin turns its parameters into a command, in every release
from Humble to Lyrical. The simulation has a perfect pose, no obstacles and no velocity smoother.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import product
from typing import Any, cast

from sysid_ros.control.eligibility import refusal
from sysid_ros.control.manoeuvres import Performance, follow_bends, move_to_goal
from sysid_ros.control.model_robot import ModelRobot
from sysid_ros.control.tuning import Tuner, Values
from sysid_ros.export.controllers import NodeFamily
from sysid_ros.export.distros import is_at_least
from sysid_ros.export.rules import ParameterEdits, ParameterKind, is_array
from sysid_ros.export.text import is_number, to_yaml
from sysid_ros.motion.calibration import Calibration
from sysid_ros.motion.stopping import longest_stopping_distance

_SHORTEST = 0.3  # m of lookahead; below it, the noise of a real pose steers the robot
_PAST_TOLERANCE = 1.2
_FARTHEST = 0.5  # m of path error, beyond which the speed is lowered
_COSTMAP = 1.5  # m from the robot to the edge of nav2_bringup's local costmap
_SPIN_OVERSHOOT = 0.25  # rad; the spin has no tolerance of its own, so this is the goal's default
_TURN_TIME = 8.0  # s; Nav2's defaults give up on a spin, or a robot that stays in place, after 10
_SHARES = (1.0, 0.7, 0.5, 0.35, 0.2)  # of a present limit
_PAST_DEADBAND = 1.3
_CREEP = {'x': 0.05, 'yaw': 0.1}  # m/s and rad/s; a planner that ends slower takes too long
_NO_DEADBAND = 'It withholds small speeds that the compensator can deliver.'
_CRITIC = 'VelocityDeadbandCritic'


class _NotANumber(Exception):
    """A parameter that a simulation needs is not a plain number above zero."""


def family(compensated: bool) -> NodeFamily:
    """Return the nodes that are tuned. Only a user's file has values to start from."""

    def propose(calibration: Calibration, distro: str, node: str, edits: ParameterEdits) -> bool:
        tuning = _Tuning(calibration, distro, edits, compensated)
        jobs = list(tuning.jobs(node))
        for job in jobs if edits.simulate else ():
            try:
                job()
            except _NotANumber as key:
                edits.notes.append(f'What depends on {key} is not tuned, as that is not a number.')
        return bool(jobs)

    return NodeFamily((), 'Regulated Pure Pursuit, a rotation shim or a behavior_server', propose)


def tune_lookahead(
    calibration: Calibration, distro: str, node: Mapping[str, Any]
) -> tuple[Mapping[str, Any], str]:
    """Return a node's better values for pure pursuit on a path, and what is predicted of them."""
    edits = ParameterEdits(node, lower_braking=False)
    tuning = _Tuning(calibration, distro, edits, compensated=False)
    for prefix in plugin_prefixes(node, 'RegulatedPurePursuitController'):
        with suppress(_NotANumber):
            if can_tune(calibration):
                tuning.lookahead(prefix)
    return edits.values, tuning.prediction


def can_tune(calibration: Calibration) -> bool:
    """Tell whether a calibration has models of x and yaw that can be relied on."""
    return {'x', 'yaw'} <= calibration.axes.keys() and not refusal(calibration, simulated=True)


def plugin_prefixes(current: Mapping[str, Any], kind: str) -> list[str]:
    """Return the prefixes of a kind of controller's parameters, also behind a rotation shim."""
    prefixes = (
        key.rpartition('.')[0] + '.'
        for key, value in current.items()
        if key.endswith(('.plugin', '.primary_controller')) and str(value).endswith(kind)
    )
    return list(dict.fromkeys(prefixes))


class _Tuning:
    """The tuning of one node."""

    def __init__(
        self, calibration: Calibration, distro: str, edits: ParameterEdits, compensated: bool
    ) -> None:
        self._calibration, self._distro, self._edits = calibration, distro, edits
        self._compensated, self._current = compensated, edits.current or {}
        self.prediction = ''  # of the latest change

    def jobs(self, node: str) -> Iterator[Callable[[], None]]:
        """Yield a function for each thing that this node has to tune."""
        current = self._current
        shims = plugin_prefixes(current, 'RotationShimController')
        for prefix in plugin_prefixes(current, 'RegulatedPurePursuitController'):
            yield partial(self.lookahead, prefix)
            yield partial(self._approach, prefix)
            if prefix not in shims and current.get(f'{prefix}use_rotate_to_heading') is not False:
                yield partial(self._rotation, prefix, is_shim=False)
        for prefix in shims:
            yield partial(self._rotation, prefix, is_shim=True)
        for prefix in plugin_prefixes(current, 'MPPIController'):
            yield partial(self._critic, prefix)
        samplers = [
            *plugin_prefixes(current, 'MPPIController'),
            *plugin_prefixes(current, 'DWBLocalPlanner'),
        ]
        for prefix in samplers:
            yield partial(self._sampler, prefix)
        if self._compensated and (node.endswith('/velocity_smoother') or 'max_decel' in current):
            yield self._smoother
        marks = {'behavior_plugins', 'rotational_acc_lim', 'max_rotational_vel'}
        if node.endswith('/behavior_server') or marks & current.keys():
            yield self._spin

    def lookahead(self, prefix: str) -> None:
        """Tune the lookahead of pure pursuit, and if need be its speed."""
        defaults = {'lookahead_dist': 0.6}
        if self._current.get(f'{prefix}use_fixed_curvature_lookahead') is True:
            defaults = {'curvature_lookahead_dist': 0.6}
        elif self._current.get(f'{prefix}use_velocity_scaled_lookahead_dist') is True:
            defaults = {'min_lookahead_dist': 0.3, 'max_lookahead_dist': 0.9, 'lookahead_time': 1.5}
        lengths, (key, speed) = self._read(prefix, defaults), self._speed(prefix)
        present, period = {key: speed, **lengths}, self._period()
        gain = 1.0 if self._compensated else self._calibration.axes['x'].steady_gain.value

        def distance(values: Values, measured: float) -> float:
            _, least, most, seconds = [*values.values(), math.inf, 0.0][:4]
            return max(least, min(measured * seconds, most))

        def manoeuvre(values: Values, robot: ModelRobot) -> Performance:
            return follow_bends(robot, values[key], partial(distance, values), period)

        def scaled(slower: float, scale: float) -> Values:
            factors = {key: slower} | dict.fromkeys(lengths, scale)
            return {k: v if factors[k] == 1 else _short(v * factors[k]) for k, v in present.items()}

        # The controller looks for collisions only as far as its lookahead.
        stop = longest_stopping_distance(self._calibration.axes['x'], gain * speed)
        now = distance(present, gain * speed)
        # Before Lyrical, it takes a lookahead point within the goal's tolerance for the goal.
        least = _PAST_TOLERANCE * self._tolerance('xy', max) / max(distance(present, 0.0), 1e-3)
        bounds = min(max(max(_SHORTEST, stop) / now, least), 1.0), max(_COSTMAP / now, 1.0)
        tuner = Tuner(self._calibration, manoeuvre, self._compensated)
        tried = (tuner.best_scale(partial(scaled, share), *bounds) for share in _SHARES)
        best = next((one for one in tried if tuner.predict(one)[:2] < (False, _FARTHEST)), present)
        self._edits.top_speeds.append(gain * best[key])
        self._offer('Path error', 'm', 'does not settle', tuner, present, best)
        if tuner.predict(best)[:2] > (False, _FARTHEST / 2):
            remedy = 'Lower its speed' if self._compensated else 'Run `sysid compensate`'
            self._edits.warnings.append(f'No lookahead keeps it near its path. {remedy}.')

    def _approach(self, prefix: str) -> None:
        speed, period, tolerance = self._speed(prefix)[1], self._period(), self._tolerance('xy')
        defaults = {'approach_velocity_scaling_dist': 0.6, 'min_approach_linear_velocity': 0.05}
        present = self._read(prefix, defaults)

        def manoeuvre(values: Values, robot: ModelRobot) -> Performance:
            length, least = values.values()

            def law(left: float, _: float) -> float:
                return min(max(speed * left / length, least), speed)

            return move_to_goal(robot, 0, law, _COSTMAP + 2 * speed, tolerance, period)

        length, least = present.values()
        lengths = [length, *(one for one in (0.6, 0.8, 1.0, 1.2, 1.4) if one > length)]
        others = product(lengths, self._floors('x', least, speed))
        self._tune('Distance from the goal', 'm', manoeuvre, present, others, tolerance, 'xy')

    def _rotation(self, prefix: str, *, is_shim: bool) -> None:
        defaults = {'rotate_to_heading_angular_vel': 1.8}
        present, period = self._read(prefix, defaults), self._period()
        (accel,) = self._read(prefix, {'max_angular_accel': 3.2}).values()
        is_humble, tolerance = not is_at_least('jazzy', self._distro), self._tolerance('yaw')
        to_goal = not is_shim or self._current.get(f'{prefix}rotate_to_goal_heading') is True
        if not to_goal:
            usual = {'angular_disengage_threshold': 0.785 if is_humble else 0.3925}
            (tolerance,) = self._read(prefix, usual).values()
        is_open = is_shim and self._current.get(f'{prefix}closed_loop') is False

        def manoeuvre(values: Values, robot: ModelRobot) -> Performance:
            (top,), sent = values.values(), 0.0

            def law(left: float, measured: float) -> float:
                nonlocal sent
                start = sent if is_open else measured
                sent = max(start - accel * period, min(top, start + accel * period))
                if not (is_shim and is_humble):
                    sent = min(sent, math.sqrt(2 * accel * left))
                return sent

            return move_to_goal(robot, 2, law, math.pi, tolerance, period)

        others = ([top * share] for top in present.values() for share in _SHARES)
        label = 'Heading error after a half turn'
        self._tune(label, 'rad', manoeuvre, present, others, tolerance, 'yaw' if to_goal else '')

    def _spin(self) -> None:
        defaults = {'max_rotational_vel': 1.0, 'min_rotational_vel': 0.4, 'rotational_acc_lim': 3.2}
        present, period = self._read('', defaults), self._period('cycle_frequency', 10.0)

        def manoeuvre(values: Values, robot: ModelRobot) -> Performance:
            top, least, accel = values.values()

            def law(left: float, _: float) -> float:
                return min(max(math.sqrt(2 * accel * left), least), top)

            return move_to_goal(robot, 2, law, math.pi / 2, 0.0, period)

        top, least, accel = present.values()
        others = product(
            [top], self._floors('yaw', least, top), [accel * share**2 for share in _SHARES]
        )
        label = 'Overshoot of a quarter spin'
        self._tune(label, 'rad', manoeuvre, present, others, _SPIN_OVERSHOOT, '')

    def _sampler(self, prefix: str) -> None:
        """Check MPPI's or DWB's goal tolerances against a stop from the least useful speed."""
        for name, kind, unit in (('x', 'xy', 'm'), ('yaw', 'yaw', 'rad')):
            axis, tolerance = self._calibration.axes[name], self._tolerance(kind)
            speed = max(_CREEP[name], self._least_moving(name) * axis.steady_gain.value)
            # The stop begins one tolerance before the goal.
            if 2 * tolerance < (stop := longest_stopping_distance(axis, speed)) < math.inf:
                self._edits.warnings.append(
                    f'{kind}_goal_tolerance, {tolerance:g} {unit}, is tighter than this robot can '
                    f'meet: a stop from only {speed:.2g} {unit}/s takes {stop:.2g} {unit}.'
                )
        if self._compensated:
            key = 'max_vel_x' if f'{prefix}max_vel_x' in self._current else 'vx_max'
            self._edits.top_speeds += self._read(prefix, {key: 0.5}).values()
            if _CRITIC in (self._current.get(f'{prefix}critics') or ()):
                self._edits.warnings.append(f'Take {_CRITIC} out of its critics. {_NO_DEADBAND}')

    def _smoother(self) -> None:
        """Take a smoother's top speed, which behind the compensator is the true one."""
        if is_array(tops := self._edits.now('max_velocity', [0.5, 0.0, 2.5])):
            self._edits.top_speeds.append(float(tops[0]))
        if is_array(deadbands := self._edits.now('deadband_velocity', None)) and any(deadbands):
            self._edits.warnings.append(f'Set deadband_velocity to zeros. {_NO_DEADBAND}')

    def _critic(self, prefix: str) -> None:
        """MPPI is taken to cover what is left of the way within its horizon, and so to creep."""
        axes, critics = self._calibration.axes, self._current.get(f'{prefix}critics')
        key = f'{prefix}{_CRITIC}.deadband_velocities'
        before = self._current.get(key, [0.0] * 3) if _CRITIC in (critics or ()) else [0.0] * 3
        is_plain = isinstance(before, list) and len(before) == 3 and all(map(is_number, before))
        if self._compensated or not (is_plain and isinstance(critics, list) and critics):
            return
        plan = {'time_steps': 56.0, 'model_dt': 0.05}
        horizon, after = math.prod(self._read(prefix, plan).values()), [*map(float, before)]
        for name, index, kind, unit in (('x', 0, 'xy', 'm'), ('yaw', 2, 'yaw', 'rad')):
            if not axes[name].deadband:
                continue
            tolerance, period = self._tolerance(kind), self._period()

            def manoeuvre(
                values: Values, robot: ModelRobot, at: int = index, within: float = tolerance
            ) -> Performance:
                def law(left: float, _: float) -> float:
                    return max(left / horizon, values[key])

                return move_to_goal(robot, at, law, within + 1.0, within, period)  # noqa: B023

            tuner, present = Tuner(self._calibration, manoeuvre, False), {key: after[index]}
            best = tuner.quickest_within(present, [{key: self._least_moving(name)}], tolerance)
            label = f'Distance from the goal on {name}'
            self._report(label, unit, 'stops short', tuner, present, best)
            after[index] = best[key]
        if after != before:
            self._set({key: after, f'{prefix}critics': [*dict.fromkeys([*critics, _CRITIC])]})

    def _tune(
        self,
        label: str,
        unit: str,
        manoeuvre: Callable[[Values, ModelRobot], Performance],
        present: Values,
        others: Iterator[Any],
        allowed: float,
        tolerance: str,
    ) -> None:
        """Offer the quickest values that end within `allowed`, and say so if there are none."""
        tuner = Tuner(self._calibration, manoeuvre, self._compensated)
        tried = (
            {k: v if v == present[k] else _short(v) for k, v in zip(present, one, strict=True)}
            for one in others
        )
        best = tuner.quickest_within(
            present, tried, allowed, _TURN_TIME if unit == 'rad' else math.inf
        )
        self._offer(label, unit, 'stops short', tuner, present, best)
        if (found := tuner.predict(best)).has_failed:
            self._edits.warnings.append(
                "Its commands are too small to pass the robot's dead-band. Raise the "
                'acceleration or the least speed, or run the compensator.'
            )
        elif tolerance and found.error > allowed:
            self._edits.warnings.append(
                f'{tolerance}_goal_tolerance, {allowed:g} {unit}, is tighter than this robot can '
                f'meet in good time: it comes to rest {found.error:.2g} {unit} from its goal.'
            )

    def _offer(
        self, label: str, unit: str, failure: str, tuner: Tuner, present: Values, best: Values
    ) -> None:
        self._report(label, unit, failure, tuner, present, best)
        self._set({key: value for key, value in best.items() if value != present[key]})

    def _report(
        self, label: str, unit: str, failure: str, tuner: Tuner, present: Values, best: Values
    ) -> None:
        def shown(values: Values, compensated: bool | None = None) -> str:
            found = tuner.predict(values, compensated)
            how = f'and it {failure}' if found.has_failed else f'in {found.seconds:.1f} s'
            return (
                f'{found.error:.3f} {unit} {how}'
                if found.error < math.inf
                else 'it leaves the path'
            )

        other = 'without' if self._compensated else 'with'
        aside = f'. Unchanged and {other} the compensator: {shown(present, not self._compensated)}.'
        if changed := [key for key in best if best[key] != present[key]]:
            old = ', '.join(f'{k.rpartition(".")[2]} was {to_yaml(present[k])}' for k in changed)
            self.prediction = f'{label}, predicted: before, {shown(present)}; after, {shown(best)}'
            self._edits.warnings.append(f'{self.prediction} ({old}){aside}')
        else:
            lines = self._edits.warnings if tuner.predict(best).has_failed else self._edits.notes
            lines.append(f'{label}, predicted: {shown(present)}, which no change improves{aside}')

    def _set(self, values: Mapping[str, Any]) -> None:
        self._edits.values |= values
        self._edits.kinds |= dict.fromkeys(values, ParameterKind.TUNED)

    def _read(self, prefix: str, defaults: Values) -> Values:
        values = {prefix + key: self._edits.now(prefix + key, v) for key, v in defaults.items()}
        for key, value in values.items():
            if not (
                is_number(value) and 0 <= value < 1e3 and (value >= 1e-3 or '.min_' in f'.{key}')
            ):
                raise _NotANumber(key)
        return {key: float(value) for key, value in values.items()}

    def _speed(self, prefix: str) -> tuple[str, float]:
        """Return the key of the pure pursuit's speed, and its value after any change."""
        is_renamed = is_at_least('lyrical', self._distro)
        is_renamed &= f'{prefix}desired_linear_vel' not in self._current
        key = 'max_linear_vel' if is_renamed else 'desired_linear_vel'
        values = {**self._read(prefix, {key: 0.5}), **self._edits.values}
        return prefix + key, cast(float, values[prefix + key])

    def _period(self, key: str = 'controller_frequency', default: float = 20.0) -> float:
        return max(1 / self._read('', {key: default})[key], 0.02)

    def _tolerance(self, kind: str, choose: Callable[..., float] = min) -> float:
        """Return the tightest of the goal checkers' tolerances, or with `max` the widest."""
        keys = [key for key in self._current if key.endswith(f'.{kind}_goal_tolerance')]
        return choose(self._read('', dict.fromkeys(keys, 0.25)).values(), default=0.25)

    def _least_moving(self, name: str) -> float:
        deadband = self._calibration.axes[name].deadband
        is_there = deadband and not self._compensated
        return _short(_PAST_DEADBAND * deadband.value) if deadband and is_there else 0.0

    def _floors(self, name: str, present: float, top: float) -> set[float]:
        """Return values to try for a least speed: lower ones, but none within the dead-band."""
        least = min(self._least_moving(name), top)
        return {present, *(max(present * share, least) for share in _SHARES[::2])}


def _short(value: float) -> float:
    return float(f'{value:.2g}')
