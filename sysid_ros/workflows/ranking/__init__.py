"""Fitting many kinds of model to one part of a log, and ranking them on the other."""
