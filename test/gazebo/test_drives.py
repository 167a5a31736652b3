"""Gazebo's own Ackermann and mecanum drives, with wrong sizes, before and after the export."""

import json
from xml.etree import ElementTree

import pytest
from exports import flat, parameters
from lab import ROOT

from sysid_ros.cli.main import main

RADIUS, ARM = 'kinematics.wheels_radius', 'kinematics.sum_of_robot_center_projection_on_X_Y_axis'
# By base: the controller's name, and for each parameter its true value and the plugin's elements.
DRIVES = {
    'ackermann': (
        'ackermann_steering_controller',
        {'wheelbase': (0.44, ['wheel_base']), 'traction_wheels_radius': (0.05, ['wheel_radius'])},
    ),
    'mecanum': (
        'mecanum_drive_controller',
        {RADIUS: (0.05, ['wheel_radius']), ARM: (0.3, ['wheelbase', 'wheel_separation'])},
    ),
}


def calibrated_sizes(lab, base, sizes, name):
    """Calibrate a world with these sizes in its drive. Return the result and the merged sizes."""
    tree, (node, keys) = ElementTree.parse(ROOT / 'worlds' / f'{base}.sdf'), DRIVES[base]
    ElementTree.register_namespace('gz', 'http://gazebosim.org/schema')
    for key, (_, elements) in keys.items():
        for element in elements:
            tree.find(f'.//plugin/{element}').text = str(sizes[key])
    world, out, mine = (lab.folder / f'{name}{end}' for end in ('.sdf', '', '.yaml'))
    tree.write(world)
    words = [f'base:={base}', f'world:={world}', 'reference_topic:=ground_truth', f'out:={out}']
    words += [f'wheelbase:={sizes["wheelbase"]}'] if 'wheelbase' in sizes else []
    run = lab.sysid('calibrate', '--json', 'robot:=gazebo', 'max_speed:=0.5', 'radius:=5', *words)
    assert run.wait(900) == 0, run.output
    mine.write_text(parameters(node, **sizes))
    assert main(['export', str(out), '--to=ros2_control', f'--merge={mine}', f'--out={mine}']) == 0
    return json.loads(run.stdout), {key: flat(mine)[key] for key in keys}


@pytest.mark.slow
@pytest.mark.parametrize('base', DRIVES)
@pytest.mark.parametrize('errors', [(0.91, 1.04), (1.06, 0.95)])
def test_a_wrong_geometry_is_found_and_a_second_run_finds_nothing(gazebo, base, errors):
    true = {key: value for key, (value, _) in DRIVES[base][1].items()}
    wrong = {key: round(true[key] * error, 5) for key, error in zip(true, errors, strict=True)}
    first, found = calibrated_sizes(gazebo, base, wrong, 'first')
    second, again = calibrated_sizes(gazebo, base, found, 'second')
    print(wrong, found, again, second['odometry'])
    assert first['odometry']['verdict'] == 'warn'
    assert found == pytest.approx(true, rel=0.02)
    assert again == found
    warned = {one['name'] for one in second['odometry']['checks'] if one['verdict'] != 'pass'}
    assert warned <= {'coverage'}
