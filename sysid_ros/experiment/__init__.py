"""Excitation scripts, and the run as a pure state machine."""
