"""What is exported for Nav2 and ros2_control, and what never is."""

import itertools
import math

import pytest
from exports import FAILED, LIMITED, axis, export, flat, merge, robot
from robots import Robot, run

import sysid_ros
from sysid_ros.export.distros import DISTROS

# The oldest and the newest release are quick cases.
RELEASES = [
    name if name in ('humble', 'lyrical') else pytest.param(name, marks=pytest.mark.slow)
    for name in DISTROS
]
NAV2 = """\
controller_server:
  ros__parameters:
    Quick: {plugin: "nav2_mppi_controller::MPPIController", ax_min: -3.0, az_max: 3.5}
    Slow:
      plugin: dwb_core::DWBLocalPlanner
      min_vel_x: 0.0
      max_vel_x: 0.5
      max_vel_theta: 1.0
      acc_lim_x: 2.5
      acc_lim_theta: 3.2
      decel_lim_x: -2.5
      decel_lim_theta: -3.2
velocity_smoother:
  ros__parameters:
    max_velocity: [0.5, 0.4, 0.6]
    max_decel: [-2.5, -1.1, -3.2]
"""


def drive(**values):
    lines = ''.join(f'    linear.x.{key}: {value}\n' for key, value in values.items())
    return f'base:\n  ros__parameters:\n    wheel_separation: 0.4\n{lines}'


def linear(path):
    return {k[9:]: value for k, value in flat(path).items() if k.startswith('linear.x.')}


@pytest.mark.parametrize('distro', RELEASES)
def test_nav2_gets_the_names_and_signs_of_its_release(tmp_path, capsys, distro):
    expected = {
        'max_velocity': [0.3, 0.4, 0.6],
        'min_velocity': [-0.3, 0, -0.9],
        'max_accel': [0.5, 0, 1.5],
        'max_decel': [-0.8, -1.1, -1.5],
        'deadband_velocity': [0.002, 0, 0.01],
    }
    mppi = {'vx_max': 0.3, 'vx_min': -0.3, 'wz_max': 0.9}
    if distro in ('jazzy', 'lyrical'):
        mppi |= {'ax_max': 0.5, 'ax_min': -0.8, 'az_max': 1.5}
    if distro == 'lyrical':
        mppi |= {'model_delay_vx': 0.1, 'model_delay_wz': 0.05}
    dwb = {'max_vel_x': 0.3, 'max_vel_theta': 0.9, 'acc_lim_x': 0.5, 'decel_lim_x': -0.8}
    dwb |= {'acc_lim_theta': 1.5, 'decel_lim_theta': -1.5}
    expected |= {f'Quick.{k}': v for k, v in mppi.items()} | {
        f'Slow.{k}': v for k, v in dwb.items()
    }
    mine = NAV2.replace('ax_min:', 'open_loop: true, ax_min:')
    out = merge(tmp_path, LIMITED, 'nav2', distro, mine, '--lower-braking', '--explain')
    assert flat(out) == flat(tmp_path / 'mine.yaml') | expected
    notes = capsys.readouterr().err
    assert 'no parameter for the time constant' in notes
    assert ('MPPI in humble has no acceleration' in notes) == (distro == 'humble')


@pytest.mark.parametrize('distro', ['humble', 'lyrical'])
def test_a_file_of_its_own_raises_no_default_and_sets_nothing_of_dwb(tmp_path, distro):
    fast = robot(x=axis(speed_limit=0.8), yaw=axis(speed_limit=2.2, sent=(-3, 3)))
    assert flat(export(tmp_path, fast, 'nav2', f'--distro={distro}')).keys() <= {
        'created',
        'FollowPath.model_delay_vx',
        'FollowPath.model_delay_wz',
    }
    expected = {'FollowPath.vx_max': 0.3, 'FollowPath.vx_min': -0.3, 'FollowPath.wz_max': 0.9}
    expected |= {'deadband_velocity': [0.002, 0, 0.01]}
    if distro != 'humble':  # whose own file allows only 0.26 m/s
        expected |= {'max_velocity': [0.3, 0, 0.9], 'min_velocity': [-0.3, 0, -0.9]}
    found = flat(export(tmp_path, LIMITED, 'nav2', f'--distro={distro}', '--lower-braking'))
    assert {key: value for key, value in found.items() if 'delay' not in key} == expected


def test_a_minimum_speed_above_zero_never_becomes_reversing(tmp_path):
    mine = NAV2.replace('min_vel_x: 0.0', 'min_vel_x: 0.35')
    assert flat(merge(tmp_path, LIMITED, 'nav2', 'humble', mine))['Slow.min_vel_x'] == 0.35


def test_a_value_whose_effect_is_unknown_is_not_written(tmp_path, capsys):
    for line, cause in (
        ('smoothing_frequency: $(var rate)', 'depends on smoothing_frequency'),
        ('smoothing_frequency: 0.0', 'smoothing_frequency of 0'),
        ('feedback: $(var mode)', 'With feedback'),
    ):
        mine = f'velocity_smoother:\n  ros__parameters:\n    {line}\n'
        assert 'max_accel' not in flat(
            merge(tmp_path, LIMITED, 'nav2', 'humble', mine, '--explain')
        )
        assert cause in capsys.readouterr().err


def test_a_later_wildcard_decides_how_the_smoother_clamps(tmp_path):
    mine = section('velocity_smoother', feedback='OPEN_LOOP') + section(
        '/**', feedback='CLOSED_LOOP'
    )
    assert 'max_accel' not in flat(merge(tmp_path, LIMITED, 'nav2', 'humble', mine))


@pytest.mark.parametrize('distro', DISTROS)
def test_diff_drive_gets_the_names_and_signs_of_its_release(tmp_path, distro):
    expected = {'max_velocity': 0.3, 'min_velocity': -0.3, 'max_acceleration': 0.5}
    if distro == 'humble':  # where max_acceleration would weaken the braking in reverse
        expected = {'has_velocity_limits': True, 'max_velocity': 0.3, 'min_velocity': -0.3}
    else:
        expected |= {'max_acceleration_reverse': -0.5}
        expected |= {'max_deceleration': -0.8, 'max_deceleration_reverse': 0.8}
    out = export(tmp_path, LIMITED, 'ros2_control', f'--distro={distro}', '--lower-braking')
    assert linear(out) == expected
    assert [flat(out)[f'angular.z.max_{key}'] for key in ('velocity', 'acceleration')] == [0.9, 1.5]
    if distro == 'humble':
        assert flat(out)['angular.z.min_acceleration'] == -1.5
        assert flat(out)['angular.z.has_acceleration_limits'] is True


@pytest.mark.parametrize('target', ['nav2', 'ros2_control'])
@pytest.mark.parametrize('distro', RELEASES)
def test_without_the_flag_a_file_of_its_own_sets_nothing_that_brakes(tmp_path, target, distro):
    out = export(tmp_path, LIMITED, target, f'--distro={distro}')
    words = ('decel', 'acc_lim', 'ax_min', 'az_max', 'acceleration')
    assert [key for key in flat(out) if any(word in key for word in words)] == []
    assert ('--lower-braking' if target == 'ros2_control' else '--merge') in out.read_text()
    assert '-0.8' in out.read_text()


@pytest.fixture(
    scope='module', params=['speed-limit+brake-limit', pytest.param('auto', marks=pytest.mark.slow)]
)
def slow_run(request):
    """The fit of a run at 0.2 m/s; also with limits asked for that the robot does not have."""
    log = run(0, dict.fromkeys(('x', 'yaw'), Robot(sensor=0.005)), {'x': 0.2}, rate=20)
    calibration = sysid_ros.fit(log, structure=request.param)
    assert request.param == 'auto' or calibration.axes['x'].brake_limit.high == math.inf
    return calibration


@pytest.mark.parametrize(
    'distro', ['lyrical', *(pytest.param(name, marks=pytest.mark.slow) for name in DISTROS[:-1])]
)
def test_what_a_slow_run_merely_reached_is_never_a_key(tmp_path, slow_run, distro):
    for target, mine in (('nav2', NAV2), ('ros2_control', drive(max_acceleration=3.0))):
        out = export(tmp_path, slow_run, target, f'--distro={distro}', '--lower-braking')
        assert {key for key in flat(out) if 'model_delay' not in key} <= {'created'}
        assert 'The run reached' in out.read_text()
        lines = merge(tmp_path, slow_run, target, distro, mine, '--lower-braking')
        after = {key: v for key, v in flat(lines).items() if 'model_delay' not in key}
        assert after == flat(tmp_path / 'mine.yaml')


def test_a_merge_lowers_speeds_but_no_braking_and_raises_no_speed(tmp_path, capsys):
    before = flat(merge(tmp_path, robot(x=axis()), 'nav2', 'jazzy', NAV2))
    after = flat(merge(tmp_path, LIMITED, 'nav2', 'jazzy', NAV2, '--explain'))
    assert after == before | {
        'max_velocity': [0.3, 0.4, 0.6],
        'min_velocity': [-0.3, 0, -0.9],
        'max_accel': [0.5, 0, 1.5],
        'deadband_velocity': [0.002, 0, 0.01],
        'Quick.vx_max': 0.3,
        'Quick.vx_min': -0.3,
        'Quick.wz_max': 0.9,
        'Slow.max_vel_x': 0.3,
        'Slow.max_vel_theta': 0.9,
    }
    assert 'max_decel of x is kept at -2.5, as it limits braking' in capsys.readouterr().err
    assert flat(merge(tmp_path, LIMITED, 'nav2', 'jazzy', NAV2, '--lower-braking')) == after | {
        'max_decel': [-0.8, -1.1, -1.5],
        'Slow.acc_lim_x': 0.5,
        'Slow.decel_lim_x': -0.8,
        'Slow.acc_lim_theta': 1.5,
        'Slow.decel_lim_theta': -1.5,
    }


def braking(values, distro, source):
    """How hard diff_drive_controller lets the robot brake, by its manual or by its code."""
    given = {key: value for key, value in values.items() if not math.isnan(value)}
    on = distro == 'lyrical' or given.get('has_acceleration_limits', distro == 'jazzy')
    if not on or 'max_acceleration' not in given:
        return math.inf, math.inf
    top = given['max_acceleration']
    if distro == 'humble':
        return -given.get('min_acceleration', -top), top
    if source == 'code':
        forwards = -given.get('max_deceleration', given.get('max_acceleration_reverse', -top))
        return forwards, given.get('max_deceleration_reverse', top)
    forwards = -given.get('max_deceleration', -top)
    return forwards, given.get('max_deceleration_reverse', forwards)


@pytest.mark.parametrize(
    'distro',
    ['jazzy', *(pytest.param(name, marks=pytest.mark.slow) for name in ('humble', 'lyrical'))],
)
@pytest.mark.parametrize(
    'calibration',
    [
        robot(x=axis(accel_ramp=0.5)),
        pytest.param(robot(x=axis(brake_ramp=0.8)), marks=pytest.mark.slow),
        pytest.param(robot(x=LIMITED.axes['x']), marks=pytest.mark.slow),
    ],
    ids=['acceleration', 'braking', 'both'],
)
def test_no_merge_weakens_the_brakes_of_diff_drive_even_through_a_default(
    tmp_path, distro, calibration
):
    brake = 'min_acceleration' if distro == 'humble' else 'max_deceleration'
    for switch, top, bottom, back in itertools.product(
        (True, False), ('.NAN', 0.3, 3.0), ('.NAN', -2.0), ('.NAN', -4.0)
    ):
        mine = drive(has_acceleration_limits=switch, max_acceleration=top, **{brake: bottom})
        mine += f'    linear.x.max_acceleration_reverse: {back}\n'
        files = (merge(tmp_path, calibration, 'ros2_control', distro, mine), tmp_path / 'mine.yaml')
        for source in ('manual', 'code'):
            after, before = (braking(linear(file), distro, source) for file in files)
            assert after[0] >= before[0], mine
            assert after[1] >= before[1], mine


def section(name, **values):
    lines = ''.join(f'    {key.replace("__", ".")}: {value}\n' for key, value in values.items())
    return f'{name}:\n  ros__parameters:\n{lines}'


def test_a_later_wildcard_gains_no_key_that_would_overrule_a_node(tmp_path):
    own = section('d', left_wheel_names='[a]', linear__x__max_deceleration=-5.0)
    shared = section('/**', wheel_separation=0.4, linear__x__max_acceleration=1.0)
    text = merge(tmp_path, LIMITED, 'ros2_control', 'kilted', own + shared).read_text()
    assert text.endswith(shared)
    assert text.count('linear.x.') == 2
    own = section('velocity_smoother', max_velocity='[0.1, 0.0, 0.2]')
    shared = section('/**', smoothing_frequency=20.0)
    text = merge(tmp_path, LIMITED, 'nav2', 'jazzy', own + shared).read_text()
    assert text.endswith(shared)
    assert 'max_velocity: [0.1, 0.0, 0.2]' in text


def test_a_node_that_builds_on_a_wildcard_is_compared_with_its_own_values(tmp_path):
    shared = section('/**', Path__plugin='nav2_mppi_controller::MPPIController')
    own = section('controller_server', Path__vx_max=0.1, Path__ax_min=-5.0, Path__open_loop=True)
    out = merge(tmp_path, LIMITED, 'nav2', 'jazzy', shared + own)
    assert out.read_text().startswith(shared + 'controller_server')
    assert [flat(out)[f'Path.{key}'] for key in ('vx_max', 'ax_min', 'ax_max')] == [0.1, -5, 0.5]


def test_a_node_that_only_knows_the_wheel_separation_is_left_beside_the_drive(tmp_path):
    other, own = section('helper', wheel_separation=0.4), section('d', left_wheel_names='[a]')
    text = merge(tmp_path, LIMITED, 'ros2_control', 'kilted', other + own).read_text()
    assert text.startswith(other + 'd:')
    assert 'max_velocity' in text


def test_an_idle_minimum_speed_is_neither_raised_nor_brought_into_force(tmp_path):
    ban = drive(min_velocity=0.0)
    assert linear(merge(tmp_path, LIMITED, 'ros2_control', 'kilted', ban)) == {'min_velocity': 0}
    blank = drive(has_velocity_limits=False, max_velocity=0.0, min_velocity=0.0)
    forwards = robot(x=axis(speed_limit=0.3, sent=(0, 1), spread=0))
    assert merge(tmp_path, forwards, 'ros2_control', 'humble', blank).read_text() == blank
    assert linear(merge(tmp_path, LIMITED, 'ros2_control', 'humble', blank))['min_velocity'] == -0.3


def test_braking_that_followed_the_acceleration_is_written_out_even_with_the_flag(tmp_path):
    only, mine = robot(x=axis(accel_ramp=0.5, spread=0)), drive(max_acceleration=3)
    assert linear(merge(tmp_path, only, 'ros2_control', 'kilted', mine, '--lower-braking')) == {
        'max_acceleration': 0.5,
        'max_acceleration_reverse': -0.5,
        'max_deceleration': -3,
        'max_deceleration_reverse': 3,
    }
    assert linear(merge(tmp_path, only, 'ros2_control', 'kilted', drive(), '--lower-braking')) == {}


def test_a_stronger_brake_is_written_without_the_flag(tmp_path):
    mine = drive(max_acceleration=0.4, max_deceleration=-0.4)
    values = linear(merge(tmp_path, LIMITED, 'ros2_control', 'jazzy', mine))
    assert (values['max_acceleration'], values['max_deceleration']) == (0.4, -0.8)


@pytest.mark.parametrize(
    'effects',
    [
        {'speed_limit': 0.2},
        {'speed_limit': 0.2, 'deadzone': 0.1, 'curve': 1.3, 'reverse': 0.8},
    ],
)
def test_a_speed_limit_is_the_command_that_just_reaches_it(tmp_path, effects):
    calibration = robot(x=axis(0.5, spread=0, **effects))
    values, model = (
        linear(export(tmp_path, calibration, 'ros2_control')),
        calibration.axes['x'].model,
    )
    for command in (values['max_velocity'], values['min_velocity']):
        assert abs(model.simulate([0], [command], [20])[0]) == pytest.approx(0.2, rel=0.002)
        assert abs(model.simulate([0], [0.98 * command], [20])[0]) < 0.198


def test_an_abrupt_speed_cap_is_not_written_as_the_robot_would_take_longer_to_reach_it(tmp_path):
    out = export(
        tmp_path, robot(x=axis(0.5, speed_cap=0.2, friction=0.1, spread=0)), 'ros2_control'
    )
    assert linear(out) == {}
    assert 'value is 0.5, but a start would grow' in out.read_text().replace('\n# ', ' ')


def test_a_weak_base_gets_the_ramp_of_commands_that_gives_its_measured_braking(tmp_path):
    calibration = robot(x=axis(0.5, brake_ramp=0.8))
    values = flat(merge(tmp_path, calibration, 'nav2', 'jazzy', NAV2, '--lower-braking'))
    assert values['Slow.decel_lim_x'] == pytest.approx(-0.808 / 0.495, rel=1e-3)
    # MPPI plans from the measured speed, so it is told of no more than the true rate.
    weak = NAV2.replace('ax_min: -3.0', 'ax_min: -0.2')
    assert flat(merge(tmp_path, calibration, 'nav2', 'jazzy', weak))['Quick.ax_min'] == -0.8


def test_a_failed_axis_and_an_undriven_direction_export_nothing(tmp_path, capsys):
    factors = {'wheel_separation_multiplier': 1.2}
    calibration = robot(
        x=axis(speed_limit=0.3, sent=(0, 1), spread=0), yaw=FAILED, wheel_factors=factors
    )
    out = export(tmp_path, calibration, 'nav2', '--distro=lyrical')
    assert flat(out) == {
        'FollowPath.vx_max': 0.3,
        'FollowPath.model_delay_vx': 0.1,
    }
    assert 'yaw failed' in out.read_text()
    out = export(tmp_path, calibration, 'ros2_control', '--distro=kilted')
    assert flat(out) == {'linear.x.max_velocity': 0.3}
    for target in ('nav2', 'ros2_control', 'params', 'sim', 'gazebo'):
        assert not export(tmp_path, robot(x=FAILED), target, status=2).exists()
        assert 'nothing to export' in capsys.readouterr().err


def test_wheel_factors_multiply_the_users_values_once(tmp_path):
    factors = {'wheel_separation_multiplier': 1.2, 'left_wheel_radius_multiplier': 0.95}
    calibration = robot(x=axis(), yaw=axis(), wheel_factors=factors)
    assert flat(export(tmp_path, calibration, 'ros2_control')) == factors
    mine = drive() + '    wheel_separation_multiplier: 1.5'
    once = merge(tmp_path, calibration, 'ros2_control', 'humble', mine)
    assert flat(once) == factors | {'wheel_separation': 0.4, 'wheel_separation_multiplier': 1.8}
    twice = merge(tmp_path, calibration, 'ros2_control', 'humble', once.read_text())
    assert twice.read_text() == once.read_text()


def test_an_acceleration_limit_is_not_written_as_a_braking_one(tmp_path):
    only = robot(yaw=axis(accel_ramp=1.5, spread=0))
    values = flat(merge(tmp_path, only, 'nav2', 'humble', NAV2, '--lower-braking'))
    assert (values['Slow.acc_lim_theta'], values['Slow.decel_lim_theta']) == (1.5, -3.2)
    assert values['max_decel'] == [-2.5, -1.1, -3.2]
