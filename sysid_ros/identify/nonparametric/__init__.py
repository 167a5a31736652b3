"""Nonparametric methods: impulse and frequency responses, which assume no model order."""
