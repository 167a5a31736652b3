"""Read the odometry beside its outside measures, as the `SensorLog`s of a bag or a table."""
