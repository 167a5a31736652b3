"""Subspace methods, which find a state-space model and its order from singular values."""
