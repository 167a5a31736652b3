"""A forced, damped pendulum, stepped by Euler's rule."""

import numpy as np

DT, GRAVITY, DAMPING = 0.05, 9.81, 0.5


def step(x, u):
    return [x[0] + DT * x[1], x[1] + DT * (u[0] - GRAVITY * np.sin(x[0]) - DAMPING * x[1])]


def swings(seed, count=12, samples=150, angles=(0.0, 2.0), torque=2.0, noise=0.0):
    """Return lists of torques and of [angle, rate], each run let go from within `angles`."""
    random = np.random.default_rng(seed)
    inputs, outputs = [], []
    for _ in range(count):
        u = random.uniform(-torque, torque, samples).repeat(5)[:samples]
        y = [[random.choice([-1, 1]) * random.uniform(*angles), 0.0]]
        for level in u[:-1]:
            y.append(step(y[-1], [level]))
        inputs.append(u)
        outputs.append(np.array(y) + random.normal(0, noise, (samples, 2)))
    return inputs, outputs


def error(model, u, y, steps=50):
    """Return the root mean square error of the angle, predicted `steps` ahead."""
    pairs = zip(model.predict(u, y, steps), y, strict=True)
    residuals = [(one - two).reshape(len(two), -1)[steps + 10 :, 0] for one, two in pairs]
    return float(np.sqrt(np.mean(np.concatenate(residuals) ** 2)))
