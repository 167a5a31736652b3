"""A fit whose assumptions do not hold says so, and a sound one says nothing."""

import re
from functools import partial

import numpy as np
import pytest
from plants import second_order
from scipy.signal import lfilter

from sysid_ros import identify

B, F = [0, 1, 0.5], [1, -1.5, 0.7]
U, Y = second_order(sigma=0.1).record(np.random.default_rng(0), 600)
POLYNOMIAL = [
    partial(identify.arx, na=2, nb=2),
    partial(identify.armax, na=2, nb=2, nc=2),
    partial(identify.output_error, nb=2, nf=2),
    partial(identify.instrumental_variables, na=2, nb=2),
]
STATE_SPACE = [identify.n4sid, identify.moesp, partial(identify.state_space, starts=1)]


def notes_of(model):
    return ' '.join(model.notes)


@pytest.mark.parametrize('method', [*POLYNOMIAL, partial(identify.fir, nb=40)])
def test_an_offset_is_named_but_a_mean_that_the_gain_explains_is_not(method):
    assert 'offset' in notes_of(method(U, Y + 20))
    assert method(U + 3, Y + 3 * sum(B) / sum(F)).notes == ()


def test_an_offset_is_named_in_long_experiments_with_several_states():
    u = np.random.default_rng(0).standard_normal(5000)
    x = np.c_[lfilter([0, 1], [1, -0.9], u), lfilter([0, 1], [1, -0.5], u) + 10]
    assert 'offset' in notes_of(identify.full_state([u, u[:2]], [x, x[:2]]))


def test_an_integrator_may_start_anywhere():
    assert identify.output_error(U, np.cumsum(Y) + 500, nb=2, nf=3).notes == ()


@pytest.mark.parametrize('method', STATE_SPACE)
def test_a_delay_beyond_the_horizon_is_named(method):
    # The response begins at lag 31, and is strongest a few samples on.
    assert re.search('follows u about 3[1-5] samples', notes_of(method(U[30:], Y[:-30], 2)))


@pytest.mark.parametrize('method', STATE_SPACE)
def test_a_feedthrough_that_was_left_out_is_named(method):
    assert 'feedthrough=True' in notes_of(method(U, Y + 2 * U, 2, feedthrough=False))
    assert method(U, Y + 2 * U, 2, feedthrough=True).notes == ()


@pytest.mark.parametrize('method', [POLYNOMIAL[0], partial(identify.fir, nb=5)])
def test_an_input_with_no_effect_at_that_delay_is_named(method):
    assert 'no effect' in notes_of(method(U[100:], Y[:-100]))


@pytest.mark.parametrize('method', [identify.fir, identify.kernel_fir])
def test_an_impulse_response_that_is_cut_short_is_named(method):
    assert 'Raise nb' in notes_of(method(U, lfilter([0, 1], [1, -0.95], U), 15))


def test_states_that_the_data_do_not_show_are_named():
    assert 'show 2 of the 4 states' in notes_of(identify.n4sid(U, Y, 4))


def test_a_realisation_that_misses_the_response_is_named():
    late = lfilter([0] * 12 + [1], [1, -0.8], np.eye(1, 41)[0])
    assert 'misses 100 %' in notes_of(identify.ho_kalman(late[:21]))
    assert identify.ho_kalman(late).notes == ()


def test_an_input_that_its_own_past_foretells_gives_no_delay_away():
    u = np.sin(np.arange(700) ** 2 / 1400)
    y = lfilter(B, F, u) + np.random.default_rng(0).standard_normal(700)
    assert 'follows' not in notes_of(identify.n4sid(u[200:], y[200:], 1))
