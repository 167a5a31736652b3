"""General system identification: arrays in, models and scores out. It knows no robot.

Every method takes inputs `u` and outputs `y` with time down the rows, or lists of them for several
experiments, and returns a `Model`.
"""

from sysid_ros.identify.excitation import excitation_order
from sysid_ros.identify.fisher import information
from sysid_ros.identify.linear.model import LinearModel
from sysid_ros.identify.linear.state_space import StateSpace
from sysid_ros.identify.loading import load
from sysid_ros.identify.model import Model
from sysid_ros.identify.neural.methods import neural_arx, neural_residual, neural_state_space
from sysid_ros.identify.nonlinear.grey_box import grey_box
from sysid_ros.identify.nonlinear.koopman import koopman
from sysid_ros.identify.nonparametric.frequency import frequency_response
from sysid_ros.identify.nonparametric.impulse import fir, kernel_fir
from sysid_ros.identify.parametric.instruments import instrumental_variables
from sysid_ros.identify.parametric.least_squares import arx, full_state
from sysid_ros.identify.parametric.prediction_error import armax, box_jenkins, output_error
from sysid_ros.identify.parametric.selection import choose_orders
from sysid_ros.identify.parametric.state_space import state_space
from sysid_ros.identify.recursive import RecursiveLeastSquares
from sysid_ros.identify.scoring import autocorrelation, fit_percent
from sysid_ros.identify.subspace.methods import moesp, n4sid
from sysid_ros.identify.subspace.realisation import ho_kalman
from sysid_ros.identify.validation import validate

__all__ = [
    'LinearModel',
    'Model',
    'RecursiveLeastSquares',
    'StateSpace',
    'armax',
    'arx',
    'autocorrelation',
    'box_jenkins',
    'choose_orders',
    'excitation_order',
    'fir',
    'fit_percent',
    'frequency_response',
    'full_state',
    'grey_box',
    'ho_kalman',
    'information',
    'instrumental_variables',
    'kernel_fir',
    'koopman',
    'load',
    'moesp',
    'n4sid',
    'neural_arx',
    'neural_residual',
    'neural_state_space',
    'output_error',
    'state_space',
    'validate',
]
