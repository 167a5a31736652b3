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
from sysid_ros.report.page.section import has_speed_commands, sections_of


def curves(chart, panel=0):
    return {curve.label: curve for curve in chart.panels[panel].curves}


@pytest.fixture
def section(fit_of):
    return sections_of(fit_of('warn'))[0]


def test_every_chart_has_units_and_a_line_on_how_to_read_it(fit_of):
    fitted = fit_of('pass')
    (fit,) = sections_of(fitted)
    first = [prediction.held_out(fit), driving.script(fitted), driving.path(fitted)]
    for chart in (*first, *charts_of(fit)):
        assert chart.caption.endswith('.')
        for label in (chart.label, *(panel.label for panel in chart.panels)):
            assert label.rpartition(', ')[2] in (
                's',
                'm',
                'm/s',
                'm/s²',
                'a ratio',
                '−1 to 1',
            )


def test_the_first_chart_shows_what_was_scored(section):
    shown = curves(prediction.held_out(section))
    measured, band = shown['measured'].y, shown['95 % band']
    error = np.linalg.norm(measured - shown['predicted'].y)
    score = 100 * (1 - error / np.linalg.norm(measured - measured.mean()))
    assert shown['measured'].x[0] == 45.0
    assert score == pytest.approx(section.result.fit_percent)
    inside = (band.y <= measured) & (measured <= band.top)
    assert inside.mean() == pytest.approx(section.result.validation.band_coverage)


def test_the_recursive_estimate_ends_at_the_truth_also_over_segments(section):
    whole = section.fitted.log.segments[0]
    halves = (
        replace(whole, times=whole.times[part], velocities={'x': whole.velocities['x'][part]})
        for part in (slice(1000), slice(1100, None))
    )
    split = fit_with_evidence(Log(tuple(halves)), structure='first-order')
    for one in (section, *sections_of(split)):
        (chart,) = uncertainty.convergence(one)
        assert curves(chart, 0)['recursive'].y[-1] == pytest.approx(0.9, rel=0.01)
        assert curves(chart, 1)['recursive'].y[-1] == pytest.approx(0.45, rel=0.03)


def test_the_ellipse_is_the_joint_region_of_the_two_intervals(section):
    (chart,) = uncertainty.ellipse(section)
    region, result = curves(chart)['95 % region'], section.result
    for values, interval in ((region.x, result.time_constant), (region.y, result.steady_gain)):
        assert values.mean() == pytest.approx(interval.value, rel=1e-3)
        assert np.ptp(values) / (interval.high - interval.low) == pytest.approx(2.45 / 1.96, 0.1)


def test_a_dead_band_left_out_of_the_model_shows_in_the_residuals():
    part = run(4, Robot(), scripted=False).segments[0]
    commanded, rng = part.commands['x'], np.random.default_rng(0)
    speeds, _ = Robot(1, 0.05, 0, 0.01).drive(
        rng, part.times, commanded * (abs(commanded) > 0.3), part.times
    )
    (fit,) = sections_of(
        fit_with_evidence(Log.from_arrays(part.times, commanded, speeds), structure='first-order')
    )
    mean = curves(list(residuals.residuals(fit))[1])['local mean']
    assert np.interp((-0.2, 0.2), mean.x, mean.y) == pytest.approx((0.18, -0.18), abs=0.06)


def test_the_path_of_a_steady_left_turn_is_a_circle():
    times = np.linspace(0, 4 * math.pi, 500)
    speeds = {'x': np.full(500, 1.0), 'yaw': np.full(500, 0.5)}
    path = curves(driving.path(fit_with_evidence(Log.from_arrays(times, speeds, speeds))))['path']
    assert np.hypot(path.x, path.y - 2) == pytest.approx(2, abs=1e-3)
    assert (path.x[-1], path.y[-1]) == pytest.approx((0, 0), abs=1e-3)


def test_a_spike_neither_flattens_the_velocity_nor_moves_the_path(section):
    part = section.fitted.log.segments[0]
    spiked = part.velocities['x'].copy()
    spiked[700] = -140
    fitted = fit_with_evidence(
        Log((replace(part, velocities={'x': spiked}),)), structure='first-order'
    )
    assert np.nanmin(curves(driving.script(fitted))['measured'].y) > -1
    ends = [curves(driving.path(one))[''].y[-1] for one in (fitted, section.fitted)]
    assert ends[0] == pytest.approx(ends[1], abs=0.01)


@pytest.mark.parametrize(
    ('column', 'speed'), [('cmd_x', True), ('twist.linear.x', True), ('throttle', False)]
)
def test_a_throttle_is_given_no_unit_of_speed(column, speed):
    origin = {'columns': {'x': [column, 'speed']}}
    assert has_speed_commands(Log((), origin=origin)) == speed
    assert has_speed_commands(Log((), origin={'logs': [origin]})) == speed


def test_decimation_keeps_extremes_and_gaps():
    times = np.r_[np.arange(50_000), np.arange(60_000, 100_000)] / 50
    values = np.zeros(len(times))
    values[[123, 77_777]] = 5, -3
    x, y = min_max_decimate(*with_gaps(times, values), 200)
    assert len(x) <= 801
    assert (np.nanmax(y), np.nanmin(y)) == (5, -3)
    (gap,) = np.flatnonzero(np.isnan(y))
    assert (x[gap - 1], x[gap + 1]) == (999.98, 1200)
    assert set(grid_sample(times, values)[1]) == {5, 0, -3}
