"""What becomes of the monitor's offers and alarms."""

from dataclasses import replace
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


class Service:
    def __init__(self, calibrated=True, dt=0.25, **settings):
        self.cart, self.store, self.told = Cart(), RobotStore('robot', simulated=False), []
        if calibrated:
            self.store.accept(self.cart.calibration(structure='first-order', dt=dt))
        self.keeper = MonitorService(
            complete('monitor', settings),
            self.store,
            None,
            lambda alarm, _: self.told.append(alarm.kind),
            lambda note: None,
        )

    def drive(self, seconds, **robot):
        """Return the phases that it went through."""
        vars(self.cart).update(robot)
        phases = []
        for _ in range(seconds // 2):
            self.keeper.take(*self.cart.drive(self.cart.uniform(2)))
            phases.append(state_of(self.keeper.monitor, 0.25, self.keeper.offered, 'accept').phase)
        return list(dict.fromkeys(phases))

    def lag(self):
        return pytest.approx(self.store.current().axes['x'].time_constant.value, rel=0.08)


def test_a_candidate_waits_to_be_accepted():
    service = Service()
    assert service.drive(40, lag=0.5) == ['watching', 'changed', 'candidate']
    assert service.lag() == 0.35
    assert service.keeper.accept().revision == 2
    assert (service.lag(), service.drive(10)) == (0.5, ['watching'])
    with pytest.raises(InputError, match='no candidate'):
        service.keeper.accept()


def test_a_calibration_by_the_pose_stays_one_through_an_update():
    service = Service(update=True)
    log = {'origin': {'velocity_source': {'x': 'pose'}}}
    service.store.accept(replace(service.store.current(), log=log))
    service.drive(40, lag=0.5)
    assert (service.lag(), service.store.current().log) == (0.5, log)
    assert service.keeper.by_pose == {'x'}


def test_a_candidate_goes_when_the_load_does():
    service = Service()
    service.drive(40, lag=0.5)
    assert service.drive(40, lag=0.35) == ['candidate', 'changed', 'watching']
    assert (service.keeper.candidate, service.told) == (None, ['change', 'change'])


def test_an_update_is_stored_but_drift_still_counts_from_the_driven_calibration():
    service = Service(update=True, dt=0.05)
    assert service.drive(200, lag=0.5) == ['watching', 'changed', 'drift']
    assert (service.lag(), service.keeper.current.dt) == (0.5, 0.05)
    assert Service(calibrated=False).drive(2, lag=0.5) == ['drift']  # after a restart
    service.store.accept(Cart(1, lag=0.5).calibration(structure='first-order'))
    assert (service.drive(10), service.told) == (['watching'], ['change', 'drift'])


def test_the_first_calibration_needs_no_consent():
    service = Service(calibrated=False)
    assert service.drive(40) == ['learning', 'watching']
    assert service.lag() == 0.35
    assert service.store.baseline().axes['x'].monitored


def test_a_store_that_cannot_be_written_keeps_the_candidate():
    service = Service(update=True)
    lock = service.store.path.with_name('.lock')
    lock.unlink()
    lock.mkdir()
    service.drive(40, lag=0.5)
    assert 'Cannot write' in service.keeper.trouble
    lock.rmdir()
    service.keeper.accept()
    assert (service.lag(), service.keeper.trouble) == (0.5, '')


def test_old_alarms_make_room_but_what_a_user_has_touched_stays(tmp_path):
    clips, times, folders = AlarmRecorder(tmp_path, 500_000, 'robot'), np.arange(500) / 50, []
    for part in range(100):
        clips.take(rows(10 * part + times, np.sin(times)), rows(10 * part + times, np.cos(times)))
        if part % 10 == 4:
            folders.append(clips.begin(Alarm('push', 'x', 10.0 * part, 10.0 * part)))
        if part == 12:
            (folders[0] / 'notes.txt').touch()
    kept = sorted(tmp_path.iterdir())
    assert kept == [folders[0], *folders[-4:]]
    assert sum(file.stat().st_size for one in kept[1:] for file in one.iterdir()) <= 500_000
    assert len(clips._parts) < 10


def test_an_alarm_of_format_1_opens_whole():
    sample = Path(__file__).parents[1] / 'store' / 'samples' / 'alarm_1'
    told = read_yaml(sample / 'alarm.yaml')
    assert (told['format'], told['kind'], told['axis']) == (1, 'push', 'x')
    assert len(read_log(sample / 'data.csv').segments[0].times) == 61


def test_a_first_calibration_yields_to_a_driven_one_that_came_meanwhile():
    service = Service(calibrated=False)
    service.drive(40)
    learned = service.store.current()
    driven = service.store.accept(Cart(lag=0.4).calibration(structure='first-order'))
    assert service.store.accept(learned, first=True).revision == driven.revision
    assert not service.store.baseline().axes['x'].monitored


def test_a_damaged_baseline_is_a_trouble_but_the_calibration_stands():
    store = Service().store
    store.path.with_name('baseline.yaml').write_text('{')
    keeper = Service(calibrated=False).keeper
    assert (keeper.current.revision, 'history --restore' in keeper.trouble) == (1, True)
    store.restore(store.history()[0])
    keeper.take(np.empty((0, 4)), np.empty((0, 4)))
    assert (keeper.current.revision, keeper.trouble) == (2, '')


def test_robots_that_share_a_folder_keep_their_own_alarms(tmp_path):
    times = np.arange(3000) / 50
    for name in ('a', 'b/../c'):
        clips = AlarmRecorder(tmp_path, 1000, name)
        clips.take(rows(times, times), rows(times, times))
        clips.begin(Alarm('push', 'x', 30.0, 30.0))
        clips.close()
    assert len(list(tmp_path.glob('*/data.csv'))) == 2
