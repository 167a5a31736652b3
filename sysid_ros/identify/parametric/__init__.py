"""Parametric methods: least squares, instrumental variables and prediction error."""
