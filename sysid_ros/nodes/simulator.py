"""The built-in robot as a node. The calibrator knows it only through its topics."""

import sys
from typing import Any

from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult

from sysid_ros.nodes.common.process import NodeProcess, run_node
from sysid_ros.nodes.sim.interface import SimInterface
from sysid_ros.sim.robot import SimulatedRobot

_START = 1_000_000_000  # ns; a stamp of zero would mean that there is none


def _work(session: NodeProcess) -> int:
    settings, stage = session.settings, SimInterface(session)
    robot = SimulatedRobot(settings, _START / 1e9)
    _offer_load(session, robot)
    now, step = _START, round(1e9 / settings.sim_rate)
    while not stage.over:
        robot.command(stage.exchange(now, robot.advance(now / 1e9), step / 1e9, settings.sim_speed))
        now += step
    return 0


def _offer_load(session: NodeProcess, robot: SimulatedRobot) -> None:
    """The parameter `load` is the one that may be set while the robot drives."""

    def on_set(parameters: list[Any]) -> Any:
        for parameter in parameters:
            if parameter.name == 'load':
                if type(parameter.value) not in (int, float) or not 0.1 <= parameter.value <= 10:
                    return SetParametersResult(reason='Give a number from 0.1 to 10.')
                robot.load(parameter.value)
        return SetParametersResult(successful=True)

    meaning = "the robot's mass, over that which its settings describe"
    descriptor = ParameterDescriptor(description=meaning, dynamic_typing=True)
    session.node.declare_parameter('load', 1.0, descriptor)
    session.node.add_on_set_parameters_callback(on_set)


def main() -> int:
    """Be the simulator's process. Started by hand, it runs in real time."""
    return run_node('simulator', _work, 'record', robot='sim')


if __name__ == '__main__':
    sys.exit(main())
