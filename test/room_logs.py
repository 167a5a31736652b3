"""A drive of `rooms` as a bag or a table, and the fit of its sensors."""

import math
from collections import defaultdict
from dataclasses import replace

import bags
import numpy as np
import sensor_messages as sm
from rooms import RADIUS, SEPARATION, STEP

from sysid_ros import Log, fit

SENSORS = ('odometry', 'joints', 'scans', 'gyro')
SCANS = ('odometry', 'scans')
SIZES = ('left_radius', 'right_radius', 'separation')


def calibrate(*logs, **arguments):
    arguments = {'wheel_radius': RADIUS, 'wheel_separation': SEPARATION} | arguments
    return fit(Log((), sensors=logs), **arguments)


def estimates(calibration, truth):
    """Return each estimate that the calibration has, with its true value, by section and key."""
    found = {}
    for name, true in truth.values().items():
        section, _, key = name.rpartition('.')
        if estimate := getattr(calibration.sections.get(section), key, None):
            found[name] = estimate, true
    return found


def errors(calibration, truth):
    """Return each estimate's error, which for a size is relative."""
    return {
        name: (found.value - true) / (true if name.endswith(SIZES) else 1)
        for name, (found, true) in estimates(calibration, truth).items()
    }


class Tally:
    """Counts the closed intervals that hold the truth, and keeps the errors."""

    def __init__(self):
        self.held, self.errors = defaultdict(list), defaultdict(list)

    def add(self, calibration, truth):
        own = errors(calibration, truth)
        for name, (found, true) in estimates(calibration, truth).items():
            if math.isfinite(found.high):
                self.held[name].append(found.low <= true <= found.high)
                self.errors[name].append(abs(own[name]))

    @property
    def overall(self):
        return np.mean(np.concatenate(list(self.held.values())))

    def __str__(self):
        return '\n'.join(
            f'{name}: {np.mean(held):.1%} of {len(held)}, worst {max(self.errors[name]):.5f}'
            for name, held in self.held.items()
        )


def checks(section, verdict='warn'):
    return {check.name: check.detail for check in section.checks if check.verdict == verdict}


def messages(drive, *names, commands=False):
    """Return these tracks as messages. A range with no return is zero."""
    log, found = drive.only(*names), []
    if commands:
        every = round(0.05 / STEP)
        for time, (speed, turn) in zip(drive.times[::every], drive.commands[::every], strict=True):
            found.append(bags.message('/cmd_vel', bags.TWIST, bags.ns(time), (speed, 0, turn)))
    if track := log.odometry:
        for time, pose, (speed, turn) in zip(track.times, track.poses, track.twists, strict=True):
            found.append(sm.odometry(time, pose, (speed, 0, turn)))
    if track := log.joints:
        for time, *angles in zip(track.times, *track.angles.values(), strict=True):
            found.append(sm.joints(time, list(track.angles), angles))
    if track := log.gyro:
        found += [sm.imu(t, (0, 0, rate)) for t, rate in zip(track.times, track.rates, strict=True)]
    if track := log.scans:
        found.append(sm.transforms(0, ('base_link', 'laser', track.mounting.pose)))
        for time, ranges in zip(track.times, np.nan_to_num(track.ranges), strict=True):
            increment = track.time_increment[0]
            found.append(sm.scan(time + 0.1, ranges, stamp=time, time_increment=increment))
    if track := log.reference:
        for time, pose in zip(track.times, track.poses, strict=True):
            found.append(sm.localised(time, pose, topic=track.name))
    return bags.merged(found)


def write_table(path, times, angles, poses):
    header = ','.join(['time', *angles, 'ref_x', 'ref_y', 'ref_yaw'])
    rows = np.column_stack([times, *angles.values(), poses])
    np.savetxt(path, rows, '%.6f', ',', header=header, comments='')
    return path


def without_transform(log):
    return replace(log, scans=replace(log.scans, mounting=None))
