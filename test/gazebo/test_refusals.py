"""Worlds that cannot be calibrated are refused with the reason and the remedy."""

from gazebo_lab import processes_of, stock_world, variant


def refusal(lab, *words):
    run = lab.sysid('calibrate', 'robot:=gazebo', *words, cwd=lab.folder)
    assert run.wait() == 3, run.output
    assert 'Traceback' not in run.output
    assert processes_of(lab) == {}
    assert not list(lab.folder.rglob('calibration.yaml'))
    return run.output


def test_the_stock_world_with_its_odometry_at_1_hz_is_refused(gazebo):
    world, topics = stock_world(), []
    if world:
        robot = '/model/vehicle_blue'
        topics = [f'cmd_topic:={robot}/cmd_vel', f'odom_topic:={robot}/odometry']
    else:
        world = variant(gazebo.folder / 'slow.sdf', {'odom_publish_frequency': 1})
    output = refusal(gazebo, f'world:={world}', *topics)
    assert 'Refused: Odometry on /gazebo/' in output
    assert 'comes at 1 Hz' in output
    assert '<odom_publish_frequency>' in output


def test_wrong_topics_are_refused_with_those_that_exist(gazebo):
    output = refusal(gazebo, 'cmd_topic:=drive', 'odom_topic:=/model/robot/tf')
    assert 'nothing takes a Twist on /drive' in output
    assert 'nothing sends Odometry on /model/robot/tf' in output
    assert 'Set cmd_topic and odom_topic from its topics: /cmd_vel, ' in output
    assert ' /odom,' in output


def test_a_broken_world_is_refused_in_gazebos_own_words(gazebo):
    world = gazebo.folder / 'broken.sdf'
    world.write_text('<sdf version="1.9"><world name="a"><model name="b"></world>')
    output = refusal(gazebo, f'world:={world}')
    assert f'Gazebo cannot load {world}' in output
    assert 'XML_ERROR_MISMATCHED_ELEMENT' in output


def test_two_plugins_on_one_odometry_topic_are_refused(gazebo):
    world = variant(gazebo.folder / 'two.sdf', {'plugin[1]/odom_topic': '/odom'})
    assert 'has 2 publishers' in refusal(gazebo, f'world:={world}')


def test_a_real_robot_in_the_namespace_is_refused(gazebo):
    base = gazebo.robot('--stamped', '--namespace=r1')
    run = gazebo.sysid('calibrate', 'robot:=gazebo', 'namespace:=r1')
    assert run.wait() == 3, run.output
    assert 'Refused: This run is simulated (robot is gazebo)' in run.output
    assert base.commands() == []
