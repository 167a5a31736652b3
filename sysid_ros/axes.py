"""The axes of a ground robot, as REP 103 defines them."""

AXES = ('x', 'y', 'yaw')
UNITS = {'x': 'm/s', 'y': 'm/s', 'yaw': 'rad/s'}

# A command or a body-frame velocity, in the order of AXES.
Twist = tuple[float, float, float]
ZERO: Twist = (0.0, 0.0, 0.0)
