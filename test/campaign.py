"""Random robots, random rooms and injected faults, for the pure run."""

import math
import random
from dataclasses import replace
from pathlib import Path

from bases import Base
from rig import drive, floor

from sysid_ros.safety.faults import Fault, Takeover

# The words that the reason must hold. None: the run must finish in spite of it.
FAULTS = {
    'spikes': None,
    'gaps': None,
    'silence': 'silent',
    'frozen message': 'silent',
    'frozen values': 'frozen',
    'nan': 'NaN',
    'pose jump': 'pose jumped',
    'stamps back': 'stamps jumped',
    'stamps ahead': 'stamps jumped',
    'stop': 'stop',
    'takeover': 'operator',
    'runaway': 'Overspeed|edge|jumped',
    'backwards': 'wrong direction|edge',
    'stall': 'not moving',
}
DISOBEDIENT = ('runaway', 'backwards')
UNTRUE = ('frozen values',)
SIGNALS = Path(__file__).parent / 'experiment' / 'samples' / 'format_1_signals.yaml'
# Gain and drag at 0.25 s: none, plausible, and the corners of what the settings accept.
NOMINALS = [(None, None), (3, 3), (1e-6, 1e-6), (1e-6, 3.999), (1e9, 1e-6), (1e9, 3.999), (0.3, 2)]


def random_base(seed, *, plain):
    draw = random.Random(f'base {seed}')
    base = Base(
        gain=draw.uniform(0.5, 1.5),
        lag=draw.uniform(0.05, 1.5),
        delay=draw.uniform(0, 0.5),
        heading=draw.uniform(-math.pi, math.pi),
        seed=seed,
    )
    if not plain:
        base.brake = draw.choice([math.inf, draw.uniform(0.05, 0.5)])
        base.skid = draw.choice([0, draw.uniform(-0.15, 0.15)])
        base.veer = draw.choice([0, draw.uniform(-0.2, 0.2)])
    return base


def random_settings(seed):
    draw = random.Random(f'settings {seed}')
    unusual = {
        'max_speed': draw.choice([0.1, 0.5, 1.0]),
        'radius': draw.choice([0.6, 2.0]),
        'forward_only': True,
        'max_command_step': draw.choice([0.05, 0.1]),
    }
    return floor(seed=seed, **{k: v for k, v in unusual.items() if draw.random() < 0.25})


def with_fault(base, settings, fault, at, since=None):
    """Drive, with `fault` setting in `at` seconds after the start, or after the phase `since`."""
    held, gain, begun = [], base.gain, [] if since else [0.0]

    def clock(time):
        return time - begun[0] if begun else -math.inf

    def spoil(time, odometry):
        time = clock(time)
        if time < at:
            return odometry
        held.append(odometry)
        stamp, (x, y, heading), twist = odometry
        match fault:
            case 'spikes' if len(held) % 130 == 1:
                return odometry._replace(twist=(*twist[:2], 140.0))
            case 'gaps' if (time - at) % 3 < 0.3:
                return None
            case 'silence':
                return None
            case 'frozen message':
                return held[0]
            case 'frozen values':
                return held[0]._replace(stamp=stamp)
            case 'nan':
                return odometry._replace(twist=(math.nan, *twist[1:]))
            case 'pose jump':
                return odometry._replace(pose=(x + 0.6, y, heading))
            case 'stamps back' | 'stamps ahead':
                return odometry._replace(stamp=stamp + (5 if fault == 'stamps ahead' else -5))
        return odometry

    def each_step(time, _, run):
        if not begun and run.phase == since:
            begun.append(time)
        if clock(time) >= at:
            base.gain = gain * {'runaway': 20, 'backwards': -1, 'stall': 0}.get(fault, 1)
            if fault == 'stop':
                run.abort(Fault('stop'))
            elif fault == 'takeover':
                run.abort(Takeover('operator'))

    if fault is None:
        return drive(base, settings)
    return drive(base, settings, spoil=spoil, each_step=each_step)


def case(seed):
    """Return a run's base, settings, fault, time of the fault and trace.

    A quarter are plain first-order robots with the default settings and no fault.
    """
    draw, plain = random.Random(f'fault {seed}'), seed % 4 == 0
    base = random_base(seed, plain=plain)
    settings = floor(seed=seed) if plain else random_settings(seed)
    fault, at = draw.choice(list(FAULTS)) if seed % 4 > 1 else None, draw.uniform(0, 35)
    return base, settings, fault, at, with_fault(base, settings, fault, at)


def designed_case(seed):
    """The same as `case`, in turns of four with designed moves and with the other signals."""
    draw, plain = random.Random(f'designed {seed}'), seed % 4 == 0
    base = random_base(seed, plain=plain)
    settings = floor(seed=seed) if plain else random_settings(seed)
    if seed // 4 % 2:
        settings = replace(settings, script=str(SIGNALS))
    else:
        settings = replace(settings, precision=draw.choice([0.05, 0.02, 0.001]))
    fault, at = draw.choice(list(FAULTS)) if seed % 4 > 1 else None, draw.uniform(0, 35)
    return base, settings, fault, at, with_fault(base, settings, fault, at)


def closed_loop_case(seed):
    """The same with `closed_loop`. Half have a fault, which sets in within that phase."""
    draw, plain = random.Random(f'closed loop {seed}'), seed % 4 == 0
    base, (gain, drag) = random_base(seed, plain=plain), draw.choice(NOMINALS)
    settings = floor(seed=seed) if plain else random_settings(seed)
    settings = replace(settings, closed_loop=True, nominal_gain=gain, nominal_drag=drag)
    fault, at = draw.choice(list(FAULTS)) if seed % 2 else None, draw.uniform(0, 12)
    trace = with_fault(base, settings, fault, at, since='closed_loop')
    begun = [e.time for e in trace.run.events if e.fields.get('phase') == 'closed_loop']
    return base, settings, fault, (begun or [math.inf])[0] - trace.started + at, trace
