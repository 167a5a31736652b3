"""Following a robot that somebody else drives. It reads no clock, no topic and no file."""
