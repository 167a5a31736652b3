"""`sysid fit --each`: fit each of a fleet's logs by itself, and compare the results."""
