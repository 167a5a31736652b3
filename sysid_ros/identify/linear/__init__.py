"""Linear models: how they run, predict and convert."""
