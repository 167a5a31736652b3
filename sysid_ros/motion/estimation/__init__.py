"""Fitting one model structure to data: cost, search, noise model and confidence intervals."""
