"""Follow a figure of eight with a sluggish robot: alone, compensated, and on the predicted pose.

It needs no ROS. On your robot, use `sysid_ros.load` for the calibration, and odometry for the pose.
"""

import numpy as np

import sysid_ros

PERIOD, SPEED, LOOKAHEAD = 0.05, 0.4, 0.25
ROBOT = sysid_ros.AxisModel(0.8, 0.35, 0.15), sysid_ros.AxisModel(0.6, 0.45, 0.15)  # x and yaw
ANGLES = np.linspace(0, 2.2 * np.pi, 2200)  # a lap, and a lookahead more
PATH = 1.5 * np.sin(ANGLES) + 0.75j * np.sin(2 * ANGLES)


def calibrate():
    random, times = np.random.default_rng(0), np.arange(0, 60, PERIOD)
    sent = {'x': random.uniform(-1, 1, 60), 'yaw': random.uniform(-2.5, 2.5, 60)}
    sent = {axis: levels.repeat(20) for axis, levels in sent.items()}
    seen = {
        axis: model.simulate(times, sent[axis], times) + random.normal(0, 0.005, len(times))
        for axis, model in zip(sent, ROBOT, strict=True)
    }
    return sysid_ros.fit(sysid_ros.Log.from_arrays(times, sent, seen))


def follow(compensator, *, predict=False):
    """Return the RMS distance from the path, in metres."""
    place, heading, goal, times, sent, errors = 0j, np.pi / 4, 0, [0.0], [(0.0, 0.0)], []
    while goal < 2000:
        # The simulated robot.
        now = times[-1] + PERIOD
        speed, turn = (
            model.simulate(times, commands, [now - PERIOD / 2])[0]
            for model, commands in zip(ROBOT, np.transpose(sent), strict=True)
        )
        place += speed * PERIOD * np.exp(1j * (heading + turn * PERIOD / 2))
        heading += turn * PERIOD
        errors.append(np.abs(PATH - place).min())

        # The follower: pure pursuit of the pose, or of the pose one delay ahead.
        pose, twist = (place.real, place.imag, heading), (speed, 0.0, turn)
        compensator.observe(now, pose, twist)
        if predict:
            pose, twist = compensator.predict(now, pose, twist)
        while abs(PATH[goal] - complex(*pose[:2])) < LOOKAHEAD:
            goal += 1
        ahead = (PATH[goal] - complex(*pose[:2])) * np.exp(-1j * pose[2])
        wanted = (SPEED, 0.0, 2 * SPEED * ahead.imag / abs(ahead) ** 2)
        times.append(now)
        sent.append(compensator.command(now, wanted)[::2])
    return np.sqrt(np.mean(np.square(errors)))


if __name__ == '__main__':
    calibration = calibrate()
    print(f'alone:        {1000 * follow(sysid_ros.Compensator(None)):.1f} mm')
    print(f'compensated:  {1000 * follow(sysid_ros.Compensator(calibration)):.1f} mm')
    print(f'and ahead:    {1000 * follow(sysid_ros.Compensator(calibration), predict=True):.1f} mm')
