"""The parts that the two simulator nodes share."""
