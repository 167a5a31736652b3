"""Change detection for a robot in everyday use. It reads no clock, no topic and no file."""
