"""The simulator node: the built-in robot, which the calibrator knows only by its topics."""

import sys
from collections.abc import Callable
from typing import Any

from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult

from sysid_ros.bases.drives import ACKERMANN
from sysid_ros.nodes.common.process import NodeProcess, run_node
from sysid_ros.nodes.sim.interface import SimInterface
from sysid_ros.sim.car import SimulatedCar
from sysid_ros.sim.robot import SimulatedRobot

_START = 1_000_000_000  # ns; a stamp of zero would mean that there is none


def _run(process: NodeProcess) -> int:
    settings = process.settings
    robot = (SimulatedCar if settings.sim_drive == ACKERMANN else SimulatedRobot)(
        settings, _START / 1e9
    )
    interface = SimInterface(process, _sensors(process, robot) if settings.sim_room else None)
    _declare_load(process, robot)
    now, step = _START, round(1e9 / settings.sim_rate)
    while not interface.is_over:
        robot.command(
            interface.exchange(now, robot.advance(now / 1e9), step / 1e9, settings.sim_speed)
        )
        now += step
    return 0


def _sensors(process: NodeProcess, robot: SimulatedRobot) -> Callable[[int], None]:
    from sysid_ros.nodes.sim.sensors import SensorPublisher
    from sysid_ros.sim.sensors import SimulatedSensors

    return SensorPublisher(process, SimulatedSensors(process.settings, robot)).publish


def _declare_load(process: NodeProcess, robot: SimulatedRobot) -> None:
    """Declare the parameter `load`, the only one that may be set while the robot drives."""

    def on_set(parameters: list[Any]) -> Any:
        for parameter in parameters:
            if parameter.name == 'load':
                if type(parameter.value) not in (int, float) or not 0.1 <= parameter.value <= 10:
                    return SetParametersResult(reason='Give a number from 0.1 to 10.')
                robot.load(parameter.value)
        return SetParametersResult(successful=True)

    meaning = "the robot's mass, over that which its settings describe"
    descriptor = ParameterDescriptor(description=meaning, dynamic_typing=True)
    process.node.declare_parameter('load', 1.0, descriptor)
    process.node.add_on_set_parameters_callback(on_set)


def main() -> int:
    """Run the simulator node, and return its exit status. Started by hand, it keeps real time."""
    return run_node('simulator', _run, 'record', robot='sim')


if __name__ == '__main__':
    sys.exit(main())
