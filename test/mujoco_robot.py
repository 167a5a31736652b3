"""A differential robot in MuJoCo, with a lidar and a gyro, behind a `diff_drive_controller`.

The driver believes the sizes in its parameter file. MuJoCo's contacts move the robot.
"""

import cmath
import math
from pathlib import Path

import mujoco
import numpy as np
import yaml

from sysid_ros.bases.planar import Odometry

LEFT, RIGHT, SEPARATION = 0.0512, 0.0518, 0.318
LIDAR = (0.13, -0.02, 0.05)  # x, y and yaw
STEP, BEAMS, STEPS_PER_SCAN = 0.002, 360, 50


def _wheel(name, y, radius):
    return f"""<body pos="0 {y} {radius - 0.05}">
      <joint name="{name}" axis="0 1 0" armature="0.002"/>
      <geom type="sphere" size="{radius}" mass="0.3" friction="1.5"/></body>"""


def _world():
    boxes = (
        '3.2 0 .05 3 0', '-2.8 0 .05 3 0', '0 2.6 3.3 .05 0', '0 -2.3 3.3 .05 0',
        '2.5 1.8 .3 .2 25', '-2.1 -1.7 .2 .3 60', '-2.2 1.9 .15 .15 10',
    )  # fmt: skip
    furniture = ''.join(
        '<geom type="box" group="1" contype="0" conaffinity="0" pos="{} {} .3" size="{} {} .3" '
        'euler="0 0 {}"/>'.format(*box.split())
        for box in boxes
    )
    return f"""<mujoco>
      <option timestep="{STEP}" integrator="implicitfast" cone="elliptic" impratio="10"/>
      <worldbody><geom type="plane" size="9 9 1"/>{furniture}
        <body name="base" pos="0 0 0.05"><freejoint/><site name="imu"/>
          <geom type="box" pos="-.02 0 .02" size=".12 .1 .02" mass="4"/>
          <geom type="sphere" pos="-.15 0 -.0315" size=".02" mass=".05" condim="1" priority="1"/>
          {_wheel('left', SEPARATION / 2, LEFT)}{_wheel('right', -SEPARATION / 2, RIGHT)}
        </body></worldbody>
      <actuator><velocity joint="left" kv="0.1"/><velocity joint="right" kv="0.1"/></actuator>
      <sensor><gyro site="imu"/></sensor></mujoco>"""


class MujocoRobot:
    """`command` is the wanted speed and turn rate. `position`, `heading`, `twist` are odometry."""

    def __init__(self, parameter_file):
        document = yaml.safe_load(Path(parameter_file).read_text(encoding='utf-8'))
        given = document['diff_drive_controller']['ros__parameters']
        self.radii = given['wheel_radius'] * np.array(
            [given.get(f'{side}_wheel_radius_multiplier', 1) for side in ('left', 'right')]
        )
        self.separation = given['wheel_separation'] * given.get('wheel_separation_multiplier', 1)
        self.model = mujoco.MjModel.from_xml_string(_world())
        self.data = mujoco.MjData(self.model)
        mujoco.mj_step(self.model, self.data, 250)
        self.random = np.random.default_rng(0)
        self.command, self.twist, self.position, self.heading = (0.0, 0.0), (0.0, 0.0), 0j, 0.0
        self.angles, self.steps, self._poses = self.data.qpos[7:].copy(), 0, []

    @property
    def truth(self):
        """The true position and heading."""
        x, y, _, w, _, _, z = self.data.qpos[:7]
        return complex(x, y), 2 * math.atan2(z, w)

    @property
    def turn_rate(self):
        return self.data.sensordata[2] + 0.008 + self.random.normal(0, 0.003)

    def advance(self, steps=10):
        speed, turn = self.command
        self.data.ctrl[:] = (speed + np.array([-0.5, 0.5]) * turn * self.separation) / self.radii
        for _ in range(steps):
            self._poses.append(self.truth)
            mujoco.mj_step(self.model, self.data)
        left, right = (self.data.qpos[7:] - self.angles) * self.radii
        travel, turned = (left + right) / 2, (right - left) / self.separation
        self.position += cmath.rect(travel, self.heading + turned / 2)
        self.heading, self.angles = self.heading + turned, self.data.qpos[7:].copy()
        self.twist, self.steps = (travel / steps / STEP, turned / steps / STEP), self.steps + steps

    def scan(self):
        """Return the ranges of the last STEPS_PER_SCAN steps, each from the pose at its time."""
        places, headings = zip(*self._poses[-STEPS_PER_SCAN:], self.truth, strict=True)
        self._poses, when = [], (np.arange(BEAMS) * STEPS_PER_SCAN / BEAMS, range(len(places)))
        headings = np.interp(*when, np.unwrap(headings))
        origins = np.interp(*when, places) + complex(*LIDAR[:2]) * np.exp(1j * headings)
        rays = np.exp(1j * (headings + LIDAR[2] + np.arange(BEAMS) * math.tau / BEAMS - math.pi))
        group, hit = np.array([0, 1, 0, 0, 0, 0], np.uint8), np.zeros(1, np.int32)
        ranges = [
            mujoco.mj_ray(
                self.model, self.data, [o.real, o.imag, 0.2], [r.real, r.imag, 0], group, 1, -1, hit
            )
            for o, r in zip(origins.tolist(), rays.tolist(), strict=True)
        ]
        return np.array(ranges) + self.random.normal(0, 0.01, BEAMS)


def path_error(parameter_file):
    """Follow a figure of eight by pure pursuit on the odometry. Return the true RMS error in m."""
    robot, angles = MujocoRobot(parameter_file), np.linspace(0, math.tau, 4000)
    path = (1.5 * np.sin(angles) + 0.75j * np.sin(2 * angles)) * cmath.rect(1, -math.pi / 4)
    (start, facing), goal, errors = robot.truth, 0, []
    while goal < len(path) - 1:
        while goal < len(path) - 1 and abs(path[goal] - robot.position) < 0.15:
            goal += 1
        ahead = (path[goal] - robot.position) * cmath.rect(1, -robot.heading)
        robot.command = (0.3, 0.3 * 2 * ahead.imag / abs(ahead) ** 2)
        robot.advance()
        errors.append(np.abs(path - (robot.truth[0] - start) * cmath.rect(1, -facing)).min())
    return math.sqrt(np.mean(np.square(errors)))


class SluggishMujocoRobot:
    """The same body with heavy rotors and gear friction. Its odometry is the true motion."""

    def __init__(self):
        self.model = mujoco.MjModel.from_xml_string(_world())
        self.model.dof_armature[6:], self.model.dof_damping[6:] = 0.1, 0.03
        self.data = mujoco.MjData(self.model)
        mujoco.mj_step(self.model, self.data, 250)
        self.data.time = 0.0

    def command(self, twist):
        self.data.ctrl[:] = (twist[0] + np.array([-0.5, 0.5]) * twist[2] * SEPARATION) / LEFT

    def advance(self, time):
        while self.data.time < time:
            mujoco.mj_step(self.model, self.data)
        x, y, _, w, _, _, z = self.data.qpos[:7].tolist()
        heading, (vx, vy, _, _, _, turn) = 2 * math.atan2(z, w), self.data.qvel[:6].tolist()
        speed = (complex(vx, vy) * cmath.rect(1, -heading)).real
        return Odometry(time, (x, y, heading), (speed, 0.0, turn))
