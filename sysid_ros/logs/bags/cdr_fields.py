"""Decode every number of a message by its field's name, such as `velocity[wheel_joint]`."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from sysid_ros.logs.bags.cdr_sensors import MAX_NAMES, FieldWalker, StampedValues, decode_groups
from sysid_ros.logs.records import Batch, SensorSamples
from sysid_ros.messages import FLOAT64_ARRAY, JOINT_STATE, MessageType, message_type


def decode_fields(batch: Batch) -> Iterator[tuple[str, SensorSamples]]:
    """Yield each field's name and samples, for a type of fixed length or with the role CHANNEL."""
    kind = message_type(batch.topic.type)
    reader = {JOINT_STATE: _joints, FLOAT64_ARRAY: _array}.get(kind) or partial(_fixed, kind)
    for group in decode_groups(batch, reader):
        for column, name in enumerate(group.names):
            yield name, replace(group, values=group.values[:, [column]])


def _fixed(kind: MessageType, fields: FieldWalker) -> Iterator[StampedValues]:
    stamps = fields.header()[0] if kind.frames else np.zeros(fields.count, np.int64)
    for _ in kind.frames[1:]:
        fields.name()
    names = kind.doubles or kind.floats
    values = fields.numbers('f8' if kind.doubles else 'f4', len(names))
    yield StampedValues(stamps, '', values.astype(float), names)


def _array(fields: FieldWalker) -> Iterator[StampedValues]:
    for _ in range(fields.length(MAX_NAMES)):  # the layout's dimensions: label, size and stride
        fields.name()
        fields.numbers('u4', 2)
    fields.numbers('u4', 1)
    values = fields.numbers('f8', fields.length(MAX_NAMES))
    names = tuple(f'data[{index}]' for index in range(values.shape[1]))
    yield StampedValues(np.zeros(fields.count, np.int64), '', values, names)


def _joints(fields: FieldWalker) -> Iterator[StampedValues]:
    stamps, _ = fields.header()
    joints = [fields.name() for _ in range(fields.length(MAX_NAMES))]
    for part in ('position', 'velocity', 'effort'):
        values = fields.numbers('f8', fields.length())
        if values.shape[1] == len(joints):
            yield StampedValues(stamps, '', values, tuple(f'{part}[{name}]' for name in joints))
