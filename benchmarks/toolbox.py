"""Time the identification toolbox beside its fastest peers, on the same data.

    pip install -r benchmarks/requirements.txt -e . && python benchmarks/toolbox.py

Times are CPU time on one thread: the least of three turns' medians, after a call to warm up. The
exit status is 1 if a result differs from the peer's. A missed target is marked in the table.
"""

import os

os.environ.update(OPENBLAS_NUM_THREADS='1', OMP_NUM_THREADS='1', JAX_PLATFORMS='cpu')
os.environ['XLA_FLAGS'] = '--xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1'

import sys
import time
import tracemalloc
from dataclasses import dataclass

import llsi
import numpy as np
import padasip
import pysib
from jax_sysid.models import LinearModel
from scipy.signal import dlsim, lfilter

from sysid_ros import identify

TURNS = 3
BURST = 0.3  # seconds for which a turn repeats a quick call
B, F, C = [0, 1.0, 0.5], [1, -1.5, 0.7], [1, 0.6, 0.2]


@dataclass
class Row:
    """One comparison with a peer: both costs, the target for their ratio, and the results' gap."""

    work: str
    peer: str
    theirs: float
    ours: float
    target: float
    difference: float
    tolerance: float
    unit: str = 'ms'

    @property
    def is_same(self):
        return self.difference <= self.tolerance

    def __str__(self):
        ratio, scale = self.theirs / self.ours, {'ms': 1e3, 'µs': 1e6, 'MB': 1e-6}[self.unit]
        cells = (
            self.work,
            self.peer,
            *(f'{value * scale:.4g} {self.unit}' for value in (self.theirs, self.ours)),
            f'{ratio:.1f}×',
            f'{self.target:g}×' + (' MISSED' if ratio < self.target else ''),
            f'{self.difference:.0e}' + ('' if self.is_same else ' DIFFERS'),
        )
        return f'| {" | ".join(cells)} |'


def time_calls(*calls):
    """Time the calls in turns. Return each one's least time, and then each one's result."""
    results, least = [call() for call in calls], [np.inf] * len(calls)
    for _ in range(TURNS):
        for index, call in enumerate(calls):
            end, times = time.process_time() + BURST, []
            while (start := time.process_time()) < end:
                call()
                times.append(time.process_time() - start)
            least[index] = min(least[index], np.median(times))
    return (*least, *results)


def peak_memory(call):
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def relative_error(theirs, ours):
    """Return the largest difference, as a share of the largest value."""
    return float(np.abs(np.subtract(theirs, ours)).max() / np.abs(theirs).max())


def regression(rng, samples, size):
    phi = rng.standard_normal((samples, size))
    return phi, phi @ rng.standard_normal(size) + 0.1 * rng.standard_normal(samples)


def filters(size):
    theirs = padasip.filters.FilterRLS(size, mu=0.99, eps=1e-3, w='zeros')
    return theirs, identify.RecursiveLeastSquares(size, forgetting=0.99, covariance=1e3)


def rls_update(rng):
    phi, y = regression(rng, 2000, 2)
    samples = list(zip(phi, y.tolist(), strict=True))

    def theirs():
        peer = filters(2)[0]
        for row, target in samples:
            peer.adapt(target, row)
        return peer.w

    def ours():
        rls = filters(2)[1]
        for row, target in samples:
            rls.update(row, target)
        return rls.theta

    slow, fast, *results = time_calls(theirs, ours)
    times = slow / len(y), fast / len(y)
    yield Row(
        'RLS update, 2 parameters', 'padasip', *times, 10, relative_error(*results), 1e-8, 'µs'
    )


def rls_run(rng):
    for size, target in ((2, 100), (8, 15)):
        phi, y = regression(rng, 100_000, size)
        slow, fast, theirs, ours = time_calls(
            lambda phi=phi, y=y: filters(phi.shape[1])[0].run(y, phi)[2],
            lambda phi=phi, y=y: filters(phi.shape[1])[1].run(phi, y),
        )
        # padasip gives the estimate before each sample.
        work, difference = (
            f'RLS over 100k, {size} parameters',
            relative_error(theirs[1:], ours[:-1]),
        )
        yield Row(work, 'padasip', slow, fast, target, difference, 1e-8)


def values(model):
    return [parameter.value for parameter in model.parameters.values()]


def arx(rng):
    u, e = rng.standard_normal((2, 100_000))
    a = np.convolve(F, [1, -0.4, 0.3])
    y = lfilter([0, 1, 0.5, -0.3, 0.2], a, u) + lfilter([0.3], a, e)
    slow, fast, theirs, ours = time_calls(
        lambda: pysib.arx(u, y, 4, 4, 1)[0], lambda: identify.arx(u, y, na=4, nb=4, delay=1)
    )
    yield Row('ARX(4, 4), 100k', 'pysib', slow, fast, 4, relative_error(theirs, values(ours)), 1e-8)


def subspace(rng):
    A = np.array([[0.8, 0.3, 0, 0], [-0.3, 0.8, 0, 0], [0, 0, 0.6, 0.5], [0, 0, -0.5, 0.6]])
    system = A, rng.standard_normal((4, 2)), rng.standard_normal((2, 4)), np.zeros((2, 2)), 1
    u = rng.standard_normal((100_000, 2))
    y = dlsim(system, u)[1] + 0.1 * rng.standard_normal(u.shape)
    table = llsi.SysIdData(Ts=1, u0=u[:, 0], u1=u[:, 1], y0=y[:, 0], y1=y[:, 1])

    def theirs():
        return llsi.sysid(table, ['y0', 'y1'], ['u0', 'u1'], 4, method='po-moesp')

    # llsi has no N4SID for several inputs, so its MOESP is the peer of both.
    calls = theirs, lambda: identify.moesp(u, y, 4), lambda: identify.n4sid(u, y, 4)
    slow, *found = time_calls(*calls)
    peer, memory = found[2], peak_memory(theirs)
    response = identify.StateSpace(peer.A, peer.B, peer.C, peer.D).impulse_response(50)
    for call, fast, model in zip(calls[1:], found[:2], found[3:], strict=True):
        work = f'{model.method.upper()}, 100k, 2 in, 2 out'
        difference = relative_error(response, model.impulse_response(50))
        yield Row(work, 'llsi', slow, fast, 20, difference, 2e-3)
        yield Row(
            'The same, peak memory', 'llsi', memory, peak_memory(call), 10, difference, 2e-3, 'MB'
        )


def output_error(rng):
    u, e = rng.standard_normal((2, 10_000))
    y = lfilter(B, F, u) + 0.5 * e
    size = y.std()

    def with_jax():
        model = LinearModel(2, 1, 1)
        model.loss(rho_x0=1e-8, rho_th=1e-8)
        model.optimization(adam_epochs=0, lbfgs_epochs=1000, iprint=-1)
        model.fit(y[:, None] / size, u[:, None])
        return identify.StateSpace(*map(np.asarray, model.ssdata())).impulse_response(50) * size

    by_jax, by_pysib, fast, response, theta, ours = time_calls(
        with_jax,
        lambda: pysib.oe(u, y, 2, 2, 1)[0],
        lambda: identify.output_error(u, y, nb=2, nf=2, delay=1),
    )
    work = 'Output error, 10k'
    yield Row(
        work,
        'jax-sysid',
        by_jax,
        fast,
        200,
        relative_error(response, ours.impulse_response(50)),
        1e-3,
    )
    yield Row(work, 'pysib', by_pysib, fast, 200, relative_error(theta, values(ours)), 1e-3)


def armax(rng):
    u, e = rng.standard_normal((2, 10_000))
    y = lfilter(B, F, u) + lfilter(C, F, 0.3 * e)
    slow, fast, theirs, ours = time_calls(
        lambda: pysib.armax(u, y, 2, 2, 2, 1)[0],
        lambda: identify.armax(u, y, na=2, nb=2, nc=2, delay=1),
    )
    yield Row('ARMAX, 10k', 'pysib', slow, fast, 200, relative_error(theirs, values(ours)), 1e-3)


def main(names):
    works = rls_update, rls_run, arx, subspace, output_error, armax
    chosen = [work for work in works if work.__name__ in names or not names]
    if not chosen:
        return f'Give any of {", ".join(work.__name__ for work in works)}, or nothing for all.'
    # The peers print their progress, pysib from C, so the table gets the real stdout to itself.
    table = os.fdopen(os.dup(1), 'w')
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    print('| Work | Peer | Theirs | Ours | Ratio | Target | Results differ by |', file=table)
    print('|---' * 7 + '|', file=table)
    agreed = True
    for work in chosen:
        for row in work(np.random.default_rng(0)):
            print(row, file=table, flush=True)
            agreed &= row.is_same
    return int(not agreed)


if __name__ == '__main__':
    sys.exit(main(sys.argv[1:]))
