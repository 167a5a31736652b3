"""General system identification: arrays in, models and scores out. It knows no robot."""

from sysid_ros.identify.recursive import RecursiveLeastSquares
from sysid_ros.identify.scoring import autocorrelation, fit_percent

__all__ = ['RecursiveLeastSquares', 'autocorrelation', 'fit_percent']
