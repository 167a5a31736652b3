"""Scans, joint states, transforms and IMUs from their bytes."""

from dataclasses import replace

import bags
import numpy as np
import pytest
import sensor_messages as sm

from sysid_ros.logs.bags.cdr_sensors import decode_sensor
from sysid_ros.logs.records import Batch, SensorSamples, Topic

NAN = np.nan
EDGES = ('a', 'bcd', (1, 2, 3, 0.1, 0.2, 0.3)), ('/efghi', 'j', (4, 5, 6, 0, 0, 1))


def decoded(*messages):
    rows = [(order, one.received, one.data) for order, one in enumerate(messages)]
    return decode_sensor(Batch.join(Topic('/topic', messages[0].type), rows))


def by_rosbags(message, big):
    """The message as rosbags reads it, and as it writes it again."""
    fields = bags.store().deserialize_cdr(message.data, message.type)
    data = bags.store().serialize_cdr(fields, message.type, little_endian=not big)
    return fields, replace(message, data=bytes(data))


@pytest.mark.parametrize('big', [False, True])
@pytest.mark.parametrize('name', ['', 'abc', 'abcd', 'abcdefgh'])
def test_the_decoders_agree_with_rosbags(name, big):
    sent = sm.scan(1.5, [1, 2, 3], frame=name, time_increment=0.01, intensities=[7] * 3)
    theirs, message = by_rosbags(sent, big)
    (ours,) = decoded(message)
    assert (ours.frame, ours.stamps.tolist()) == (name, [bags.ns(1.5)])
    expected = [theirs.angle_min, theirs.angle_increment, theirs.time_increment, *theirs.ranges]
    assert ours.values.tolist() == [expected]

    for positions, velocities in (([1, 2], [3, 4]), ([], [3, 4]), ([1, 2], [])):
        theirs, message = by_rosbags(sm.joints(1, ['w', name], positions, velocities), big)
        (ours,) = decoded(message)
        assert list(ours.names) == theirs.name
        expected = [*(list(theirs.position) or [NAN] * 2), *(list(theirs.velocity) or [NAN] * 2)]
        np.testing.assert_array_equal(ours.values, [expected])

    theirs, message = by_rosbags(sm.transforms(1, (name, 'k', (0,) * 6), *EDGES), big)
    for ours, one in zip(decoded(message), theirs.transforms, strict=True):
        place, turn = one.transform.translation, one.transform.rotation
        assert (ours.frame, *ours.names) == (one.header.frame_id.lstrip('/'), one.child_frame_id)
        assert ours.values.tolist() == [[place.x, place.y, place.z, turn.x, turn.y, turn.z, turn.w]]

    _, message = by_rosbags(sm.imu(1, (1, 2, 3), (4, 5, 6), frame=name), big)
    assert decoded(message)[0].values.tolist() == [[1, 2, 3, 4, 5, 6]]


def test_messages_of_one_size_keep_their_own_names_and_byte_order():
    groups = decoded(*(sm.joints(k, ['ab'[k % 2]], [k], big=k > 3) for k in range(8)))
    found = {(one.names, *one.values[:, 0]) for one in groups}
    assert found == {(('a',), 0, 2), (('b',), 1, 3), (('a',), 4, 6), (('b',), 5, 7)}


@pytest.mark.parametrize(
    ('limits', 'expected'),
    [
        ((0.5, 4), [NAN, 0.5, 3, NAN, NAN]),
        ((0, 0), [0.25, 0.5, 3, 4, 9]),
        ((0.5, NAN), [NAN, 0.5, 3, 4, 9]),
        ((4, 0.5), [0.25, 0.5, 3, 4, 9]),
    ],
)
def test_a_range_outside_sensible_limits_is_no_return(limits, expected):
    (one,) = decoded(sm.scan(0, [0, -1, np.inf, NAN, 0.25, 0.5, 3, 4, 9], limits=limits))
    np.testing.assert_array_equal(one.values[0, 3:], [NAN] * 4 + expected)


def test_a_dense_scan_is_thinned_and_a_short_one_padded():
    ranges = np.linspace(1, 5, 1081, dtype=np.float32)
    dense = sm.scan(0, ranges, angle_min=2, angle_increment=-0.004, time_increment=2e-5)
    values = SensorSamples.join(decoded(dense, sm.scan(1, [1, 2], time_increment=1e3))).values
    assert values[0, :3] == pytest.approx([2, -0.012, 6e-5])
    np.testing.assert_array_equal(values[0, 3:], ranges[::3])
    np.testing.assert_array_equal(values[1, 2:], [0, 1, 2] + [NAN] * 359)


@pytest.mark.parametrize(
    'sound',
    [sm.scan(1, [1, 2, 3]), sm.joints(1, ['a', 'b'], [1, 2]), sm.transforms(1, EDGES[0])],
    ids=['scan', 'joints', 'transforms'],
)
def test_a_damaged_message_costs_only_itself(sound):
    data, (expected,) = sound.data, decoded(sound)
    for damaged in [*(data[:size] for size in range(len(data))), data + bytes(8), b'\1' + data[1:]]:
        (found,) = decoded(replace(sound, data=damaged), sound)
        assert found.order.tolist() == [1]
    for at in range(len(data)):
        groups = decoded(replace(sound, data=data[:at] + b'\xff' + data[at + 1 :]), sound)
        (found,) = (one[one.order == 1] for one in groups if 1 in one.order)
        np.testing.assert_array_equal(found.values, expected.values)
