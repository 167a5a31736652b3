"""Nonlinear models that need only numpy and scipy."""
