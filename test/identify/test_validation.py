import numpy as np
import pytest
from plants import Plant, second_order

from sysid_ros import InputError, identify

PLANT = second_order([1, 0.5], [1, -1.5, 0.7], sigma=0.3)
FIT, HELD = (PLANT.record(np.random.default_rng(seed), 1000) for seed in (0, 1))


def verdicts(model, u, y):
    return {r.name: r.verdict for r in identify.validate(model, u, y).rungs if r.verdict != 'pass'}


def test_the_right_model_passes_with_the_errors_that_theory_gives():
    found = identify.validate(identify.armax(*FIT, 2, 2, 1), *HELD, steps=[2])
    assert [rung.verdict for rung in found.rungs] == ['pass'] * 6
    assert found.horizon[1] == pytest.approx([0.3], rel=0.05)
    assert found.horizon[2] == pytest.approx([0.3 * 5**0.5], rel=0.07)
    assert found.band_coverage == pytest.approx(0.95, abs=0.03)
    assert found.one_step_percent > found.fit_percent > 70
    assert str(found).startswith('pass: ')


@pytest.mark.parametrize('systems', [10, pytest.param(300, marks=pytest.mark.slow)])
def test_right_models_seldom_warn_and_their_bands_hold(systems):
    found = []
    for seed in range(systems):
        rng = np.random.default_rng(seed)
        plant = Plant.random(rng, 'armax')
        model = identify.armax(*plant.record(rng, 1000), *[plant.order] * 3)
        found.append(identify.validate(model, *plant.record(rng, 500), steps=[20]))
    assert sum(one.verdict != 'pass' for one in found) <= 0.03 * systems
    assert np.mean([one.band_coverage for one in found]) == pytest.approx(0.95, abs=0.015)


def test_autocorrelated_noise_shows_in_whiteness_alone():
    assert verdicts(identify.output_error(*FIT, 2, 2), *HELD) == {'whiteness': 'warn'}


def test_a_wrong_delay_shows_in_the_correlation_with_the_input():
    assert verdicts(identify.arx(*FIT, 2, 2, delay=2), *HELD)['input_correlation'] == 'warn'


def test_a_changed_plant_shows_in_one_step_and_the_bands():
    found = verdicts(identify.armax(*FIT, 2, 2, 1), HELD[0], 1.8 * HELD[1])
    assert (found['one_step'], found['bands']) == ('warn', 'warn')


def test_an_offset_fails_the_free_run_and_shows_at_the_horizon():
    found = verdicts(identify.armax(*FIT, 2, 2, 1), HELD[0], HELD[1] + 30)
    assert (found['free_run'], found['horizon']) == ('fail', 'warn')


@pytest.mark.filterwarnings('error')
def test_a_model_that_diverges_fails():
    found = identify.validate(identify.StateSpace(3, 1, 1), *HELD)
    assert (found.verdict, found.fit_percent) == ('fail', -np.inf)


def test_a_long_state_earns_no_score_from_the_samples_that_it_fits():
    u, y = np.random.default_rng(0).standard_normal((2, 400))
    found = identify.validate(identify.fir(u[:300], y[:300], 50), u[300:], y[300:])
    assert (found.samples, found.verdict) == (50, 'fail')


def test_short_data_leave_tests_untested_or_are_refused():
    model = identify.armax(*FIT, 2, 2, 1)
    untested = verdicts(model, HELD[0][:30], HELD[1][:30])
    assert untested == dict.fromkeys(['whiteness', 'input_correlation', 'bands'])
    with pytest.raises(InputError, match='Too little data'):
        identify.validate(model, HELD[0][:8], HELD[1][:8])


def test_an_unstable_model_is_named_also_before_its_run_overflows():
    u, y = np.random.default_rng(0).standard_normal((2, 300))
    lines = str(identify.validate(identify.StateSpace(1.2, 1, 1), u, y)).splitlines()
    assert len(lines[0]) < 40
    assert 'unstable' in lines[3]
