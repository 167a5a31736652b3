"""report.html in a real browser."""

import pytest

LAPTOP, PHONE = (1366, 768), (360, 740)
# The labels of the visible charts that are too small to read, or stick out of the window.
UNREADABLE = """[...document.querySelectorAll('.plot text')].filter(text => {
    const box = text.getBoundingClientRect();
    const size = parseFloat(getComputedStyle(text).fontSize) * text.getScreenCTM().a;
    return box.width && (size < 10 || box.left < 0 || box.right > innerWidth);
}).map(text => text.textContent)"""


def faults(browser, path):
    """Return the kinds of fault that the open page has."""
    asked = {event['request']['url'] for event in browser.seen('Network.requestWillBeSent')}
    console_events = ('Log.entryAdded', 'Runtime.consoleAPICalled', 'Runtime.exceptionThrown')
    found = {
        'request': asked - {path.as_uri(), 'data:,'},
        'console': [event for method in console_events for event in browser.seen(method)],
        'sideways': browser.evaluate('document.documentElement.scrollWidth > innerWidth'),
    }
    return {kind: seen for kind, seen in found.items() if seen}


def text(browser, selector):
    return browser.evaluate(f'[...document.querySelectorAll("{selector}")].map(e => e.textContent)')


@pytest.mark.parametrize(
    'verdict', ['pass', *(pytest.param(one, marks=pytest.mark.slow) for one in ('warn', 'fail'))]
)
def test_the_report_opens_cleanly_at_every_width(browser, page, verdict):
    for size in (PHONE, (800, 1100), LAPTOP):
        browser.open(page(verdict), *size)
        browser.evaluate('document.querySelectorAll("details").forEach(one => one.open = true)')
        assert faults(browser, page(verdict)) == {}, size
        assert browser.evaluate(UNREADABLE) == [], size
    assert text(browser, '#verdict .badge') == [verdict]
    for part in ('#verdict', '#next', '#parameters table', '#held-out figure'):
        bottom = f'document.querySelector("{part}").getBoundingClientRect().bottom'
        assert 0 < browser.evaluate(bottom) < LAPTOP[1], f'{part} is not on the first screen'


def test_a_faulty_page_is_caught(browser, tmp_path):
    path = tmp_path / 'faulty.html'
    path.write_text('<img src="missing.png"><p style="width: 900px">wide</p>')
    browser.open(path, *PHONE)
    assert set(faults(browser, path)) == {'request', 'console', 'sideways'}


def test_names_from_a_log_stay_text(browser, page, fit_of):
    name = fit_of('warn').calibration.name.replace('\x1b\udcff', r'\x1b\udcff')
    browser.open(page('warn', plots=False), *LAPTOP)
    assert text(browser, 'img, #stray, script') == []
    assert text(browser, 'h1 b') == text(browser, '#dropped dt') == [name]
    assert browser.evaluate('document.title').startswith(name)
    assert text(browser, '#next li p') == [f'x: {name} was taken as the odometry.']


def test_shared_axes_are_shown_once_with_their_values_and_tests(browser, page, fit_of):
    browser.open(page('pass'), *LAPTOP)
    gain = fit_of('pass').calibration.axes['x'].steady_gain
    assert text(browser, 'thead th')[1:] == ['x and y']
    assert text(browser, 'td')[0] == f'{gain.value:.3f} {gain.low:.3f} to {gain.high:.3f}'
    assert text(browser, '.validation .badge') == ['pass'] * 5
    assert len(text(browser, '.fit')) == 1
    assert len(text(browser, '.fit figure')) == 10


def test_a_failure_shows_the_data_and_the_remedies(browser, page):
    browser.open(page('fail', plots=False), *LAPTOP)
    assert text(browser, '#verdict h2') == ['No model for x or yaw']
    reverse, dead = text(browser, '#next li p')
    assert 'sign convention' in reverse
    assert 'motors are on' in dead
    assert text(browser, '#next .more code')[0].endswith('--axes x,yaw --dry-run')
    assert text(browser, '#held-out h3')[::2] == ['On held-out data: x', 'What was logged: yaw']
    assert 'rejected model' in text(browser, '#held-out .legend')[0]
    assert text(browser, '#axis-y .validation .badge')[3] == 'not tested'
