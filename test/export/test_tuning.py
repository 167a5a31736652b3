"""Nav2's tuning, judged on robots written apart from the models, and the feedforward export."""

import math
import re

import numpy as np
import pytest
from exports import axis, export, flat, merge, parameters, robot
from following import Drive, Robot, follow, sluggish, weaving

from sysid_ros import Compensator

RPP = 'nav2_regulated_pure_pursuit_controller::RegulatedPurePursuitController'
SLUGGISH = robot(x=axis(0.8, 0.35, 0.15), yaw=axis(0.6, 0.45, 0.15, sent=(-2.5, 2.5)))
QUICK = robot(x=axis(1, 0.05, 0.03), yaw=axis(1, 0.05, 0.03, sent=(-2.5, 2.5)))
STICKY = robot(x=axis(1, 0.2, 0.05, deadband=0.12), yaw=axis(1, 0.2, 0.05, deadband=0.1))


def controller(plugin=RPP, tolerance=0.25, **values):
    values = {f'FollowPath.{key}': value for key, value in {'plugin': plugin, **values}.items()}
    return parameters('controller_server', **values, **{'goal.xy_goal_tolerance': tolerance})


def tuned(tmp_path, calibration, text, *words, distro='jazzy'):
    found = flat(merge(tmp_path, calibration, 'nav2', distro, text, *words))
    return {key.rpartition('FollowPath.')[2]: value for key, value in found.items()}


def travel(base, index, law, goal, tolerance, period=0.05):
    """Return how far past its goal a robot comes to rest."""
    for _ in range(round(30 / period)):
        left = goal - (base.heading if index else base.x)
        tolerance = math.inf if left <= tolerance else tolerance
        command = law(left, base.velocity[index]) if left > tolerance else 0.0
        base.command((0.0, 0.0, command) if index else (command, 0.0, 0.0))
        base.advance(base.time + period)
    return -left


@pytest.mark.parametrize('compensated', [False, True])
def test_a_lookahead_that_weaves_is_lengthened(tmp_path, capsys, compensated):
    text = controller(desired_linear_vel=0.4, lookahead_dist=0.17)
    found = tuned(tmp_path, SLUGGISH, text, *['--compensated'] * compensated)['lookahead_dist']
    errors = [
        follow(sluggish(), one, Compensator(SLUGGISH if compensated else None)).error
        for one in (0.17, found)
    ]
    assert errors[1] < errors[0] / 2
    err = capsys.readouterr().err
    before, after = re.search(r'Path error, predicted: before, (\S+) .* after, (\S+)', err).groups()
    assert float(after) < float(before)
    assert f'and {"without" if compensated else "with"} the compensator' in err
    assert ('scale commands' in err) != compensated
    assert not compensated or found < tuned(tmp_path, SLUGGISH, text)['lookahead_dist']


def test_values_that_do_well_are_left_alone(tmp_path, capsys):
    text = controller(lookahead_dist=0.3) + parameters('behavior_server', max_rotational_vel=1.0)
    assert merge(tmp_path, QUICK, 'nav2', 'jazzy', text, '--explain').read_text() == text
    assert capsys.readouterr().err.count('which no change improves') == 4


def test_a_scaled_lookahead_keeps_its_form_and_lyricals_speed_is_read(tmp_path):
    given = {
        'use_velocity_scaled_lookahead_dist': True,
        'lookahead_time': 0.4,
        'max_linear_vel': 0.8,
    }
    found = tuned(tmp_path, SLUGGISH, controller(**given), distro='lyrical')
    assert 'lookahead_dist' not in found
    assert found['lookahead_time'] / 0.4 == pytest.approx(
        found['min_lookahead_dist'] / 0.3, rel=0.1
    )
    assert found['min_lookahead_dist'] > 0.8


def test_where_no_lookahead_within_the_costmap_settles_the_speed_is_lowered(tmp_path):
    heavy = robot(x=axis(1, 0.5, 0.25), yaw=axis(1, 1.2, 0.25))
    found = tuned(tmp_path, heavy, controller(desired_linear_vel=1.0))
    speed, lookahead = found['desired_linear_vel'], found['lookahead_dist']
    assert (speed < 1, lookahead <= 1.5) == (True, True)
    early, late = weaving(Robot((Drive(1, 0.5), Drive(1, 1.2)), 0.25), speed, lookahead)
    assert late < early / 2


def test_an_approach_that_ends_in_the_dead_band_gets_a_higher_least_speed(tmp_path):
    least = tuned(tmp_path, STICKY, controller(tolerance=0.05))['min_approach_linear_velocity']
    ends = [
        travel(
            Robot((Drive(1, 0.2, 0.12), Drive()), 0.05),
            0,
            lambda left, _, v=v: min(max(left / 1.2, v), 0.5),
            2,
            0.05,
        )
        for v in (0.05, least)
    ]
    assert abs(ends[1]) < 0.05 < abs(ends[0])


def test_a_tolerance_that_cannot_be_met_is_named(tmp_path, capsys):
    tuned(tmp_path, STICKY, controller(tolerance=0.005))
    assert 'xy_goal_tolerance, 0.005 m, is tighter than' in capsys.readouterr().err


def test_a_spin_that_overshoots_brakes_sooner_and_still_ends_in_time(tmp_path, capsys):
    found = tuned(tmp_path, SLUGGISH, parameters('behavior_server', cycle_frequency=10.0))
    ends = [
        travel(
            sluggish(),
            2,
            lambda left, _, a=a, v=v: min(max(math.sqrt(2 * a * left), v), 1),
            1.57,
            0,
            0.1,
        )
        for a, v in (
            (3.2, 0.4),
            (found['rotational_acc_lim'], found.get('min_rotational_vel', 0.4)),
        )
    ]
    assert ends[1] < 0.25 < ends[0]
    assert float(re.search(r'after, \S+ rad in (\S+) s', capsys.readouterr().err)[1]) <= 8


@pytest.mark.parametrize('distro', ['humble', 'lyrical'])
def test_a_rotation_shim_that_turns_past_the_path_is_slowed(tmp_path, distro):
    heavy = robot(x=axis(), yaw=axis(1, 0.7, 0.2, sent=(-2, 2)))
    text = controller('nav2_rotation_shim_controller::RotationShimController', closed_loop=False)
    assert 0.3 < tuned(tmp_path, heavy, text, distro=distro)['rotate_to_heading_angular_vel'] < 1.8


@pytest.mark.parametrize('critics', ['["A", B]', '\n      - A\n      - B  # last'])
def test_mppi_gets_the_dead_band_critic_where_it_would_stop_short(tmp_path, critics):
    text = controller('nav2_mppi_controller::MPPIController', 0.1, critics=critics)
    found = tuned(tmp_path, STICKY, text)
    assert found['critics'] == ['A', 'B', 'VelocityDeadbandCritic']
    assert found['VelocityDeadbandCritic.deadband_velocities'][:2] == [0.16, 0.0]
    again = merge(tmp_path, STICKY, 'nav2', 'jazzy', text).read_text()
    assert merge(tmp_path, STICKY, 'nav2', 'jazzy', again).read_text() == again
    assert tuned(tmp_path, STICKY, text, '--compensated')['critics'] == ['A', 'B']
    assert tuned(tmp_path, QUICK, text)['critics'] == ['A', 'B']


@pytest.mark.parametrize(
    ('shape', 'warned'),
    [
        ({'points': '"[[0.3, 0.3], [0.3, -0.3], [0, 0]]"'}, True),
        ({'points': [0.3, 0.3, 0.3, -0.3, 0.0, 0.0]}, True),
        ({'type': 'circle', 'radius': 0.35}, True),
        ({'type': 'circle', 'radius': 0.5}, False),
        ({'points': '"[[0.3"'}, False),
    ],
)
def test_a_stop_zone_that_is_too_short_is_named(tmp_path, capsys, shape, warned):
    zone = {f'Stop.{key}': value for key, value in {'action_type': 'stop', **shape}.items()}
    text = parameters('velocity_smoother', smoothing_frequency=20.0)
    text += parameters('collision_monitor', **zone) + parameters('costmap', robot_radius=0.2)
    tuned(tmp_path, SLUGGISH, text)
    assert ('The stop zone "Stop" is tighter' in capsys.readouterr().err) == warned


def test_a_value_that_is_no_number_is_kept_and_what_cannot_be_compensated_is_refused(
    tmp_path, capsys
):
    found = tuned(tmp_path, SLUGGISH, controller(lookahead_dist='$(var ahead)'), '--explain')
    assert found['lookahead_dist'] == '$(var ahead)'
    assert 'FollowPath.lookahead_dist is not tuned' in capsys.readouterr().err
    merge(tmp_path, robot(x=axis()), 'nav2', 'jazzy', controller(), '--compensated', status=2)
    export(tmp_path, SLUGGISH, 'nav2', '--compensated', status=2)
    export(tmp_path, SLUGGISH, 'params', '--compensated', status=2)


def test_the_feedforward_gains_invert_the_robot(tmp_path):
    one = axis(0.8, 0.35, 0.15, friction=0.06)
    found = flat(export(tmp_path, robot(x=one), 'feedforward'))
    command = found['x.kS'] + found['x.kV'] * 0.3 + found['x.kA'] * 0.2
    assert command == pytest.approx(one.model.command_for(0.3, 0.2), rel=1e-3)


@pytest.mark.parametrize(
    'one', [axis(0.8, 0.35, 0.15), axis(3, 1.2, 0.0), axis(1, 0.2, 0.05, second_lag=3)]
)
def test_the_pi_margins_are_those_of_python_control(tmp_path, one):
    control = pytest.importorskip('control', reason='python-control is not installed')
    found, s = flat(export(tmp_path, robot(x=one), 'feedforward')), control.tf('s')
    inertia = (s / one.natural_frequency.value) ** 2 if one.natural_frequency else 0
    plant = one.steady_gain.value / (1 + one.time_constant.value * s + inertia)
    delay = control.tf(*control.pade(one.delay.value + 0.02, 6))
    gain, phase, *_ = control.margin((found['x.kP'] + found['x.kI'] / s) * plant * delay)
    stated = np.array([found['x.gain_margin'], found['x.phase_margin']])
    assert (stated >= [3, 60]).all()
    assert stated == pytest.approx([gain, phase], rel=0.06)


def test_the_lookahead_stays_beyond_the_widest_goal_tolerance(tmp_path):
    found = [
        tuned(tmp_path, QUICK, controller(tolerance=t, lookahead_dist=0.9)) for t in (0.1, 0.5)
    ]
    assert found[0]['lookahead_dist'] < 0.5 < found[1]['lookahead_dist']


@pytest.mark.parametrize('words', [(), ('--compensated',)])
def test_mppi_gets_a_word_on_its_stop_zone_and_its_tolerance(tmp_path, capsys, words):
    text = controller('nav2_mppi_controller::MPPIController', 0.005, vx_max=0.5)
    text += parameters('monitor', **{'S.action_type': 'stop', 'S.type': 'circle', 'S.radius': 0.1})
    tuned(tmp_path, SLUGGISH, text, *words)
    err = capsys.readouterr().err
    assert 'and a stop from 0.5 m/s' in err
    assert 'xy_goal_tolerance, 0.005 m, is tighter' in err


def test_dead_band_settings_that_would_hold_the_compensator_back_are_named(tmp_path, capsys):
    text = controller('nav2_mppi_controller::MPPIController', critics='[VelocityDeadbandCritic]')
    text += parameters('velocity_smoother', deadband_velocity=[0.1, 0.0, 0.1])
    tuned(tmp_path, STICKY, text, '--compensated')
    assert capsys.readouterr().err.count('withholds small speeds') == 2
