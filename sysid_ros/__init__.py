"""Calibrate a robot's response to velocity commands. Importing this needs no ROS."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sysid_ros import _aliases

if TYPE_CHECKING:
    from sysid_ros import identify
    from sysid_ros.control.compensation import Compensator
    from sysid_ros.data.log import Log
    from sysid_ros.errors import ExtrapolationWarning, InputError, SysidError
    from sysid_ros.motion.calibration import Calibration, Estimate
    from sysid_ros.motion.fitting import fit
    from sysid_ros.motion.model import AxisModel
    from sysid_ros.motion.revalidation import validate
    from sysid_ros.motion.transitions import fit_transitions
    from sysid_ros.nodes.client import Client
    from sysid_ros.store.files import load
    from sysid_ros.workflows.reading import read_log

__version__ = '0.1.0'
__all__ = [
    'AxisModel',
    'Calibration',
    'Client',
    'Compensator',
    'Estimate',
    'ExtrapolationWarning',
    'InputError',
    'Log',
    'SysidError',
    'fit',
    'fit_transitions',
    'identify',
    'load',
    'read_log',
    'validate',
]

# Loaded on first use, so that `sysid --help` and the watchdog start without scipy.
_HOMES = {
    'AxisModel': 'motion.model',
    'Calibration': 'motion.calibration',
    'Client': 'nodes.client',
    'Compensator': 'control.compensation',
    'Estimate': 'motion.calibration',
    'ExtrapolationWarning': 'errors',
    'InputError': 'errors',
    'Log': 'data.log',
    'SysidError': 'errors',
    'fit': 'motion.fitting',
    'fit_transitions': 'motion.transitions',
    'load': 'store.files',
    'read_log': 'workflows.reading',
    'validate': 'motion.revalidation',
}

_aliases.install()


def __getattr__(name: str) -> Any:
    if name == 'identify':
        return import_module('sysid_ros.identify')
    if name not in _HOMES:
        raise AttributeError(f'module {__name__!r} has no attribute {name!r}')
    return getattr(import_module(f'sysid_ros.{_HOMES[name]}'), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
