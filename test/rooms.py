"""A differential robot with wrong wheels, a lidar and a gyro, driven through seeded rooms.

It shares no code with the calibration or with the built-in robot.
"""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from scipy.signal import lfilter

from sysid_ros.data.sensor_log import (
    GyroTrack,
    JointTrack,
    Mounting,
    PoseTrack,
    ScanTrack,
    SensorLog,
)

RADIUS, SEPARATION = 0.05, 0.3  # what the driver believes
STEP = 0.005
ROOMS = ('furnished', 'corridor', 'round', 'open', 'people', 'glass')


@dataclass(frozen=True)
class Truth:
    """The robot as it is. A time offset is to be added to that sensor's stamps."""

    left: float = RADIUS
    right: float = RADIUS
    separation: float = SEPARATION
    x: float = 0.1
    y: float = 0.0
    yaw: float = 0.0
    time_offset: float = 0.0
    upside_down: bool = False
    gyro_bias: float = 0.0
    gyro_scale: float = 1.0
    gyro_offset: float = 0.0

    @classmethod
    def drawn(cls, seed):
        """Wheels up to 8 % off, and the lidar up to 5 cm, 0.1 rad and 0.4 s."""
        draw = np.random.default_rng([seed, 1]).uniform(-1, 1, 10)
        mean, apart = 0.06 * draw[0], 0.02 * draw[1]
        return cls(
            RADIUS * (1 + mean - apart),
            RADIUS * (1 + mean + apart),
            SEPARATION * (1 + 0.08 * draw[2]),
            0.1 + 0.05 * draw[3],
            0.05 * draw[4],
            0.1 * draw[5],
            0.4 * draw[6],
            gyro_bias=0.02 * draw[7],
            gyro_scale=1 + 0.03 * draw[8],
            gyro_offset=0.05 * draw[9],
        )

    def values(self):
        """Return the true value of each estimate, by its section and key."""
        speed = (self.left + self.right) / 2 / RADIUS
        return {
            'odometry.speed_ratio': speed,
            'odometry.turn_ratio': speed * SEPARATION / self.separation,
            'odometry.veer': (self.right - self.left) / RADIUS / self.separation,
            'odometry.left_radius': self.left,
            'odometry.right_radius': self.right,
            'odometry.separation': self.separation,
            **{f'sensors.scan.{k}': getattr(self, k) for k in ('x', 'y', 'yaw', 'time_offset')},
            'sensors.imu.gyro_bias': self.gyro_bias,
            'sensors.imu.gyro_scale': self.gyro_scale,
            'sensors.imu.time_offset': self.gyro_offset,
        }


def commands(rng, seconds, driving, speed=0.2, turn_rate=1.0):
    """Return the speed and the turn rate at each step, which keep within a metre of the start."""
    moves, place, heading = [np.zeros((200, 2))], 0j, 0.0
    kinds = {'mixed': [(1, 0), (0, 1), (0.5, 0.5)], 'straight': [(1, 0)], 'spins': [(0, 1)]}
    if driving == 'circle':
        return np.tile([speed, turn_rate / 2], (round(seconds / STEP), 1))
    while sum(map(len, moves)) < seconds / STEP:
        level = rng.choice(kinds[driving]) * rng.choice([-1, 1], 2) * rng.uniform(0.6, 1)
        level, count = level * [speed, turn_rate], round(rng.uniform(0.5, 2) / STEP)
        headings = heading + level[1] * STEP * np.arange(count)
        end = place + level[0] * STEP * np.exp(1j * headings).sum()
        if abs(end) < 0.6:
            moves.append(np.tile(level, (count, 1)))
            place, heading = end, headings[-1]
    return np.concatenate(moves)[: round(seconds / STEP)]


def _box(centre, width, depth, angle=0.0):
    corners = np.array([1 + 1j, -1 + 1j, -1 - 1j, 1 - 1j, 1 + 1j]) / 2
    corners = centre + (corners.real * width + 1j * corners.imag * depth) * np.exp(1j * angle)
    return list(pairwise(corners))


def _scene(rng, room):
    """Return the walls by their ends, and circles as centre, radius and walking velocity."""
    turn = np.exp(1j * rng.uniform(0, 2 * np.pi))
    if room == 'corridor':
        return [(turn * (-99 + side), turn * (99 + side)) for side in (1.2j, -1.4j)], []
    if room in ('round', 'centred'):
        return [], [(0.5 * turn * (room == 'round'), 3.0, 0)]
    if room == 'open':
        return [], [(3 * turn, 0.15, 0)]
    walls = _box(0.3 * turn, rng.uniform(5, 8), rng.uniform(4.5, 6), np.angle(turn))
    places = rng.uniform(1.7, 2.3, 6) * np.exp(1j * rng.uniform(0, 2 * np.pi, 6))
    for place in places[:3]:
        walls += _box(place, *rng.uniform(0.3, 0.8, 2), rng.uniform(0, 3))
    circles = [(place, rng.uniform(0.03, 0.2), 0) for place in places[3:]]
    if room == 'glass':
        walls += _box(0.3 * turn, 11, 9, np.angle(turn))
    if room == 'people':
        circles += [
            (rng.uniform(1.3, 2) * turn * 1j**n, 0.2, rng.uniform(-0.7, 0.7)) for n in range(4)
        ]
    return walls, circles


def _cast(origins, angles, times, walls, circles, glass):
    """Return the distance along each ray. People walk round the robot."""
    ox, oy = origins.real.astype('f'), origins.imag.astype('f')
    dx, dy = np.cos(angles.astype('f')), np.sin(angles.astype('f'))
    ranges = np.full(angles.shape, np.inf, 'f')
    for number, (first, second) in enumerate(walls):
        (ax, ay), (ex, ey) = (np.float32([one.real, one.imag]) for one in (first, second - first))
        across = dx * ey - dy * ex + np.float32(1e-12)
        far, share = (
            ((ax - ox) * ey - (ay - oy) * ex) / across,
            ((ax - ox) * dy - (ay - oy) * dx) / across,
        )
        if glass and number < 2:  # it returns only beams that meet it head on
            far *= np.abs(across) > 0.99 * abs(second - first)
        np.minimum(ranges, far, out=ranges, where=(far > 0) & (share >= 0) & (share <= 1))
    for centre, radius, walk in circles:
        centre = centre * np.exp(1j * walk * times / abs(centre)) if walk else centre  # noqa: PLW2901
        cx, cy = (np.float32(np.real(centre)) - ox), (np.float32(np.imag(centre)) - oy)
        along = cx * dx + cy * dy
        square = np.float32(radius**2) - (cx * dy - cy * dx) ** 2
        far = along + np.sqrt(np.abs(square)) * (1 if radius > 1 else -1)
        np.minimum(ranges, far, out=ranges, where=(square > 0) & (far > 0))
    return ranges


@dataclass(frozen=True, eq=False)
class RoomDrive:
    """A drive's sensors, its commands, and the true poses, at `times`."""

    log: SensorLog
    times: np.ndarray
    commands: np.ndarray
    poses: np.ndarray

    def only(self, *names):
        """Return the log with just these tracks."""
        others = {'odometry', 'joints', 'scans', 'gyro', 'reference'} - set(names)
        return replace(self.log, **dict.fromkeys(others))


def _integrate(travel, turns):
    headings = np.cumsum(turns)
    return np.cumsum(travel * np.exp(1j * (headings - turns / 2))), headings


def drive(
    seed,
    truth,
    room='furnished',
    driving='mixed',
    seconds=60,
    rate=10,
    beams=360,
    slip=0.0005,
    skids=0,
    sweep=1,
    **speeds,
):
    """Drive, and return what was logged. `slip` is in m per root metre; a skid lasts 0.5 s."""
    rng = np.random.default_rng([seed, 2])
    sent = commands(rng, seconds, driving, **speeds)
    times, pole = np.arange(1, len(sent) + 1) * STEP, np.exp(-STEP / 0.15)
    speed, turn_rate = lfilter([1 - pole], [1, -pole], sent, axis=0).T
    rolled = STEP * (speed + np.array([[-0.5], [0.5]]) * SEPARATION * turn_rate)
    ground = rolled * np.array([[truth.left], [truth.right]]) / RADIUS
    ground += slip * np.sqrt(np.abs(ground)) * rng.normal(size=ground.shape)
    for start in rng.integers(0, len(times), skids):
        ground[rng.integers(2), start : start + 100] *= 0.3
    turns = (ground[1] - ground[0]) / truth.separation
    places, headings = _integrate(ground.mean(axis=0), turns)

    def at(values, when):
        return np.interp(when, times, values)

    def poses(own_places, own_headings):
        yaw = np.angle(np.exp(1j * own_headings))
        return np.column_stack([own_places.real, own_places.imag, yaw])

    rows = slice(3, None, 4)
    ticks = np.round(np.cumsum(rolled, axis=1)[:, rows] / RADIUS * 650) / 650
    left, right = np.diff(ticks, prepend=0) * RADIUS
    steps = np.array([(left + right) / 2, (right - left) / SEPARATION])
    odometry = PoseTrack(
        name='/odom', times=times[rows], poses=poses(*_integrate(*steps)), twists=steps.T / 0.02
    )
    joints = JointTrack(
        name='/joint_states',
        times=times[rows],
        angles={'wheel_left': ticks[0], 'wheel_right': ticks[1]},
    )

    read_at = np.arange(0.013, seconds, 0.01)
    rates = truth.gyro_scale * at(np.gradient(headings, STEP), read_at) + truth.gyro_bias
    rates += rng.normal(0, 0.005, len(rates))
    gyro = GyroTrack(name='/imu', times=read_at - truth.gyro_offset, rates=rates, up=1)

    starts, increment = np.arange(0.037, seconds - 1 / rate, 1 / rate), 1 / rate / beams
    when = starts[:, None] + increment * (
        (beams - 1) / 2 + sweep * (np.arange(beams) - (beams - 1) / 2)
    )
    origins = places + complex(truth.x, truth.y) * np.exp(1j * headings)
    bearings = (2 * np.pi / beams * np.arange(beams) - np.pi) * (-1 if truth.upside_down else 1)
    angles = at(headings, when) + truth.yaw + bearings
    ranges = _cast(at(origins, when), angles, when, *_scene(rng, room), room == 'glass')
    ranges += 0.01 * rng.standard_normal(ranges.shape, 'f')
    if room == 'glass':  # and it scatters some beams
        ranges *= np.where(rng.random(ranges.shape) < 0.03, rng.uniform(0.3, 2, ranges.shape), 1)
    nominal = (0.1, 0.0, 0.2, 0.0, 0.0, 0.0)
    scans = ScanTrack(
        name='/scan',
        frame='laser',
        times=starts - truth.time_offset,
        ranges=np.where(ranges < 8, ranges, np.float32('nan')),
        angle_min=np.full(len(starts), -np.pi),
        angle_increment=np.full(len(starts), 2 * np.pi / beams),
        time_increment=np.full(len(starts), increment),
        mounting=Mounting(nominal, 'base_link', nominal),
    )

    marker = poses(5 + (places + 0.03j * np.exp(1j * headings)) * np.exp(2j), headings + 2.02)[1::2]
    marker += rng.normal(0, 0.001, marker.shape)
    reference = PoseTrack(name='/mocap', times=times[1::2] + 0.03, poses=marker)
    log = SensorLog(
        odometry=odometry, joints=joints, scans=scans, gyro=gyro, reference=reference,
        base_frame='base_link',
    )  # fmt: skip
    return RoomDrive(log, times, sent, poses(places, headings))
