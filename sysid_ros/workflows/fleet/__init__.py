"""Many logs, each fitted by itself."""
