"""Parts of the compensator node: its input, its guarded output and its odometry."""
