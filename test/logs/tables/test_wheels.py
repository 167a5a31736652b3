"""Tables of wheel angles and reference poses."""

import numpy as np
import pytest
from sheets import refusal, save

from sysid_ros import read_log

HEADER = 'time,wheel_left,wheel_right,ref_x,ref_y,ref_yaw'
STEPS = np.arange(40)
VALUES = np.outer(STEPS, [0.05, 0.5, 0.25, 0.01, 0.002, -0.03])


def table(header=HEADER, values=VALUES):
    rows = (','.join('' if np.isnan(value) else f'{value:.6f}' for value in row) for row in values)
    return '\n'.join([header, *rows, ''])


@pytest.mark.parametrize(
    ('content', 'options'),
    [
        (table(), {}),
        (table().replace(',', ';').replace('.', ',').encode('utf-16'), {}),
        (table('Clock,Wheel Left,WHEEL_RIGHT,Ref X,ref.y,refYaw'), {'time': 'clock'}),
        *(
            (table(header, VALUES * [1e3, 180 / np.pi, 1, 1e3, 100, 180 / np.pi]), {})
            for header in (
                'time [ms],wheel_left (deg),wheel_right [rad],ref_x [mm],ref_y (cm),ref_yaw [°]',
                'time_ms,wheel_left_deg,wheel_right_rad,ref_x_mm,ref_y_cm,ref_yaw_deg',
                f'{HEADER}\nms,deg,rad,mm,cm,deg',
            )
        ),
    ],
    ids=['plain', 'european', 'spelling', 'brackets', 'suffixes', 'row of units'],
)
def test_a_table_of_wheels_is_a_log_without_segments(tmp_path, content, options):
    log = read_log(save(tmp_path, content), **options)
    (found,) = log.sensors
    assert (log.segments, log.origin['format'], found.odometry) == ((), 'table', None)
    assert list(found.joints.angles) == ['wheel_left', 'wheel_right']
    columns = [found.joints.times, *found.joints.angles.values(), found.reference.poses]
    assert np.column_stack(columns) == pytest.approx(VALUES, abs=1e-6)


def test_blank_and_frozen_poses_are_left_out_and_a_restart_begins_a_stretch(tmp_path):
    values = VALUES.copy()
    values[1::2, 3:], values[12, 3:] = np.nan, values[10, 3:]
    header = 'time,wheel,steer,ref_x,ref_y,ref_yaw'
    first, second = read_log(save(tmp_path, table(header, [*values, *VALUES]))).sensors
    assert first.joints.angles['steer'][:39] == pytest.approx(VALUES[:39, 2])
    assert first.reference.times == pytest.approx(np.delete(VALUES[::2, 0], 6))
    assert len(second.reference.times) == 40


@pytest.mark.parametrize(
    ('content', 'words'),
    [
        (table(HEADER.replace('ref_yaw', 'heading')), 'but no ref_yaw.'),
        (table('time,wheel,b,c,d,ref_yaw'), 'but no steer, ref_x or ref_y.'),
        (table(HEADER.replace('left', 'left [ticks]')), 'is in ticks. Give it in rad'),
        (table(f'{HEADER},ref_x', VALUES[:, [0, 1, 2, 3, 4, 5, 3]]), '2 columns for the same'),
        (table(values=VALUES * [1, 1, 1, 0, 0, 0]), 'under 3 different reference poses'),
    ],
    ids=['one', 'three', 'unit', 'twice', 'frozen'],
)
def test_a_faulty_table_is_refused_with_the_cause(tmp_path, content, words):
    assert words in refusal(save(tmp_path, content))
    assert 'has no evident commands' in refusal(save(tmp_path, content), odometry=False)


def test_commands_and_velocities_beside_the_wheels_give_both_and_survive_their_faults(tmp_path):
    values = np.column_stack([VALUES, STEPS > 5, np.tanh(STEPS / 20)])
    log = read_log(save(tmp_path, table(f'{HEADER},cmd_x,vel_x', values)))
    assert (log.axes, len(log.sensors)) == (('x',), 1)
    log = read_log(save(tmp_path, table(f'{HEADER},cmd_x,vel_x'.replace('ref_y,', 'y,'), values)))
    assert (log.axes, log.sensors) == (('x',), ())
    assert 'but no ref_y.' in findings(log)
    log = read_log(save(tmp_path, table('time,steer,Steer,a,b,c,cmd_x,vel_x', values)))
    assert (log.axes, findings(log)) == (('x',), '')


def findings(log):
    return ' '.join(check.detail for check in log.findings.get('', ()))


def test_a_long_table_is_cut_to_its_budget(tmp_path):
    values = np.outer(np.arange(6000), [0.5, 1, 1, 0.1, 0, 0])
    found = read_log(save(tmp_path, table(values=values))).sensors
    assert [one.joints.times[-1] for one in found] == [225] * 8


def test_the_public_tables_are_read_together(data):
    paths = sorted((data / 'odometry' / 'optiodom' / 'tricycle').glob('*.csv'))
    found = read_log(*paths).sensors
    assert [len(one.joints.angles['steer']) for one in found] == [1896, 1958, 3671, 2936, 3138]
