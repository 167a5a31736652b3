"""Linear plants with known parameters, for the toolbox's tests and benchmarks."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag
from scipy.signal import cont2discrete, dlsim, lfilter


def random_polynomial(rng, order, largest=0.95):
    """A monic polynomial whose roots are real or in pairs, with moduli from 0.3 to `largest`."""
    roots = []
    while len(roots) < order:
        size = rng.uniform(0.3, largest)
        if order - len(roots) > 1 and rng.random() < 0.6:
            root = size * np.exp(1j * rng.uniform(0.1, 2.0))
            roots += [root, root.conjugate()]
        else:
            roots.append(size * rng.choice([1, 1, 1, -1]))
    return np.atleast_1d(np.poly(roots).real)


@dataclass
class Plant:
    """y = b / f u + c / d e, with a delay of one sample in b, and e of the size `sigma`."""

    b: np.ndarray
    f: np.ndarray
    c: np.ndarray
    d: np.ndarray
    sigma: float

    @classmethod
    def random(cls, rng, noise, order=None, share=0.2):
        """One of order 1 to 4 whose noise, `share` of the output, suits the method `noise`."""
        order = order or int(rng.integers(1, 5))
        f, b = random_polynomial(rng, order), np.r_[0, rng.standard_normal(order)]
        c, d = {
            'arx': ([1.0], f),
            'armax': (random_polynomial(rng, order, 0.8), f),
            'output_error': ([1.0], [1.0]),
            'box_jenkins': ([1, rng.uniform(0.2, 0.7)], [1, -rng.uniform(0.5, 0.9)]),
        }[noise]
        pulse = np.eye(1, 400)[0]
        b /= np.linalg.norm(lfilter(b, f, pulse))
        return cls(b, f, np.array(c), np.array(d), share / np.linalg.norm(lfilter(c, d, pulse)))

    @property
    def order(self):
        return len(self.f) - 1

    def record(self, rng, samples, correlation=0.5):
        """Return u and y from the middle of a run, so that the plant does not start at rest."""
        u = lfilter(
            [(1 - correlation**2) ** 0.5], [1, -correlation], rng.standard_normal(samples + 200)
        )
        noise = lfilter(self.c, self.d, self.sigma * rng.standard_normal(len(u)))
        return u[200:], (lfilter(self.b, self.f, u) + noise)[200:]

    def impulse(self, samples):
        return lfilter(self.b, self.f, np.eye(1, samples)[0])

    def truth(self, name):
        """The value of a parameter of a polynomial model, or of a state-space one."""
        if name[0].islower():
            return {'a': self.f, 'b': self.b, 'c': self.c, 'd': self.d, 'f': self.f}[name[0]][
                int(name[1:])
            ]
        row, column = map(int, name[2:-1].split(','))
        if name[0] == 'A':
            return -self.f[self.order - column]
        noise = lfilter(self.c, self.d, np.eye(1, row + 2)[0])
        return (self.impulse(row + 2) if name[0] == 'B' else noise)[row + 1]


SECOND = {'b': np.array([0, 1.0, 0.5]), 'f': np.array([1, -1.5, 0.7])}


def second_order(c=(1.0,), d=(1.0,), sigma=0.5):
    return Plant(SECOND['b'], SECOND['f'], np.array(c), np.array(d), sigma)


def random_system(rng, states, inputs, outputs, feedthrough=False):
    """Stable A, B, C and D."""
    A = rng.standard_normal((states, states))
    A *= rng.uniform(0.7, 0.95) / np.abs(np.linalg.eigvals(A)).max()
    B, C = rng.standard_normal((states, inputs)), rng.standard_normal((outputs, states))
    return A, B, C, rng.standard_normal((outputs, inputs)) * feedthrough


def system_record(rng, system, samples, share=0.0):
    """Return u and y from a random state, with sensor noise that is `share` of each output."""
    u = rng.standard_normal((samples, system[1].shape[1]))
    y = dlsim((*system, 1), u, x0=rng.standard_normal(len(system[0])))[1]
    return u, y + share * y.std(axis=0) * rng.standard_normal(y.shape)


def markov(system, samples):
    A, B, C, D = system
    return np.array([D] + [C @ np.linalg.matrix_power(A, k) @ B for k in range(samples - 1)])


# Of each kind of plant: the share of its modes that oscillate, and the ranges of their natural
# frequencies, in radians per sample, and of their damping ratios.
NEAR_UNIT_CIRCLE = {
    'slow': (0.0, (0.005, 0.1), (1.0, 1.0)),
    'oversampled': (0.7, (0.01, 0.1), (0.1, 0.9)),
    'lightly damped': (1.0, (0.05, 2.0), (0.002, 0.03)),
}


def system_near_unit_circle(rng, kind):
    """Stable A, B, C and D with 1 to 3 modes, and 1 or 2 inputs and outputs."""
    share, *ranges = NEAR_UNIT_CIRCLE[kind]
    modes = []
    for _ in range(rng.integers(1, 4)):
        speed, damping = (np.exp(rng.uniform(*np.log(ends))) for ends in ranges)
        swings = rng.random() < share
        modes.append(speed * np.array([[0, 1], [-1, -2 * damping]] if swings else [[-1]]))
    A, (inputs, outputs) = block_diag(*modes), rng.choice([1, 1, 2], 2)
    B, C = A @ rng.standard_normal((len(A), inputs)), rng.standard_normal((outputs, len(A)))
    return cont2discrete((A, B, C, np.zeros((outputs, inputs))), 1.0)[:4]


def excitation(rng, kind, samples, speed):
    """One input that is white or reaches a little beyond `speed`, in radians per sample."""
    white, top = rng.standard_normal(samples), min(speed * rng.uniform(1, 3), 3.0)
    if kind == 'smooth':
        u = lfilter([1], np.poly([np.exp(-top)] * 2), white)
    elif kind == 'steps':
        u = white.repeat(max(1, round(2 / top)))[:samples]
    elif kind == 'sweep':
        period = rng.integers(samples // 5, samples // 3)
        u = np.sin(top * (np.arange(samples) % period) ** 2 / (2 * period)) + 1e-3 * white
    else:
        u = white
    return u / u.std()


def record_near_unit_circle(rng, kind, samples=2000):
    """Return the order, u, y and the noise-free y. The noise is 1 to 20 %, white or coloured."""
    system = system_near_unit_circle(rng, kind)
    speed = np.abs(np.log(np.linalg.eigvals(system[0]).astype(complex))).max()
    shape = rng.choice(['white', 'smooth', 'steps', 'sweep'])
    u = np.column_stack([excitation(rng, shape, samples + 500, speed) for _ in system[1].T])
    clean = dlsim((*system, 1), u)[1][500:]
    noise = lfilter([1], [1, -rng.choice([0, 0.8])], rng.standard_normal(clean.shape), axis=0)
    share = np.exp(rng.uniform(np.log(0.01), np.log(0.2)))
    noise *= share * clean.std(axis=0) / noise.std(axis=0)
    return len(system[0]), u[500:], clean + noise, clean
