"""The Python client, over real DDS."""

from dataclasses import replace
from pathlib import Path

import pytest
from lab import until

import sysid_ros
from sysid_ros.motion.flat_parameters import flatten

pytest.importorskip('rclpy', reason='rclpy is not installed')
from rcl_interfaces.msg import ParameterEvent
from rclpy.parameter import Parameter

from sysid_ros.nodes.common.messages import latched

SAMPLE = Path(__file__).parents[1] / 'store' / 'samples' / 'format_1_effects.yaml'


def test_a_late_client_gets_the_model_of_a_run(lab, tmp_path):
    lab.sysid('calibrate', '--stay', '--duration=15', '--out', tmp_path / 'run').says('stays publ')
    client = sysid_ros.Client(lab.node, '/sim/sysid/parameters')
    got, saved = until(lambda: client.calibration, 'the model'), sysid_ros.load(tmp_path / 'run')
    query = ([0], [0.5], [0.1, 1])
    assert got.axes['x'].model == saved.axes['x'].model
    assert (got.axes['x'].predict(*query)[1] == saved.axes['x'].predict(*query)[1]).all()


def test_the_highest_revision_wins_and_foreign_messages_are_ignored(lab):
    seen, sample = [], sysid_ros.load(SAMPLE)
    client = sysid_ros.Client(lab.node, on_update=lambda new: seen.append(new.revision))
    publisher = lab.node.create_publisher(ParameterEvent, '/sysid/parameters', latched(10))
    for revision in (2, 1, 2, None, 3):
        flat = flatten(replace(sample, revision=revision)) if revision else {'other': 1}
        parameters = [Parameter(k, value=v).to_parameter_msg() for k, v in flat.items() if v != []]
        if revision:
            parameters.append(Parameter('reasons', value=['none']).to_parameter_msg())
        publisher.publish(ParameterEvent(new_parameters=parameters))
    until(lambda: 3 in seen, 'the last revision')
    assert seen == [2, 3]
    assert client.calibration.axes['x'].model == sample.axes['x'].model
