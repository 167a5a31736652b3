"""The textbook fit, and the known figures of the reference robot: gain 2.2, drag 3.4 at 0.25 s."""

import numpy as np
import pytest
from slow_variants import mostly_slow, seeds

from sysid_ros.data.log import Log, Segment
from sysid_ros.errors import InputError
from sysid_ros.motion.fitting import fit
from sysid_ros.motion.transitions import fit_transitions


def transitions(rng, commands, noise=0.05, reset=20, sensor=0.0):
    """Step both axes through `commands`, of shape (n, 2), and return (v, a, v_next)."""
    count = len(commands)
    reset = min(reset or count, count)
    a = np.resize(commands, (-(-count // reset), reset, 2))
    v = np.zeros((len(a), reset + 1, 2))
    shocks = noise * rng.standard_normal(a.shape)
    for k in range(reset):
        v[:, k + 1] = v[:, k] + 0.25 * (2.2 * a[:, k] - 3.4 * v[:, k]) + shocks[:, k]
    v += sensor * rng.standard_normal(v.shape)
    return tuple(part.reshape(-1, 2)[:count] for part in (v[:, :-1], a, v[:, 1:]))


def uniform(count):
    return lambda rng: rng.uniform(-1, 1, (count, 2))


def fits(commands, count=400, **settings):
    generators = (np.random.default_rng(seed) for seed in range(count))
    return [fit_transitions(*transitions(rng, commands(rng), **settings)) for rng in generators]


def column(results, name):
    return np.array([getattr(result, name) for result in results])


def test_four_transitions():
    result = fit_transitions(
        [0, 0.598, 0.637, -0.389], [1, 1, -1, 0.5], [0.598, 0.637, -0.389, 0.135]
    )
    assert (result.drag, result.gain) == pytest.approx((3.10, 2.15), abs=0.005)


STANDARD_DEVIATIONS = {
    0.03: [(0.096, 0.048), (0.036, 0.024), (0.017, 0.010), (0.009, 0.005)],
    0.05: [(0.157, 0.080), (0.060, 0.041), (0.029, 0.017), (0.015, 0.009)],
    0.08: [(0.245, 0.128), (0.093, 0.065), (0.045, 0.028), (0.023, 0.014)],
}


@pytest.mark.parametrize('noise', mostly_slow(STANDARD_DEVIATIONS, 0.05))
def test_the_standard_deviation_falls_with_the_number_of_transitions(noise):
    for count, expected in zip((10, 50, 200, 800), STANDARD_DEVIATIONS[noise], strict=True):
        results = fits(uniform(count), noise=noise)
        found = np.array([column(results, 'drag'), column(results, 'gain')])
        # The expected figures are of 100 data sets, so each has a standard error of 7 %.
        assert found.std(axis=1) == pytest.approx(expected, rel=0.2)
        if count >= 50:
            assert (np.abs(found.mean(axis=1) - (3.4, 2.2)) < 3 * np.array(expected) / 10).all()


def steps(_):
    return np.resize(np.repeat([0.8, -0.8, 0.3, -0.3], 10), (2, 200)).T


@pytest.mark.parametrize(
    ('commands', 'reset', 'condition', 'correlation', 'half_widths'),
    [
        (uniform(200), 20, 3.3, 0.06, (0.07, 0.04)),
        (steps, None, 12.7, 0.82, (0.09, 0.05)),
        (lambda _: np.tile((1, 0.5), (200, 1)), 20, 80, 0.97, (0.16, 0.10)),
        (lambda _: np.full((200, 2), 0.8), None, 350, 0.99, (0.31, 0.20)),
    ],
)
def test_excitation_sets_condition_and_precision(
    commands, reset, condition, correlation, half_widths
):
    results = fits(commands, count=50, reset=reset)
    assert column(results, 'condition').mean() == pytest.approx(condition, rel=0.2)
    assert column(results, 'correlation').mean() == pytest.approx(correlation, abs=0.1)
    found = [1.96 * column(results, name).mean() for name in ('drag_sd', 'gain_sd')]
    assert found == pytest.approx(half_widths, rel=0.2)


def test_constant_commands_still_fix_the_steady_gain():
    for commands, std in ((lambda _: np.tile((1, 0.5), (200, 1)), 0.004), (uniform(200), 0.007)):
        results = fits(commands)
        ratios = column(results, 'gain') / column(results, 'drag')
        assert ratios.mean() == pytest.approx(0.647, abs=0.001)
        assert ratios.std() == pytest.approx(std, rel=0.2)


@pytest.mark.parametrize(('sensor', 'drag'), [(0, 3.4), (0.02, 3.403), (0.05, 3.416), (0.1, 3.457)])
def test_sensor_noise_biases_least_squares(sensor, drag):
    results = fits(uniform(400), noise=0.03, sensor=sensor)
    assert column(results, 'drag').mean() == pytest.approx(drag, abs=0.008)


@seeds(3, 40)
def test_prediction_error_removes_that_bias(count):
    drags = []
    for seed in range(count):
        rng = np.random.default_rng(seed)
        v, a, _ = transitions(rng, uniform(400)(rng), noise=0.03, reset=None, sensor=0.1)
        times = 0.25 * np.arange(400)
        sent, measured = ({'x': part[:, 0], 'y': part[:, 1]} for part in (a, v))
        log = Log((Segment(times, sent, times, measured),))
        result = fit(log, shared=True).axes['x']
        assert result.method == 'prediction-error'
        drags.append(result.drag.value)
    assert np.mean(drags) == pytest.approx(3.397, abs=0.02 * np.sqrt(40 / count))


def test_the_fit_beats_the_nominal_values():
    rng = np.random.default_rng(0)
    v, a, v_next = transitions(rng, uniform(2000)(rng))
    nominal = v_next - v - 0.25 * (3 * a - 3 * v)
    assert np.sqrt(np.mean(nominal**2)) == pytest.approx(0.13, abs=0.005)
    assert fit_transitions(v, a, v_next).residual_std == pytest.approx(0.05, abs=0.002)


def test_full_size_commands_reach_a_third_of_the_variance():
    variances = []
    for commands, bound in (
        (uniform(200), (0.032, 0.018)),
        (lambda rng: rng.choice([-1.0, 1.0], (200, 2)), (0.018, 0.010)),
    ):
        results = fits(commands)
        stated = [column(results, name).mean() for name in ('drag_sd', 'gain_sd')]
        assert stated == pytest.approx(bound, rel=0.1)
        assert [column(results, n).std() for n in ('drag', 'gain')] == pytest.approx(
            bound, rel=0.15
        )
        variances.append(np.square(stated))
    assert variances[1] / variances[0] == pytest.approx(1 / 3, rel=0.1)


def test_a_fast_square_wave_cannot_tell_delay_from_lag():
    widths = []
    for square in (True, False):
        rng = np.random.default_rng(0)
        signs = np.resize([1.0, -1.0], (2, 200)).T if square else rng.choice([-1.0, 1.0], (200, 2))
        v, a, _ = transitions(rng, signs)
        times = 0.25 * np.arange(20)
        episodes = tuple(
            Segment(times + 5 * i, {'x': sent}, times + 5 * i, {'x': measured})
            for i, (sent, measured) in enumerate(
                zip(a.T.reshape(-1, 20), v.T.reshape(-1, 20), strict=True)
            )
        )
        gain = fit(Log(episodes)).axes['x'].steady_gain
        widths.append(gain.high - gain.low)
    assert widths[0] > 3 * widths[1]


@pytest.mark.parametrize(
    ('arrays', 'message'),
    [
        (([1, 1, 1], [2, 2, 2], [1, 1, 1]), 'proportional'),
        (([0, 0], [0, 0], [0, 0]), 'proportional'),
        (([1], [1], [1]), 'at least two'),
        (([1, 2], [1], [1, 2]), 'one shape'),
        (([1, 2], [1, np.nan], [1, 2]), 'NaN'),
    ],
)
def test_refuses_transitions_that_cannot_be_fitted(arrays, message):
    with pytest.raises(InputError, match=message):
        fit_transitions(*arrays)
