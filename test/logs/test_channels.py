"""Single channels in bags: motors, servos, other numbers, and a climb."""

import json
import re

import bags
import numpy as np
import pytest
from bags import Message, ns, pack_cdr
from robots import Robot, script

from sysid_ros import InputError, fit, read_log
from sysid_ros.cli.main import main

TIMES = np.arange(1000) / 20
FLOAT, ARRAY, JOINTS = (
    'std_msgs/msg/Float64',
    'std_msgs/msg/Float64MultiArray',
    'sensor_msgs/msg/JointState',
)


def serialised(topic, kind, time, **fields):
    store = bags.store()
    if kind == JOINTS:
        stamp = store.types['builtin_interfaces/msg/Time'](*divmod(ns(time), 10**9))
        header = store.types['std_msgs/msg/Header'](stamp, '')
        parts = {
            key: np.array(fields.get(key, ()), float) for key in ('position', 'velocity', 'effort')
        }
        fields = {'header': header, 'name': fields['name'], **parts}
    elif kind == ARRAY:
        size = store.types['std_msgs/msg/MultiArrayDimension']('wheels', 2, 2)
        fields['layout'] = store.types['std_msgs/msg/MultiArrayLayout']([size], 0)
    return Message(
        topic, kind, ns(time), bytes(store.serialize_cdr(store.types[kind](**fields), kind))
    )


def driven(seed, gain=12.0, noise=0.1):
    """Return commands, and the measured and integrated response with a lag of 0.2 s."""
    rng = np.random.default_rng(seed)
    commands = np.interp(TIMES, np.arange(3000) / 50, script(rng)).round(3)
    return commands, *Robot(gain, 0.2, 0.0, noise).drive(rng, TIMES, commands, TIMES)


def floats(topic, values):
    return [Message(topic, FLOAT, ns(t), pack_cdr([v])) for t, v in zip(TIMES, values, strict=True)]


def joints(**parts):
    """Each part has a row for each joint, of which the last is `wheel_joint`."""
    names = ['other_joint', 'wheel_joint']
    return [
        serialised(
            '/joint_states',
            JOINTS,
            time,
            name=names,
            **{k: np.array(v)[:, i] for k, v in parts.items()},
        )
        for i, time in enumerate(TIMES)
    ]


def motor(folder, seed=0):
    commands, rates, angles = driven(seed)
    states = joints(position=np.array([0 * angles, angles]), velocity=np.array([0 * rates, rates]))
    bags.write(folder, bags.merged(floats('/command', commands), states))
    return folder


def assert_found(result, name, gain, unit):
    assert (list(result.axes), result.verdict, result.axes[name].unit) == ([name], 'pass', unit)
    assert result.axes[name].steady_gain.value == pytest.approx(gain, rel=0.03)
    assert result.axes[name].response_time.value == pytest.approx(0.2, rel=0.1)


@pytest.mark.parametrize(
    'options',
    [
        {},
        {'command': '/command:data', 'velocity': '/joint_states:velocity[wheel_joint]'},
        {'command': 'command'},
        {'velocity': 'joint_states'},
        {'cmd_topic': '/command', 'odom_topic': '/joint_states'},
    ],
)
def test_a_motor_is_evident_or_named(tmp_path, options):
    assert_found(fit(read_log(motor(tmp_path / 'bag'), **options)), 'joint', 12, 'rad/s')


def test_a_motor_is_reported_validated_replayed_and_exported_in_its_own_terms(tmp_path, capsys):
    first, second, out = (
        *(str(motor(tmp_path / n, s)) for s, n in enumerate('ab')),
        str(tmp_path / 'out'),
    )
    assert main(['fit', first, '--out', out]) == 0
    text = capsys.readouterr().out
    assert re.search(r'kS 0, kV 0\.083\d*, kA 0\.016', text)
    assert 'does not drive' in text
    assert text.endswith('--to feedforward\n')
    assert not re.search('m/s|[Ss]lip', text + (tmp_path / 'out' / 'calibration.yaml').read_text())
    assert main(['validate', out, second]) == main(['monitor', second, '--calibration', out]) == 0
    assert main(['export', out, '--to', 'feedforward', '--out', str(tmp_path / 'gains.yaml')]) == 0
    assert capsys.readouterr().err.endswith(
        "record --command /command:data --velocity '/joint_states:velocity[wheel_joint]'\n"
    )
    for target in ('nav2', 'ros2_control', 'sim', 'gazebo'):
        assert main(['export', out, '--to', target]) == 2
        assert 'for a robot on a floor' in capsys.readouterr().err
    assert main(['calibrate', 'axes:=joint']) == 2
    assert 'never driven' in capsys.readouterr().err


@pytest.mark.parametrize('velocity', [None, '/joint_states:velocity[wheel_joint]'])
def test_a_commanded_position_is_fitted_as_a_servo(tmp_path, capsys, velocity):
    commands, angles, _ = driven(0, gain=1.0, noise=0.005)
    states = joints(
        position=[0 * angles, angles], velocity=[0 * angles, np.gradient(angles, TIMES)]
    )
    bags.write(tmp_path / 'bag', bags.merged(floats('/command', commands), states))
    assert_found(fit(read_log(tmp_path / 'bag', velocity=velocity)), 'servo', 1, 'rad')
    assert main(['fit', str(tmp_path / 'bag'), '--json']) == 0
    out, err = capsys.readouterr()
    assert 'tested positions' in err
    assert not re.search(
        r'[Vv]elocity|[Ss]peed|rad/s',
        err + str(json.loads(out)['axes']['servo']['checks']).replace('_vs_velocity', ''),
    )


def test_a_joint_with_no_velocity_is_fitted_by_the_rate_of_its_wrapped_angle(tmp_path):
    commands, _, angles = driven(0)
    wrapped = np.angle(np.exp(1j * angles))
    states = joints(position=[0 * angles, wrapped])
    bags.write(tmp_path / 'bag', bags.merged(floats('/command', commands), states))
    axis = fit(read_log(tmp_path / 'bag')).axes['joint']
    assert (axis.steady_gain.value, axis.response_time.value) == pytest.approx((12, 0.2), rel=0.05)


def test_two_motors_behind_an_array_are_listed_and_then_chosen(tmp_path):
    (left, *others), (right, *own) = driven(1, gain=5), driven(2)
    sent = [
        serialised('/commands', ARRAY, t, data=np.array(v))
        for t, *v in zip(TIMES, left, right, strict=True)
    ]
    bags.write(tmp_path / 'bag', bags.merged(sent, joints(velocity=[others[0], own[0]])))
    with pytest.raises(
        InputError, match=r'--command one of /commands:data\[0\], /commands:data\[1\]'
    ):
        read_log(tmp_path / 'bag')
    assert_found(fit(read_log(tmp_path / 'bag', command='/commands:data[1]')), 'joint', 12, 'rad/s')
    with pytest.raises(
        InputError, match=r'no /joint_states:speed .* /joint_states:velocity\[other'
    ):
        read_log(tmp_path / 'bag', command='/commands:data[1]', velocity='/joint_states:speed')


def test_two_joints_that_follow_one_command_are_not_guessed_between(tmp_path):
    commands, rates, _ = driven(0)
    bags.write(
        tmp_path / 'bag', bags.merged(floats('/command', commands), joints(velocity=[rates, rates]))
    )
    with pytest.raises(InputError, match=r'--velocity one of .*other_joint.*wheel_joint'):
        read_log(tmp_path / 'bag')


def test_a_number_of_unknown_unit_is_a_signal(tmp_path):
    commands, values, _ = driven(0)
    bags.write(
        tmp_path / 'bag', bags.merged(floats('/pump/cmd', commands), floats('/pump/flow', values))
    )
    assert_found(fit(read_log(tmp_path / 'bag')), 'signal', 12, 'units')


def climb(folder, commands, speeds):
    messages = []
    for time, command, speed in zip(TIMES, commands, speeds, strict=True):
        state = [0] * 6 + [1] + [0] * 36 + [0, 0, speed] + [0] * 39
        messages += [
            Message('/cmd_vel', bags.TWIST, ns(time), pack_cdr([0, 0, command, 0, 0, 0])),
            Message('/odom', bags.ODOMETRY, ns(time), pack_cdr(state, ('odom', ''), ns(time))),
        ]
    bags.write(folder, messages)
    return folder


def test_linear_z_is_an_axis_where_it_is_commanded_and_measured(tmp_path):
    commands, speeds, _ = driven(0, gain=1.0, noise=0.01)
    named = {'command': '/cmd_vel:linear.z', 'velocity': '/odom:twist.twist.linear.z'}
    for options in ({}, named):
        assert_found(
            fit(read_log(climb(tmp_path / str(len(options)), commands, speeds), **options)),
            'z',
            1,
            'm/s',
        )
    assert read_log(climb(tmp_path / 'flat', commands, 0 * speeds)).axes == ('x', 'y', 'yaw')


@pytest.mark.slow
@pytest.mark.parametrize(('name', 'gain'), [('joint', 12), ('z', 1)])
def test_the_intervals_cover_over_two_hundred_seeds(tmp_path, name, gain):
    covered = []
    for seed in range(200):
        folder = tmp_path / str(seed)
        log = motor(folder, seed) if name == 'joint' else climb(folder, *driven(seed, 1, 0.01)[:2])
        axis = fit(read_log(log)).axes[name]
        pairs = ((axis.steady_gain, gain), (axis.response_time, 0.2))
        covered.append([one.low <= true <= one.high for one, true in pairs])
    print(shares := np.mean(covered, axis=0))
    assert ((shares >= 0.9) & (shares <= 0.99)).all()
