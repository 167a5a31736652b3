"""Only a scanner that sees open space lets the robot drive."""

from math import inf, nan

import pytest
from rig import floor

from sysid_ros.safety.external_guards import ExternalGuards

ROOM = [3.0] * 90


def stop_reason(before, after, least=0.05):
    """Show one scan before the start, and another for two seconds after it."""
    guard = ExternalGuards(floor(scan_topic='scan', footprint_radius=0.1))
    guard.take_scan(0, before, least)
    guard.begin()
    for time in (1, 2):
        guard.take_scan(time, after, least)
    return guard.stop_reason(2, 0.1, 0)


@pytest.mark.parametrize('ranges', [[0.0] * 90, [nan] * 90, [0.06] * 90, [0.0] * 89 + [3.0], []])
def test_a_blind_scanner_forbids_driving(ranges):
    assert 'is blind' in stop_reason(ranges, ranges)
    assert 'is blind' in stop_reason(ROOM, ranges)


@pytest.mark.parametrize('ranges', [[-inf] * 90, [*ROOM[1:], -inf], [*ROOM[1:], 0.12]])
def test_what_is_too_close_to_measure_is_an_obstacle(ranges):
    assert 'An obstacle' in stop_reason(ranges, ranges, least=0.15)
    assert 'An obstacle' in stop_reason(ROOM, ranges)


@pytest.mark.parametrize(
    'ranges', [[inf] * 90, [0.0, nan, 3.0] * 30, [*ROOM[1:], 0.07], [*ROOM[1:], -inf]]
)
def test_open_space_lost_returns_and_the_robots_own_mast_are_clear(ranges):
    assert stop_reason(ranges, ranges) is None


def test_a_scan_guards_the_run_only_with_a_footprint():
    assert ExternalGuards(floor(scan_topic='scan')).stop_reason(2, 0.1, 0) is None
    guard = ExternalGuards(floor(scan_topic='scan', footprint_radius=0.1))
    assert 'No scan on /scan' in guard.stop_reason(2, 0.1, 0)
