from dataclasses import replace
from pathlib import Path

import pytest

import sysid_ros
from sysid_ros.documents import read_yaml
from sysid_ros.store.folders import check_output_folder, home, robot_folder
from sysid_ros.store.robot import RobotStore
from sysid_ros.verdict import Check, Verdict

SAMPLE = Path(__file__).parent / 'samples' / 'format_1.yaml'


def result(created, *, failed=(), dt=0.25):
    base = sysid_ros.load(SAMPLE)
    failure = {'verdict': Verdict.FAIL, 'checks': (Check('excitation', Verdict.FAIL, 'None.'),)}
    axes = {
        name: replace(axis, created=created, **(failure if name in failed else {}))
        for name, axis in base.axes.items()
    }
    return replace(base, axes=axes, dt=dt, verdict=Verdict.FAIL if failed else Verdict.PASS)


def holds(whole, part):
    if isinstance(part, dict):
        return all(holds(whole[key], value) for key, value in part.items())
    return whole == part


def test_a_file_of_format_1_opens_whole():
    calibration = sysid_ros.load(SAMPLE)
    assert holds(calibration.to_dict(), read_yaml(SAMPLE))
    assert calibration.axes['x'].model.gain(0.25) == pytest.approx(2.2, rel=0.03)


def test_a_file_of_format_1_with_effects_opens_whole():
    path = SAMPLE.with_name('format_1_effects.yaml')
    calibration = sysid_ros.load(path)
    assert holds(calibration.to_dict(), read_yaml(path))
    effects = {'curve': 1.4, 'second-lag': 6.0, 'coupling-yaw': -0.1}
    assert calibration.axes['x'].model.effects == pytest.approx(effects, rel=0.05)


def test_a_failed_axis_keeps_its_last_good_values_and_date():
    store = RobotStore('mine', simulated=False)
    first, second = '2026-01-01T00:00:00Z', '2026-02-01T00:00:00Z'
    assert store.accept(result(first)).revision == 1
    current = store.accept(result(second, failed=['y'], dt=0.05))
    assert (current.revision, current.verdict) == (2, 'pass')
    assert [axis.created for axis in current.axes.values()] == [second, first]
    assert current.axes['y'].drag.value == pytest.approx(current.axes['y'].model.drag(0.05))
    assert store.accept(result(second, failed=['x', 'y'])) is None
    assert store.current().to_dict() == current.to_dict()


def test_a_result_on_simulated_time_never_replaces_a_real_one():
    real, simulated = RobotStore('mine', simulated=False), RobotStore('mine', simulated=True)
    real.accept(result('2026-01-01T00:00:00Z'))
    before = real.path.read_bytes()
    merged = simulated.accept(result('2026-02-01T00:00:00Z', failed=['y']))
    assert (list(merged.axes), merged.revision) == (['x'], 2)
    assert real.path.read_bytes() == before


@pytest.mark.parametrize('name', ['..', '../up', '/etc', 'a/b', '.locks', '~'])
def test_a_name_cannot_leave_the_store(name):
    assert robot_folder(name).resolve().parent == home().resolve()
    assert not robot_folder(name).name.startswith('.')


def test_an_output_folder_is_never_overwritten(tmp_path):
    (tmp_path / 'bag').touch()
    with pytest.raises(sysid_ros.InputError, match='already holds bag'):
        check_output_folder(tmp_path, 'bag')
    with pytest.raises(sysid_ros.InputError, match='Cannot write in'):
        check_output_folder(tmp_path / 'bag' / 'below', 'bag')


def test_a_damaged_file_is_refused_by_name(tmp_path):
    (tmp_path / 'calibration.yaml').write_text(SAMPLE.read_text()[:400])
    with pytest.raises(sysid_ros.InputError, match=r'calibration\.yaml'):
        sysid_ros.load(tmp_path)
