"""The monitor service: its candidates, its store and its recorded alarms."""

from copy import deepcopy
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from everyday import Cart, rows

from sysid_ros import InputError, read_log
from sysid_ros.documents import read_yaml
from sysid_ros.monitoring.events import Alarm
from sysid_ros.report.monitor_state import state_of
from sysid_ros.settings import complete
from sysid_ros.store.alarms import AlarmRecorder
from sysid_ros.store.robot import RobotStore
from sysid_ros.workflows.monitor_service import MonitorService


@cache
def first_calibration(dt):
    cart = Cart()
    return cart, cart.calibration(structure='first-order', dt=dt)


class Rig:
    def __init__(self, calibrated=True, dt=0.25, **settings):
        self.cart, self.store, self.alarms = Cart(), RobotStore('robot', simulated=False), []
        if calibrated:
            cart, result = first_calibration(dt)
            self.cart = deepcopy(cart)
            self.store.accept(result)
        self.service = MonitorService(
            complete('monitor', settings),
            self.store,
            None,
            lambda alarm, _: self.alarms.append(alarm.kind),
            lambda note: None,
        )

    def drive(self, seconds, **robot):
        """Return the phases that it went through."""
        vars(self.cart).update(robot)
        phases = []
        for _ in range(seconds // 2):
            self.service.take(*self.cart.drive(self.cart.uniform(2)))
            phases.append(
                state_of(self.service.monitor, 0.25, self.service.offered, 'accept').phase
            )
        return list(dict.fromkeys(phases))

    def lag(self):
        return pytest.approx(self.store.current().axes['x'].time_constant.value, rel=0.08)


def test_a_candidate_waits_to_be_accepted():
    rig = Rig()
    assert rig.drive(40, lag=0.5) == ['watching', 'changed', 'candidate']
    assert rig.lag() == 0.35
    assert rig.service.accept().revision == 2
    assert (rig.lag(), rig.drive(10)) == (0.5, ['watching'])
    with pytest.raises(InputError, match='no candidate'):
        rig.service.accept()


def test_a_calibration_by_the_pose_stays_one_through_an_update():
    rig = Rig(update=True)
    log = {'origin': {'velocity_source': {'x': 'pose'}}}
    rig.store.accept(replace(rig.store.current(), log=log))
    rig.drive(40, lag=0.5)
    assert (rig.lag(), rig.store.current().log) == (0.5, log)
    assert rig.service.by_pose == {'x'}


def test_a_candidate_goes_when_the_load_does():
    rig = Rig()
    rig.drive(40, lag=0.5)
    assert rig.drive(40, lag=0.35) == ['candidate', 'changed', 'watching']
    assert (rig.service.candidate, rig.alarms) == (None, ['change', 'change'])


def test_an_update_is_stored_but_drift_still_counts_from_the_driven_calibration():
    rig = Rig(update=True, dt=0.05)
    assert rig.drive(200, lag=0.5) == ['watching', 'changed', 'drift']
    assert (rig.lag(), rig.service.current.dt) == (0.5, 0.05)
    assert Rig(calibrated=False).drive(2, lag=0.5) == ['drift']  # after a restart
    rig.store.accept(Cart(1, lag=0.5).calibration(structure='first-order'))
    assert (rig.drive(10), rig.alarms) == (['watching'], ['change', 'drift'])


def test_the_first_calibration_needs_no_consent():
    rig = Rig(calibrated=False)
    assert rig.drive(40) == ['learning', 'watching']
    assert rig.lag() == 0.35
    assert rig.store.baseline().axes['x'].monitored


def test_a_store_that_cannot_be_written_keeps_the_candidate():
    rig = Rig(update=True)
    lock = rig.store.path.with_name('.lock')
    lock.unlink()
    lock.mkdir()
    rig.drive(40, lag=0.5)
    assert 'Cannot write' in rig.service.problem
    lock.rmdir()
    rig.service.accept()
    assert (rig.lag(), rig.service.problem) == (0.5, '')


def test_old_alarms_make_room_but_what_a_user_has_touched_stays(tmp_path):
    recorder, times, folders = AlarmRecorder(tmp_path, 500_000, 'robot'), np.arange(500) / 50, []
    for part in range(100):
        recorder.take(
            rows(10 * part + times, np.sin(times)), rows(10 * part + times, np.cos(times))
        )
        if part % 10 == 4:
            folders.append(recorder.begin(Alarm('push', 'x', 10.0 * part, 10.0 * part)))
        if part == 12:
            (folders[0] / 'notes.txt').touch()
    kept = sorted(tmp_path.iterdir())
    assert kept == [folders[0], *folders[-4:]]
    assert sum(file.stat().st_size for one in kept[1:] for file in one.iterdir()) <= 500_000
    assert len(recorder._parts) < 10


def test_an_alarm_of_format_1_opens_whole():
    sample = Path(__file__).parents[1] / 'store' / 'samples' / 'alarm_1'
    alarm = read_yaml(sample / 'alarm.yaml')
    assert (alarm['format'], alarm['kind'], alarm['axis']) == (1, 'push', 'x')
    assert len(read_log(sample / 'data.csv').segments[0].times) == 61


def test_a_first_calibration_yields_to_a_driven_one_that_came_meanwhile():
    rig = Rig(calibrated=False)
    rig.drive(40)
    learned = rig.store.current()
    driven = rig.store.accept(Cart(lag=0.4).calibration(structure='first-order'))
    assert rig.store.accept(learned, first=True).revision == driven.revision
    assert not rig.store.baseline().axes['x'].monitored


def test_a_damaged_baseline_is_a_trouble_but_the_calibration_stands():
    store = Rig().store
    store.path.with_name('baseline.yaml').write_text('{')
    service = Rig(calibrated=False).service
    assert (service.current.revision, 'history --restore' in service.problem) == (1, True)
    store.restore(store.history()[0])
    service.take(rows([], []), rows([], []))
    assert (service.current.revision, service.problem) == (2, '')


def test_robots_that_share_a_folder_keep_their_own_alarms(tmp_path):
    times = np.arange(3000) / 50
    for name in ('a', 'b/../c'):
        recorder = AlarmRecorder(tmp_path, 1000, name)
        recorder.take(rows(times, times), rows(times, times))
        recorder.begin(Alarm('push', 'x', 30.0, 30.0))
        recorder.close()
    assert len(list(tmp_path.glob('*/data.csv'))) == 2
