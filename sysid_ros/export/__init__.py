"""Exporters: files for controllers, localisation and simulators, made from a calibration.

To add one, write a module here with `export(request: Request) -> Export` (see `interface.py`), and
give it a line in EXPORTERS. `sysid export --help` reads that list, so this file loads no exporter.
"""

from dataclasses import dataclass, replace
from importlib import import_module
from typing import TYPE_CHECKING

from sysid_ros.bases.car import STEER
from sysid_ros.bases.planar import AXES
from sysid_ros.errors import InputError

if TYPE_CHECKING:
    from sysid_ros.export.interface import Export, Request


@dataclass(frozen=True)
class Exporter:
    """One target of `sysid export --to`.

    Attributes:
        name: The value of `--to`.
        purpose: What it writes, for `--help`.
        module: Its module in this package.
        merges: It takes `--merge`.
        suffix: Of the file name that is suggested for `--out`.
        sets_limits: It sets a controller's limits, so it needs the ROS release, and takes
            `--lower-braking`.
        tunes: It tunes a controller in simulation, and takes `--compensated`.
        any_base: It takes every axis. The others are for a robot on a floor: x, y and yaw.
    """

    name: str
    purpose: str
    module: str
    merges: bool = False
    suffix: str = '.yaml'
    sets_limits: bool = False
    tunes: bool = False
    any_base: bool = False

    def export(self, request: 'Request') -> 'Export':
        """Load the module, and return what it makes of the request."""
        axes = request.calibration.axes
        if not self.any_base and (planar := {n: axes[n] for n in axes if n in AXES}) != axes:
            if not planar:
                raise InputError(
                    f'--to {self.name} is for a robot on a floor, and this calibration is of '
                    f'{", ".join(axes)}. Export it with --to feedforward, or --to params.'
                )
            steering = axes[STEER] if STEER in axes and axes[STEER].accepted else None
            calibration = replace(request.calibration, axes=planar)
            request = replace(request, calibration=calibration, steering=steering)
        result: Export = import_module(f'{__name__}.{self.module}').export(request)
        return result


EXPORTERS = [
    Exporter(
        'nav2',
        'limits and tuning of the controllers, the smoother and the behaviours, and AMCL',
        'nav2',
        merges=True,
        tunes=True,
        sets_limits=True,
    ),
    Exporter(
        'ros2_control',
        'parameters of the differential, tricycle, steering and mecanum controllers',
        'ros2_control',
        merges=True,
        sets_limits=True,
    ),
    Exporter('vesc', "the gains and offsets of a racecar's VESC driver", 'vesc', merges=True),
    Exporter('ekf', 'the inputs of robot_localization', 'ekf', merges=True),
    Exporter('urdf', "the origin of the lidar's joint", 'urdf', merges=True, suffix='.urdf'),
    Exporter(
        'feedforward',
        'kS, kV and kA, and PI gains with their margins',
        'feedforward',
        any_base=True,
    ),
    Exporter('params', 'the model as a ROS parameter file', 'params', any_base=True),
    Exporter('sim', 'a config file for a built-in twin of the robot', 'sim'),
    Exporter('gazebo', 'a world with a twin of the robot', 'gazebo', suffix='.sdf'),
]
