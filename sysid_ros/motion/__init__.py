"""Identification of how each axis of a robot turns a command into a velocity."""
