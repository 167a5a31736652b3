"""A pendulum that swings too far for a linear model: fit its equations, or lift its state."""

import tempfile
from pathlib import Path

import numpy as np

from sysid_ros import identify

DT = 0.05


def pendulum(x, u, p):
    """Return the rates of change of the angle and of its rate."""
    return [x[1], u[0] - 9.81 / p['length'] * np.sin(x[0]) - p['damping'] * x[1]]


def record(angle, random):
    """Stand in for an experiment: let go at `angle`, and push at random."""
    u, x, y = random.uniform(-2, 2, 24).repeat(5), np.array([angle, 0.0]), []
    for torque in u:
        y.append(x + random.normal(0, 0.005, 2))
        for _ in range(20):
            x = x + DT / 20 * np.array(pendulum(x, [torque], {'length': 0.8, 'damping': 0.5}))
    return u, np.array(y)


random = np.random.default_rng(0)
u, y = zip(*(record(angle, random) for angle in (0.5, -1.5, 2.2)), strict=True)
unseen = record(-2.0, random)

guesses = {'length': (1.0, 0.1, 5.0), 'damping': 1.0}  # (guess, low, high), or a guess alone
models = {
    'linear': identify.arx(u, y, na=1, nb=1, dt=DT),
    'lifted': identify.koopman(u, y, ['trig', 'cubic'], dt=DT),
    'grey box': identify.grey_box(u, y, pendulum, guesses, continuous=True, dt=DT),
}
fits = {name: identify.validate(model, *unseen).fit_percent for name, model in models.items()}
for name, fit in fits.items():
    print(f'{name:<9}{fit:5.1f} % in a free run')

# A file holds no code, so a loaded model is handed its function again.
with tempfile.TemporaryDirectory() as folder:
    models['grey box'].save(Path(folder) / 'pendulum.json')
    print(identify.load(Path(folder) / 'pendulum.json').bind(pendulum))
