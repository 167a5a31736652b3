"""Long work shows its progress on a terminal, and Ctrl-C ends it."""

import json
import os
import pty
import signal
from contextlib import suppress

import numpy as np
import pytest
from bags import drive, merged, write
from fleets import start, write_log

from sysid_ros import fit, read_log
from sysid_ros.cli.progress import showing_progress
from sysid_ros.progress import stage, watched
from sysid_ros.store.files import save

HIDE, SHOW = b'\x1b[?25l', b'\x1b[?25h'  # the cursor


@pytest.mark.parametrize('storage', ['mcap', pytest.param('sqlite3', marks=pytest.mark.slow)])
def test_progress_rises_through_a_read_and_a_fit(tmp_path, storage):
    bag, seen = write(tmp_path / 'bag', merged(drive().sent(), drive().seen()), storage), []
    with watched(lambda *update: seen.append(update)):
        with stage(0.0, 0.2, 'Reading'):
            log = read_log(bag)
        with stage(0.2, 1.0):
            fit(log, structure='first-order')
    activities, shares = zip(*seen, strict=True)
    assert [one for one in dict.fromkeys(activities) if one] == [
        'Reading',
        'Fitting x',
        'Fitting yaw',
    ]
    assert any(0 < share < 0.2 for share in shares)
    assert np.diff(shares).min() > -1e-12
    assert 0.9 < shares[-1] <= 1


@pytest.mark.parametrize('number', [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_ends_the_work_and_a_repeat_spares_the_cleaning_up(number, monkeypatch):
    monkeypatch.setattr('sysid_ros.cli.interruption._GRACE', 1e9)
    before, cleaned = signal.signal(number, signal.SIG_DFL), []

    def work():
        with showing_progress():
            assert signal.getsignal(number) != signal.SIG_DFL
            try:
                signal.raise_signal(number)
            finally:
                signal.raise_signal(number)
                cleaned.append(True)

    try:
        with pytest.raises(KeyboardInterrupt):
            work()
        assert (cleaned, signal.signal(number, signal.SIG_IGN)) == ([True], signal.SIG_DFL)
        with showing_progress():
            assert signal.getsignal(number) == signal.SIG_IGN
    finally:
        signal.signal(number, before)


@pytest.mark.parametrize(
    'command',
    ['fit', *(pytest.param(one, marks=pytest.mark.slow) for one in ('validate', 'fleet'))],
)
def test_ctrl_c_ends_the_bar_and_the_work(tmp_path, command):
    log = write_log(tmp_path / 'log.csv', 0)
    # So many logs that the work lasts until it is interrupted, on any machine.
    logs = [tmp_path / f'{number}.csv' for number in range(3000)]
    for one in logs:
        os.link(log, one)
    words = {
        'fit': ['fit'],
        'fleet': ['fit', '--each'],
        'validate': ['validate', 'calibration.yaml'],
    }
    if command == 'validate':
        save(fit(read_log(log)), tmp_path / 'calibration.yaml')
    screen, terminal = pty.openpty()
    names = [one.name for one in logs]
    with start(*words[command], *names, '--json', stderr=terminal, cwd=tmp_path) as process:
        os.close(terminal)
        shown = b''
        while b' %' not in shown:
            shown += os.read(screen, 4096)
        os.killpg(process.pid, signal.SIGINT)
        with suppress(OSError):  # the terminal's other end is closed
            while more := os.read(screen, 4096):
                shown += more
        out, _ = process.communicate()
    os.close(screen)
    assert (process.returncode, json.loads(out)['outcome']) == (3, 'aborted')
    assert (b'of 3000 logs' if command == 'fleet' else b'Reading') in shown
    assert shown.rindex(SHOW) > shown.rindex(HIDE)
    assert shown.endswith(b'Interrupted.\r\n')
    assert b'Traceback' not in shown
