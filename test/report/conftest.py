import os
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from robots import Robot, run

from sysid_ros.data.log import ClosedLoopTrial
from sysid_ros.motion.fitting import fit_with_evidence
from sysid_ros.report.page.assembly import render
from sysid_ros.verdict import Check, Verdict
from tools.browser import MISSING, Browser, find_browser

HEALTHY = Robot(0.9, 0.35, 0.1, sensor=0.02)
# Markup, mathtext, a template, an escape code, a lone surrogate, and a word too long for a phone.
NAME = '</title><img src="missing.png"><i id="stray">$\\frac{$ {{ 7 * 7 }} \x1b\udcff' + 'w' * 90


def _passing():
    times = np.arange(200) / 50
    wanted = 0.12 * np.sin(times)
    trials = tuple(
        ClosedLoopTrial('x', model, 70 + times, wanted, share * wanted)
        for model, share in (('identified', 0.97), ('nominal', 0.7))
    )
    log = replace(run(1, {'x': HEALTHY, 'y': HEALTHY}), trials=trials)
    return fit_with_evidence(
        log, shared=True, structure='first-order', nominal_gain=3.0, nominal_drag=3.0
    )


def _warning():
    log = replace(
        run(2, HEALTHY),
        dropped={NAME: 12},
        findings={'': (Check(NAME, Verdict.WARN, f'{NAME} was taken as the odometry.'),)},
        settings={'name': NAME},
        origin={'path': NAME, NAME: [NAME]},
    )
    return fit_with_evidence(log, structure='first-order')


def _failing():
    robots = {'x': replace(HEALTHY, steady_gain=-0.9), 'y': HEALTHY, 'yaw': Robot(0.0)}
    return fit_with_evidence(run(3, robots), structure='first-order')


@pytest.fixture(scope='session')
def fit_of():
    """The fit, with its evidence, for a verdict.

    pass: x and y shared, with closed-loop trials. warn: with awkward text wherever a log can put
    some. fail: x reversed, y healthy and yaw dead.
    """
    return cache(lambda verdict: {'pass': _passing, 'warn': _warning, 'fail': _failing}[verdict]())


@pytest.fixture(scope='session')
def page(fit_of, tmp_path_factory):
    """The report's file for a verdict. A test of its text alone need not wait for the plots."""

    @cache
    def write(verdict, plots=True):
        path = tmp_path_factory.mktemp(verdict) / 'report.html'
        with pytest.MonkeyPatch.context() as patch:
            if not plots:
                patch.setattr('sysid_ros.report.page.environment.draw', lambda *_: '<svg></svg>')
            path.write_text(render(fit_of(verdict)), encoding='utf-8')
        return path

    return write


@pytest.fixture(scope='module')
def browser():
    if not (program := find_browser()):
        (pytest.fail if os.environ.get('SYSID_REQUIRE_BROWSER') else pytest.skip)(MISSING)
    with Browser(program) as opened:
        yield opened
