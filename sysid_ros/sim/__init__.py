"""The built-in robot."""
