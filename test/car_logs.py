"""Logs and bags of a test car under random steps of speed and steering."""

import struct
from dataclasses import dataclass

import bags
import numpy as np
from bags import Message, ns, pack_cdr

from sysid_ros.data.log import Log, Segment

DRIVE, STAMPED = (f'ackermann_msgs/msg/AckermannDrive{end}' for end in ('', 'Stamped'))


@dataclass(frozen=True, eq=False)
class CarDrive:
    """What was sent and seen at `times`, with the `true` poses and the servo's angle `joint`."""

    times: np.ndarray
    speeds: np.ndarray
    angles: np.ndarray
    twists: np.ndarray
    poses: np.ndarray
    true: np.ndarray
    joint: np.ndarray
    driver_wheelbase: float

    @property
    def rates(self):
        return self.speeds * np.tan(self.angles) / self.driver_wheelbase

    def log(self, *, by_twist=False):
        sent = {'x': self.speeds} | ({'yaw': self.rates} if by_twist else {'steer': self.angles})
        seen = {'x': self.twists[:, 0], 'yaw': self.twists[:, 2]}
        return Log((Segment(self.times, sent, self.times, seen),))

    def sent(self, topic='/drive', kind=STAMPED, big=False):
        rows = zip(self.times, self.speeds, self.angles, self.rates, strict=True)
        if kind not in (DRIVE, STAMPED):
            return [bags.message(topic, kind, ns(t), (v, 0, w), stamp=ns(t)) for t, v, _, w in rows]
        return [drive_message(topic, kind, t, speed, angle, big) for t, speed, angle, _ in rows]

    def seen(self, topic='/odom', *, has_twist=True):
        return [
            bags.message(topic, bags.ODOMETRY, ns(t), twist * has_twist, pose, ns(t))
            for t, twist, pose in zip(self.times, self.twists, self.poses, strict=True)
        ]

    def tracked(self, topic='/mocap'):
        return [
            bags.message(topic, bags.POSE_STAMPED, ns(t), pose=pose, stamp=ns(t))
            for t, pose in zip(self.times, self.true, strict=True)
        ]


def drive_message(topic, kind, time, speed, angle, big=False):
    stamped = kind == STAMPED
    head = pack_cdr((), ['base_link'] * stamped, ns(time) if stamped else None, big)
    fields = struct.pack(f'{">" if big else "<"}5f', angle, 0, speed, 0, 0)
    return Message(topic, kind, ns(time), head + bytes(-len(head) % 4) + fields)


def drive(car, seconds=50, speeds=(0.4, 2.0), angle=0.3, each_step=None):
    """Drive at 20 Hz from a second of rest. `each_step(time, car)` may change the car."""
    rng, times = np.random.default_rng([car.seed, 7]), np.arange(round(seconds * 20)) / 20

    def steps(low, high):
        held = np.repeat(rng.uniform(low, high, len(times)), rng.integers(10, 40, len(times)))
        return np.where(times < 1, 0.0, held[: len(times)])

    sent, rows = (steps(*speeds), steps(-angle, angle)), []
    for time, speed, steering in zip(times, *sent, strict=True):
        if each_step:
            each_step(time, car)
        odometry = car.advance(time)
        car.steer(speed, steering)
        rows.append((*odometry.twist, *odometry.pose, car.x, car.y, car.heading, car.wheels))
    twists, poses, true, joint = np.hsplit(np.array(rows), [3, 6, 9])
    true = true + rng.normal(0, 0.001, true.shape)
    return CarDrive(times, *sent, twists, poses, true, joint[:, 0], car.driver_wheelbase)
