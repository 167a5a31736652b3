"""`sysid identify`: fit many kinds of model to one part of a log, and rank them on the rest."""
