import math

import numpy as np
import pytest
from scipy.signal import lfilter

from sysid_ros.errors import InputError
from sysid_ros.identify import autocorrelation, fit_percent


def test_fit_percent_runs_from_the_mean_to_a_perfect_fit():
    y = [1.0, 3.0]
    assert fit_percent(y, y) == 100
    assert fit_percent(y, [1.5, 2.5]) == pytest.approx(50)
    assert fit_percent(y, [2.0, 2.0]) == pytest.approx(0)
    assert math.isnan(fit_percent([1.0, 1.0], y))
    with pytest.raises(InputError, match='same number'):
        fit_percent(y, [1.0])


def test_autocorrelation_of_a_first_order_process():
    x = lfilter([1.0], [1.0, -0.8], np.random.default_rng(0).standard_normal(100_000))
    assert autocorrelation(x + 5, 3) == pytest.approx([0.8, 0.64, 0.512], abs=0.01)


def test_autocorrelation_is_zero_where_there_is_none_to_measure():
    assert not autocorrelation(np.ones(9), 3).any()
    assert autocorrelation([1.0, -1.0], 3) == pytest.approx([-0.5, 0, 0])
