"""Validation in five rungs, from one step ahead to a closed loop."""
