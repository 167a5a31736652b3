"""The steps that the nodes and the commands share."""
