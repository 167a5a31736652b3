"""An ensemble of networks learns a pendulum, and says when it is asked too much.

It needs the `neural` extra.
"""

import numpy as np

from sysid_ros import identify

DT = 0.05


def record(angle, random):
    """Stand in for an experiment: let go at `angle`, and push at random."""
    u, rate, y = random.uniform(-2, 2, 24).repeat(5), 0.0, []
    for torque in u:
        y.append(random.normal([angle, rate], 0.01))
        rate += DT * (torque - 9.81 * np.sin(angle) - 0.5 * rate)
        angle += DT * rate
    return u, np.array(y)


random = np.random.default_rng(0)
u, y = zip(*(record(angle, random) for angle in np.linspace(-1.6, 1.6, 16)), strict=True)
usual, larger = record(1.3, random), record(2.9, random)

ensemble = identify.neural_arx(u, y, steps=20, members=5, iterations=200, dt=DT)
models = {'linear': identify.arx(u, y, na=1, nb=1, dt=DT), 'ensemble': ensemble}
fits = {name: identify.validate(model, *usual).fit_percent for name, model in models.items()}
for name, fit in fits.items():
    print(f'{name:<9}{fit:5.1f} % in a free run')

# Above 1 the model extrapolates, and simulate() and predict() warn.
disagreement = [ensemble.disagreement(*swing).max() for swing in (usual, larger)]
print('Disagreement: {:.1f} on a usual swing, and {:.1f} on a larger one'.format(*disagreement))
