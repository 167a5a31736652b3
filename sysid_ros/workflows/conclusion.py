"""From a run's closed bag to its stored result."""

from dataclasses import dataclass, replace
from pathlib import Path

from sysid_ros.errors import InputError
from sysid_ros.logs.reading import read_log
from sysid_ros.motion.calibration import Calibration
from sysid_ros.motion.fitting import fit
from sysid_ros.settings import Settings
from sysid_ros.store.files import save
from sysid_ros.store.folders import CALIBRATION
from sysid_ros.store.robot import RobotStore


@dataclass(frozen=True)
class Conclusion:
    """A run's own result, and the robot's calibration with it, unless every axis failed."""

    result: Calibration
    current: Calibration | None


def store_of(settings: Settings) -> RobotStore:
    """Return the store that a run's result goes to."""
    return RobotStore(settings.name, simulated=settings.use_sim_time)


def conclude(settings: Settings, bag: Path) -> Conclusion:
    """Fit the bag as `sysid fit` would, write the result beside it, and update the store."""
    result, store = fit(read_log(bag)), store_of(settings)
    try:
        if any(axis.accepted for axis in result.axes.values()):
            result = replace(result, revision=store.next_revision())
        save(result, bag.parent / CALIBRATION)
        return Conclusion(result, store.accept(result))
    except InputError as error:
        raise InputError(f'{error} The run is kept: `sysid fit {bag}` gives its result.') from None
