"""`sysid history`, and the store behind it."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

import sysid_ros
from sysid_ros.cli.main import main
from sysid_ros.store import robot
from sysid_ros.store.robot import RobotStore

SAMPLES = Path(__file__).parents[1] / 'store' / 'samples'


def result(day, *, monitored=False, sample='format_1'):
    base, created = sysid_ros.load(SAMPLES / f'{sample}.yaml'), f'2026-01-{day:02d}T00:00:00Z'
    axes = {k: replace(v, created=created, monitored=monitored) for k, v in base.axes.items()}
    return replace(base, axes=axes, created=created)


def day(calibration):
    return int(calibration.axes['x'].created[8:10])


def history(capsys, *words):
    status = main(['history', *words, '--json'])
    out, err = capsys.readouterr()
    return status, json.loads(out), err


def test_an_earlier_entry_comes_back_under_a_new_revision(capsys):
    store = RobotStore('cart', simulated=False)
    store.accept(result(1))
    store.accept(result(2, sample='format_1_effects'))
    store.accept(result(3, monitored=True))
    assert (day(store.current()), day(store.baseline())) == (3, 2)
    _, listed, text = history(capsys, '--restore', '1')
    assert [(one['revision'], one['how'], one['current']) for one in listed['entries']] == [
        (1, 'driven', False),
        (2, 'driven', False),
        (3, 'monitored', False),
        (4, 'restored from 1', True),
    ]
    assert '4 *' in text
    assert (store.current().revision, day(store.current()), day(store.baseline())) == (4, 1, 1)
    history(capsys, 'name:=cart', 'restore:=3')
    assert (day(store.current()), day(store.baseline())) == (3, 1)


def test_a_store_without_a_history_keeps_its_calibration_as_the_first_entry(capsys):
    store = RobotStore('robot', simulated=False)
    store.path.parent.mkdir(parents=True)
    shutil.copy(SAMPLES / 'format_1.yaml', store.path)
    old = store.current()
    assert [one['revision'] for one in history(capsys)[1]['entries']] == [old.revision]
    store.accept(result(5, monitored=True))
    assert sysid_ros.load(store.history()[0].path).to_dict() == old.to_dict()
    assert store.baseline().axes['x'].created == old.axes['x'].created


def test_a_simulated_entry_is_restored_among_the_simulated(capsys):
    real, simulated = (RobotStore('robot', simulated=flag) for flag in (False, True))
    for store, number in ((simulated, 1), (real, 2), (simulated, 3)):
        store.accept(result(number))
    history(capsys, '--restore', '1')
    assert (day(real.current()), day(simulated.current())) == (2, 1)


def test_a_damaged_calibration_is_set_aside_by_a_restore(capsys):
    store = RobotStore('robot', simulated=False)
    store.accept(result(1))
    store.accept(result(2))
    for path in (store.path, store.history()[1].path):
        path.write_text('format: 1\naxes: [')
    status, listed, text = history(capsys)
    assert (status, 'error' in listed['entries'][1]) == (0, True)
    assert '--restore replaces it' in text
    history(capsys, '--restore', '1')
    assert (store.current().revision, day(store.current())) == (3, 1)
    assert store.path.with_suffix('.damaged').read_text().endswith('[')


@pytest.mark.parametrize('failing', range(3))
def test_a_write_that_fails_leaves_the_store_as_it_was(monkeypatch, failing):
    store, writes, save = RobotStore('robot', simulated=False), [], robot.save
    store.accept(result(1))

    def full_disk(calibration, path):
        writes.append(path)
        if len(writes) > failing:
            raise sysid_ros.InputError('No space left.')
        save(calibration, path)

    monkeypatch.setattr(robot, 'save', full_disk)
    with pytest.raises(sysid_ros.InputError):
        store.accept(result(2, monitored=True))
    assert (day(store.current()), day(store.baseline()), len(store.history())) == (1, 1, 1)


@pytest.mark.parametrize(
    ('names', 'words', 'said'),
    [
        ((), (), 'Run sysid calibrate first'),
        (('a/b', 'c'), (), 'names: a/b, c'),
        (('a',), ('b',), "No calibration of 'b'"),
        (('a',), ('--restore', '7'), 'no revision 7'),
        (('a',), ('--restore', 'last'), 'a whole number'),
    ],
)
def test_bad_input_is_explained(capsys, names, words, said):
    for name in names:
        RobotStore(name, simulated=False).accept(result(1))
    status, document, _ = history(capsys, *words)
    assert status == 2
    assert said in document['reasons'][0]
