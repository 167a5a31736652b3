"""The origin of the lidar's joint."""

import math
from xml.etree import ElementTree

import pytest
from exports import export, lidar, merge, near, sensed, undetermined

from sysid_ros.data.sensor_log import Mounting

ORIGIN = '<origin rpy = \'0 0 0\'\r\n      xyz="0.1  0 0.20" />'
MOVED = '<origin rpy = \'0 0 0.03\'\r\n      xyz="0.12  -0.01 0.20" />'


def joint(parent='base_link', child='laser', origin=ORIGIN, kind='fixed'):
    links = f'<parent link="{parent}"/>\r\n    <child link="{child}"/>'
    return f'  <joint name="{child}" type="{kind}">\r\n    {origin}{links}\r\n  </joint>\r\n'


def description(*joints):
    head = f'\ufeff<?xml version="1.0"?>\r\n<robot name="süß">\r\n<!-- {joint()} -->\r\n'
    return head + ''.join(joints) + '<ros2_control><joint name="laser"/></ros2_control></robot>'


def merged(folder, scan, text, status=0):
    out = merge(folder, sensed(scan=scan), 'urdf', 'jazzy', text, status=status)
    return out.read_bytes().decode() if out.exists() else None


def origin_of(text):
    found = [*ElementTree.fromstring(text).iter('origin')][-1]
    return [float(word) for key in ('xyz', 'rpy') for word in found.get(key).split()]


def test_a_merge_changes_only_the_numbers_and_only_once(tmp_path, capsys):
    once = merged(tmp_path, lidar(), description(joint()))
    assert once == description(joint(origin=MOVED))
    assert 'Add -0.0800 s to the stamps' in capsys.readouterr().err
    assert merged(tmp_path, lidar(), once) == once


def test_only_determined_components_change_and_a_small_tilt_stays(tmp_path):
    pose = (0.1, 0.0, 0.2, 0.01, -0.02, 3.14)
    scan = lidar(logged=Mounting(pose, 'base_link', pose), x=undetermined(0.3), y=near(0.02, 0.03))
    for yaw, expected in ((-3.1425, 3.14), (-3.1, -3.1)):
        turned = lidar(**vars(scan) | {'yaw': near(yaw, 1e-4)})
        text = export(tmp_path, sensed(scan=turned), 'urdf').read_text()
        assert origin_of(text) == [*pose[:5], expected]


def test_a_lidar_that_is_upside_down_gets_a_roll_of_pi(tmp_path, capsys):
    found = origin_of(merged(tmp_path, lidar(upside_down=True), description(joint())))
    assert [*found[:3], abs(found[3]), *found[4:]] == [0.12, -0.01, 0.2, 3.14159, 0, 0.03]
    assert 'turns the wrong way would look the same' in capsys.readouterr().err


@pytest.mark.parametrize('source', ['log', 'file', 'log beside xacro'])
def test_the_origin_is_in_the_frame_of_the_joints_parent(tmp_path, source):
    # The mast is 0.1 m ahead and faces left, so the base's x is its -y.
    own = (0.0, 0.0, 0.05, 0.0, 0.0, -math.pi / 2)
    scan = lidar(logged=None if source == 'file' else Mounting(lidar().logged.pose, 'mast', own))
    height = '${h}' if 'xacro' in source else 0.15
    mine = description(
        joint(child='plate', origin='<origin xyz="0.1 0 0"/>'),
        joint('plate', 'mast', f'<origin xyz="0 0 {height}" rpy="0 0 1.5707963"/>'),
        joint('mast', origin='<origin xyz="0 0 0.05" rpy="0 0 -1.5707963"/>'),
    )
    if source == 'log':
        text = export(tmp_path, sensed(scan=scan), 'urdf').read_text()
    else:
        text = merged(tmp_path, scan, mine)
    expected = [-0.01, -0.02, 0.05, 0, 0, 0.03 - math.pi / 2]
    assert origin_of(text) == pytest.approx(expected, abs=1e-5)


def test_a_missing_origin_is_added_and_an_expression_that_need_not_change_stays(tmp_path):
    added = '<origin xyz="0.12 -0.01 0" rpy="0 0 0.03"/>\r\n    '
    assert merged(tmp_path, lidar(), description(joint(origin=''))) == description(
        joint(origin=added)
    )
    before, after = (joint(origin=one.replace('0.20', '${h + 1}')) for one in (ORIGIN, MOVED))
    assert merged(tmp_path, lidar(frame='robot1/laser'), description(before)) == description(after)


@pytest.mark.parametrize(
    ('joints', 'words'),
    [
        ([joint(origin='<origin xyz="${x} 0 0.2"/>')], 'xacro computes'),
        ([joint(origin='<xacro:insert_block name="origin"/>')], 'xacro computes'),
        ([joint(child='${name}')], 'A macro or another file'),
        ([joint(), joint()], 'several joints'),
        ([joint(child='head', kind='revolute'), joint('head')], 'no fixed joints'),
    ],
)
def test_a_joint_that_cannot_be_changed_is_refused_with_the_values(tmp_path, capsys, joints, words):
    assert merged(tmp_path, lidar(), description(*joints), status=2) is None
    err = capsys.readouterr().err
    assert words in err
    assert '<origin xyz="0.12 -0.01 0.2" rpy="0 0 0.03"/>' in err


@pytest.mark.parametrize(
    ('text', 'words'),
    [('a: 1', 'is not XML'), ('<!DOCTYPE r [<!ENTITY a "b">]><r>&a;</r>', 'XML entities')],
)
def test_a_file_that_is_no_plain_xml_is_refused(tmp_path, capsys, text, words):
    assert merged(tmp_path, lidar(), text, status=2) is None
    assert words in capsys.readouterr().err


def test_names_from_the_log_stay_text(tmp_path):
    name = '"/><a b=\'--> & ${1}\x01'
    scan = lidar(frame=name, topic=name, logged=None)
    text = export(tmp_path, sensed(scan=scan), 'urdf').read_text()
    root = ElementTree.fromstring(text)
    assert [one.tag for one in root] == ['parent', 'child', 'origin']
    assert root[1].get('link').startswith('"/><a b=\'--> & ')
    assert '$' not in text
