"""Dates and durations become seconds where they are a log's times, and are refused elsewhere."""

from datetime import timedelta, timezone

import numpy as np
import pytest

from sysid_ros import AxisModel, InputError, Log, fit_transitions, identify

U, Y = np.random.default_rng(0).standard_normal((2, 200))
SECONDS = np.arange(200) / 50
DURATIONS = np.arange(200) * np.timedelta64(20, 'ms')
DATES = np.datetime64('2026-03-01T12:00:00.001') + DURATIONS
ZONED = [one.replace(tzinfo=timezone(timedelta(hours=2))) for one in DATES.tolist()]
FORMS = {
    'datetime64[ms]': DATES,
    'datetime64[ns]': DATES.astype('datetime64[ns]'),
    'list of datetime64': list(DATES),
    'datetime': DATES.tolist(),
    'datetime with a zone': np.array(ZONED),
    'timedelta64[ms]': DURATIONS,
    'timedelta64[ns]': DURATIONS.astype('timedelta64[ns]'),
    'timedelta': DURATIONS.tolist(),
}
each_form = pytest.mark.parametrize('times', FORMS.values(), ids=list(FORMS))


@each_form
def test_the_times_of_a_log_become_seconds(times):
    (segment,) = Log.from_arrays(times[5:], U, Y[5:], command_times=times).segments
    np.testing.assert_allclose(segment.command_times, SECONDS, rtol=0, atol=1e-12)
    np.testing.assert_allclose(segment.times, SECONDS[5:], rtol=0, atol=1e-12)


def test_units_and_time_zones_may_differ():
    utc = FORMS['datetime64[ns]'] - np.timedelta64(2, 'h')
    for times, sent in ((ZONED, utc), (DURATIONS, SECONDS)):
        (segment,) = Log.from_arrays(times, U, Y, command_times=sent).segments
        assert segment.command_times == pytest.approx(SECONDS)
        assert segment.times == pytest.approx(SECONDS)


@pytest.mark.parametrize(
    ('times', 'sent', 'message'),
    [
        (DATES, SECONDS, 'Only one of times and command_times holds dates'),
        (DURATIONS, DATES, 'Only one of times and command_times holds dates'),
        (np.where(SECONDS == 1, np.datetime64('NaT'), DATES), None, 'must be finite'),
        (np.arange(200).astype('timedelta64[M]'), None, 'convert it to seconds'),
        (DATES[:0], None, 'has shape'),
    ],
)
def test_times_without_a_plain_meaning_are_refused(times, sent, message):
    with pytest.raises(InputError, match=message):
        Log.from_arrays(times, U, Y, command_times=sent)


@each_form
def test_no_signal_may_hold_dates_or_durations(times):
    model = identify.arx(U, Y, 1, 1)
    table = np.array([list(U), list(times)], dtype=object).T
    for call in (
        lambda: identify.n4sid(times, Y),
        lambda: identify.arx(table, Y, 1, 1),
        lambda: identify.arx([U, U], [Y, np.array(times)], 1, 1),
        lambda: identify.fit_percent(Y, times),
        lambda: identify.RecursiveLeastSquares(2).update(np.array(times[:2]), 1.0),
        lambda: model.simulate(times),
        lambda: fit_transitions(U, times, Y),
        lambda: Log.from_arrays(SECONDS, U, times),
        lambda: AxisModel(1.0, 0.3, 0.0).simulate(SECONDS, U, times),
    ):
        with pytest.raises(InputError, match=r'holds dates or durations.*convert it to seconds'):
            call()


@pytest.mark.parametrize('step', [timedelta(seconds=1), *np.diff(FORMS['datetime64[ns]'][:2])])
def test_a_duration_is_no_number(step):
    with pytest.raises(InputError, match=r'dt is a duration\. Give it in seconds'):
        fit_transitions(U, Y, U + Y, dt=step)
    with pytest.raises(InputError, match='whole number'):
        identify.n4sid(U, Y, step)
