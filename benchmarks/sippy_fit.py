"""Compare held-out fits with SIPPY's same methods, on random stable systems.

    pip install sippy_unipi==1.0.1 -e . && python benchmarks/sippy_fit.py [SYSTEMS]

Each system has order 1 to 4, and noise of the method's own structure at 20 % of the output. Both
sides get the true orders and the same 500 samples. Both models then run from rest on 1,000 new
inputs, and are scored against the noise-free output. The exit status is 1 if a median of ours is
lower by over 0.01, which rounding and the choice of the first rows can cause.
"""

import contextlib
import io
import sys
import warnings
from pathlib import Path

import numpy as np
from scipy.signal import dlsim, lfilter
from sippy_unipi import system_identification

from sysid_ros import identify

sys.path.insert(0, str(Path(__file__).parents[1] / 'test'))
from plants import Plant

SAMPLES, TAPS, TIE = 500, 40, 0.01

# For an order n: the noise, our fit, and SIPPY's method and options. Its delay counts from 1.
METHODS = {
    'fir': lambda n: ('output_error', {'nb': TAPS}, 'FIR', {'FIR_orders': [TAPS, 0]}),
    'arx': lambda n: ('arx', {'na': n, 'nb': n}, 'ARX', {'ARX_orders': [n, n, 0]}),
    'armax': lambda n: (
        'armax',
        {'na': n, 'nb': n, 'nc': n},
        'ARMAX',
        {'ARMAX_orders': [n, n, n, 0], 'ARMAX_mod': 'OPT'},
    ),
    'output_error': lambda n: ('output_error', {'nb': n, 'nf': n}, 'OE', {'OE_orders': [n, n, 0]}),
    'box_jenkins': lambda n: (
        'box_jenkins',
        {'nb': n, 'nc': 1, 'nd': 1, 'nf': n},
        'BJ',
        {'BJ_orders': [n, 1, 1, n, 0]},
    ),
    'n4sid': lambda n: ('armax', {'order': n}, 'N4SID', {'SS_fixed_order': n}),
    'moesp': lambda n: ('armax', {'order': n}, 'MOESP', {'SS_fixed_order': n}),
}


def sippy_run(u, y, method, options, new):
    with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings():
        warnings.simplefilter('ignore')
        model = system_identification(y, u, method, **options)
    if 'SS_fixed_order' in options:
        return dlsim((model.A, model.B, model.C, model.D, 1), new)[1][:, 0]
    above, below = model.G.num[0][0], model.G.den[0][0]
    return lfilter(np.pad(above, (len(below) - len(above), 0)), below, new)


def score(measured, run):
    return identify.fit_percent(measured, run) if np.abs(run).max() < 1e100 else -np.inf


def fits(name, seed):
    """Return our fit and SIPPY's, which is NaN if it raises an error."""
    rng = np.random.default_rng(seed)
    order = int(rng.integers(1, 5))
    noise, orders, method, options = METHODS[name](order)
    plant = Plant.random(rng, noise, order)
    (u, y), new = plant.record(rng, SAMPLES), plant.record(rng, 1000)[0]
    clean = lfilter(plant.b, plant.f, new)
    ours = score(clean, getattr(identify, name)(u, y, **orders).simulate(new))
    try:
        return ours, score(clean, sippy_run(u, y, method, options, new))
    except (RuntimeError, ValueError, np.linalg.LinAlgError):
        return ours, np.nan


def main(systems=100):
    print("| Method | Our median | SIPPY's | Our worst | SIPPY's | We fit better | SIPPY raised |")
    print('|---' * 7 + '|')
    behind = False
    for name in METHODS:
        both = np.array([fits(name, seed) for seed in range(int(systems))])
        ours, theirs = both[~np.isnan(both[:, 1])].T
        figures = np.median(ours), np.median(theirs), ours.min(), theirs.min()
        cells = ' | '.join(f'{figure:.4g} %' for figure in figures)
        print(
            f'| `{name}` | {cells} | {(ours > theirs).sum()} | {len(both) - len(ours)} |',
            flush=True,
        )
        behind |= bool(figures[0] < figures[1] - TIE)
    return int(behind)


if __name__ == '__main__':
    sys.exit(main(*sys.argv[1:2]))
