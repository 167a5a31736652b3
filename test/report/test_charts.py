"""What the charts hold, before they are drawn."""

import math
from dataclasses import replace

import numpy as np
import pytest
from robots import Robot, run

from sysid_ros import Log
from sysid_ros.motion.fitting import fit_with_evidence
from sysid_ros.report.page import driving, prediction, residuals, uncertainty
from sysid_ros.report.page.assembly import charts_of
from sysid_ros.report.page.decimation import grid_sample, min_max_decimate, with_gaps
from sysid_ros.report.page.section import commands_are_speeds, sections_of


def marks(chart, panel=0):
    return {mark.label: mark for mark in chart.panels[panel].marks}


@pytest.fixture
def subject(examined):
    return sections_of(examined('warn'))[0]


def test_every_chart_has_units_and_a_line_on_how_to_read_it(examined):
    examination = examined('pass')
    (fit,) = sections_of(examination)
    first = [prediction.held_out(fit), driving.script(examination), driving.path(examination)]
    for chart in (*first, *charts_of(fit)):
        assert chart.reading.endswith('.')
        for label in (chart.label, *(panel.label for panel in chart.panels)):
            assert label.rpartition(', ')[2] in (
                's',
                'm',
                'm/s',
                'm/s²',
                '1/s',
                'a ratio',
                '−1 to 1',
            )


def test_the_first_chart_shows_what_was_scored(subject):
    shown = marks(prediction.held_out(subject))
    measured, band = shown['measured'].y, shown['95 % band']
    error = np.linalg.norm(measured - shown['predicted'].y)
    score = 100 * (1 - error / np.linalg.norm(measured - measured.mean()))
    assert shown['measured'].x[0] == 45.0
    assert score == pytest.approx(subject.result.fit_percent)
    inside = (band.y <= measured) & (measured <= band.top)
    assert inside.mean() == pytest.approx(subject.result.validation.band_coverage)


def test_the_recursive_estimate_ends_at_the_truth_also_over_segments(subject):
    whole = subject.examination.log.segments[0]
    halves = (
        replace(whole, times=whole.times[part], velocities={'x': whole.velocities['x'][part]})
        for part in (slice(1000), slice(1100, None))
    )
    split = fit_with_evidence(Log(tuple(halves)), structure='first-order')
    for one in (subject, *sections_of(split)):
        (chart,) = uncertainty.convergence(one)
        assert marks(chart, 0)['recursive'].y[-1] == pytest.approx(0.9, rel=0.01)
        assert marks(chart, 1)['recursive'].y[-1] == pytest.approx(0.45, rel=0.03)


def test_the_ellipse_is_the_joint_region_of_the_two_intervals(subject):
    (chart,) = uncertainty.ellipse(subject)
    region, result = marks(chart)['95 % region'], subject.result
    for values, interval in ((region.x, result.drag), (region.y, result.gain)):
        assert values.mean() == pytest.approx(interval.value, rel=1e-3)
        assert np.ptp(values) / (interval.high - interval.low) == pytest.approx(2.45 / 1.96, 0.1)


def test_a_dead_band_left_out_of_the_model_shows_in_the_residuals():
    part = run(4, Robot(), scripted=False).segments[0]
    told, rng = part.commands['x'], np.random.default_rng(0)
    speeds, _ = Robot(1, 0.05, 0, 0.01).drive(rng, part.times, told * (abs(told) > 0.3), part.times)
    (fit,) = sections_of(
        fit_with_evidence(Log.from_arrays(part.times, told, speeds), structure='first-order')
    )
    mean = marks(list(residuals.residuals(fit))[1])['local mean']
    assert np.interp((-0.2, 0.2), mean.x, mean.y) == pytest.approx((0.18, -0.18), abs=0.06)


def test_the_path_of_a_steady_left_turn_is_a_circle():
    times = np.linspace(0, 4 * math.pi, 500)
    speeds = {'x': np.full(500, 1.0), 'yaw': np.full(500, 0.5)}
    path = marks(driving.path(fit_with_evidence(Log.from_arrays(times, speeds, speeds))))['path']
    assert np.hypot(path.x, path.y - 2) == pytest.approx(2, abs=1e-3)
    assert (path.x[-1], path.y[-1]) == pytest.approx((0, 0), abs=1e-3)


def test_a_spike_neither_flattens_the_velocity_nor_moves_the_path(subject):
    part = subject.examination.log.segments[0]
    spiked = part.velocities['x'].copy()
    spiked[700] = -140
    examination = fit_with_evidence(
        Log((replace(part, velocities={'x': spiked}),)), structure='first-order'
    )
    assert np.nanmin(marks(driving.script(examination))['measured'].y) > -1
    ends = [marks(driving.path(one))[''].y[-1] for one in (examination, subject.examination)]
    assert ends[0] == pytest.approx(ends[1], abs=0.01)


@pytest.mark.parametrize(
    ('column', 'speed'), [('cmd_x', True), ('twist.linear.x', True), ('throttle', False)]
)
def test_a_throttle_is_given_no_unit_of_speed(column, speed):
    origin = {'columns': {'x': [column, 'speed']}}
    assert commands_are_speeds(Log((), origin=origin)) == speed
    assert commands_are_speeds(Log((), origin={'logs': [origin]})) == speed


def test_thinning_keeps_extremes_and_gaps():
    times = np.r_[np.arange(50_000), np.arange(60_000, 100_000)] / 50
    values = np.zeros(len(times))
    values[[123, 77_777]] = 5, -3
    x, y = min_max_decimate(*with_gaps(times, values), 200)
    assert len(x) <= 801
    assert (np.nanmax(y), np.nanmin(y)) == (5, -3)
    (gap,) = np.flatnonzero(np.isnan(y))
    assert (x[gap - 1], x[gap + 1]) == (999.98, 1200)
    assert set(grid_sample(times, values)[1]) == {5, 0, -3}
