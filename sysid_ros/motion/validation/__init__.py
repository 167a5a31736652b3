"""Tests of a fitted model on held-out data, from one step ahead to a closed loop."""
