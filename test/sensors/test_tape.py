"""The tape run: its course, its questions, and the wheels that the distances give."""

import io
import json
import math

import bags
import numpy as np
import pytest
import sensor_messages as sm
from bases import Base
from rig import drive, floor
from rooms import RADIUS, SEPARATION, Truth
from slow_variants import seeds

from sysid_ros import InputError, load
from sysid_ros.cli.main import main
from sysid_ros.data.sensor_log import PoseTrack
from sysid_ros.sensors.tape import fit_tape
from sysid_ros.sensors.wheel_geometry import DriverSizes

TRUTH = Truth(0.0485, 0.049, 0.318)
TIMES = np.arange(400) / 20


def course(metres=2.2):
    """The odometry's poses on a straight and a spin."""
    ahead = np.interp(TIMES, [1, 10], [0, metres])
    return np.column_stack([ahead, 0 * TIMES, np.interp(TIMES, [11, 19], [0, 6.5])])


def measured(poses, truth, width=0.36):
    """The five distances, where the wheels that give these poses have their true sizes."""
    turns = np.diff(np.unwrap(poses[:, 2]))
    travel = (np.diff(poses[:, 0] + 1j * poses[:, 1]) * np.exp(-1j * poses[1:, 2])).real
    left = (travel - turns * SEPARATION / 2) * truth.left / RADIUS
    right = (travel + turns * SEPARATION / 2) * truth.right / RADIUS
    turns = (right - left) / truth.separation
    end = np.sum((left + right) / 2 * np.exp(1j * (np.cumsum(turns) - turns / 2)))
    marks = np.array([0.5j, -0.5j]) * width
    (left_0, right_0), (left_1, right_1) = marks, end + marks * np.exp(1j * turns.sum())
    pairs = (left_1 - left_0, right_1 - right_0, right_1 - left_0, left_1 - right_0)
    return np.abs([width, *pairs])


@pytest.fixture
def bag(tmp_path):
    found = [sm.odometry(t, pose, (0, 0, 0)) for t, pose in zip(TIMES, course(), strict=True)]
    return str(bags.write(tmp_path / 'bag', found))


@seeds(20, 400)
def test_the_intervals_hold_the_true_wheels(count):
    track, held = PoseTrack(name='/odom', times=TIMES, poses=course()), []
    for seed in range(count):
        truth, noise = Truth.drawn(seed), np.random.default_rng(seed).normal(0, 0.0015, 5)
        distances = measured(track.poses, truth) + noise
        found = fit_tape(track, distances, DriverSizes(None, RADIUS, SEPARATION), '')
        for name, true in truth.values().items():
            if name.startswith('odometry'):
                estimate = getattr(found, name.removeprefix('odometry.'))
                held.append(estimate.low <= true <= estimate.high)
                assert estimate.value == pytest.approx(
                    true, abs=0.025 if 'veer' in name else true / 50
                )
    print(f'{np.mean(held):.1%} hold')
    assert np.mean(held) >= 0.9


def test_the_answers_may_have_units_and_the_result_is_saved(bag, tmp_path, monkeypatch, capsys):
    d = measured(course(), TRUTH)
    typed = [f'{100 * d[0]} cm', f'{d[1]:.4f}'.replace('.', ','), f'{1000 * d[2]:.1f}MM']
    typed += [f'{d[3] / 0.0254:.3f}in', f' {d[4]:.4f} m']
    monkeypatch.setattr('sys.stdin', io.StringIO('\r\n'.join(typed)))
    sizes = ['wheel_radius:=0.05', 'wheel_separation:=0.3']
    assert main(['tape', bag, *sizes, '--out', str(tmp_path / 'out')]) == 0
    out, err = capsys.readouterr()
    assert 'From the right start mark to left end mark:' in err
    assert out.startswith('Verdict: warn. Correct the odometry.')
    assert out.endswith('--to ros2_control\n')
    odometry = load(tmp_path / 'out').odometry
    found = [odometry.left_radius.value, odometry.right_radius.value, odometry.separation.value]
    assert found == pytest.approx([0.0485, 0.049, 0.318], rel=5e-4)
    assert 'True values' in (tmp_path / 'out' / 'report.html').read_text(encoding='utf-8')


@pytest.mark.parametrize(
    ('factors', 'words'),
    [
        ([100] * 5, 'Give them in metres'),
        ([1, 1, 1.03, 1, 1], 'do not fit together'),
        ([0] * 5, 'no distance'),
    ],
)
def test_a_wrong_unit_or_a_slip_of_the_pen_is_refused(bag, capsys, factors, words):
    distances = [f'{one:.4f}' for one in measured(course(), TRUTH) * factors]
    assert main(['tape', bag, '--json', '--distances', *distances]) == 2
    assert words in json.loads(capsys.readouterr().out)['reasons'][0]


def test_another_drive_is_refused_before_any_question(tmp_path, capsys):
    bag = bags.write(tmp_path / 'bag', bags.drive().seen())
    assert main(['tape', str(bag)]) == 2
    assert 'calibrate with tape:=true' in capsys.readouterr().err


@pytest.mark.parametrize(('radius', 'lag'), [(1, 0.1), (1, 0.8), (3, 0.35)])
def test_the_course_is_a_straight_and_one_spin_within_the_radius(radius, lag):
    base = Base(lag=lag)
    trace = drive(base, floor(tape=True, radius=radius))
    assert (trace.run.outcome, trace.run.at_rest) == ('done', True)
    assert 0.45 * radius < math.hypot(base.x - 3, base.y + 2) <= trace.farthest <= radius
    speeds, _, turn_rates = np.array(trace.commands).T
    assert (speeds.min(), turn_rates.min(), (speeds * turn_rates).max()) == (0, 0, 0)
    assert np.sum(trace.true, axis=0)[2] * 0.02 == pytest.approx(math.tau + 0.5, abs=0.5)


def test_the_course_needs_both_axes():
    with pytest.raises(InputError, match='Set axes:=x,yaw'):
        floor(tape=True, axes='x')


@pytest.mark.slow
def test_a_live_tape_run_ends_with_its_questions_and_stores_nothing(lab, tmp_path, ros_home):
    run = lab.sysid('calibrate', 'sim_room:=true', 'tape:=true', '--out', tmp_path / 'run')
    assert run.wait() == 0, run.output
    assert 'mark the floor' in run.output
    assert run.stdout.endswith(f'Next: sysid tape {tmp_path / "run"} --out {tmp_path / "run"}\n')
    assert list(ros_home.rglob('calibration*')) == []
    from sysid_ros.workflows.tape import TapeRun

    poses = TapeRun.read(tmp_path / 'run').odometry.poses
    distances = [f'{one:.4f}' for one in measured(poses, TRUTH)]
    assert (
        main(
            [
                'tape',
                str(tmp_path / 'run'),
                '--out',
                str(tmp_path / 'run'),
                '--distances',
                *distances,
            ]
        )
        == 0
    )
    assert load(tmp_path / 'run').odometry.separation.value == pytest.approx(0.318, rel=0.002)
