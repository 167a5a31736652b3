"""The simulated robots: the built-in one, and Gazebo."""
