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
