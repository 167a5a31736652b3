"""The sensors of a bag: their choice, their clock, their mounting and their stretches."""

import math
from dataclasses import replace
from functools import cache
from itertools import count

import bags
import numpy as np
import pytest
import sensor_messages as sm
from scipy.spatial.transform import Rotation

from sysid_ros import InputError, fit, read_log
from sysid_ros.cli.main import main
from sysid_ros.logs.bags import bag as bag_module
from sysid_ros.logs.sensors import bag_sensors
from sysid_ros.progress import watched

ROBOT = bags.drive(8.0, rate=10)
TIMES, YAW_RATES = ROBOT.times, ROBOT.velocities[:, 2]
LATENCY = 0.02
LASER = ('base_link', 'laser', (0.1, 0, 0.2, 0, 0, 0.5))


def odometry(topic='/odom', offset=0.0, poses=ROBOT.poses, twists=ROBOT.velocities):
    return [
        sm.odometry(t + LATENCY, pose, twist, topic=topic, stamp=t + offset)
        for t, pose, twist in zip(TIMES, poses, twists, strict=True)
    ]


ODOMETRY = odometry()


@cache
def scans(topic='/scan', offset=0.0, every=2):
    return [sm.scan(t + 0.1, [1 + t, 2], topic=topic, stamp=t + offset) for t in TIMES[::every]]


def gyro(topic='/imu', up=(0, 0, 1), gravity=9.8):
    up = np.array(up)
    return [
        sm.imu(t, up * rate, up * gravity, topic=topic)
        for t, rate in zip(TIMES, YAW_RATES, strict=True)
    ]


def run(**settings):
    return [bags.event('start', 0, settings=settings), bags.event('end', 9, outcome='done')]


def findings(stretch):
    return ' '.join(f'{check.verdict}: {check.detail}' for check in stretch.findings)


@pytest.fixture
def write(tmp_path):
    numbers = count()
    return lambda *streams: bags.write(tmp_path / f'bag{next(numbers)}', bags.merged(*streams))


@pytest.fixture
def read(write):
    """Return the one stretch of a bag with these messages."""

    def only_stretch(*streams, **options):
        (stretch,) = read_log(write(*streams), **options).sensors
        return stretch

    return only_stretch


@pytest.mark.parametrize('form', ['mcap', 'sqlite3', 'message', 'file', 'ros1'])
def test_every_container_gives_every_sensor(tmp_path, form):
    wheels = [sm.joints(t, ['left', 'right'], [t, 2 * t]) for t in TIMES]
    # Longer than a page of sqlite.
    wide = [sm.scan(t + 0.1, np.full(1200, 1 + t), stamp=t) for t in TIMES[::8]]
    messages = bags.merged(
        ROBOT.sent(), ODOMETRY, wide, gyro(), wheels, [sm.transforms(-60, LASER)]
    )
    if form == 'ros1':
        store, typesys = bags._ros1_store(), bags.optional('rosbags.typesys')
        store.register(
            typesys.get_types_from_msg('geometry_msgs/TransformStamped[] transforms', sm.TF)
        )
        path = bags.write_ros1(tmp_path / 'old.bag', bags.as_ros1(messages))
    elif form in ('message', 'file'):
        path = bags.write(tmp_path / 'bag', messages, 'sqlite3', compression=form)
    else:
        path = bags.write(tmp_path / 'bag', messages, form)
    log = read_log(path)
    (found,) = log.sensors
    assert (len(log.segments), found.findings, found.base_frame) == (1, (), 'base_link')
    assert found.odometry.times == pytest.approx(TIMES, abs=1e-9)
    assert found.odometry.poses[:, :2] == pytest.approx(ROBOT.poses[:, :2])
    assert found.odometry.twists == pytest.approx(ROBOT.velocities[:, ::2])
    assert found.scans.times == pytest.approx(TIMES[::8], abs=1e-9)
    assert found.scans.ranges[:, -1] == pytest.approx(1 + TIMES[::8])
    assert found.scans.mounting.pose == pytest.approx(LASER[2])
    assert found.gyro.rates == pytest.approx(YAW_RATES)
    assert found.joints.angles['right'] == pytest.approx(2 * TIMES)


def test_the_turtlebot_bag_needs_no_option(data):
    (found,) = read_log(*(data / 'robots' / 'turtlebot3').glob('rosbag2*')).sensors
    assert (found.scans.ranges.shape, found.findings) == ((549, 263), ())
    assert found.scans.mounting.pose == pytest.approx((-0.032, 0, 0.182, 0, 0, 0))
    assert list(found.joints.angles) == ['wheel_left_joint', 'wheel_right_joint']
    rates = np.interp(found.odometry.times, found.gyro.times, found.gyro.rates)
    assert np.corrcoef(rates, found.odometry.twists[:, 1].clip(-1, 1))[0, 1] > 0.8


def test_no_second_pass_is_made_without_an_outside_measure_or_with_odometry_off(write, monkeypatch):
    passes, read_file = [], bag_module._read_file
    monkeypatch.setattr(bag_module, '_read_file', lambda *a: passes.append(read_file(*a)))
    plain = ROBOT.sent(), ODOMETRY, [sm.joints(1, ['a'], [1]), sm.transforms(0, LASER)]
    off = write(*plain, scans(), run(odometry=False))
    logs = read_log(write(*plain)), read_log(write(*plain, scans()), odometry=False), read_log(off)
    assert ([log.sensors for log in logs], len(passes)) == ([()] * 3, 3)
    assert read_log(off, odometry=True).sensors[0].scans


@pytest.mark.parametrize(
    ('odom', 'others', 'expected'),
    [
        ('/odom', ['/scan_filtered', '/scan', '/front/scan'], '/scan'),
        ('/odom', ['/scan_merged', '/sick/front'], '/sick/front'),
        ('/diff_drive_controller/odom', ['/sick/scan'], '/sick/scan'),
        ('/r1/base/odom', ['/scan', '/r1/lidar/scan', '/r2/scan'], '/r1/lidar/scan'),
        ('/alice/odom', ['/bob/scan'], None),
        ('/fleet/r1/odom', ['/fleet/r2/odom', '/fleet/r2/scan'], None),
        ('/odom', ['/r2/odom', '/r2/scan'], None),
    ],
)
def test_the_evident_scan_is_the_robots_own_raw_one(write, odom, others, expected):
    streams = [odometry(name) if 'odom' in name else scans(name) for name in (odom, *others)]
    found = read_log(write(ROBOT.sent(), *streams), odom_topic=odom).sensors
    assert [one.scans.name for one in found] == [expected] * bool(expected)
    if expected and len(others) > 1:
        assert '--scan-topic chooses another' in findings(found[0])


def test_a_named_topic_wins_over_the_runs_and_that_over_the_evident_one(write):
    settings = run(scan_topic='rear', imu_topic='/imu', namespace='r1')
    path = write(odometry('/r1/odom'), *map(scans, ('/r1/scan', '/r1/rear', '/rear')), settings)
    (found,) = read_log(path).sensors
    assert found.scans.name == '/r1/rear'
    assert findings(found).startswith('warn: Nothing was recorded on /imu')
    assert read_log(path, scan_topic='scan').sensors[0].scans.name == '/r1/scan'
    with pytest.raises(InputError, match=r'has no topic gyro. Its topics are .*/r1/rear'):
        read_log(path, imu_topic='gyro')
    with pytest.raises(InputError, match='Give --joints-topic a topic of JointState'):
        read_log(path, joints_topic='/rear')


def test_the_commands_pass_the_choice_on_and_only_fit_reads_sensors(write, tmp_path, capsys):
    path, out = str(write(ROBOT.sent(), ODOMETRY, scans())), tmp_path / 'out'
    assert main(['fit', path, '--scan-topic', 'lidar']) == 2
    assert 'has no topic lidar' in capsys.readouterr().err
    quick = ['--axes', 'x', '--structure', 'first-order']
    assert (
        main(['fit', path, '--scan-topic', 'lidar', '--odometry', 'false', *quick, f'--out={out}'])
        == 0
    )
    undriven = str(write(ODOMETRY, scans()))
    for command in (['validate', str(out)], ['monitor'], ['identify']):
        capsys.readouterr()
        assert main([*command, undriven]) == 2
        assert 'has no command topic' in capsys.readouterr().err


@pytest.mark.parametrize(
    ('messages', 'words'),
    [
        (
            [replace(one, data=one.data[:-9]) for one in scans()],
            '40 messages on /scan are malformed',
        ),
        ([sm.scan(t, [0, 0]) for t in TIMES], 'warn: /scan has no scans with returns'),
        ([sm.scan(t, []) for t in TIMES], 'warn: /scan has no scans with returns'),
        ([sm.scan(t + 100, [1]) for t in TIMES], 'warn: /scan has no scans with returns'),
        ([sm.imu(t, (0, 0, 0)) for t in TIMES], 'warn: /imu has no angular velocity'),
        ([sm.imu(t, [np.nan] * 3) for t in TIMES], 'warn: /imu has no angular velocity'),
    ],
)
def test_an_unusable_sensor_is_a_finding_that_spares_the_dynamics(write, messages, words):
    log = read_log(write(ROBOT.sent(), ODOMETRY, messages))
    (found,) = log.sensors
    assert (len(log.segments), log.findings, found.scans, found.gyro) == (1, {}, None, None)
    assert words in findings(found)
    with pytest.raises(InputError, match=r'has no command topic.*so it is not used'):
        read_log(write(ODOMETRY, messages))


@pytest.mark.parametrize(
    ('robot', 'lidar', 'late', 'shift'),
    [(0, 0.35, 0.35, 0), (37, 37, 0, 0), (0, -500, 0.08, 500.08), (37, 0, 0.08, 37.08)],
)
def test_stamps_are_shifted_only_if_they_are_on_another_clock(read, robot, lidar, late, shift):
    found = read(odometry(offset=robot), scans(offset=lidar))
    assert found.scans.shift == pytest.approx(shift, abs=1e-6)
    assert found.scans.times == pytest.approx(TIMES[::2] + late, abs=1e-6)


@pytest.mark.parametrize(('stamp', 'words'), [(np.nan, 'are zero'), (3.0, 'do not advance')])
def test_receive_times_stand_in_for_useless_stamps(read, stamp, words):
    found = read(odometry(offset=37), [sm.scan(t + 0.1, [1], stamp=stamp) for t in TIMES])
    assert found.scans.times == pytest.approx(TIMES + 0.1 - LATENCY, abs=1e-6)
    assert f'pass: The stamps on /scan {words}' in findings(found)


def test_a_simulation_recorded_on_wall_time_keeps_its_stamps(read):
    slow = [replace(one, received=3 * one.received - 2 * bags.EPOCH) for one in ODOMETRY + scans()]
    assert read(slow).scans.times == pytest.approx(TIMES[::2], abs=1e-6)


def test_repeated_and_stray_stamps_are_dropped(read):
    stamps = TIMES.copy()
    stamps[[10, 20, 30, 40]] = stamps[9], stamps[20] + 1, 1e4, np.nan
    found = read(ODOMETRY, [sm.scan(t, [1], stamp=s) for t, s in zip(TIMES, stamps, strict=True)])
    assert set(np.round(TIMES, 6)) - set(np.round(found.scans.times, 6)) <= {1, 2, 2.1, 3, 4}
    assert (np.diff(found.scans.times) > 0).all()


@pytest.mark.parametrize('later', [0, 8], ids=['both clocks', 'the stamps'])
def test_a_backward_jump_of_time_starts_a_stretch(tmp_path, later):
    again = bags.merged(ODOMETRY, [sm.scan(t + 0.1, [9], stamp=t) for t in TIMES[::2]])
    again = [replace(one, received=one.received + later * 10**9) for one in again]
    path = bags.write(tmp_path / 'bag', bags.merged(ODOMETRY, scans()) + again)
    first, second = read_log(path).sensors
    assert first.scans.ranges[:, 0] == pytest.approx(1 + TIMES[::2])
    assert second.scans.ranges[:, 0].tolist() == [9] * 40
    assert second.scans.times == pytest.approx(TIMES[::2], abs=1e-6)


def test_a_mounting_is_chained_through_either_direction_and_fixed_transforms_only(read):
    static = sm.transforms(
        0,
        ('chassis', 'base_link', (0.1, 0, 0, 0, 0, math.pi / 2)),
        ('/mast', 'laser', (0, 0, 0.1, math.pi, 0, 0.25)),
        ('head', 'imu', (0,) * 6),
    )
    mast = ('chassis', 'mast', (0.1, 0.3, 0.2, 0, 0, math.pi / 2))
    repeated = [
        sm.transforms(t, mast, ('chassis', 'head', (0, 0, 0, 0, 0, t)), topic='/tf') for t in TIMES
    ]
    found = read(ODOMETRY, scans(), gyro(), [static], repeated)
    mounting = found.scans.mounting
    assert np.abs(mounting.pose) == pytest.approx((0.3, 0, 0.3, math.pi, 0, 0.25))
    assert (mounting.pose[0] > 0, mounting.pose[5] > 0, mounting.upside_down) == (True,) * 3
    assert (mounting.parent, mounting.origin[2]) == ('mast', pytest.approx(0.1))
    assert found.gyro.mounting is None
    central = read(ODOMETRY, [sm.scan(t, [1], frame='base_link') for t in TIMES])
    assert central.scans.mounting.pose == (0,) * 6


@pytest.mark.parametrize(
    ('angles', 'source', 'axis', 'up'),
    [
        ((0.3, 0.2, 1), 'transform', 'z', 1),
        ((math.pi, 0, 0), 'transform', 'z', -1),
        ((0, math.pi / 2, 0), 'transform', 'x', -1),
        ((-1.4, 0, -1.5), 'gravity', 'y', -1),
        ((0, 0, 0), 'nothing', 'z', 0),
    ],
)
def test_the_gyro_is_projected_on_the_vertical(read, angles, source, axis, up):
    vertical = Rotation.from_euler('xyz', angles).inv().apply([0, 0, 1])
    static = [sm.transforms(0, ('base_link', 'imu', (0, 0, 0, *angles)))] * (source == 'transform')
    found = read(ODOMETRY, gyro(up=vertical, gravity=9.8 * (source == 'gravity')), static).gyro
    assert (found.axis, found.up) == (axis, up)
    assert found.rates == pytest.approx((up or 1) * YAW_RATES)


def test_an_imu_given_as_the_reference_is_the_gyro(read):
    found = read(ODOMETRY, gyro(), gyro('/spare'), reference_topic='spare')
    assert (found.gyro.name, found.reference) == ('/spare', None)


def test_joints_are_gathered_from_messages_with_different_names(read):
    found = read(
        ODOMETRY,
        scans(),
        [sm.joints(t + 0.01, ['wheel_r', 'wheel_l'], [0, 0]) for t in TIMES],
        [sm.joints(t, ['wheel_l'], [t]) for t in TIMES],
        [sm.joints(t - 0.05, ['wheel_r'], [(3 * (t - 0.05)) % math.tau]) for t in TIMES[1:]],
        [sm.joints(t, ['arm', 'hand'], [], [2, 0]) for t in np.arange(160) / 20],
    ).joints
    assert found.times == pytest.approx(TIMES, abs=1e-9)
    assert found.angles['wheel_l'] == pytest.approx(TIMES)
    assert np.diff(found.angles['wheel_r'])[1:-1] == pytest.approx(0.3)
    assert found.angles['arm'] == pytest.approx(2 * TIMES)
    assert 'hand' not in found.angles


def test_a_pose_that_never_changes_is_integrated_from_the_twist(read):
    still = odometry(poses=0 * ROBOT.poses)
    found = read(still, ROBOT.seen('/truth', bags.TWIST_STAMPED), reference_topic='truth')
    for track in (found.odometry, found.reference):
        assert track.poses[-1] == pytest.approx(ROBOT.poses[-1], abs=0.01)
    assert read(odometry(twists=0 * ROBOT.velocities), scans()).odometry.twists is None


@pytest.mark.parametrize(
    ('topic', 'kind', 'leans'),
    [
        ('/mocap/pose', bags.POSE_STAMPED, ''),
        ('/odometry/filtered', bags.ODOMETRY, 'filter'),
        ('/amcl_pose', None, 'localiser'),
        ('/uwb', None, ''),
    ],
)
def test_a_named_reference_loses_its_frozen_poses_and_says_what_it_leans_on(
    read, topic, kind, leans
):
    poses = ROBOT.poses.copy()
    poses[30:40] = poses[29]
    localised = [sm.localised(t, pose, topic=topic) for t, pose in zip(TIMES, poses, strict=True)]
    messages = ROBOT.seen(topic, kind, poses=poses) if kind else localised
    found = read(ODOMETRY, messages, reference_topic=topic).reference
    assert (found.name, found.leans) == (topic, leans)
    assert found.times[found.times > 2] == pytest.approx(TIMES[np.r_[21:30, 40:80]])
    assert found.poses[-1, :2] == pytest.approx(poses[-1, :2])


def corrections(rate):
    """A map to odom transform that changes each second, dated into the future."""
    return [
        sm.transforms(
            t + LATENCY,
            ('map', 'odom', (5, rate * (k // 10), 0, 0, 0, math.pi / 2)),
            topic='/tf',
            stamp=t + 0.8,
        )
        for k, t in enumerate(TIMES)
    ]


def test_without_a_scan_the_localisers_transform_serves_and_then_its_pose(read, write):
    amcl = [sm.localised(t, pose) for t, pose in zip(TIMES, ROBOT.poses, strict=True)]
    x, y, _ = ROBOT.poses[10::10].T
    for found in (
        read(ODOMETRY, corrections(0.1), amcl).reference,
        read(ODOMETRY, corrections(0.1), scans(), reference_topic='/tf').reference,
    ):
        assert (found.name, found.frame, found.leans) == ('/tf', 'map', 'localiser')
        assert found.times == pytest.approx(np.arange(1, 8))
        assert found.poses[:, :2] == pytest.approx(np.c_[5 - y, 0.1 * np.arange(1, 8) + x])
    assert read(ODOMETRY, corrections(0), amcl).reference.name == '/amcl_pose'
    assert read(ODOMETRY, corrections(0.1), amcl, scans()).reference is None
    initial = [replace(one, topic='/initialpose') for one in amcl]
    path = write(ROBOT.sent(), ODOMETRY, corrections(0), initial)
    assert read_log(path).sensors == ()
    assert 'no map to odom transform' in findings(*read_log(path, reference_topic='tf').sensors)


@pytest.mark.parametrize(('every', 'ratio'), [(1, pytest.approx(1, abs=0.02)), (20, None)])
def test_slip_is_measured_by_a_localiser_unless_its_poses_are_sparse(write, every, ratio):
    amcl = [sm.localised(t, pose) for t, pose in zip(TIMES, ROBOT.poses, strict=True)]
    log = read_log(write(ROBOT.sent(), ODOMETRY, amcl[::every]), reference_topic='amcl_pose')
    axis = fit(replace(log, sensors=()), axes=['yaw'], structure='first-order').axes['yaw']
    assert (axis.speed_ratio and axis.speed_ratio.value) == ratio


def test_logs_with_and_without_commands_are_merged_and_repeats_used_once(write):
    driven = write(
        ROBOT.sent(), ODOMETRY, scans(), run(), [bags.event('phase', 6, phase='validate')]
    )
    pushed = write(odometry(poses=2 * ROBOT.poses), gyro(), run(name='cart'))
    alone = read_log(pushed)
    assert (alone.segments, alone.axes, alone.settings) == ((), (), {'name': 'cart'})
    assert alone.origin['odom_topic'] == '/odom'
    log = read_log(driven, pushed, write(ODOMETRY, scans()))
    assert [(bool(one.scans), bool(one.gyro)) for one in log.sensors] == [(1, 0), (0, 1)]
    assert (len(log.segments), log.held_out_from) == (1, read_log(driven).held_out_from)
    assert 'repeats the data of' in bags.details(log)[0][1]


def test_a_command_topic_without_messages_counts_as_none(tmp_path):
    messages, silent = bags.merged(ODOMETRY, scans()), [('/cmd_vel', bags.TWIST)]
    path = bags.write(tmp_path / 'bag', messages, silent=silent)
    assert [len(read_log(path, odometry=on).segments) for on in (True, False)] == [0, 1]


def test_of_a_long_log_only_the_most_varied_stretches_are_decoded(write, monkeypatch):
    times = np.arange(2400) / 2
    twists = np.zeros((len(times), 3))
    twists[times < 600, 0] = 0.3
    twists[(times >= 800) & (times < 840), 2] = 0.5
    twists[(times >= 1000) & (times < 1040), 2] = -0.5
    driven = [sm.odometry(t, (0, 0, 0), twist) for t, twist in zip(times, twists, strict=True)]
    path = write(driven, [sm.scan(t, [1 + t / 1000]) for t in times], [sm.transforms(700, LASER)])
    sizes, shares, decode = [], [], bag_sensors.decode_sensor
    monkeypatch.setattr(
        bag_sensors, 'decode_sensor', lambda batch: sizes.append(len(batch.order)) or decode(batch)
    )
    with watched(lambda _, share: shares.append(share)):
        found = read_log(path).sensors
    starts = [round(1000 * (np.interp(0, s.scans.times, s.scans.ranges[:, 0]) - 1)) for s in found]
    assert [one.odometry.times[[0, -1]].tolist() for one in found] == [[0, 40]] * 8
    assert {800, 1000} < set(starts)
    assert sum(start < 600 for start in starts) >= 4
    assert all(one.scans.mounting for one in found)
    assert 'pass: Of 1200 s, the 8 stretches' in findings(found[0])
    assert sum(sizes) < 0.33 * len(times)
    assert shares == sorted(shares)
    assert any(0.8 < share < 1 for share in shares)
