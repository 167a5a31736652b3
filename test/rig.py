"""Drives the pure run against a simulated base, with faults, and records what happens."""

import math
import threading
from dataclasses import dataclass, field

import numpy as np
import pytest

from sysid_ros.bases.planar import AXES
from sysid_ros.data.log import Log, Segment
from sysid_ros.experiment.run import Phase, Run
from sysid_ros.experiment.script import script_for
from sysid_ros.settings import complete, gather

STEP = 0.02


def slow(*values):
    """Return a case of a parametrised test that only `make test-all` runs."""
    return pytest.param(*values, marks=pytest.mark.slow)


def floor(**given):
    return complete('calibrate', gather('calibrate', {'robot': 'floor', **given}))


@dataclass
class Trace:
    run: Run
    times: list = field(default_factory=list)
    commands: list = field(default_factory=list)
    measured: list = field(default_factory=list)
    farthest: float = 0.0
    paused: float = 0.0
    true: list = field(default_factory=list)
    waits: list = field(default_factory=list)  # the times at which the run was paused

    @property
    def started(self):
        return next(event.time for event in self.run.events if event.kind == 'start')

    @property
    def last_motion(self):
        """When the last command other than zero ended."""
        moving = [t for t, command in zip(self.times, self.commands, strict=True) if any(command)]
        return moving[-1] + STEP if moving else None

    @property
    def identified(self):
        """Seconds from the first command to the validation."""
        begun = (e.time for e in self.run.events if e.fields.get('phase') == 'validate')
        return next(begun) - self.started

    def events_of(self, kind):
        return [event.fields for event in self.run.events if event.kind == kind]

    def tracking_errors(self):
        """The root mean square error of the true velocity in each closed-loop pass, by model."""
        errors = {}
        for one in self.events_of('trial'):
            seconds = np.array(self.times) - one['start']
            inside = (seconds >= 0) & (seconds <= one['times'][-1])
            true = np.array(self.true)[inside, AXES.index(one['axis'])]
            wanted = np.interp(seconds[inside], one['times'], one['speeds'])
            errors[one['model']] = math.sqrt(np.mean((true - wanted) ** 2))
        return errors

    def log(self, axes=('x', 'yaw')):
        times, twists = (np.array(column) for column in zip(*self.measured, strict=True))
        commands = np.array(self.commands)
        sent = {axis: commands[:, AXES.index(axis)] for axis in axes}
        seen = {axis: twists[:, AXES.index(axis)] for axis in axes}
        held_out = [e.time for e in self.run.events if e.fields.get('phase') == 'validate']
        segment = Segment(np.array(self.times), sent, times, seen)
        return Log((segment,), held_out_from=held_out[0] if held_out else None)


def drive(base, settings=None, *, spoil=None, every=1, each_step=None, stored=None, until=None):
    """Run to the end, or to the phase `until`.

    `spoil(seconds driven, odometry)` returns what the run gets to see.
    """
    settings = settings or floor()
    run = Run(settings, script_for(settings))
    run.stored = stored
    trace, started, home = Trace(run), math.inf, (base.x, base.y)
    for tick in range(round((1.5 * settings.duration + 40 + 270 * settings.trial) / STEP)):
        now = tick * STEP
        odometry = base.advance(now)
        if tick % every:
            odometry = None
        elif spoil:
            odometry = spoil(now - started, odometry)
        if each_step:
            each_step(now - started, now, run)
        command = run.step(now, odometry)
        for thread in threading.enumerate() if run.phase is Phase.TRIAL else ():
            if thread.name.startswith('trial_fit'):  # so that no time passes, on any computer
                thread.join()
        if run.phase is Phase.READY:
            run.start()
            started = now
        base.command(command)
        if run.paused:
            assert not any(command)
            trace.paused += STEP
            trace.waits.append(now)
        trace.true.append(tuple(base.velocity))
        trace.times.append(now)
        trace.commands.append(command)
        if odometry:
            trace.measured.append((now, odometry.twist))
        trace.farthest = max(trace.farthest, math.dist((base.x, base.y), home))
        if run.phase in (Phase.FINISHED, until):
            return trace
    raise AssertionError(f'the run never finished: it is {run.phase}')
