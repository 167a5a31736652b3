"""Runs that end at a precision, on one axis of the built-in robot."""

import math
from pathlib import Path
from tempfile import TemporaryDirectory

from rig import drive

from sysid_ros import fit
from sysid_ros.settings import complete, gather
from sysid_ros.sim.robot import SimulatedRobot

PRECISION = 0.05
# Settings of the built-in robot. All have sensor noise 0.02 at 50 Hz, and commands within 0.2.
ROBOTS = {
    'reference': {},
    'disturbed': {'sim_process_noise': 0.05},
    'delayed': {'sim_steady_gain': 0.9, 'sim_time_constant': 0.35, 'sim_delay': 0.1},
    'heavy': {'sim_steady_gain': 1.0, 'sim_time_constant': 1.0, 'sim_delay': 0.2},
    'quick': {'sim_steady_gain': 1.0, 'sim_time_constant': 0.06, 'sim_delay': 0.03},
}
RANDOM_SCRIPTS = {'uniform': '[0, 1]', 'full-size': '1'}


class Robot(SimulatedRobot):
    x = property(lambda self: self.pose[0])
    y = property(lambda self: self.pose[1])


def simulated(**given):
    plain = {'axes': 'x', 'max_speed': 0.2, 'sim_sensor_noise': 0.02, 'sim_process_noise': 0}
    return complete('calibrate', gather('calibrate', plain | given))


def script(folder, *identify):
    path = folder / f'{len(list(folder.iterdir()))}.yaml'
    path.write_text(
        f'identify: [{", ".join(f"{{{block}}}" for block in identify)}]\n'
        'validate: [{steps: {levels: [0.9, -0.7], hold: 1.0}}]\n'
    )
    return str(path)


def run(**given):
    settings = simulated(**given)
    return drive(Robot(settings), settings, every=round(50 / settings.sim_rate))


def seconds_needed(robot, seed, name):
    """From the first command until the run holds the precision reached, and the robot rests.

    A run that never gets there takes for ever.
    """
    given = {'seed': seed, 'script': name, 'precision': PRECISION, 'duration': 3000}
    settings = simulated(**given, **ROBOTS[robot])
    trace = drive(Robot(settings), settings, until='validate')
    return trace.identified if trace.events_of('precision') == [{'reached': True}] else math.inf


def seconds_by_script(robot, seeds):
    """Return the seconds that each seed needs, with designed moves and each random script."""
    with TemporaryDirectory() as folder:
        names = {'designed': 'default'} | {
            kind: script(Path(folder), f'random: {{time: 3000, hold: 0.25, size: {size}}}')
            for kind, size in RANDOM_SCRIPTS.items()
        }
        return {
            kind: [seconds_needed(robot, seed, name) for seed in seeds]
            for kind, name in names.items()
        }


def fitted(trace, axis='x'):
    return fit(trace.log((axis,)), structure='first-order').axes[axis]


def half_widths(axis):
    return [(one.high - one.low) / 2 / one.value for one in (axis.steady_gain, axis.response_time)]
