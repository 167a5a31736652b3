"""Recorded signals as arrays, and the helpers that check and sample arrays."""
