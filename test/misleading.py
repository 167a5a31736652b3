"""Logs of an ordinary robot that tempt a fit to put a narrow interval round a wrong value."""

import numpy as np
from robots import Robot, random_holds, script
from scipy.signal import lfilter

from sysid_ros.data.streams import Stream, Streams
from sysid_ros.logs import assemble
from sysid_ros.messages import Role
from sysid_ros.motion.screening import screen

ROBOT = Robot(0.95, 0.35, 0.1)
EPOCH = 1_800_000_000 * 10**9


class Drive:
    """A seed's commands at 50 Hz, its odometry rate and its noise."""

    def __init__(self, seed, seconds=60):
        self.rng = rng = np.random.default_rng([7, seed])
        scripts = (script(rng, 0.5) for _ in range(seconds // 60))
        self.sent = random_holds(rng, seconds, 0.5) if seed % 2 else np.concatenate(list(scripts))
        self.sent_at = np.arange(len(self.sent)) / 50
        self.rate, self.noise = rng.choice([20, 30, 50]), rng.choice([0.005, 0.01, 0.02])
        self.times = np.arange(rng.uniform(0, 0.02), seconds, 1 / self.rate)

    def response(self, sent_at=None, obeyed=None, summed=False):
        """Return the measured velocity, and the position: true, or with that noise `summed`."""
        if sent_at is None:
            sent_at, obeyed = self.sent_at, self.sent
        speed, place = ROBOT.drive(self.rng, sent_at, obeyed, self.times)
        noise = self.noise * self.rng.standard_normal(len(speed))
        return speed + noise, place + summed * np.cumsum(noise) / self.rate

    def log(self, twist, place=None, times=None, stamped=True, **options):
        """Read it as from a bag, with the robot driving along x."""
        sent_at, times = (
            EPOCH + np.rint(one * 1e9).astype(np.int64)
            for one in (self.sent_at, self.times if times is None else times)
        )
        zero = np.zeros(len(times))
        pose = {} if place is None else {'x': place, 'y': zero, 'yaw': zero}
        commands = Stream('/cmd_vel', sent_at, sent_at, 0 * sent_at, {'x': self.sent})
        odometry = Stream('/odom', times, times, times * stamped, {'x': twist}, pose)
        by_role = {Role.COMMAND: commands, Role.ODOMETRY: odometry}
        return screen(assemble(Streams(by_role, stamped=stamped, origin={'path': ''}), **options))


def healthy(seed):
    drive = Drive(seed)
    return drive.log(*drive.response())


def slow_commands(seed, rate, timeout=np.inf):
    """Commands come at `rate`, a little unevenly, and the base stops `timeout` s after each."""
    drive = Drive(seed)
    sent_at = np.arange(0, 59.9, 1 / rate)
    drive.sent = drive.sent[(sent_at * 50).astype(int)]
    drive.sent_at = sent_at = sent_at + drive.rng.uniform(0, 0.002, len(sent_at))
    late = np.flatnonzero(np.diff(sent_at, append=np.inf) > timeout)
    obeyed = (
        np.insert(sent_at, late + 1, sent_at[late] + timeout),
        np.insert(drive.sent, late + 1, 0),
    )
    return drive.log(*drive.response(*obeyed))


def one_table(seed):
    """As `slow_commands`, in a table at 50 Hz that repeats the last command in each row."""
    drive = Drive(2 * seed + 1)
    sent_at, drive.times = np.arange(0.003, 59.9, 0.25), drive.sent_at
    sent = drive.sent[(sent_at * 50).astype(int)]
    obeyed = np.c_[sent_at, sent_at + 0.2].ravel(), np.c_[sent, 0 * sent].ravel()
    drive.sent = np.append(0, sent)[np.searchsorted(sent_at, drive.times)]
    return drive.log(drive.response(*obeyed)[0], stamped=False)


def low_passed(seed, lag=0.3, scale=1.0, **options):
    """In half the seeds the pose sums the readings' noise, as that of wheel odometry does."""
    drive = Drive(seed)
    twist, place = drive.response(summed=seed % 4 > 1)
    kept = np.exp(-1 / drive.rate / lag)
    twist = lfilter([1 - kept], [1, -kept], twist)
    return drive.log(twist, scale * place + 1e-4 * drive.rng.standard_normal(len(place)), **options)


def rolling_mean(seed, count=10):
    """As from diff_drive_controller: the pose sums noisy readings, and the twist averages them."""
    drive = Drive(seed)
    readings, place = drive.response(summed=True)
    return drive.log(lfilter(np.ones(count) / count, [1], readings), place)


def bursts(seed, every=0.2):
    """Odometry waits in a buffer, and is stamped when it arrives."""
    drive = Drive(seed)
    arrived = np.ceil(drive.times / every) * every
    if seed % 3:  # else the messages of a burst have one time
        arrived += 1e-4 * (np.arange(len(arrived)) - np.searchsorted(arrived, arrived))
    return drive.log(*drive.response(), times=arrived, stamped=seed % 4 < 2)


def clock_drift(seed, seconds=60, drift=500e-6):
    """The clocks of a table's commands and velocities agree at the start only."""
    drive = Drive(seed, seconds)
    return drive.log(drive.response()[0], times=drive.times * (1 + drift), stamped=False)


def sagging(seed, by=0.18):
    drive = Drive(seed)
    return drive.log(*drive.response(drive.sent_at, drive.sent * (1 - by * drive.sent_at / 60)))


def lost_commands(seed, share=0.2, reached=True):
    """The log lacks some commands, which `reached` the robot or were lost to it too."""
    drive = Drive(seed)
    kept = drive.rng.random(len(drive.sent)) > share
    response = (
        drive.response() if reached else drive.response(drive.sent_at[kept], drive.sent[kept])
    )
    drive.sent_at, drive.sent = drive.sent_at[kept], drive.sent[kept]
    return drive.log(*response)


FAULTS = {
    'timeout 0.2 s at 4 Hz': lambda seed: slow_commands(seed, 4, 0.2),
    'timeout 0.1 s at 5 Hz': lambda seed: slow_commands(seed, 5, 0.1),
    'timeout 0.4 s at 2 Hz': lambda seed: slow_commands(seed, 2, 0.4),
    'low-passed twist': low_passed,
    'low-passed twist, asked for': lambda seed: low_passed(seed, velocity_source='twist'),
    'low-passed twist, pose too small': lambda seed: low_passed(seed, scale=0.78),
    'timeout in one table': one_table,
    'bursts': bursts,
    'clock drift over 60 s': clock_drift,
    'clock drift over 120 s': lambda seed: clock_drift(seed, 120),
    'sagging gain': sagging,
    'commands lost to the log': lost_commands,
}
# The fit has all that it needs here, so a 95 % interval misses in about 5 % of these.
HEALTHY = {
    'slightly low-passed twist': lambda seed: low_passed(seed, 0.04),
    'commands lost to both': lambda seed: lost_commands(seed, reached=False),
    'rolling mean': rolling_mean,
    'commands at 50 Hz': healthy,
    'commands at 10 Hz': lambda seed: slow_commands(seed, 10),
    'commands at 4 Hz': lambda seed: slow_commands(seed, 4),
}
