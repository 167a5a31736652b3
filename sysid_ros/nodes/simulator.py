"""The built-in robot as a node. The calibrator knows it only through its topics."""

import sys

from sysid_ros.nodes.session import Session, serve
from sysid_ros.nodes.stage import Stage
from sysid_ros.sim.robot import SimulatedRobot

_START = 1_000_000_000  # ns; a stamp of zero would mean that there is none


def _work(session: Session) -> int:
    settings, stage = session.settings, Stage(session)
    robot = SimulatedRobot(settings, _START / 1e9)
    now, step = _START, round(1e9 / settings.sim_rate)
    while not stage.over:
        robot.command(stage.exchange(now, robot.advance(now / 1e9), step / 1e9, settings.sim_speed))
        now += step
    return 0


def main() -> int:
    """Be the simulator's process. Started by hand, it runs in real time."""
    return serve('simulator', _work, 'record', robot='sim')


if __name__ == '__main__':
    sys.exit(main())
