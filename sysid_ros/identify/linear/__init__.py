"""Linear model classes: simulation, prediction and conversion."""
