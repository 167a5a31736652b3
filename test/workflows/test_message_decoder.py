"""Live messages become rows on one clock."""

import numpy as np
import pytest
from bags import ODOMETRY, TWIST, message, ns

from sysid_ros.bases.planar import rotate
from sysid_ros.settings import complete
from sysid_ros.workflows.message_decoder import MessageDecoder

TIMES = np.arange(400) / 50
SPEEDS = 0.3 + 0.2 * np.sin(TIMES)
TRAVEL = 0.3 * TIMES - 0.2 * np.cos(TIMES)


def decoded(
    *, stamp=lambda t: ns(t + 37), arrival=lambda t: t, twist=lambda v: (v, 0, 0), by_pose=()
):
    """Return the decoder, how often time jumped, and the measurements."""
    decoder = MessageDecoder(complete('monitor', {}), frozenset(by_pose))
    jumps, parts, rng = 0, [], np.random.default_rng(0)
    messages = []
    for time, speed, travel in zip(TIMES, SPEEDS, TRAVEL, strict=True):
        received = ns(arrival(time) + rng.uniform(0, 0.015))
        pose = (*rotate(travel, 0, 2.0), 2.0)
        messages.append((received, message('', ODOMETRY, 0, twist(speed), pose, stamp(time)).data))
    for start in range(0, len(messages), 20):
        jumped, _, seen = decoder.rows([], TWIST, messages[start : start + 20])
        jumps += jumped
        parts.append(seen)
    return decoder, jumps, np.concatenate(parts)[:, :4] - (ns(0) / 1e9, 0, 0, 0)


@pytest.mark.parametrize(
    ('form', 'error'),
    [
        ({}, 0.001),
        ({'stamp': lambda t: 0}, 0.004),
        ({'stamp': lambda t: ns(5)}, 0.004),
        ({'twist': lambda v: (0, 0, 0)}, 0.02),
        ({'twist': lambda v: (v / 20, 0, 0), 'by_pose': ['x']}, 0.02),
        ({'twist': lambda v: (*rotate(v, 0, 2.0), 0)}, 0.001),
    ],
)
def test_each_form_of_odometry_gives_the_body_velocity_at_its_time(form, error):
    _, jumps, seen = decoded(**form)
    assert (jumps, len(seen) > 390) == (0, True)
    assert seen[20:, 1] == pytest.approx(0.3 + 0.2 * np.sin(seen[20:, 0]), abs=error)


@pytest.mark.parametrize('step', [-100.0, -0.5, 0.5, 100.0])
def test_a_step_of_our_clock_is_a_break_after_which_the_times_are_right(step):
    _, jumps, seen = decoded(arrival=lambda t: t + step * (t > 2.1))
    assert jumps >= 1
    assert seen[-50:, 1] == pytest.approx(0.3 + 0.2 * np.sin(seen[-50:, 0] - step), abs=0.002)


def test_a_simulation_that_runs_slow_is_named():
    assert decoded(arrival=lambda t: 2 * t)[0].is_unsteady
    assert decoded(arrival=lambda t: 1.05 * t)[1] > 0
    assert not decoded()[0].is_unsteady


def test_commands_keep_their_time_of_arrival_and_garbage_is_dropped():
    decoder = MessageDecoder(complete('monitor', {}))
    commands = [(ns(1), message('', TWIST, 0, (0.1, 0.2, 0.3)).data), (ns(2), b'\0\1\0\0junk')]
    _, sent, _ = decoder.rows(commands, TWIST, [])
    assert sent[:, :4].tolist() == [[ns(1) / 1e9, 0.1, 0.2, 0.3]]


def test_a_fast_simulation_keeps_the_times_of_its_commands():
    decoder, times = (
        MessageDecoder(complete('monitor', {'robot': 'sim'})),
        [ns(t / 5) for t in range(500)],
    )
    odometry = [(t, message('', ODOMETRY, 0, (0.1, 0, 0), (0, 0, 0), t).data) for t in times]
    commands = [(t, message('', TWIST, 0, (0.1, 0, 0)).data) for t in (*times, ns(5000))]
    _, sent, _ = decoder.rows(commands, TWIST, odometry)
    assert sent[:, 0].tolist() == [t / 1e9 for t in (*times, times[-1])]
