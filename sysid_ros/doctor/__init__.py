"""Diagnoses of a robot that drives badly, from the fit of its log and its parameter files."""
