"""A drive and a motor's tests, written as loggers and terminals leave them."""

import json
import struct

import numpy as np
import yaml
from sheets import FORWARD, HEADING, NS, PLACE, TURN, message, text

TIMES = np.arange(80) / 20
ARC = {'cmd_x': FORWARD, 'cmd_yaw': TURN, 'vel_x': 0.9 * FORWARD, 'vel_yaw': 0.9 * TURN}
POSE = {'x': PLACE.real, 'y': PLACE.imag, 'yaw': HEADING}
LOST = 'A message was lost!!!\n\ttotal count change:1\n\ttotal count: 1---\n'


def wide(names, *columns, delimiter=','):
    rows = zip(TIMES, *columns, strict=True)
    return text([names.split(','), *rows] if names else rows, delimiter)


def long_rows(signals=ARC, apart=0.0):
    """A row for each reading. Those of one cycle are `apart` seconds from each other."""
    return [
        (f'{time + place * apart:.6f}', name, values[row])
        for row, time in enumerate(TIMES)
        for place, (name, values) in enumerate(signals.items())
    ]


def check_arc(log, scale=0.9, atol=1e-4):
    (segment,) = log.segments
    np.testing.assert_allclose(segment.times, TIMES, atol=1e-3)
    np.testing.assert_allclose(segment.command_times, TIMES, atol=1e-3)
    for axis, values in (('x', FORWARD), ('yaw', TURN)):
        np.testing.assert_array_equal(segment.commands[axis], values)
        np.testing.assert_allclose(segment.velocities[axis][1:], scale * values[1:], atol=atol)
    assert all(check.verdict == 'pass' for checks in log.findings.values() for check in checks)


def nested(kind, row, stamp=('sec', 'nanosec')):
    tree = {}
    for path, value in message(kind, row):
        *parents, name = path.split('.')
        branch = tree
        for parent in parents:
            branch = branch.setdefault(parent, {})
        if name.startswith('covariance'):
            branch.setdefault('covariance', []).append(value)
        else:
            is_stamp = name == 'stamp'
            branch[name] = (
                dict(zip(stamp, divmod(value, 10**9), strict=True)) if is_stamp else value
            )
    return tree


def dump(tree, flow=False):
    dumper = getattr(yaml, 'CSafeDumper', yaml.SafeDumper)
    return yaml.dump(tree, Dumper=dumper, sort_keys=False, default_flow_style=flow, width=10**6)


def info(row):
    times = {'received_timestamp': int(NS[row]), 'source_timestamp': int(NS[row]) - 9}
    gid = 'publisher_gid:\n  data: !!binary |\n    AQ9/3Q==\n  implementation_identifier: rmw\n'
    return gid + dump({'publication_sequence_number': row, **times}) + '---\n'


def echo(kind, flow=False, timed=False, stamp=('sec', 'nanosec')):
    """What `ros2 topic echo` prints. With `flow` None, only lists and leaves are on one line."""
    return ''.join(
        (info(row) if timed else '') + dump(nested(kind, row, stamp), flow) + '---\n'
        for row in range(len(NS))
    )


GAINS = {'kS': 0.6, 'kV': 2.0, 'kA': 0.4}  # in volts, for the log's own unit
TESTS = ('slow-forward', 'slow-backward', 'fast-forward', 'fast-backward')


def motor_tests(seed, seconds=3.0, gain=1.0):
    """SysId's four tests, each as rows of time, voltage, position and velocity at 50 Hz."""
    random, times, tests = np.random.default_rng(seed), np.arange(0, seconds, 0.02), {}
    share = -np.expm1(-0.02 * GAINS['kV'] / GAINS['kA'])
    shapes = (2 * times, -2 * times, np.full(len(times), 7.0), np.full(len(times), -7.0))
    for place, (name, volts) in enumerate(zip(TESTS, shapes, strict=True)):
        steady = gain * (volts - np.clip(volts, -GAINS['kS'], GAINS['kS'])) / GAINS['kV']
        speed = np.zeros(len(times))
        for row in range(1, len(times)):
            speed[row] = speed[row - 1] + share * (steady[row - 1] - speed[row - 1])
        columns = (
            20 + 10 * place + times,
            volts,
            speed.cumsum() * 0.02,
            random.normal(speed, 0.005),
        )
        tests[name] = np.column_stack(columns).round(5)
    return tests


def sysid_json(tests, **keys):
    document = {'sysid': True, 'test': 'Simple', 'units': 'Radians', 'unitsPerRotation': 1.0}
    document |= {name: rows.tolist() for name, rows in tests.items()} | keys
    return json.dumps(document, sort_keys=True)


def record(entry, micros, payload):
    fields = [
        number.to_bytes(max(1, (number.bit_length() + 7) // 8), 'little')
        for number in (entry, len(payload), micros)
    ]
    widths = sum(len(field) - 1 << shift for field, shift in zip(fields, (0, 2, 4), strict=True))
    return bytes([widths]) + b''.join(fields) + payload


def start(entry, *texts):
    sized = b''.join(struct.pack('<I', len(one)) + one.encode() for one in texts)
    return record(0, 0, struct.pack('<BI', 0, entry) + sized)


def wpilog(motors, unit='Radian per Second'):
    """A data log as SysIdRoutineLog writes it, from each motor's tests."""
    parts = [b'WPILOG\0\1\2\0\0\0hi', start(1, 'sysid-test-state-drive', 'string', '')]
    for place, (motor, tests) in enumerate(motors.items()):
        first = 300 + 3 * place
        for n, (name, own) in enumerate(
            (('voltage', 'Volt'), ('position', ''), ('velocity', unit))
        ):
            parts.append(start(first + n, f'{name}-{motor}-drive', 'double', own))
        for time, *values in np.concatenate(list(tests.values())).tolist():
            micros = round(time * 1e6)
            parts += [
                record(first + n, micros + 7 * n, struct.pack('<d', value))
                for n, value in enumerate(values)
            ]
            parts.append(record(1, micros + 30, b'dynamic-forward'))
    return b''.join(parts)
