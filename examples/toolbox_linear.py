"""Identify an arm joint with a flexible link, for which first order is not enough.

It needs no ROS: `python3 examples/toolbox_linear.py`
"""

import tempfile
from pathlib import Path

import numpy as np
from scipy.signal import lfilter

from sysid_ros import identify

DT = 0.02


def experiment(rng, samples):
    """Return a torque and the joint's speed: a resonance, three samples late, and sensor noise."""
    torque = np.repeat(rng.choice([-1.0, 1.0], samples // 4), 4)
    speed = lfilter([0, 0, 0, 0.1, 0.06], [1, -1.7, 0.85], torque)
    return torque, speed + 0.1 * rng.standard_normal(samples)


def main():
    rng = np.random.default_rng(0)
    (u, y), held_out = experiment(rng, 1000), experiment(rng, 500)
    print('Order of excitation:', identify.excitation_order(u))
    orders = identify.choose_orders(u, y, 'output_error', max_order=3)
    print('Chosen:', orders)

    model = identify.output_error(u, y, **orders, dt=DT)
    for other in (identify.arx(u, y, na=1, nb=1, delay=3), identify.n4sid(u, y), model):
        score = identify.validate(other, *held_out)
        print(f'{other.method:<13} {score.fit_percent:5.1f} % in a free run: {score.verdict}')

    print(model, identify.information(model, u, y), identify.validate(model, *held_out), sep='\n')
    with tempfile.TemporaryDirectory() as folder:
        model.save(Path(folder) / 'joint.json')
        poles = identify.load(Path(folder) / 'joint.json').poles
    print(f'Resonance: {np.abs(np.log(poles[0])) / DT / (2 * np.pi):.1f} Hz')


if __name__ == '__main__':
    main()
