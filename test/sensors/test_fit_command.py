"""`sysid fit` on logs with outside measures: what it prints, stores, publishes and exports."""

import json
from dataclasses import replace
from functools import cache
from pathlib import Path

import bags
import numpy as np
import pytest
from exports import flat, parameters
from room_logs import SENSORS, checks, messages, write_table
from rooms import Truth, drive

import sysid_ros
from sysid_ros.cli.main import main
from sysid_ros.motion.flat_parameters import flatten, unflatten
from sysid_ros.store.robot import RobotStore

TRUTH = Truth(0.0485, 0.049, 0.318, 0.13, time_offset=-0.35, gyro_bias=0.01)
SAMPLE = Path(__file__).parent / 'samples' / 'format_1_sensors.yaml'


@cache
def run(seed=0, truth=TRUTH, beams=360):
    return drive(seed, truth, seconds=30, rate=5, beams=beams)


def fitted(capsys, *words, status=0):
    assert main(['fit', *map(str, words), '--json']) == status
    out, err = capsys.readouterr()
    return json.loads(out), err


def test_a_bag_needs_no_option_and_its_export_gives_the_true_wheels(tmp_path, capsys):
    bag = bags.write(tmp_path / 'bag', messages(run(), *SENSORS, commands=True))
    out = tmp_path / 'result'
    document, text = fitted(capsys, bag, '--structure=first-order', '--out', out)
    assert text.startswith('Verdict: pass. Correct the odometry.')
    assert text.endswith('--to ros2_control\n')
    assert 'not checked' not in text
    assert 'lidar: /scan is stamped 0.350 s late' in text
    assert (document['reasons'], document['odometry']['verdict']) == ([], 'warn')
    assert document['sensors']['imu']['gyro_bias']['value'] == pytest.approx(0.01, abs=5e-4)
    page = (out / 'report.html').read_text(encoding='utf-8')
    assert all(title in page for title in ('Scans before', 'Scans after', 'Path by odometry'))

    mine = tmp_path / 'controllers.yaml'
    mine.write_text(parameters('base', wheel_radius=0.05, wheel_separation=0.3))
    assert main(['export', str(out), '--to=ros2_control', f'--merge={mine}', f'--out={mine}']) == 0
    found = [value for key, value in flat(mine).items() if key.endswith('multiplier')]
    assert found == pytest.approx([0.97, 0.98, 1.06], rel=0.003)


def test_a_log_with_no_commands_takes_the_odometrys_verdict(tmp_path, capsys):
    def verdict(name, found, status=0):
        bag = bags.write(tmp_path / name, found)
        document, text = fitted(capsys, bag, '--reference-topic=/mocap', status=status)
        assert (document['axes'], document['odometry']['verdict']) == ({}, document['verdict'])
        return text

    tracks = ('odometry', 'reference')
    assert 'pass. Nothing to correct' in verdict('good', messages(run(0, Truth(), 4), *tracks))
    text = verdict('off', messages(run(beams=4), *tracks))
    assert 'warn. Correct the odometry' in text
    assert text.count('odometry: The robot drives 2.') == 1
    still = [one for one in messages(run(beams=4), *tracks) if one.received < bags.ns(0.9)]
    assert 'hardly moves' in verdict('still', still, status=1)


def test_a_localiser_is_found_and_said_to_lean_on_the_wheels(tmp_path):
    found = messages(run(beams=4), 'odometry', 'reference')
    amcl = [replace(one, topic='/amcl_pose') for one in found if one.topic == '/mocap'][::50]
    bag = bags.write(tmp_path / 'bag', bags.merged([m for m in found if m.topic == '/odom'], amcl))
    odometry = sysid_ros.fit(sysid_ros.read_log(bag)).odometry
    assert odometry.speed_ratio.value == pytest.approx(0.975, abs=0.005)
    assert odometry.leans_on_wheels
    assert '/amcl_pose itself relies on the odometry' in checks(odometry)['independence']


def test_with_no_outside_measure_it_says_that_the_wheels_were_not_checked(tmp_path, capsys):
    bag = bags.write(tmp_path / 'bag', messages(run(), 'odometry', 'gyro', commands=True))
    quick = ('--structure=first-order', '--axes=x')
    document, text = fitted(capsys, bag, *quick, '--odometry=false')
    assert {'odometry', 'sensors'}.isdisjoint(document)
    assert 'wheel sizes were not checked' in text
    assert 'tape:=true' in text


def test_tables_of_wheel_angles_make_one_fit_that_the_drivers_sizes_judge(tmp_path, capsys):
    paths = []
    for seed in (0, 1):
        log = run(seed, beams=4).log
        poses = log.reference.poses[1::2]
        paths.append(
            write_table(tmp_path / f'{seed}.csv', log.joints.times, log.joints.angles, poses)
        )
    document, text = fitted(capsys, *paths)
    sizes = [
        document['odometry'][k]['value'] for k in ('left_radius', 'right_radius', 'separation')
    ]
    assert sizes == pytest.approx([0.0485, 0.049, 0.318], rel=0.003)
    assert ('speed_ratio' in document['odometry'], 'Wheels measured' in text) == (False, True)
    document, _ = fitted(capsys, *paths, '--wheel-radius=0.05', '--wheel-separation=0.3')
    assert document['verdict'] == 'warn'
    assert document['odometry']['drift_after'] < document['odometry']['drift_before'] / 10
    assert 'needs both' in fitted(capsys, *paths, '--wheel-radius=0.05', status=2)[1]
    assert 'wheels of a differential' in fitted(capsys, *paths, '--base=tricycle', status=2)[1]


@pytest.mark.parametrize(
    ('left', 'right', 'status', 'words'),
    [
        ((650, 0), (0, 650), 2, 'not in ticks or degrees'),
        ((-1, 0), (0, 1), 2, 'Negate the wheel that counts down'),
        ((0, 1), (1, 0), 0, 'left and right are swapped'),
    ],
)
def test_a_table_with_wrong_wheels_exports_no_size(tmp_path, capsys, left, right, status, words):
    log = run(beams=4).log
    both = np.array(list(log.joints.angles.values()))
    angles = {'wheel_left': left @ both, 'wheel_right': right @ both}
    path = write_table(tmp_path / 'run.csv', log.joints.times, angles, log.reference.poses[1::2])
    assert words in fitted(capsys, path, '--out', tmp_path / 'out', status=status)[1]
    if not status:
        mine = tmp_path / 'controllers.yaml'
        mine.write_text(parameters('base', wheel_radius=0.05, wheel_separation=0.3))
        assert main(['export', str(tmp_path / 'out'), '--to=ros2_control', f'--merge={mine}']) == 0
        out, err = capsys.readouterr()
        assert (out, 'the wrong way' in err) == ('', True)


def test_a_tricycle_gets_its_radius_wheelbase_and_steering_offset(tmp_path, capsys):
    times = np.arange(0, 90, 0.05)
    wheel, steer = 8 * times + 20 * np.sin(times / 3), 1.2 * np.sin(times / 5) ** 3
    rolled, angle = 0.031 * np.diff(wheel), (steer[1:] + steer[:-1]) / 2 - 0.04
    turns = rolled * np.sin(angle) / 0.16
    headings = np.cumsum(turns)
    places = np.cumsum(rolled * np.cos(angle) * np.exp(1j * (headings - turns / 2)))
    poses = np.pad(np.column_stack([places.real, places.imag, headings]), ((1, 0), (0, 0)))
    poses += np.random.default_rng(0).normal(0, 0.001, poses.shape)
    path = write_table(tmp_path / 'run.csv', times, {'wheel': wheel, 'steer': steer}, poses)
    odometry = fitted(capsys, path, '--base=tricycle')[0]['odometry']
    found = [odometry[key]['value'] for key in ('radius', 'wheelbase', 'steering_offset')]
    assert found == pytest.approx([0.031, 0.16, -0.04], rel=0.003)


def test_the_stored_sample_opens_whole_and_its_values_are_published():
    calibration = sysid_ros.load(SAMPLE)
    assert calibration.to_dict() == sysid_ros.documents.read_yaml(SAMPLE)
    assert list(calibration.sections) == ['odometry', 'sensors.scan', 'sensors.imu']
    published = flatten(calibration)
    assert published['odometry.separation_low'] == calibration.odometry.separation.low
    received = unflatten(published)
    assert received.odometry == replace(calibration.odometry, checks=(), sources=())
    assert received.sensors.scan.time_offset == calibration.sensors.scan.time_offset


def test_the_store_keeps_a_section_that_a_later_run_lacks():
    whole, store = sysid_ros.load(SAMPLE), RobotStore('rover', simulated=False)
    store.accept(whole)
    failed = replace(whole.odometry, verdict=sysid_ros.verdict.Verdict.FAIL)
    later = store.accept(replace(whole, odometry=failed, sensors=type(whole.sensors)()))
    assert (later.revision, later.sections) == (2, whole.sections)


def test_compare_names_the_section_that_changed(tmp_path, capsys):
    whole = sysid_ros.load(SAMPLE)
    moved = replace(whole.odometry, separation=sysid_ros.Estimate(0.3, 0.299, 0.301))
    sysid_ros.store.files.save(replace(whole, odometry=moved), tmp_path / 'later.yaml')
    assert main(['compare', str(SAMPLE), str(tmp_path / 'later.yaml')]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert lines[0] == 'Changed by more than the intervals allow: the odometry.'
    assert [line.split('  ')[0] for line in lines if line.endswith('yes')] == [
        'wheel separation, m'
    ]
