"""The text that tells the user what a run will do, before it starts."""

from collections.abc import Mapping

from sysid_ros.bases import UNITS
from sysid_ros.control.profile import PEAK
from sysid_ros.experiment.closed_loop import SHORTEST_RUN, closed_loop_time
from sysid_ros.experiment.forecast import PrecisionForecast
from sysid_ros.experiment.path_trial import TRIAL_TIME
from sysid_ros.experiment.script import script_for
from sysid_ros.experiment.sequencer import tape_distance
from sysid_ros.messages import IMU, LASER_SCAN
from sysid_ros.motion.checks.precision_target import duration_advice, percent
from sysid_ros.settings import Settings
from sysid_ros.text import join_words

_MARGIN = 1.25  # on the predicted time, since runs differ


def describe(
    settings: Settings,
    expected: PrecisionForecast | None = None,
    sensors: Mapping[str, str] | None = None,
) -> list[str]:
    """Return the plan: speeds, space and time, and the precision that is expected.

    `sensors` has the type of each sensor topic that is recorded.
    """
    speeds = ', '.join(
        f'{axis} up to {settings.limit(axis):g} {UNITS[axis]}' for axis in settings.axes
    )
    lines = [
        f'Plan: {speeds}, starting gently; within {settings.radius:g} m of the start; '
        f'for {settings.duration:g} s at most.'
    ]
    if settings.tape:
        return [*lines, *_tape(settings), _surroundings(settings)]
    if settings.precision:
        lines.append(
            f'It ends early, with a validation, once steady gain and response time are known to '
            f'{percent(settings.precision)}.'
        )
    if script_for(settings).drives_arcs(settings.axes):
        lines.append('It also drives arcs, with x and yaw together.')
    lines += _other_moves(settings)
    if settings.closed_loop:
        lines.append(_closed_loop(settings))
    if settings.trial:
        lines.append(
            f'Then it follows a figure of eight twice, with and without compensation, for up to '
            f'{TRIAL_TIME:g} s more.'
        )
    if expected:
        lines += _expectation(settings, expected)
    if sensors is not None:
        lines += [_recorded(settings, sensors), *_unguarded(settings, sensors)]
    return [*lines, _surroundings(settings)]


def _surroundings(settings: Settings) -> str:
    if settings.robot == 'floor':
        return (
            f"Keep a circle of {settings.radius:g} m plus the robot's own size clear, with no "
            'stairs or edges near. Ctrl-C stops the robot.'
        )
    return (
        f'This robot is simulated, under /{settings.namespace}. '
        'To calibrate a real one, add robot:=floor.'
    )


def _tape(settings: Settings) -> list[str]:
    return [
        f'It drives up to {tape_distance(settings):.2g} m straight ahead, and spins once. A larger '
        'radius gives a longer straight, and a more precise result.',
        'Before it starts, mark the floor beside each of the two wheels, level with the axle.',
    ]


def _recorded(settings: Settings, sensors: Mapping[str, str]) -> str:
    reference = settings.topics().get('reference_topic')
    topics = list(dict.fromkeys(filter(None, (*sensors, reference))))
    text = f'It also records {join_words(topics, "and")}. ' if topics else ''
    if reference or (settings.odometry and {LASER_SCAN.name, IMU.name} & set(sensors.values())):
        return text.strip()
    cause = 'No lidar or IMU was found' if settings.odometry else 'odometry is false'
    remedy = '' if settings.is_car else ' tape:=true does that by tape measure.'
    return f'{text}{cause}, so wheel sizes will not be checked.{remedy}'


def _unguarded(settings: Settings, sensors: Mapping[str, str]) -> list[str]:
    scans = [topic for topic, kind in sensors.items() if kind == LASER_SCAN.name]
    if not scans or settings.footprint_radius or settings.robot != 'floor':
        return []
    also = '' if settings.scan_topic else f' and scan_topic:={scans[0]}'
    return [f'The scan does not stop the robot. To make it do so, set footprint_radius{also}.']


def _expectation(settings: Settings, expected: PrecisionForecast) -> list[str]:
    lines = []
    for axes, one in expected.axes.items():
        model, plant = one.plant.model, one.plant
        gain, time = (
            f'to {percent(width)}' if width < 1 else 'not determined' for width in one.half_widths
        )
        sizes = {'sensor': plant.sensor, 'process': plant.process}
        noise = ' and '.join(
            f'{kind} noise {size:.2g}'
            for kind, size in sizes.items()
            if size > max(sizes.values()) / 8
        )
        lines.append(
            f'Expected on {" and ".join(axes)}: steady gain {gain}, response time {time}. That is '
            f'for {one.model_source} (steady gain {model.steady_gain:.2g}, response '
            f'{model.response_time:.2g} s), with {noise} {UNITS[axes[0]]} {one.noise_source}.'
        )
    if any(one.is_cramped for one in expected.axes.values()):
        lines.append('Finding room will take some of the time, so expect up to twice those widths.')
    if settings.precision and expected.seconds <= settings.duration:
        lines.append(f'The run should take about {expected.seconds:.0f} s.')
    elif settings.precision and all(
        max(one.half_widths) <= settings.precision for one in expected.axes.values()
    ):
        lines.append(
            f'The run should use its whole duration to reach {percent(settings.precision)}.'
        )
    elif settings.precision:
        lines.append(
            f'The duration looks too short for {percent(settings.precision)}. '
            f'{duration_advice(_MARGIN * expected.seconds)}'
        )
    return lines


def _closed_loop(settings: Settings) -> str:
    if not (seconds := closed_loop_time(settings)):
        return f'The closed loop is left out: it needs a duration of {SHORTEST_RUN:g} s or more.'
    axis = settings.axes[0]
    return (
        f'In the last {seconds:.0f} s, a controller follows a speed profile on {axis}, of '
        f'{PEAK * settings.limit(axis):.3g} {UNITS[axis]} at most: on the identified model, then '
        'on the nominal one.'
    )


def _other_moves(settings: Settings) -> list[str]:
    """Describe the moves with which the run finds room, on axes that it does not identify."""
    axes, lines = settings.axes, []
    if settings.is_car:
        unknown = ' That is assumed: give wheelbase, or the steering gain is not measured.'
        return [
            'It is a car: it steers only while it rolls, and reverses to stay in its radius. Its '
            f'wheelbase is {settings.driver_wheelbase:g} m.{"" if settings.wheelbase else unknown}'
        ]
    turn = f'turns round on the spot instead, with yaw up to {settings.max_turn_rate:g} rad/s.'
    if settings.forward_only:
        lines.append(f'It will not reverse: it {turn}')
    elif 'x' in axes and 'yaw' not in axes:
        lines.append(f'If the base refuses to reverse, it {turn}')
    if 'x' not in axes and ('yaw' in axes or settings.forward_only):
        lines.append(
            f'If it strays from the start, it drives back, with x up to {settings.max_speed:g} m/s.'
        )
    return lines
