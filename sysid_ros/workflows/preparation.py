"""Checks of a live run's settings, files and programs, made before any node starts."""

import math
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from sysid_ros.experiment.script import load_script
from sysid_ros.sensors.wheel_geometry import DriverSizes
from sysid_ros.settings import Settings, applies, complete, names_for
from sysid_ros.sim.gazebo import world_file
from sysid_ros.sim.installation import check_installation
from sysid_ros.store.folders import (
    BAG,
    CALIBRATION,
    REPORT,
    check_output_folder,
    new_run_folder,
    robot_folder,
)


def prepare(command: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """Check the gathered settings, and the files and programs they need. Return them with `out`."""
    settings = complete(command, given)
    if command == 'calibrate':
        load_script(settings.script)
        DriverSizes.of(asdict(settings))
    if settings.robot == 'gazebo':
        world_file(settings)
        check_installation()
    if command == 'compensate':
        return dict(given)
    if command == 'monitor':  # a service starts again and again, and adds to its folder
        check_output_folder(Path(settings.out or robot_folder(settings.name)))
        return dict(given)
    out = Path(settings.out) if settings.out else new_run_folder(settings.name)
    check_output_folder(out, BAG, *([CALIBRATION, REPORT] if command == 'calibrate' else []))
    return {**given, 'out': str(out)}


def as_values(command: str, settings: Settings) -> dict[str, Any]:
    """Return the settings that apply to this run, as plain values."""
    values = asdict(settings)
    return {
        name: list(value) if isinstance(value, tuple) else value
        for name in names_for(command)
        if (value := values[name]) not in (None, math.inf) and applies(name, settings.robot)
    }
