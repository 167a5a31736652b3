"""Exported files, read by the parser that every ROS node uses."""

from dataclasses import replace

import pytest
from exports import FAILED, LIMITED, axis, export, flat, merge, robot

from sysid_ros.export.distros import DISTROS

NAME = 'no: "1" #\n$(command id) --> <%= 1 %> é🤖'


@pytest.fixture
def load(lab):
    import rclpy

    context = rclpy.Context()
    context.init(domain_id=lab.domain)

    def load(path, *names):
        found = {}
        for name in names:
            node = rclpy.create_node(
                name,
                context=context,
                cli_args=['--ros-args', '--params-file', str(path)],
                automatically_declare_parameters_from_overrides=True,
                start_parameter_services=False,
                enable_rosout=False,
            )
            found |= node.get_parameters_by_prefix('')
            node.destroy_node()
        for key in ('use_sim_time', 'start_type_description_service'):
            found.pop(key, None)
        return found

    keeper = rclpy.create_node('keeper', context=context)  # others then start quickly
    yield load
    keeper.destroy_node()
    context.shutdown()


def plain(parameter):
    return list(parameter.value) if 'ARRAY' in parameter.type_.name else parameter.value


@pytest.mark.parametrize(
    'distros', [DISTROS[:1], pytest.param(DISTROS[1:], marks=pytest.mark.slow)], ids='+'.join
)
def test_every_controller_file_loads_with_the_right_types(tmp_path, load, distros):
    whole = axis(
        delay=0.0, speed_limit=0.25, accel_ramp=1.0, brake_ramp=2.0, deadband=1e-5, spread=0
    )
    full = robot(NAME, {'wheel_separation_multiplier': 2.0}, x=whole, yaw=whole)
    nodes = {
        'nav2': ('velocity_smoother', 'controller_server'),
        'ros2_control': ('diff_drive_controller',),
    }
    for distro in distros:
        for target, names in nodes.items():
            out = export(tmp_path, full, target, f'--distro={distro}', '--lower-braking')
            found = load(out, *names)
            assert {key: plain(entry) for key, entry in found.items()} == flat(out)
            for key, entry in found.items():
                array = target == 'nav2' and '.' not in key
                kind = 'BOOL' if '.has_' in key else 'DOUBLE_ARRAY' if array else 'DOUBLE'
                assert entry.type_.name == kind, key
    for target, names in nodes.items():
        assert load(export(tmp_path, robot(x=axis()), target, '--distro=humble'), *names) == {}


def test_a_merged_list_of_whole_numbers_loads_as_doubles(tmp_path, load):
    mine = 'velocity_smoother:\n  ros__parameters:\n    max_velocity: [1, 0, 2]\n'
    found = load(merge(tmp_path, LIMITED, 'nav2', 'humble', mine), 'velocity_smoother')
    assert {entry.type_.name for entry in found.values()} == {'DOUBLE_ARRAY'}
    assert plain(found['max_velocity']) == [0.3, 0, 0.9]


@pytest.mark.parametrize('name', [NAME, '010', 'y'])
def test_params_has_the_values_and_types_of_the_topic(tmp_path, load, name):
    from sysid_ros.nodes.common.result_publisher import flatten

    y = axis(delay=0.0, speed_limit=0.3, brake_ramp=0.4, unseen=['brake_ramp'])
    y = replace(y, delay=replace(y.delay, high=float('inf')))
    calibration = robot(name, x=FAILED, y=y, yaw=LIMITED.axes['yaw'])
    out = export(tmp_path, calibration, 'params')
    found = {key: plain(entry) for key, entry in load(out, 'any_node').items()}
    assert (found.pop('axes'), found['name']) == (['y', 'yaw'], name)
    assert found.pop('y.structure') == 'first-order+speed-limit'
    topic = flatten(robot(name, y=y, yaw=LIMITED.axes['yaw']))
    assert {key: repr(topic[key]) for key in found} == {key: repr(v) for key, v in found.items()}
    assert {'y.gain', 'y.delay_high', 'y.speed_limit', 'yaw.brake_limit_low'} <= found.keys()
    assert [key for key in found if key.startswith(('x.', 'y.brake')) or 'tested' in key] == []
    assert '$(' not in out.read_text()
