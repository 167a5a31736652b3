"""A feedforward and PI velocity controller, and the speed profiles that test it."""
