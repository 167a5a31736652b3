"""A calibration as a document: its shape, round trips, and damaged files."""

import copy
import json
import math
from dataclasses import replace

import numpy as np
import pytest
import yaml
from robots import Robot, run

from sysid_ros.documents import format_yaml, parse_yaml
from sysid_ros.errors import InputError
from sysid_ros.motion.calibration import QUANTITIES, Calibration, Estimate
from sysid_ros.motion.fitting import fit


@pytest.fixture(scope='module')
def log():
    robots = {'x': Robot(sensor=0.02), 'yaw': Robot(steady_gain=-1, sensor=0.02)}
    return replace(run(0, robots), origin={'file': 'a.mcap'}, dropped={'repeat': np.int64(2)})


@pytest.fixture(scope='module')
def calibration(log):
    return fit(log)


def test_the_document_keeps_its_shape(calibration):
    document = calibration.to_dict()
    assert ' '.join(document) == 'format name source revision created verdict reasons dt axes log'
    assert document['format'] == 1
    assert document['log'] == {'origin': {'file': 'a.mcap'}, 'dropped': {'repeat': 2}}
    assert 'x+yaw' in document['axes']['x'].pop('combinations')
    for axis in document['axes'].values():
        assert ' '.join(axis) == (
            'verdict gain drag steady_gain time_constant delay response_time recursive fit_percent '
            'checks created structure method condition residual_std noise covariance envelope unit '
            'validation'
        )
        assert all(list(axis[key]) == ['value', 'low', 'high'] for key in QUANTITIES)
        assert all(list(check) == ['name', 'verdict', 'detail'] for check in axis['checks'])
    assert list(document['axes']['x']['recursive']) == ['gain', 'drag']


def test_round_trips_through_json_and_yaml(calibration):
    document = calibration.to_dict()
    for again in (
        json.loads(json.dumps(document, allow_nan=False)),
        parse_yaml(format_yaml(document), 'test'),
        yaml.safe_load(
            format_yaml(document).replace(f"'{calibration.created}'", calibration.created)
        ),
    ):
        assert Calibration.from_dict(again) == calibration


def test_an_open_end_is_null(calibration):
    x = calibration.axes['x']
    opened = replace(calibration, axes={'x': replace(x, delay=replace(x.delay, high=math.inf))})
    assert opened.to_dict()['axes']['x']['delay']['high'] is None
    assert Calibration.from_dict(opened.to_dict()) == opened


def test_a_failed_axis_has_a_reason_and_no_numbers(calibration):
    failed = calibration.to_dict()['axes']['yaw']
    assert all(failed[key] == {'value': None, 'low': None, 'high': None} for key in QUANTITIES)
    assert failed['recursive'] is failed['covariance'] is None
    assert [reason[:5] for reason in calibration.reasons] == ['yaw: ']
    with pytest.raises(InputError, match='sign convention'):
        _ = calibration.axes['yaw'].model


def test_restating_at_another_step_equals_fitting_at_it(log, calibration):
    direct, restated = fit(log, dt=0.05).axes['x'], replace(calibration, dt=0.05).axes['x']
    assert (restated.gain, restated.drag) == (direct.gain, direct.drag)
    assert restated.drag.value == pytest.approx((1 - math.exp(-0.05 / 0.35)) / 0.05, rel=0.01)
    assert restated.recursive.gain == pytest.approx(direct.recursive.gain)
    assert restated.recursive.drag == pytest.approx(direct.recursive.drag)


def test_an_undetermined_lag_leaves_drag_its_whole_range(calibration):
    vague = replace(calibration.axes['x'], time_constant=Estimate(0.35, 0.0, math.inf)).at(0.25)
    assert (vague.drag.low, vague.drag.high) == (0.0, 4.0)


def places(node, path=()):
    if isinstance(node, dict | list):
        for key in node if isinstance(node, dict) else range(len(node)):
            yield (*path, key)
            yield from places(node[key], (*path, key))


def edited(document, path, value):
    node = document = copy.deepcopy(document)
    for key in path[:-1]:
        node = node[key]
    node[path[-1]] = value
    return document


@pytest.mark.parametrize(
    ('path', 'value', 'message'),
    [
        (('format',), 2, 'Upgrade'),
        (('dt',), 0.05, r'axes.x.drag is .* but'),
        (('created',), 'yesterday', 'not a date'),
        (('axes', 'w'), {}, 'none of'),
        (('axes', 'x', 'verdict'), 'fine', 'pass, warn or fail'),
        (('axes', 'x', 'steady_gain', 'value'), -1.0, 'above zero'),
        (('axes', 'x', 'delay', 'value'), -0.1, 'negative'),
        (('axes', 'x', 'time_constant', 'value'), None, 'missing'),
        (('axes', 'x', 'gain', 'low'), 9.0, 'outside its own interval'),
        (('axes', 'x', 'combinations'), ['x+w'], 'none of x, y'),
        (('axes', 'yaw', 'verdict'), 'pass', 'missing'),
    ],
)
def test_refuses_a_damaged_document(calibration, path, value, message):
    with pytest.raises(InputError, match=message):
        Calibration.from_dict(edited(calibration.to_dict(), path, value))


@pytest.mark.parametrize('document', [None, [], 'text', {'robot': 'sim'}])
def test_refuses_a_foreign_document(document):
    with pytest.raises(InputError, match='not a calibration'):
        Calibration.from_dict(document)


def test_any_one_bad_value_is_refused_or_harmless(calibration):
    document = calibration.to_dict()
    for path in places(document):
        for value in (None, 'text', -1, math.nan, [], 10**400):
            try:
                read = Calibration.from_dict(edited(document, path, value))
            except InputError:
                continue
            json.dumps(replace(read, dt=0.1).to_dict(), allow_nan=False)
            assert read.axes['x'].model == calibration.axes['x'].model


def test_skips_keys_of_a_later_release(calibration):
    later = edited(calibration.to_dict(), ('axes', 'x', 'colour'), 'red')
    assert Calibration.from_dict(later) == calibration
