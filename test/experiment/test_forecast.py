"""The precision that the plan predicts, against what runs reach."""

import numpy as np
import pytest
from bases import Base
from campaign import SIGNALS
from precision_runs import ROBOTS, half_widths, run, simulated
from rig import drive, floor, slow

from sysid_ros import fit
from sysid_ros.experiment.forecast import forecast
from sysid_ros.experiment.plan import describe

DELAYED = ROBOTS['delayed']
BUILT_IN = {'sim_process_noise': 0.05, 'sim_sensor_noise': 0, 'max_speed': 1, 'axes': 'x,y'}
CASES = {
    'default': DELAYED,
    'built-in': BUILT_IN,
    'precision': {**DELAYED, 'precision': 0.03},
    'signals': {'script': str(SIGNALS)},
    'slow': {**ROBOTS['heavy'], 'script': 'slow', 'duration': 100},
    'two axes': {**DELAYED, 'precision': 0.02, 'axes': 'x,yaw', 'radius': 1},
    'small steps': {**DELAYED, 'precision': 0.03, 'max_command_step': 0.05},
    'out of time': {**BUILT_IN, 'precision': 0.01},
    'slow odometry': {**DELAYED, 'sim_rate': 10},
}
CRAMPED = {
    'forward only': {**DELAYED, 'forward_only': True, 'radius': 1},
    'small room': {**DELAYED, 'radius': 0.6, 'max_speed': 1},
}


def reached_over_predicted(given, seeds):
    """Predict each run from the one before. Return the median ratios of the widths and the time."""
    stored, rows = None, []
    for seed in range(seeds + 1):
        trace, settings = run(seed=seed, **given), simulated(seed=seed, **given)
        result = fit(trace.log(settings.axes), structure='first-order', shared=settings.shared)
        if stored:
            expected = forecast(settings, trace.run.script, stored, trace.run.heard)
            widths = np.divide(
                half_widths(result.axes['x']), next(iter(expected.axes.values())).half_widths
            )
            seconds = min(expected.seconds, settings.duration)
            rows.append([*widths, (trace.last_motion - trace.started) / seconds])
        stored = result
    return np.median(rows, axis=0)


@pytest.mark.parametrize('case', [slow('default'), slow('built-in'), 'precision'])
def test_a_run_reaches_about_what_was_predicted(case):
    assert reached_over_predicted(CASES[case], 1) == pytest.approx(1, abs=0.3)


@pytest.mark.slow
@pytest.mark.parametrize('case', [*CASES, *CRAMPED])
def test_runs_reach_what_was_predicted(case):
    found = reached_over_predicted((CASES | CRAMPED)[case], 12)
    print(case, found.round(2))
    assert found.min() > 0.8
    assert found.max() < (2 if case in CRAMPED else 1.2)


def plan(base, stored=None, **given):
    settings = floor(axes='x', **given)
    run = drive(base, settings, until='identify').run
    return ' '.join(describe(settings, forecast(settings, run.script, stored, run.heard)))


def test_the_plan_says_what_its_prediction_rests_on():
    stored = fit(drive(Base(), floor(axes='x', duration=20)).log(('x',)), structure='first-order')
    nominal = {'nominal_gain': 1.5, 'nominal_drag': 3}
    assert 'stored calibration (steady gain 0.9, response 0.45 s)' in plan(
        Base(), stored, **nominal
    )
    assert 'nominal values (steady gain 0.5, response 0.18 s)' in plan(Base(), **nominal)
    assert 'an assumed robot (steady gain 1, response 0.4 s)' in plan(Base())
    heard = plan(Base(noise=0.015)).split('sensor noise ')[1]
    assert float(heard.split()[0]) == pytest.approx(0.015, rel=0.2)
    assert 'm/s as heard at rest' in heard
    assert 'sensor noise 0.02 m/s assumed' in plan(Base(noise=0, pose_noise=0))


def test_the_plan_warns_of_what_stands_in_the_way():
    assert 'twice those widths' in plan(Base(), forward_only=True)
    assert 'twice those widths' not in plan(Base())
    assert 'The run should take about' in plan(Base(), precision=0.05)
    assert 'too short for ±0.3%. Set duration:=' in plan(Base(), precision=0.003)


@pytest.mark.parametrize(
    'given',
    [
        {'nominal_gain': 1e-6, 'nominal_drag': 1e-6, 'precision': 1e-4},
        {'nominal_gain': 1e9, 'nominal_drag': 1e-6, 'precision': 1},
        {'nominal_gain': 1e9, 'nominal_drag': 3.999, 'script': 'designed'},
        {'nominal_gain': 1e-6, 'nominal_drag': 3.999, 'duration': 86400},
        {'max_speed': 20, 'max_command_step': 0.005, 'duration': 10, 'precision': 0.1},
    ],
)
def test_the_corners_of_the_settings_get_a_plan(given):
    text = plan(Base(), **given)
    assert 'Expected on x' in text
    assert not {'nan', 'inf'} & set(text.replace('±', ' ').replace('%', ' ').split())
