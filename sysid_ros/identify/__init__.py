"""General system identification: arrays in, models and scores out. It knows no robot.

Every method takes inputs `u` and outputs `y` with time down the rows, or lists of them for several
experiments, and returns a `Model`.
"""

from sysid_ros.identify.linear.model import LinearModel
from sysid_ros.identify.linear.state_space import StateSpace
from sysid_ros.identify.loading import load
from sysid_ros.identify.model import Model
from sysid_ros.identify.parametric.least_squares import arx
from sysid_ros.identify.recursive import RecursiveLeastSquares
from sysid_ros.identify.scoring import autocorrelation, fit_percent
from sysid_ros.identify.validation import validate

__all__ = [
    'LinearModel',
    'Model',
    'RecursiveLeastSquares',
    'StateSpace',
    'arx',
    'autocorrelation',
    'fit_percent',
    'load',
    'validate',
]
