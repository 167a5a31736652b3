"""The `sysid` command and its terminal output."""
