"""Intervals and held-out fits, over many random stable systems."""

from itertools import product

import numpy as np
import pytest
from plants import NEAR_UNIT_CIRCLE, Plant, random_system, record_near_unit_circle
from scipy.signal import dlsim, lfilter

from sysid_ros import identify

# The noise that each method is made for, and its orders for a plant of order n.
METHODS = {
    'arx': ('arx', lambda n: (n, n)),
    'armax': ('armax', lambda n: (n, n, n)),
    'output_error': ('box_jenkins', lambda n: (n, n)),
    'box_jenkins': ('box_jenkins', lambda n: (n, 1, 1, n)),
    'instrumental_variables': ('box_jenkins', lambda n: (n, n)),
    'state_space': ('armax', lambda n: (n,)),
    'fir': ('box_jenkins', lambda n: (80,)),
    'kernel_fir': ('box_jenkins', lambda n: (60,)),
}


def estimates(name, seed):
    """Return each fitted parameter of a random system, with its true value."""
    rng = np.random.default_rng(seed)
    if name == 'full_state':
        A, B, _, _ = random_system(rng, 3, 2, 3)
        u, noise = rng.standard_normal((300, 2)), rng.standard_normal((300, 3))
        x = dlsim((A, np.eye(3), np.eye(3), np.zeros((3, 3)), 1), u @ B.T + 0.2 * noise)[1]
        model, truth = identify.full_state(u, x), np.c_[A, B].ravel()
    else:
        noise, orders = METHODS[name]
        plant = Plant.random(rng, noise)
        model = getattr(identify, name)(*plant.record(rng, 1000), *orders(plant.order))
        names = list(model.parameters)
        truth = plant.impulse(len(names) + 1)[1:] if 'fir' in name else map(plant.truth, names)
    return list(zip(model.parameters.values(), truth, strict=True))


def covered(name, seed):
    """Return whether each parameter's interval holds the truth."""
    return [one.low <= value <= one.high for one, value in estimates(name, seed)]


FAST = 'arx', 'armax', 'output_error', 'box_jenkins', 'instrumental_variables', 'full_state'


def test_errors_are_as_large_as_the_intervals_say():
    pairs = [pair for name in FAST for seed in range(4) for pair in estimates(name, seed)]
    sigmas = np.array([(one.value - true) / (one.high - one.low) * 3.92 for one, true in pairs])
    assert np.abs(sigmas).max() < 4
    assert 0.75 < np.sqrt(np.mean(sigmas**2)) < 1.25


@pytest.mark.slow
def test_intervals_cover_on_a_few_systems():
    hits = [hit for name in FAST for seed in range(25) for hit in covered(name, seed)]
    assert 0.9 < np.mean(hits) < 0.98


@pytest.mark.slow
@pytest.mark.parametrize('name', [*METHODS, 'full_state'])
def test_intervals_cover_92_to_98_percent_over_1000_fits(name):
    share = np.mean([hit for seed in range(1000) for hit in covered(name, seed)])
    print(f'{name}: {share:.1%}')
    assert 0.92 <= share <= 0.98


# What benchmarks/sippy_fit.py measures for SIPPY 1.0.1 on the same systems.
SIPPY = {
    'fir': (95.18, 'output_error', lambda n: (40,)),
    'arx': (98.05, 'arx', lambda n: (n, n)),
    'armax': (97.89, 'armax', lambda n: (n, n, n)),
    'output_error': (98.17, 'output_error', lambda n: (n, n)),
    'box_jenkins': (97.92, 'box_jenkins', lambda n: (n, 1, 1, n)),
    'n4sid': (97.40, 'armax', lambda n: (n,)),
    'moesp': (97.38, 'armax', lambda n: (n,)),
}


@pytest.mark.slow
@pytest.mark.parametrize('name', SIPPY)
def test_the_median_held_out_fit_is_no_worse_than_sippys(name):
    (theirs, noise, orders), fits = SIPPY[name], []
    for seed in range(100):
        rng = np.random.default_rng(seed)
        plant = Plant.random(rng, noise)
        model = getattr(identify, name)(*plant.record(rng, 500), *orders(plant.order))
        new = plant.record(rng, 1000)[0]
        fits.append(identify.fit_percent(lfilter(plant.b, plant.f, new), model.simulate(new)))
    assert round(np.median(fits), 2) >= theirs


def subspace_fits(kind, seed):
    """Return the fit and the largest pole of N4SID and MOESP, at the true order and at its own."""
    order, u, y, clean = record_near_unit_circle(np.random.default_rng(seed), kind)
    for method, given in product((identify.n4sid, identify.moesp), (order, None)):
        model = method(u[:1400], y[:1400], given)
        run = model.simulate(u[1300:], y=y[1300:1400])[100:]
        fits = list(map(identify.fit_percent, clean[1400:].T, run.T))
        yield np.mean(fits), np.abs(model.poles).max()


@pytest.mark.slow
@pytest.mark.parametrize('kind', NEAR_UNIT_CIRCLE)
def test_n4sid_is_stable_and_near_moesp_with_poles_near_the_unit_circle(kind):
    fits, poles = np.transpose([list(subspace_fits(kind, seed)) for seed in range(1000, 1100)])
    medians = np.median(fits, axis=1)
    print(f'{kind}: {medians.round(1)}, tenth {np.quantile(fits, 0.1, axis=1).round(1)}')
    print(f'unstable: {(poles >= 1).sum(axis=1)}')
    assert (medians[:2] > medians[2:] - 2).all()
    assert medians.min() > 95
    assert poles.max() < 1
