"""A robot that a path follower drives from goal to goal, with faults to plant, as a bag.

Its controller and its driver read their values from parameter files, so a diff of those acts on
the next drive. It shares no code with the product.
"""

import cmath
import math
from dataclasses import dataclass, replace

import bags
import numpy as np
import rooms
import sensor_messages as sm
import yaml

STEP, RADIUS, SEPARATION, WHEELBASE = 0.01, 0.05, 0.3, 0.33
_SERVO = (-1.2, 0.53)  # gain and offset at which a trimmed car steers as it is told

PARAMS = """\
controller_server:
  ros__parameters:
    controller_frequency: {rate}
    FollowPath:
      plugin: nav2_regulated_pure_pursuit_controller::RegulatedPurePursuitController
      desired_linear_vel: {speed}
      lookahead_dist: {lookahead}
velocity_smoother:
  ros__parameters:
    max_velocity: [1.0, 0.0, 2.5]
    max_accel: [{accel}, 0.0, 3.2]
    max_decel: [-{accel}, 0.0, -3.2]
local_costmap:
  local_costmap:
    ros__parameters:
      robot_radius: 0.2
collision_monitor:
  ros__parameters:
    Stop:
      type: polygon
      action_type: stop
      points: "[[{zone}, 0.3], [{zone}, -0.3], [-0.3, -0.3], [-0.3, 0.3]]"
"""
DRIVE = """\
diff_drive_controller:
  ros__parameters:
    left_wheel_names: [left]
    wheel_radius: 0.05
    wheel_separation: 0.3
    twist_covariance_diagonal: [{variance}, {variance}, 1.0, 1.0, 1.0, {variance}]
    {driver}
"""
VESC = f"""\
/**:
  ros__parameters:
    wheelbase: {WHEELBASE}
    steering_angle_to_servo_gain: {_SERVO[0]}
    steering_angle_to_servo_offset: {_SERVO[1]}
"""
URDF = """\
<robot name="robot">
  <link name="base_link"/>
  <link name="laser"/>
  <joint name="laser_joint" type="fixed">
    <parent link="base_link"/>
    <child link="laser"/>
    <origin xyz="0.1 0 0.2" rpy="0 0 0"/>
  </joint>
</robot>
"""


@dataclass(frozen=True)
class Navigator:
    """The robot as it is, and the values that its files begin with. Pairs are for x and yaw."""

    seed: int
    base: str = 'differential'
    gains: tuple = (1.0, 1.0)
    lags: tuple = (0.2, 0.15)
    delay: float = 0.05
    noise: float = 0.01
    speed: float = 0.4
    lookahead: float = 0.8
    rate: float = 20.0
    accel: float = 1.5
    zone: float = 0.8
    variance: float = 0.001
    sensors: tuple = ()
    radius: float = 1.0  # over the driver's, as are the next two
    separation: float = 1.0
    unequal: float = 0.0
    reversed_wheel: int = 0  # -1 for the left one
    twist: float | str = 1.0
    clock: float = 0.0
    scan_late: float = 0.0
    lidar: tuple = (0.1, 0.0, 0.0)
    gyro: tuple = (1.0, 0.0)
    deadband: tuple = (0.0, 0.0)
    floor: tuple = (0.0, 0.0)
    top_speed: float = math.inf
    top_accel: float = math.inf
    top_brake: float = math.inf
    timeout: float = 0.5
    lost: float = 0.0  # share of the commands that reach neither the base nor the log
    outages: int = 0  # of a second, in which commands are logged and do not reach the base
    silence: tuple = (0.0, 0.0)  # from when to when the controller sends nothing
    rival_rate: float = 0.0
    trim: float = 0.0
    servo: float = 1.0  # its gain, over the driver's
    driver: str = ''  # more parameters of diff_drive_controller

    @classmethod
    def healthy(cls, seed, base='differential', sensors=()):
        draw = np.random.default_rng([seed, 0]).uniform
        core = (tuple(draw(0.88, 1.03, 2)), tuple(draw(0.08, 0.3, 2)), draw(0.02, 0.1))
        if base == 'ackermann':
            core = ((core[0][0], 1.0), *core[1:])
        speed = round(draw(0.3, 0.5), 2)
        return cls(seed, base, *core, draw(0.003, 0.015), speed, sensors=sensors)

    def write_files(self, folder):
        folder.mkdir(parents=True, exist_ok=True)
        drive = {'ackermann': VESC, 'mecanum': ''}.get(self.base, DRIVE)
        files = {'params.yaml': (PARAMS + drive).format(**vars(self)), 'robot.urdf': URDF}
        for name, text in files.items():
            (folder / name).write_text(text)
        return [folder / name for name in files]


def _sign(rng):
    return rng.choice([-1, 1])


def _with(robot, *sensors):
    return replace(robot, sensors=tuple({*robot.sensors, *sensors}))


def _wheels(robot, rng):
    return _with(robot, 'scan' if 'scan' in robot.sensors or rng.random() < 0.3 else 'mocap')


def _mounting(robot, rng):
    off = [(rng.uniform(0.04, 0.15), 0), (0, rng.uniform(0.04, 0.2))][rng.integers(2)]
    return replace(_with(robot, 'scan'), lidar=(0.1 + off[0] * _sign(rng), 0, off[1] * _sign(rng)))


def _gyro_scale(robot, rng):
    scale = rng.choice([1 + _sign(rng) * rng.uniform(0.04, 0.2), -1, 57.3], p=[0.6, 0.2, 0.2])
    return replace(_with(_wheels(robot, rng), 'imu'), gyro=(scale, robot.gyro[1] * abs(scale)))


def _slow_sender(robot, rng):
    rate = round(rng.uniform(2.5, 5), 1)
    return replace(robot, rate=rate, timeout=rng.uniform(0.4, 0.75) / rate)


def _limits(robot, rng):
    if rng.random() < 0.5:
        return replace(robot, top_speed=robot.speed * rng.uniform(0.45, 0.7))
    return replace(robot, top_accel=rng.uniform(0.15, 0.35))


# By the doctor's name for it, a function that plants a fault of a random size that matters.
FAULTS = {
    'encoder_reversed': lambda r, g: replace(r, reversed_wheel=_sign(g)),
    'wheel_radius': lambda r, g: replace(_wheels(r, g), radius=1 + _sign(g) * g.uniform(0.02, 0.1)),
    'wheel_separation': lambda r, g: replace(
        _wheels(r, g), separation=1 + _sign(g) * g.uniform(0.03, 0.15)
    ),
    'veer': lambda r, g: replace(_wheels(r, g), unequal=_sign(g) * g.uniform(0.008, 0.03)),
    'twist_disagrees': lambda r, g: replace(
        r, twist=[g.uniform(0.05, 0.75), g.uniform(1.3, 3), -1.0, 0.0, 'world'][g.integers(5)]
    ),
    'zero_covariance': lambda r, g: replace(_wheels(r, g), variance=0.0),
    'scan_time_offset': lambda r, g: replace(
        _with(r, 'scan'), scan_late=_sign(g) * g.uniform(0.05, 0.4)
    ),
    'scan_mounting': _mounting,
    'gyro_bias': lambda r, g: replace(
        _with(r, 'imu'), gyro=(r.gyro[0], abs(r.gyro[0]) * _sign(g) * g.uniform(0.005, 0.05))
    ),
    'gyro_scale': _gyro_scale,
    'clock_offset': lambda r, g: replace(r, clock=_sign(g) * 10 ** g.uniform(-0.6, 2)),
    'deadband': lambda r, g: replace(
        r, deadband=(r.speed * g.uniform(0.15, 0.35) * g.integers(2), g.uniform(0.12, 0.3))
    ),
    'command_floor': lambda r, g: replace(r, floor=(0.0, g.uniform(0.25, 0.8))),
    'command_timeout': _slow_sender,
    'lost_commands': lambda r, g: replace(
        r, **({'lost': g.uniform(0.1, 0.4)} if g.random() < 0.5 else {'outages': g.integers(6, 12)})
    ),
    'two_commanders': lambda r, g: replace(r, rival_rate=g.uniform(2, 30)),
    'steering_offset': lambda r, g: replace(
        r, base='ackermann', gains=(r.gains[0], 1.0), trim=_sign(g) * g.uniform(0.015, 0.08)
    ),
    'oscillation': lambda r, g: replace(
        r, lags=(r.lags[0], g.uniform(0.4, 0.7)), delay=g.uniform(0.2, 0.3), lookahead=0.7 * r.speed
    ),
    'limits_mismatch': _limits,
    'stopping_distance': lambda r, g: replace(
        r, top_brake=g.uniform(0.15, 0.3), zone=round(0.2 + g.uniform(0.3, 0.9) * r.speed**2, 2)
    ),
}


def faulty(seed, *names):
    robot, rng = Navigator.healthy(seed), np.random.default_rng([seed, 1])
    for name in names:
        robot = FAULTS[name](robot, rng)
    return robot


class _Follower:
    """Turns to face each goal, follows a bent path to it by pure pursuit, slows down, and waits."""

    def __init__(self, robot, nodes, rng):
        self.base, self.rng, self.path, self.waiting = robot.base, rng, None, 1.0
        plugin, self.smoother = nodes['controller_server']['FollowPath'], nodes['velocity_smoother']
        self.speed, self.lookahead = plugin['desired_linear_vel'], plugin['lookahead_dist']
        self.sent = np.zeros(3)

    def command(self, place, heading, period):
        wanted = np.array(self._wanted(place, heading, period))
        up, down = (
            np.abs(self.smoother[k])[[0, 0, 2]] * period for k in ('max_accel', 'max_decel')
        )
        most = np.where((wanted - self.sent) * self.sent < 0, down, up)
        self.sent = self.sent + (wanted - self.sent).clip(-most, most)
        if self.base == 'ackermann':  # it steers by the curvature, whatever the speed
            self.sent[2] = self.sent[0] * wanted[2] / wanted[0] if wanted[0] else 0.0
        return self.sent

    def _wanted(self, place, heading, period):
        self.waiting -= period
        if self.waiting > 0:
            return 0, 0, 0
        if self.path is None:
            goal = 2.2 * cmath.exp(1j * (cmath.phase(-place) + self.rng.uniform(-0.9, 0.9)))
            share = np.linspace(0, 1, 200)
            bend = 1j * self.rng.uniform(-0.25, 0.25) * np.sin(np.pi * share) ** 2
            self.path, self.facing = place + (goal - place) * (share + bend), False
        self.path = self.path[np.argmin(np.abs(self.path - place)) :]
        left, ahead = abs(self.path[-1] - place), np.abs(self.path - place) > self.lookahead
        if left < 0.2 or len(self.path) < 5:
            self.path, self.waiting = None, self.rng.uniform(1, 2)
            return 0, 0, 0
        point = (self.path[np.argmax(ahead) if ahead.any() else -1] - place) / cmath.exp(
            1j * heading
        )
        angle, speed = cmath.phase(point), self.speed * min(1, max(left / 0.8, 0.25))
        if self.base == 'mecanum':
            way = speed * point / abs(point)
            return way.real, way.imag, np.clip(0.4 * angle, -0.5, 0.5)
        self.facing = abs(angle) < (1.4 if self.facing else 0.3)
        if self.base != 'ackermann' and not self.facing:
            return 0, 0, np.clip(1.5 * angle, -1.2, 1.2)
        curvature = 2 * point.imag / abs(point) ** 2
        if self.base == 'ackermann':
            curvature = np.clip(curvature if point.real > 0 else math.copysign(9, angle), -1.3, 1.3)
        return speed, 0, np.clip(speed * curvature, -2.5, 2.5)


def _simulate(robot, nodes, rng, seconds):
    """Return the logged commands, and at each step the odometry's twist and the true pose."""
    drive, vesc = nodes.get('diff_drive_controller', {}), nodes.get('/**', {})
    left, right, wider = (
        drive.get(f'{key}_multiplier', 1.0)
        for key in ('left_wheel_radius', 'right_wheel_radius', 'wheel_separation')
    )
    sides = (
        robot.radius * (1 - robot.unequal / 2) / left,
        robot.radius * (1 + robot.unequal / 2) / right,
    )
    follower, period = (
        _Follower(robot, nodes, rng),
        1 / nodes['controller_server']['controller_frequency'],
    )
    timeout = drive.get('cmd_vel_timeout', robot.timeout) or math.inf
    outages = rng.uniform(3, seconds, robot.outages)
    gains, lags, deadband, floor = (
        (pair[0], pair[0], pair[1])
        for pair in (robot.gains, robot.lags, robot.deadband, robot.floor)
    )
    shares = [-math.expm1(-STEP / lag) for lag in lags]
    due, rival_due, logged, rows = 0.0, 0.013 if robot.rival_rate else math.inf, [], []
    queue, held, since, velocity, place, heading = [], (0, 0, 0), 0.0, [0.0] * 3, -2 + 0j, 0.0
    for time in np.arange(0, seconds, STEP).tolist():
        sent = []
        if time >= due:
            sent, due = [(due, tuple(follower.command(place, heading, period)))], due + period
        if time >= rival_due:
            sent, rival_due = [*sent, (rival_due, (0, 0, 0))], rival_due + 1 / robot.rival_rate
        for at, command in sorted(sent):
            if rng.random() >= robot.lost and not robot.silence[0] < at < robot.silence[1]:
                logged.append((at + rng.exponential(0.001), command))
                if not any(0 < at - start < 1.2 for start in outages):
                    queue.append((at + robot.delay, command))
        while queue and queue[0][0] <= time:
            since, held = queue.pop(0)
        command = list(held) if time - since < timeout else [0, 0, 0]
        if robot.base == 'ackermann':
            angle = math.atan(WHEELBASE * command[2] / command[0]) if command[0] else 0.0
            servo = (
                vesc['steering_angle_to_servo_gain'] * angle
                + vesc['steering_angle_to_servo_offset']
            )
            command[2] = robot.servo * (servo - _SERVO[1]) / _SERVO[0] + robot.trim
        for axis, asked in enumerate(command):
            size = 0 if abs(asked) <= deadband[axis] else max(abs(asked), floor[axis])
            target = math.copysign(gains[axis] * size, asked)
            change = shares[axis] * (target - velocity[axis])
            if axis == 0:
                change = shares[0] * (min(target, robot.top_speed) - velocity[0])
                change = min(max(change, -STEP * robot.top_brake), STEP * robot.top_accel)
            velocity[axis] += change
        x, y, yaw = velocity
        yaw = x * math.tan(yaw) / WHEELBASE if robot.base == 'ackermann' else yaw
        half = yaw * SEPARATION * wider / 2
        ground = (x - half) * sides[0], (x + half) * sides[1]
        turn = (ground[1] - ground[0]) / (SEPARATION * robot.separation) * STEP
        place += complex(sum(ground) / 2, y) * STEP * cmath.exp(1j * (heading + turn / 2))
        heading += turn
        rows.append((time + STEP, x, y, yaw, place.real, place.imag, heading))
    return logged, np.array(rows).T


def _odometry(robot, nodes, rng, times, twists):
    every = rng.choice([2, 3, 5])
    times, (x, y, yaw) = times[::every], twists[:, ::every].copy()
    moving = np.abs(twists[:, ::every]).max(axis=0) > 1e-3
    noise = rng.normal(0, robot.noise, (3, len(times))) * (0.2 + 0.8 * moving)
    x, y, yaw = x + noise[0], y + noise[1] * (robot.base == 'mecanum'), yaw + noise[2]
    if side := robot.reversed_wheel:
        x, yaw = -side * yaw * SEPARATION / 2, -side * x * 2 / SEPARATION
        slow = [x, y, yaw]
    else:  # an encoder's noise does not add up
        slow = [
            one[::every] + 0.1 * (now - one[::every])
            for one, now in zip(twists, (x, y, yaw), strict=True)
        ]

    def integral(rates):
        return np.append(0, np.cumsum(rates[1:] + rates[:-1]) * every * STEP / 2)

    headings = integral(slow[2])
    places = integral((slow[0] + 1j * slow[1]) * np.exp(1j * headings))
    drive = nodes.get('diff_drive_controller', {})
    window = drive.get('velocity_rolling_window_size', 1)
    x, y, yaw = (np.convolve(one, np.ones(window) / window)[: len(one)] for one in (x, y, yaw))
    linear = (x + 1j * y) * (np.exp(1j * headings) if robot.twist == 'world' else robot.twist)
    yaw = yaw * (1 if robot.twist == 'world' else robot.twist)
    diagonal = drive.get('twist_covariance_diagonal', [0.001] * 6)
    covariance = np.diag(diagonal).ravel().tolist()
    for time, place, heading, ahead, turn in zip(times, places, headings, linear, yaw, strict=True):
        pose = [place.real, place.imag, 0, 0, 0, math.sin(heading / 2), math.cos(heading / 2)]
        doubles = [*pose, *[0] * 36, ahead.real, ahead.imag, 0, 0, 0, turn, *covariance]
        packer = sm.Packer(time + 0.002 + rng.exponential(0.003), time + robot.clock)
        yield (
            packer.header('odom')
            .string('base_link')
            .numbers('f8', doubles)
            .message('/odom', sm.ODOMETRY)
        )


def _sensors(robot, urdf, rng, times, places, headings):
    def stamped(at):
        return {'received': at + 0.004, 'stamp': at + robot.clock}

    if 'imu' in robot.sensors:
        rates = np.gradient(headings, STEP)[::2] + rng.normal(0, 0.004, len(times[::2]))
        for at, rate in zip(times[::2], robot.gyro[0] * rates + robot.gyro[1], strict=True):
            yield sm.imu(rates=(0, 0, rate), **stamped(at))
    if 'mocap' in robot.sensors:
        poses = np.column_stack([places.real, places.imag, headings])[::5]
        for at, pose in zip(times[::5], poses + rng.normal(0, 0.001, poses.shape), strict=True):
            yield bags.message(
                '/mocap',
                bags.POSE_STAMPED,
                bags.ns(at + 0.004),
                pose=pose,
                stamp=bags.ns(at + robot.clock),
            )
    if 'scan' in robot.sensors:
        origin = [
            float(word) for part in urdf.split('xyz="')[1].split('"')[:3:2] for word in part.split()
        ]
        yield sm.transforms(0, ('base_link', 'laser', origin))
        starts, beams = np.arange(0.5, times[-1] - 0.3, 0.2), 180
        when = starts[:, None] + 0.2 / beams * np.arange(beams)
        origins = places + complex(*robot.lidar[:2]) * np.exp(1j * headings)
        angles = (
            np.interp(when, times, headings)
            + robot.lidar[2]
            + np.linspace(-np.pi, np.pi, beams, False)
        )
        scene = rooms._scene(rng, 'furnished')  # at twice its size
        ranges = 2 * rooms._cast(np.interp(when, times, origins) / 2, angles, when, *scene, False)
        for at, row in zip(starts, ranges + rng.normal(0, 0.01, ranges.shape), strict=True):
            stamp = at + robot.scan_late + robot.clock
            yield sm.scan(at + 0.2, row, stamp=stamp, time_increment=0.2 / beams)


def drive(robot, files, bag, seconds=60):
    """Drive by these files, and return the doctor's arguments for the bag that is written."""
    document, rng = yaml.safe_load(files[0].read_text()), np.random.default_rng([robot.seed, 2])
    nodes = {name: node.get('ros__parameters') for name, node in document.items()}
    logged, (times, *rest) = _simulate(robot, nodes, rng, seconds)
    messages = bags.merged(
        (bags.message('/cmd_vel', bags.TWIST, bags.ns(at), twist) for at, twist in logged),
        _odometry(robot, nodes, rng, times, np.array(rest[:3])),
        _sensors(robot, files[1].read_text(), rng, times, rest[3] + 1j * rest[4], rest[5]),
    )
    words = ['--reference-topic=/mocap'] * ('mocap' in robot.sensors)
    words += ['--base=skid'] * (robot.base == 'skid')
    return [str(bags.write(bag, messages)), *words, '--distro=jazzy', '--params', *map(str, files)]
