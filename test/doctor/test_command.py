"""`sysid doctor`: its output, its refusals, the faults of a log, and public logs."""

import json
import re
from dataclasses import replace

import bags
import numpy as np
import pytest
import scipy.signal
from manual import page
from navigation import Navigator, drive, faulty
from rig import slow

from sysid_ros import fit, read_log
from sysid_ros.cli.main import main
from sysid_ros.doctor.examination import DIAGNOSES

SLOWDOWN = '{action_type: slowdown, type: circle, radius: 1.0, slowdown_ratio: 0.1}'
ROBOT = bags.drive(30.0, rate=20)
NOISE = np.random.default_rng(0).normal(0, 0.005, ROBOT.velocities.shape) * [1, 0, 1]


def found(capsys, *words):
    main(['doctor', *map(str, words), '--json'])
    return {one['name']: one for one in json.loads(capsys.readouterr().out)['findings']}


def twists(folder, measured, sent=None):
    seen = ROBOT.seen('/twist', bags.TWIST_STAMPED, twists=measured + NOISE)
    return bags.write(folder / 'bag', bags.merged((sent or ROBOT).sent(), seen))


def test_every_diagnosis_is_in_the_manual_and_comes_before_its_symptoms():
    names = [one.name for one in DIAGNOSES]
    assert re.findall(r'^\| `(\w+)` \|', page('doctor.md'), re.M)[: len(names)] == names
    for place, one in enumerate(DIAGNOSES):
        assert set(one.symptoms) <= set(names[place + 1 :])


def test_the_terminal_has_the_finding_its_diff_once_and_the_next_step(tmp_path, capsys):
    robot = replace(faulty(0, 'wheel_radius'), separation=1.05, radius=0.96, sensors=('mocap',))
    words = drive(robot, robot.write_files(tmp_path / '<b>'), tmp_path / 'bag', 30)
    assert main(['doctor', *words, '--out', str(tmp_path / 'out')]) == 0
    out = capsys.readouterr().out
    lines = out.splitlines()
    assert lines[0] == '2 findings.'
    assert lines[1].startswith('1. wheel_radius: The robot drives 4.0 % less')
    assert out.count('+    wheel_separation_multiplier: 1.0') == 1
    assert 'The diff of 1 does that too' in ' '.join(out.split())
    assert (len(lines) < 36, lines[-1].startswith('Next: sysid doctor')) == (True, True)
    html = (tmp_path / 'out' / 'doctor.html').read_text()
    assert ('&lt;b&gt;/params.yaml' in html, '<b>/params' in html) == (True, False)
    assert main(['doctor', *words, '--out', str(tmp_path / 'out')]) == 2


@pytest.mark.parametrize(
    ('words', 'cause'),
    [
        (['bag', '--params', 'none.yaml'], 'Cannot read none.yaml'),
        (['bag', '--params', 'plain.yaml'], 'not a ROS parameter file'),
        (['--params', 'bag'], 'Logs go before --params'),
        (['bag', '--duration', '20'], 'for a running robot'),
        (['bag', '--distro', 'foxy'], 'nearest of humble'),
        (['bag', '--max-speed', '1'], 'not of doctor'),
    ],
)
def test_bad_input_is_refused_with_the_cause(tmp_path, monkeypatch, capsys, words, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / 'bag').mkdir()
    (tmp_path / 'plain.yaml').write_text('speed: 1\n')
    assert main(['doctor', *words]) == 2
    assert cause in capsys.readouterr().err


@pytest.mark.parametrize(
    ('side', 'sign'), [('left', 1), pytest.param('right', -1, marks=pytest.mark.slow)]
)
def test_fit_names_a_reversed_encoder(tmp_path, side, sign):
    crossed = sign * ROBOT.velocities[:, ::-1] * [0.15, 0, 1 / 0.15]
    result = fit(read_log(twists(tmp_path, crossed)))
    assert [f'the {side} encoder counts backwards' in one for one in result.reasons] == [True] * 2


def test_fit_states_a_veer_that_no_turn_was_commanded_for(tmp_path):
    straight = replace(ROBOT, commands=ROBOT.commands * [1, 0, 0])
    veering = ROBOT.velocities[:, [0, 1, 0]] * [1, 0, -0.08]
    checks = fit(read_log(twists(tmp_path, veering, straight))).axes['x'].checks
    size = re.search(r'veers right by ([\d.]+)', ' '.join(one.detail for one in checks))[1]
    assert float(size) == pytest.approx(0.08, abs=0.01)


@pytest.mark.parametrize(
    ('name', 'measured'),
    [
        ('no_response', 0 * ROBOT.velocities),
        ('dead_wheel', ROBOT.velocities @ [[0.5, 0, 1 / 0.3], [0, 0, 0], [0.075, 0, 0.5]]),
        pytest.param('no_response', ROBOT.velocities * [1, 0, 0], marks=pytest.mark.slow),
        pytest.param('steady_gain', 0.3 * ROBOT.velocities, marks=pytest.mark.slow),
        pytest.param('encoder_reversed', -ROBOT.velocities, marks=pytest.mark.slow),
        pytest.param('open_loop_odometry', ROBOT.commands - NOISE, marks=pytest.mark.slow),
    ],
    ids=['still', 'one wheel', 'no turn', 'weak', 'backwards', 'echo'],
)
def test_a_base_that_does_not_obey_is_named(tmp_path, capsys, name, measured):
    assert list(found(capsys, twists(tmp_path, measured), '--out', tmp_path / 'out')) == [name]


@pytest.mark.slow
def test_a_base_with_no_timeout_is_serious(tmp_path, capsys):
    robot = replace(Navigator.healthy(0), timeout=np.inf, silence=(4, 8))
    words = drive(robot, robot.write_files(tmp_path), tmp_path / 'bag')
    timeout = found(capsys, *words)['command_timeout']
    assert (timeout['verdict'], 'drove on for 4.' in timeout['detail']) == ('fail', True)


@pytest.mark.slow
def test_odometry_with_no_stamps_is_named(tmp_path, capsys):
    seen = ROBOT.seen(stamps=ROBOT.times * np.nan, twists=ROBOT.velocities + NOISE)
    bag = bags.write(tmp_path / 'bag', bags.merged(ROBOT.sent(), seen))
    assert list(found(capsys, bag, '--out', tmp_path / 'out')) == ['bad_stamps']


@pytest.mark.slow
@pytest.mark.parametrize(
    ('pattern', 'words', 'names'),
    [
        ('turtlebot3/rosbag2*', '', 'clock_offset wheel_radius scan_time_offset zero_covariance'),
        ('clearpath/husky.csv', '', 'limits_mismatch'),
        ('clearpath/warthog.csv', '', 'limits_mismatch'),
        ('cat_vehicle/*.csv', '', 'lost_commands'),
        ('cpm_car/*.csv', '--command=data.direct_control.motor_throttle;--velocity=speed', ''),
        ('dart_car/*.csv', '--command=throttle*safety_value;--velocity=vel encoder', 'deadband'),
    ],
)
def test_a_public_log_gets_only_the_findings_that_its_data_show(
    data, tmp_path, capsys, pattern, words, names
):
    logs = sorted((data / 'robots').glob(pattern))
    options = filter(None, words.split(';'))
    assert list(found(capsys, *logs, *options, '--out', tmp_path)) == names.split()


def test_several_logs_keep_what_they_share(tmp_path, capsys):
    logs = []
    for seed in (1, 2):
        robot = bags.drive(15.0, rate=20, seed=seed)
        seen = robot.seen(twists=1.3 * robot.velocities + NOISE[:300])
        logs.append(bags.write(tmp_path / str(seed), bags.merged(robot.sent(), seen)))
    assert 'Correct the pose' not in found(capsys, *logs)['twist_disagrees']['remedy']


@pytest.mark.parametrize(
    ('old', 'new', 'is_short'),
    [
        ('', '', True),
        ('    Stop:', '    polygons: [Other]\n    Stop:', False),
        ('[[0.25, 0.3], [0.25,', '[[-0.2, 0.3], [-0.2,', False),
        (
            '    Stop:',
            f'    Slow: {SLOWDOWN}\n    Stop:',
            False,
        ),
    ],
    ids=['short', 'not in use', 'behind', 'after a slowdown'],
)
def test_a_stop_zone_is_judged_at_the_planned_speed(tmp_path, capsys, old, new, is_short):
    params = replace(Navigator(0), speed=0.9, zone=0.25).write_files(tmp_path)[0]
    params.write_bytes(params.read_text().replace(old, new).replace('\n', '\r\n').encode())
    findings = found(capsys, twists(tmp_path, ROBOT.velocities), '--params', params)
    assert ('stopping_distance' in findings) == is_short
    if is_short:
        assert re.search(
            r'\+ +points: "\[\[0\.6\d*, 0\.3\].*"\r\n', findings['stopping_distance']['diff']
        )


@pytest.mark.parametrize('sender', ['dither', 'twitch', 'held key'])
def test_an_ordinary_sender_is_no_fault(tmp_path, capsys, sender):
    commands, kept = ROBOT.commands.copy(), np.ones(len(ROBOT.commands), bool)
    if sender == 'dither':  # as a planner does between two of its samples
        commands[:, 0] = 0.3
        commands[::2, 2] += 0.3
    elif sender == 'twitch':  # of the steering, under a steady throttle
        commands[:] = 0.3, 0, 0
        commands[::15, 2] = 0.5
    else:  # the first repeat comes after half a second
        kept = ~np.isin(np.arange(len(kept)) % 20, range(1, 10))
    sent = replace(ROBOT, commands=commands[kept], command_times=ROBOT.command_times[kept])
    names = found(capsys, twists(tmp_path, ROBOT.velocities, sent))
    assert names.keys().isdisjoint({'two_commanders', 'lost_commands'})


@pytest.mark.parametrize('seed', [0, *map(slow, range(1, 10))])
def test_an_analogue_stick_that_sends_only_when_it_moves_loses_no_commands(tmp_path, capsys, seed):
    rng = np.random.default_rng(seed)
    lengths, ends = rng.integers(2, 9, (200, 2)), rng.uniform(0.1, 0.5, 200)  # moving, resting
    stick = np.interp(range(600), np.cumsum(lengths), np.repeat(ends, 2))
    stick += 0.1 * stick**2  # so that no two of its steps are alike
    moved = np.diff(stick, prepend=0) != 0
    speeds = np.outer(scipy.signal.lfilter([0, 0.2], [1, -0.8], stick), [1, 0, 0])
    commands = np.outer(stick, [1, 0, 0])[moved]
    sent = replace(ROBOT, commands=commands, command_times=ROBOT.times[moved])
    assert 'lost_commands' not in found(capsys, twists(tmp_path, speeds, sent))
