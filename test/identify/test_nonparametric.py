import numpy as np
import pytest
from plants import Plant, second_order
from scipy.signal import freqz, lfilter

from sysid_ros import InputError, identify


@pytest.mark.parametrize('systems', [8, pytest.param(100, marks=pytest.mark.slow)])
def test_on_short_noisy_records_the_kernel_beats_plain_fir(systems):
    errors = []
    for seed in range(systems):
        rng = np.random.default_rng(seed)
        plant = Plant.random(rng, 'output_error', share=0.5)
        u, y = plant.record(rng, 150)
        models = identify.kernel_fir(u, y, 40), identify.fir(u, y, 40)
        errors.append([np.linalg.norm(m.impulse_response(99) - plant.impulse(99)) for m in models])
    kernel, plain = np.median(errors, axis=0)
    print(f'median error: kernel {kernel:.3f}, plain {plain:.3f}')
    assert kernel < 0.6 * plain


@pytest.mark.parametrize('method', [identify.fir, identify.kernel_fir])
def test_a_finite_response_is_found_exactly(method):
    u = np.random.default_rng(0).standard_normal(100)
    model = method(u, lfilter([1, -2, 0.5], 1, u), 6, delay=0)
    assert model.polynomials['b'] == pytest.approx([1, -2, 0.5, 0, 0, 0], abs=1e-6)
    assert not len(model.poles)


def test_the_kernel_needs_fewer_rows_than_coefficients():
    plant = second_order(sigma=0.05)
    u, y = plant.record(np.random.default_rng(0), 70)
    with pytest.raises(InputError, match='Too little'):
        identify.fir(u, y, 40)
    np.testing.assert_allclose(
        identify.kernel_fir(u, y, 40).impulse_response(40), plant.impulse(40), atol=0.2
    )


def test_the_frequency_bands_hold_the_truth():
    plant, inside = second_order(d=[1, -0.5]), []
    hertz = np.linspace(0.1, 4.9, 25)
    truth = freqz(plant.b, plant.f, worN=hertz, fs=10)[1]
    for seed in range(24):
        rng = np.random.default_rng(seed)
        u, y = zip(plant.record(rng, 1500), plant.record(rng, 701), strict=True)
        found = identify.frequency_response(u, [part + 40 for part in y], hertz, dt=0.1)
        inside.append(np.abs(found.response - truth) <= found.radius)
    assert 0.92 < np.mean(inside) < 0.98
    low, high = (edge[inside[-1]] for edge in found.gain_band)
    assert ((low <= np.abs(truth[inside[-1]])) & (np.abs(truth[inside[-1]]) <= high)).all()
    assert (np.abs(np.angle(found.response / truth)) <= found.phase_error)[inside[-1]].all()


def test_coherence_is_the_share_of_power_that_the_inputs_explain():
    rng = np.random.default_rng(0)
    u, e = rng.standard_normal((2, 4000, 2))
    y = np.c_[u @ [1, 2**0.5] + e[:, 0], e[:, 1]]
    found = identify.frequency_response(u, y, [0.1, 0.3], resolution=0.2)
    np.testing.assert_allclose(found.coherence, [[0.75, 0]] * 2, atol=0.04)
    np.testing.assert_allclose(found.response, [[[1, 2**0.5], [0, 0]]] * 2, atol=0.15)


def test_where_the_input_has_no_power_the_response_is_unknown():
    rng = np.random.default_rng(0)
    u = np.fft.irfft(np.exp(6.3j * rng.random(501)) * (np.arange(501) < 200))
    found = identify.frequency_response(u, 2 * u + 1e-4 * rng.standard_normal(1000), [0.1, 0.4])
    assert found.response[0] == pytest.approx(2, abs=0.01)
    assert np.isnan(found.response[1])
    assert (found.radius[1], found.phase_error[1]) == (np.inf, np.pi)
    with pytest.raises(InputError, match='half the sample rate'):
        identify.frequency_response(u, u, [0.6])
