"""Robots start and stop no worse after an export. Run with -rP to see the figures."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pytest
from consumers import TICK, Plant, diff_drive, dwb, mppi, mppi_two_steps, smoother, start_and_stop
from exports import axis, export, flat, merge, robot
from robots import script

import sysid_ros
from sysid_ros.export.distros import DISTROS

PLANTS = {
    'quick': Plant(1.0, 0.05, 0.02, top=0.45, accel=2.0, brake=2.0),
    'sluggish': Plant(0.9, 0.6, 0.2, accel=0.5, brake=0.8),
    'dead-band': Plant(deadband=0.06, accel=0.5, brake=0.8),
    'weak brakes': Plant(lag=0.2, accel=1.0, brake=0.5, torque=True),
    'over-eager': Plant(1.08, top=0.3, accel=0.6, brake=0.6),
}
SMOOTHER = 'velocity_smoother:\n  ros__parameters:\n    smoothing_frequency: 20.0\n'
CLOSED = SMOOTHER + '    feedback: CLOSED_LOOP\n'
PLUGIN = 'controller_server:\n  ros__parameters:\n    FollowPath:\n      plugin: '
MPPI = PLUGIN + 'nav2_mppi_controller::MPPIController\n'
OPEN_MPPI = MPPI + '      open_loop: true\n'
DWB = (
    PLUGIN
    + """dwb_core::DWBLocalPlanner
      max_vel_x: 0.5
      min_vel_x: -0.5
      max_vel_theta: 1.0
      acc_lim_x: 2.5
      decel_lim_x: -2.5
      acc_lim_theta: 3.2
      decel_lim_theta: -3.2
"""
)
WINDOW = DWB + '      trajectory_generator_name: dwb_plugins::LimitedAccelGenerator\n'
DRIVE = 'base:\n  ros__parameters:\n    wheel_separation: 0.4\n'
RAMPED = DRIVE + ''.join(
    f'    {name}.has_acceleration_limits: true\n    {name}.max_acceleration: 3.0\n'
    for name in ('linear.x', 'angular.z')
)
# The user's file, whether it is given to --merge, and the chains that may read it.
SETUPS = {
    'MPPI and smoother': (MPPI + SMOOTHER, True, [[mppi], [mppi_two_steps], [mppi, smoother]]),
    'closed-loop smoother': (CLOSED, True, [[smoother]]),
    'DWB with a short window': (WINDOW, True, [[dwb]]),
    'diff_drive': (RAMPED, True, [[diff_drive], [mppi, smoother, diff_drive]]),
    'smoother': (SMOOTHER, True, [[smoother]]),
    'open-loop MPPI': (OPEN_MPPI + CLOSED, True, [[mppi], [mppi, smoother]]),
    'DWB': (DWB + SMOOTHER, True, [[dwb], [dwb, smoother]]),
    'unlimited diff_drive': (DRIVE, True, [[diff_drive]]),
    'Nav2, unseen': (MPPI + SMOOTHER, False, [[mppi], [smoother], [mppi, smoother]]),
    'closed-loop Nav2, unseen': (WINDOW + CLOSED, False, [[dwb], [smoother]]),
    'diff_drive, unseen': (DRIVE, False, [[diff_drive]]),
}


def calibration_of(plant, names):
    """The plant's true values on the named axes, each with an interval of 1 %."""
    kind = 'limit' if plant.torque else 'ramp'
    effects = {'deadband': plant.deadband, 'speed_limit': plant.top}
    effects |= {f'accel_{kind}': plant.accel, f'brake_{kind}': plant.brake}
    effects = {name: value for name, value in effects.items() if 0 < value < math.inf}
    one = axis(plant.gain, plant.lag, plant.delay, **effects)
    return robot(**dict.fromkeys(names, one))


def compare(folder, plant, calibration, setup, distro, *words):
    """Return the runs in which the robot moved, before and after, and the keys that changed."""
    text, merging, chains = SETUPS[setup]
    target = 'ros2_control' if 'diff_drive' in setup else 'nav2'
    (folder / 'mine.yaml').write_text(text)
    before = flat(folder / 'mine.yaml')
    if merging:
        after = flat(merge(folder, calibration, target, distro, text, *words))
    else:
        after = before | flat(export(folder, calibration, target, f'--distro={distro}', *words))
    goals = [(goal, False) for goal in (0.1, 0.4, 0.8, -0.3)]
    goals += [(goal, True) for goal in (0.9, -0.3) if 'yaw' in calibration.axes]
    pairs = [
        [start_and_stop(plant, chain, values, distro, *goal) for values in (before, after)]
        for chain in chains
        for goal in goals
    ]
    changed = {key for key in after.keys() - {'created'} if after[key] != before.get(key)}
    return [(old, new) for old, new in pairs if old[0] > 0.005], changed


def assert_no_worse(pairs):
    for (speed, start, stop), (new_speed, new_start, new_stop) in pairs:
        assert new_stop <= stop + 0.001, 'a stop is longer'
        assert new_speed >= 0.95 * speed, 'it no longer gets up to speed'
        assert new_start <= 1.05 * start + TICK, 'a start is slower'


def cases():
    flag = ['--lower-braking']
    for name, setup in itertools.product(PLANTS, SETUPS):
        if name != 'over-eager' and setup in list(SETUPS)[:2]:
            marks = () if name == 'sluggish' else pytest.mark.slow
            yield pytest.param(
                name, setup, 'lyrical', ['x'], flag, id=f'{name}-{setup}', marks=marks
            )
        if name == 'weak brakes' and setup in list(SETUPS)[2:4]:
            yield pytest.param(name, setup, 'humble', ['x'], flag, id=f'{name}-{setup}')
        for distro, words in itertools.product(DISTROS, ([], flag)):
            case, label = (name, setup, distro, ['x', 'yaw'], words), (name, setup, distro, *words)
            yield pytest.param(*case, id='-'.join(label), marks=pytest.mark.slow)


@pytest.mark.parametrize(('name', 'setup', 'distro', 'names', 'words'), list(cases()))
def test_no_stop_is_longer_and_every_robot_still_starts(
    tmp_path, name, setup, distro, names, words
):
    plant = PLANTS[name]
    pairs, _ = compare(tmp_path, plant, calibration_of(plant, names), setup, distro, *words)
    assert pairs
    assert_no_worse(pairs)


def test_a_limit_that_does_no_harm_is_still_written(tmp_path):
    plant = PLANTS['sluggish']
    for setup, expected in (
        ('smoother', {'max_accel', 'max_decel'}),
        ('open-loop MPPI', {'FollowPath.ax_max', 'FollowPath.ax_min'}),
        ('DWB', {'FollowPath.acc_lim_x', 'FollowPath.decel_lim_x'}),
        ('diff_drive', {'linear.x.max_acceleration', 'linear.x.max_deceleration'}),
    ):
        calibration = calibration_of(plant, ['x'])
        pairs, changed = compare(tmp_path, plant, calibration, setup, 'jazzy', '--lower-braking')
        assert changed >= expected
        assert_no_worse(pairs)


@pytest.mark.parametrize(
    ('text', 'distro', 'switch'),
    [
        (CLOSED, 'humble', 'feedback: "OPEN_LOOP"'),
        (SMOOTHER + '    scale_velocities: true\n', 'humble', 'scale_velocities: false'),
        (MPPI, 'lyrical', 'FollowPath.open_loop: true'),
        (WINDOW, 'jazzy', 'FollowPath.trajectory_generator_name: "dwb_plugins::Standard'),
        (OPEN_MPPI, 'kilted', None),
    ],
    ids=['feedback', 'scale_velocities', 'open_loop', 'generator', 'none on kilted'],
)
def test_a_refusal_names_the_switch_that_would_make_it_safe(tmp_path, capsys, text, distro, switch):
    calibration = robot(x=axis(accel_ramp=0.5, brake_ramp=0.8))
    after = flat(merge(tmp_path, calibration, 'nav2', distro, text, '--lower-braking', '--explain'))
    assert {k: v for k, v in after.items() if 'delay' not in k} == flat(tmp_path / 'mine.yaml')
    note = next(line for line in capsys.readouterr().err.splitlines() if '0.5101, but' in line)
    assert f'With {switch}' in note if switch else 'With' not in note


def test_mppis_braking_limit_is_kept_where_it_would_hold_back_the_first_step(tmp_path):
    plant = Plant(0.85, 0.23, deadband=0.06, accel=1.5, brake=0.8)
    words = ('open-loop MPPI', 'jazzy', '--lower-braking')
    pairs, changed = compare(tmp_path, plant, calibration_of(plant, ['x']), *words)
    assert changed & {'FollowPath.ax_max', 'FollowPath.ax_min'} == {'FollowPath.ax_max'}
    assert_no_worse(pairs)


def fitted(plant, rng):
    commands = np.repeat(script(rng, 0.6), 2)
    velocities = np.array(plant.run(lambda past: commands[len(past) - 1], len(commands))[:-1])
    times, noise = np.arange(len(commands)) * TICK, rng.normal(0, 0.005, len(commands))
    return sysid_ros.fit(
        sysid_ros.Log.from_arrays(times[::2], commands[::2], (velocities + noise)[::2])
    )


@pytest.mark.slow
def test_random_robots_are_no_worse_for_what_was_fitted_to_them(tmp_path, capsys):
    pairs, written = [], 0
    for seed in range(40):
        rng = np.random.default_rng(seed)
        accel, brake = rng.uniform(0.3, 2.0, 2)
        plant = Plant(rng.uniform(0.8, 1.1), rng.uniform(0.05, 0.6), rng.integers(25) * TICK)
        plant = replace(plant, accel=accel, brake=brake, torque=rng.random() < 0.5)
        plant = replace(plant, deadband=rng.choice([0, 0.06]), top=rng.choice([0.35, math.inf]))
        calibration, folder = fitted(plant, rng), tmp_path / str(seed)
        folder.mkdir()
        for setup in SETUPS:
            words = (setup, DISTROS[seed % 4], '--lower-braking')
            found, changed = compare(folder, plant, calibration, *words)
            pairs += found
            written += len(changed)
    stops = np.array([new[2] - old[2] for old, new in pairs])
    starts = np.array([new[1] / old[1] for old, new in pairs])
    speeds = np.array([new[0] / old[0] for old, new in pairs])
    capsys.readouterr()
    print(
        f'\n{len(pairs)} runs, {written} keys written. Worst stop {1000 * stops.max():+.1f} mm '
        f'({(stops > 0.001).sum()} over 1 mm), start {starts.max() - 1:+.1%}, speed '
        f'{speeds.min() - 1:+.1%} ({(speeds < 0.01).sum()} no longer start).'
    )
    assert_no_worse(pairs)
