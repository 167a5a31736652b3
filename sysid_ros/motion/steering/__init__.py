"""The steering of a car: its angle from the turn rate, and the geometry that follows."""
