"""The result of `sysid identify`: its records, its text and its page."""
